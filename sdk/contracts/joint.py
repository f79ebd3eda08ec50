"""What several kinds of contract on one schema accept together."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from attrs import evolve

from ..core.arrays import Bools
from ..core.status import ContractResult
from ..planning.requests import RequestPlan
from ..planning.state import Mode, State
from .base import Acceptance, by_kind


def accept_jointly(state: State, requests: RequestPlan, mode: Mode) -> Acceptance:
    """Kinds that narrow go first. The others wait for them, so that they test just the labels that are left."""
    given: list[Acceptance] = []
    kinds = by_kind(state.contracts)
    for kind in sorted(kinds, key=lambda kind: (not kind.narrows, kind.builds_on_others)):
        state.held_from = min((span.start for earlier in given for span in earlier.unfinished), default=None)
        must_wait = not kind.narrows and state.held_from == 0
        if verdict := kind.accept(state, requests, kinds[kind], "hold" if must_wait else mode):
            given.append(_waiting(verdict, given) if must_wait else verdict)
    if not given:
        nothing = np.zeros(len(state), bool)
        return Acceptance(accepted=np.full(len(state), -1), certified=nothing, for_people=nothing)
    joint = reduce(_intersect, given)
    if not (withheld := _withheld(given, joint)).any():
        return joint
    results = [
        result
        for each in given
        for result in (each.results_without(withheld) if each.results_without else each.results)
    ]
    accepted, certified = np.where(withheld, -1, joint.accepted), joint.certified & ~withheld
    owed = int((_relied_on(joint) & joint.for_people).sum())
    required = joint.labels_required + owed
    return evolve(joint, accepted=accepted, certified=certified, results=results, labels_required=required)


def _withheld(given: Sequence[Acceptance], joint: Acceptance) -> Bools:
    """A cohort's claim says nothing of a part of its labels, so where some are held back, all of them are.

    If that leaves a contract unmet, no other cohort's labels are accepted either.
    """
    withheld = _relied_on(joint) & (joint.accepted < 0)
    for span in (span for each in given for span in each.unfinished):
        withheld[span] = True
    cohorts = [span for each in given for span in each.cohorts]
    while split := [span for span in cohorts if withheld[span].any() and not withheld[span].all()]:
        for span in split:
            withheld[span] = True
    results = (result for each in given if each.results_without for result in each.results_without(withheld))
    return withheld | (withheld.any() and any(result.status != "met" for result in results))


def _relied_on(acceptance: Acceptance) -> Bools:
    return np.zeros(len(acceptance.accepted), bool) if acceptance.relies_on is None else acceptance.relies_on


def _waiting(verdict: Acceptance, earlier: Sequence[Acceptance]) -> Acceptance:
    first = next((result for each in earlier for result in each.results if result.status != "met"), None)
    if first is None:
        return verdict
    waits = f"It is tested once {first.id} is met, on the labels that are then left."

    def waiting(result: ContractResult) -> ContractResult:
        detail = waits if result.status == "insufficient" else result.detail
        return evolve(result, detail=detail, next_step=first.next_step)

    return evolve(
        verdict, results=[result if result.status == "met" else waiting(result) for result in verdict.results]
    )


def _intersect(first: Acceptance, second: Acceptance) -> Acceptance:
    """Several kinds accept only the items that all of them do. The later one chooses the tier."""
    accepted = np.where(first.accepted >= 0, second.accepted, -1)
    forecasts = filter(None, (first.forecast, second.forecast))
    return evolve(
        first,
        accepted=accepted,
        certified=first.certified & second.certified & (accepted >= 0),
        for_people=first.for_people | second.for_people,
        audits=np.r_[first.audits, np.setdiff1d(second.audits, first.audits)],
        ranking=second.ranking or first.ranking,
        routing_is_final=first.routing_is_final and second.routing_is_final,
        rule=None,
        forecast=max(forecasts, key=lambda forecast: forecast.labels.expected, default=None),
        relies_on=first.relies_on if second.relies_on is None else second.relies_on | _relied_on(first),
        labels_required=first.labels_required + second.labels_required,
        results=[*first.results, *second.results],
    )
