"""One pass of the planner over one schema: from its State to all that should happen next."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from attrs import evolve, frozen

from ..core.actions import answer_sample, next_step, when_met
from ..core.arrays import Bools, Ints
from ..core.learning import Goal
from ..core.status import ContractResult, Forecast
from ..core.team import TeamReport
from ..core.words import count
from ..planning.dev import ask_dev
from ..planning.journal import Round
from ..planning.learning import Phase, keep_rounds_current, plan_learning
from ..planning.ranking import Placement, Ranking
from ..planning.requests import RequestPlan, SampleRequests, place
from ..planning.review import policy, wording
from ..planning.review.machine import tested_items
from ..planning.review.needs import other_reviews
from ..planning.rounds import pinned_items
from ..planning.sharing.labels import shared_labels
from ..planning.standing_rule import RuleInForce
from ..planning.state import Mode, State
from .base import Acceptance, Routing, by_kind
from .joint import accept_jointly


@frozen(kw_only=True, eq=False)
class Decision:
    """The three lists of requests are whole: any other open request is to be withdrawn."""

    wanted: Bools
    """Predictions to get, by tier and position."""
    sample: SampleRequests
    fill_in: Ints
    """For people to label after the sample, in this order, as far as the budget goes."""
    audits: Ints
    """Last in line."""
    accepted: Ints
    """By position: the tier whose label is accepted, or -1."""
    certified: Bools
    for_people: Bools
    """No machine label will be accepted here."""
    human: Bools
    """The final label is people's: the item's own, or a twin's."""
    replaced: int
    """How many machine labels that the contracts accept have given way to a twin's label."""
    pending_skipped: int
    """How many items have no label because everyone skipped them, or a twin."""
    ranking: Ranking
    delivered: Placement
    """The cascade's answer to each item under that ranking, accepted or not."""
    rule: RuleInForce | None
    results: list[ContractResult]
    forecast: Forecast | None
    budget_short: int
    """About how many labels the budget lacks before any machine label can be accepted."""
    team: TeamReport | None
    settled: bool
    """No more sample is coming."""
    learning: Phase | None = None


def advance(state: State, mode: Mode = "auto", pilot: int | None = None) -> Decision:
    """Plan, test and resolve. New decisions are appended to `state.journal`.

    A pilot tops dev up to that size, wants predictions for dev alone, and decides nothing else.
    """
    mode = mode if pilot is None else "hold"
    is_new = not state.journal
    keep_rounds_current(state)
    policy.before_planning(state, mode, is_new)
    requests = RequestPlan(state)
    ask_dev(state, requests, pilot)
    wanted_on_dev = requests.wanted.copy()
    if state.tiers:
        requests.want(0, np.flatnonzero(state.corpus.live & ~state.tiers[0].known & ~pinned_items(state)))

    learning = plan_learning(state, requests, mode)
    is_learning = learning is not None and not learning.status.frozen
    contracts_mode = "hold" if is_learning else mode

    current_round = state.journal.last(Round)
    acceptance = accept_jointly(state, requests, contracts_mode)
    standing = _standing(state, acceptance)
    if state.journal.last(Round) is current_round:
        policy.after_acceptance(state, contracts_mode, standing)
    if state.journal.last(Round) is not current_round:
        return advance(state, "hold" if mode == "hold" else "auto", pilot)
    probes = policy.ask_probes(state, requests, standing)
    requests.with_reviews = False
    routing = _route(state, requests, acceptance)
    results = {result.id: result for result in acceptance.results}
    for kind, contracts in by_kind(state.contracts).items():
        results |= {result.id: result for result in kind.assess(state, requests, contracts, contracts_mode, routing)}

    sample = requests.sample_requests()
    audits = _audit_requests(state, requests, acceptance.audits)
    team = wording.team_report(state, standing.is_poor)
    shared = shared_labels(state, acceptance.accepted)
    human, accepted, certified = state.people.labelled, acceptance.accepted, acceptance.certified
    if len(shared):
        human, accepted, certified = human.copy(), accepted.copy(), certified.copy()
        human[shared], accepted[shared], certified[shared] = True, -1, False
    skipped = np.flatnonzero(state.people.skipped)
    pending_skipped = int((state.corpus.live[skipped] & ~human[skipped] & (accepted[skipped] < 0)).sum())
    asked = np.union1d(sample.positions, audits)
    for gate in (contract.id for contract in state.contracts if contract.gates):
        result = _with_hold_ups(state, results[gate], asked, pending_skipped)
        results[gate] = wording.with_review(state, result, team, probes)
    decision = Decision(
        wanted=requests.wanted if pilot is None else wanted_on_dev,
        sample=sample,
        fill_in=audits[:0] if probes else _fill_in(state, requests, standing, audits, acceptance.relies_on),
        audits=audits,
        accepted=accepted,
        certified=certified,
        for_people=acceptance.for_people,
        human=human,
        replaced=int((acceptance.accepted[shared] >= 0).sum()),
        pending_skipped=pending_skipped,
        ranking=routing.ranking,
        delivered=routing.placement,
        rule=acceptance.rule,
        results=[results[contract.id] for contract in state.contracts],
        forecast=None if probes else acceptance.forecast,
        budget_short=_budget_short(state, acceptance, learning if is_learning else None),
        team=team,
        settled=not len(sample.positions) and not requests.wanted.any(),
        learning=evolve(learning, fit_is_due=False) if learning and pilot else learning,
    )
    return _while_learning(decision) if is_learning else decision


def learning_goal(state: State) -> Goal | None:
    """The strictest goal that the contracts give a learner. A label to find comes first."""
    goals = (kind.goal(state, contracts) for kind, contracts in by_kind(state.contracts).items())
    return min(filter(None, goals), key=lambda goal: (goal.find is None, goal.error), default=None)


def _while_learning(decision: Decision) -> Decision:
    """The learner answers nothing until it is frozen, and the contracts wait for that."""
    phase = decision.learning
    assert phase is not None
    wanted = decision.wanted.copy()
    wanted[phase.tier] = False
    waits = f"No test is drawn until {phase.status.source} has finished learning."
    step = answer_sample(phase.waiting) if phase.waiting else next_step("run")

    def waiting(result: ContractResult) -> ContractResult:
        detail = waits if result.status == "insufficient" else f"{result.detail} {waits}"
        return evolve(result, detail=detail, next_step=step, labels_needed=phase.waiting or None)

    results = [result if result.status == "met" else waiting(result) for result in decision.results]
    return evolve(decision, wanted=wanted, results=results, forecast=phase.forecast, settled=False)


def _with_hold_ups(state: State, result: ContractResult, asked: Ints, pending_skipped: int) -> ContractResult:
    """A gating contract's result, with what skips, ties and too few people have left undone."""
    notes = (*result.notes, *_lack_of_people(state, asked))
    return evolve(result, next_step=result.next_step or when_met(pending_skipped), notes=notes)


def _lack_of_people(state: State, asked: Ints) -> Iterator[str]:
    is_tied = state.people.tied[asked]
    if tied := int(is_tied.sum()):
        items_are = count(tied, "sampled item is", "sampled items are")
        yield f"{items_are} tied. A tie needs one more person; if there is none, skip its request."
    people = len(state.team.answered.work.keys() - state.team.answered.excluded) if state.team else 0
    has_everyone = state.people.given[asked] >= people
    if people and (short := int((has_everyone & ~is_tied & (state.lacking_votes(asked) > 0)).sum())):
        yield (
            f"{count(short, 'sampled item needs', 'sampled items need')} more people than the {people:,} at work so "
            "far. If nobody else is coming, skip those requests or change humans.overlap."
        )


def _budget_short(state: State, acceptance: Acceptance, learning: Phase | None) -> int:
    """A kind that narrows accepts nothing until people have labelled the rest, which a learner forecasts for it."""
    if state.budget_left is None or acceptance.relies_on is None:
        return 0
    forecast = learning.forecast.labels.expected if learning and learning.forecast else 0
    return max(0, ceil(acceptance.labels_required + forecast) - state.budget_left)


def _standing(state: State, acceptance: Acceptance) -> policy.AcceptanceSummary:
    gates = {contract.id for contract in state.contracts if contract.gates}
    return policy.AcceptanceSummary(
        is_met=all(result.status == "met" for result in acceptance.results if result.id in gates),
        for_people=acceptance.for_people & state.corpus.live & ~state.people.labelled,
        tested=tested_items(state),
    )


def _fill_in(
    state: State, requests: RequestPlan, standing: policy.AcceptanceSummary, audits: Ints, first: Bools | None
) -> Ints:
    """The items that are left to people, and those outside the samples that are due another opinion.

    Those that a claim waits for come `first`, since a budget may not cover all.
    """
    wanted = standing.for_people & (state.people.skipped == 0)
    wanted[other_reviews(state)] = True
    wanted[audits] = False
    positions = np.flatnonzero(wanted & (requests.counts == 0) & (standing.tested | state.definition.humans.fill_in))
    turns = state.random_keys("turn")[positions]
    return positions[np.argsort(turns if first is None else turns - first[positions])]


def _audit_requests(state: State, requests: RequestPlan, audits: Ints) -> Ints:
    """An item once for each person that it still needs: as many label it as would a tested one."""
    is_blind = ~state.people.labelled[audits] | (state.people.given[audits] > 0)
    return np.repeat(audits, state.lacking(audits) * (is_blind & (requests.counts[audits] == 0)))


def _route(state: State, requests: RequestPlan, acceptance: Acceptance) -> Routing:
    """A kind that gates acceptance asks the tiers for what it needs. Any other needs the cascade's every answer."""
    ranking = acceptance.ranking or state.default_ranking
    placement = place(state, ranking, np.arange(len(state)))
    is_final = acceptance.routing_is_final
    estimates = not all(contract.accepts for contract in state.contracts)
    if is_final and (estimates or not state.is_gated):
        is_final = requests.want_missing(placement, np.arange(len(state)))
    return Routing(ranking=ranking, placement=placement, is_final=is_final)
