"""How `selective_risk` plans, reports and is rechecked."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from attrs import evolve

from ...core.arrays import Bools, Floats, join
from ...core.blocks import Block, Plot
from ...core.codec import to_data
from ...core.evidence import Evidence
from ...core.learning import Goal
from ...core.status import ContractResult, LookReport, SchemaStatus
from ...core.verification import Problem
from ...planning.dev import dev_batches, redraw_uniform_dev
from ...planning.journal import DevDrawn, Round
from ...planning.ranking import Placement
from ...planning.requests import RequestPlan, place
from ...planning.rounds import start_epoch
from ...planning.state import Mode, State
from ...stats.exact import is_wrong
from ..base import Acceptance, ContractKind, Delivery, ErrorTarget, TestedSample
from .acceptance import CohortResult, advance_cohorts, withdrawn
from .claim import first_release_claim
from .cohort import Cohort, risks_of
from .entries import Drawn, Look, Opened, Ranked, Violated
from .late import rule_for_late_items, suggest_monitoring
from .metrics import metrics_of
from .monitor.acceptance import accept_stream
from .monitor.first_corpus import as_it_was
from .monitor.recheck import check_stream, kept_evidence
from .monitor.report import stream_blocks, stream_plots
from .planned.dev import batch_keys
from .recheck import check_audits, check_looks
from .record import SelectiveRisk
from .report import look_reports, metric_blocks, standing_looks
from .results import risk_results

_DECIDED = ("met", "trusted")
"""The statuses of a cohort that follow from the facts alone."""


class SelectiveRiskKind(ContractKind[SelectiveRisk]):
    method = "exact one-sided tests in a fixed sequence (Learn then Test; Angelopoulos et al., 2025)"

    def accept(
        self, state: State, requests: RequestPlan, contracts: Sequence[SelectiveRisk], mode: Mode
    ) -> Acceptance | None:
        if contracts[0].pins_labels:
            return accept_stream(state, requests, mode, _test, _acceptance)
        cohorts = _test(state, requests, mode)
        if cohorts is None:
            return None
        acceptance, note = _acceptance(state, cohorts), suggest_monitoring(state, cohorts)
        results = [evolve(own, notes=(*own.notes, note)) if note else own for own in acceptance.results]
        return evolve(acceptance, results=results, rule=rule_for_late_items(state, cohorts))

    def goal(self, state: State, contracts: Sequence[SelectiveRisk]) -> Goal:
        risk = min(contracts, key=lambda each: (each.error, each.tolerance_for(state.schema)))
        return Goal(error=risk.error, tolerance=risk.tolerance_for(state.schema), over_dataset=risk.over == "dataset")

    def is_broken(self, state: State, contract: SelectiveRisk, delivery: Delivery) -> bool:
        accepted = delivery.placement
        wrong = is_wrong(delivery.losses, contract.tolerance_for(state.schema))
        if contract.over == "dataset":
            return bool(wrong.sum() > contract.error * len(state) + 1e-9)
        groups = (
            _claimed_groups(state, accepted, contract.pool_rare) if contract.per_class else [np.ones(len(wrong), bool)]
        )
        return any(wrong[group].sum() > contract.error * group.sum() + 1e-9 for group in groups)

    def tested_sample(self, state: State, contracts: Sequence[SelectiveRisk]) -> TestedSample:
        chance, tested = np.zeros(len(state)), np.zeros(len(state), bool)
        for look in standing_looks(state):
            span = slice(look.start, look.end)
            chance[span] = np.maximum(chance[span], _chances(state, look))
            tested[list(look.sample)] = True
        ends = sorted(opened.end for opened in state.journal.round.all(Opened))
        cohort = np.searchsorted(ends, np.arange(len(state)), side="right")
        rate = np.searchsorted(np.unique(chance[tested]), chance, side="right")
        return TestedSample(probability=tested.astype(float), strata=rate * (cohort.max(initial=0) + 1) + cohort)

    def looks(self, state: State) -> Iterable[LookReport]:
        return look_reports(state, as_it_was(state) or state)

    def blocks(self, result: ContractResult) -> Iterable[Block]:
        metrics = metrics_of(result)
        return [*metric_blocks(metrics), *(stream_blocks(metrics.stream) if metrics.stream else ())]

    def plots(self, result: ContractResult) -> Iterable[Plot]:
        metrics = metrics_of(result)
        return stream_plots(result.id, metrics.stream, metrics.error) if metrics.stream else ()

    def error_target(self, result: ContractResult) -> ErrorTarget:
        metrics = metrics_of(result)
        return ErrorTarget(error=metrics.error, over_dataset=metrics.over == "dataset", coverage=metrics.coverage)

    def explain(self, result: ContractResult, labels: SchemaStatus) -> str:
        return (
            f"{labels.accepted:,} machine labels for {result.schema} are certified. People labelled a random sample "
            f"without seeing the machine's answers. {result.detail} Labels that miss the target would pass this check "
            f"at most {100 * (1 - metrics_of(result).confidence):.4g} times in 100."
        )

    def method_of(self, result: ContractResult) -> str:
        stream = metrics_of(result).stream
        if stream is None or not stream.certified:
            return self.method
        running = "a bound from blind audits that holds at all times (a mixture of bets and Ville's inequality)"
        return f"{running} for the stream and, for the first items, on {self.method}" if result.look else running

    def assumptions(self, contract: SelectiveRisk) -> Iterator[str]:
        if contract.pins_labels:
            yield (
                f"The stream of {contract.id} has a running claim, which holds whatever its items are and whenever it "
                "is read (a mixture of bets and Ville's inequality). It is about the certified labels together, and "
                "not about any one day. Earlier versions of the sources gave some of them, as each label says. No "
                "item's id was chosen with knowledge of the seed."
            )
        if contract.over == "dataset":
            yield f"{contract.id} counts every label that a person gave as right."

    def awaits_labels(self, result: ContractResult, labels: SchemaStatus) -> bool:
        metrics = metrics_of(result)
        untested = any(cohort.items and cohort.status not in _DECIDED for cohort in metrics.cohorts)
        untested |= metrics.stream is not None and metrics.stream.phase != "accepting"
        return untested and bool(labels.pending)

    def covered_items(self, result: ContractResult) -> int:
        return sum(metrics_of(result).accepted_by_tier.values())

    def recheck(self, evidence: Evidence, schema: str, current: int) -> Iterator[Problem]:
        yield from check_looks(evidence, schema, current)
        yield from check_audits(evidence, schema, current)
        yield from check_stream(evidence, schema)
        if kept := kept_evidence(evidence, schema):
            yield from check_looks(kept[0], schema, kept[1])
            yield from check_audits(kept[0], schema, kept[1])

    def redraw_dev(self, state: State, entry: DevDrawn) -> Iterator[Bools]:
        """A late cohort may have had a dev sample of its own."""
        planned = entry.cause == "procedure" and risks_of(state)[0].procedure == "planned"
        keys = state.random_keys("dev")[list(entry.positions)]
        ends = (opened.end for opened in state.journal.round.all(Opened))
        for start in {0, *(end for end in ends if end <= min(entry.positions))}:
            if planned:
                yield np.asarray(batch_keys(keys, dev_batches(state, start)) - 1e-9 <= entry.probabilities)
            else:
                yield redraw_uniform_dev(state, entry, start)

    def earlier_claims(self, state: State, contract: SelectiveRisk, result: ContractResult) -> Iterator[str]:
        if result.status == "met":
            yield first_release_claim(state, contract, advance_cohorts(state, RequestPlan(state), "hold"))

    def as_stated(self, found: ContractResult, stated: ContractResult) -> ContractResult:
        if not stated.metrics:
            return found
        metrics = metrics_of(found)
        for index, (own, other) in enumerate(zip(metrics.cohorts, metrics_of(stated).cohorts, strict=False)):
            if own.status not in _DECIDED and other.status not in _DECIDED:
                metrics.cohorts[index] = evolve(own, status=other.status)
        return evolve(found, metrics=to_data(metrics))


def _test(state: State, requests: RequestPlan, mode: Mode) -> list[CohortResult] | None:
    """Take the cohorts as far as they go, and act on their audits. None if that starts a new round."""
    current_round = state.journal.last(Round)
    cohorts = advance_cohorts(state, requests, mode)
    if state.journal.last(Round) is not current_round:
        return None
    accepted = sum(len(result.accepted) for result in cohorts)
    for index, result in enumerate(cohorts):
        if (audit := result.audit) and audit.alarm:
            violation = Violated(start=result.cohort.start, audits=audit.done, errors=max(audit.errors))
            state.journal.append(violation)
            # The other cohorts passed their own tests. Testing all anew pays only if most labels are at stake.
            if result.trusted or 2 * len(result.accepted) >= accepted:
                start_epoch(state, "violation")
                return None
            cohorts[index] = withdrawn(result.cohort, violation)
    return cohorts


def _acceptance(state: State, cohorts: Sequence[CohortResult]) -> Acceptance:
    accepted = np.full(len(state), -1)
    certified, for_people = np.zeros(len(state), bool), np.zeros(len(state), bool)
    for result in cohorts:
        start, positions = result.cohort.start, result.accepted
        if result.progress.settled:
            for_people[start : result.cohort.end] = True
            for_people[positions] = False
        if result.placement and not result.owed:
            accepted[positions] = result.placement.tier[positions - start]
            certified[positions] = not result.trusted
    entries = cohorts[0].cohort.entries
    ranking = next((entry.ranking for entry in reversed(entries) if isinstance(entry, Look | Ranked)), None)
    # Estimates wait until the ranking is chosen and, under a budget, until the test has drawn its sample.
    budget_is_safe = state.budget_left is None or entries.last(Drawn) is not None
    is_routed = ranking is not None or len(state.tiers) == 1
    return Acceptance(
        accepted=accepted,
        certified=certified,
        for_people=for_people,
        audits=join(each.audit.positions for each in cohorts if each.audit),
        ranking=ranking,
        routing_is_final=cohorts[0].progress.settled or (budget_is_safe and is_routed),
        forecast=next((each.progress.forecast for each in cohorts if each.progress.forecast), None),
        results=risk_results(state, cohorts),
        labels_required=_usual_sample(cohorts[0].cohort) if cohorts[0].cohort.is_held and not cohorts[0].rule else 0,
        cohorts=[slice(each.cohort.start, each.cohort.end) for each in cohorts if each.met],
    )


def _usual_sample(cohort: Cohort) -> float:
    """Before anything is known of the errors: a test takes a few times the labels that would do if it found none."""
    return 3 * max(target.least_sample(cohort.next_look) for target in cohort.targets)


def _chances(state: State, look: Look) -> Floats:
    """For each item of a look's cohort: the share of its pool that the look tested."""
    positions = np.arange(look.start, look.end)
    members = (state.corpus.live & ~state.dev & ~state.aside)[positions]
    chances, sampled = np.zeros(len(positions)), np.array(look.sample, np.int64) - look.start
    for pool, size in look.step.pools(place(state, look.ranking, positions), len(positions)):
        rate = min(size, pool[sampled].sum()) / max(1, members[pool].sum())
        chances[pool] = np.maximum(chances[pool], rate)
    return chances


def _claimed_groups(state: State, accepted: Placement, pools: bool) -> list[Bools]:
    """The accepted labels of each class, or of the classes that share a cell."""
    look = state.journal.last(Look) if pools else None
    shared = [cell.classes for cell in (look.step.cells if look else ()) if cell.classes and len(cell.classes) > 1]
    alone = set(np.unique(accepted.label).tolist()).difference(*shared)
    return [np.isin(accepted.label, classes) for classes in (*shared, *alone)]


KIND = SelectiveRiskKind()
