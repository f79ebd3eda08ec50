"""A `selective_risk` result in words: its status, its claim and what to do next."""

from collections.abc import Iterator, Sequence

from ...core import actions
from ...core.codec import to_data
from ...core.status import ContractResult, ContractStatus
from ...core.words import count, listed, percent
from ...planning.journal import Round
from ...planning.state import State
from ..base import kind_of
from .acceptance import CohortResult, leading_cohort
from .claim import met_claim, removed_since, replaced_since, target_claim
from .cohort import risks_of
from .entries import Look, Violated
from .figures import risk_metrics
from .looks import standing
from .lost_classes import lost_classes_warning
from .metrics import RiskMetrics
from .record import SelectiveRisk

MOST_COHORT_NOTES = 3


def risk_results(state: State, standings: Sequence[CohortResult]) -> list[ContractResult]:
    return [_risk_result(state, standings, risk, which) for which, risk in enumerate(risks_of(state))]


def _risk_result(state: State, standings: Sequence[CohortResult], risk: SelectiveRisk, which: int) -> ContractResult:
    lead = leading_cohort(standings)
    status, detail = _status(state, lead, which)
    looks = standing(lead.cohort)
    look = lead.rule.look if lead.rule else looks[0] if looks else None
    waiting = sum(s.progress.labels_needed or 0 for s in standings if not s.progress.settled)
    needed = waiting or lead.owed or (None if lead.met else lead.progress.labels_needed)
    metrics = risk_metrics(state, standings, risk, which, look)
    if status == "met" and metrics.certified_classes is not None and risk.over == "accepted":
        detail += _classes_detail(state, metrics)
    if status == "met" and state.watched:
        detail += lost_classes_warning(lead)
    notes = [*_cohort_notes(standings, lead), *_test_notes(state, lead, risk, metrics), *_audit_notes(state, metrics)]
    return ContractResult(
        id=risk.id,
        kind=risk.kind,
        schema=risk.schema,
        status=status,
        claim=met_claim(state, risk, standings) if status == "met" else target_claim(state, risk),
        detail=detail,
        next_step=_next_step(standings, status, waiting),
        look=look.number if look else None,
        level=look.levels[which] if look else None,
        labels_needed=needed,
        notes=tuple(dict.fromkeys(notes)),
        metrics=to_data(metrics),
    )


def _classes_detail(state: State, metrics: RiskMetrics) -> str:
    certified = metrics.certified_classes or []
    tests = (test for cohort in metrics.cohorts for test in cohort.failed_tests)
    failed = list(dict.fromkeys(name for test in tests for name in test.classes or () if name not in certified))
    detail = f" {len(certified)} of {len(state.schema.classes)} classes are certified by a test of their own."
    return f"{detail} The tests of {listed(failed)} failed." if failed else detail


def _cohort_notes(standings: Sequence[CohortResult], lead: CohortResult) -> Iterator[str]:
    yield from (note for each in standings for note in each.progress.notes)
    others = [each for each in standings if each is not lead and each.cohort.size]
    passed = [each for each in others if each.met]
    if len(passed) > MOST_COHORT_NOTES:
        items = sum(each.cohort.size for each in passed)
        yield f"{items:,} other items, in {len(passed)} cohorts, passed tests of their own."
        others = [each for each in others if not each.met]
    yield from map(_cohort_note, others)


def _test_notes(state: State, lead: CohortResult, risk: SelectiveRisk, metrics: RiskMetrics) -> Iterator[str]:
    if lead.met and not lead.progress.settled:
        yield "A further sample has been drawn, which is expected to accept more labels than it costs."
    if gone := removed_since(lead):
        items_were = count(gone, "accepted item was", "accepted items were")
        yield f"{items_were} removed or edited after the test, which covered them too."
    if risk.over == "accepted" and (replaced := replaced_since(lead)):
        labels_were = count(replaced, "accepted label was", "accepted labels were")
        yield f"{labels_were} replaced by people's after the test, which covered them too."
    if (compared := metrics.steps_compared) is not None:
        yield f"{percent(round(compared, 3))} of the sampled steps were compared; the others went unchecked."


def _audit_notes(state: State, metrics: RiskMetrics) -> Iterator[str]:
    audits = [cohort.audits for cohort in metrics.cohorts if cohort.audits]
    if drawn := sum(each.drawn for each in audits):
        done, errors = sum(each.done for each in audits), sum(each.errors for each in audits)
        yield f"Audits: {done:,} of {drawn:,} are done, and found {count(errors, 'accepted label')} wrong."
    violation = state.journal.last(Violated)
    if violation and not state.journal.round.all(Violated):
        yield f"Audits refuted an earlier result: {violation.errors} of {violation.audits} were wrong."


def _status(state: State, lead: CohortResult, which: int) -> tuple[ContractStatus, str]:
    if lead.rule:
        errors = sum(p.count.errors[which] for p in lead.rule.passes)
        sampled = sum(p.count.sampled for p in lead.rule.passes)
        found = f"The test found {errors:,} of {sampled:,} sampled labels wrong"
        if lead.owed:
            return (
                "insufficient",
                f"{found} and passed. The claim holds once people label the other {count(lead.owed, 'item')}.",
            )
        return "met", f"{found}."
    progress, current = lead.progress, state.journal.last(Round)
    if current is None:
        return progress.status, progress.reason
    violation = state.journal.last(Violated)
    cause = next(entry.cause for entry in reversed(state.journal.all(Round)) if entry.cause != "retry")
    if cause == "violation" and violation and not (progress.settled and progress.status == "infeasible"):
        found = f"Audits found {violation.errors} of {violation.audits} accepted labels wrong, so acceptance stopped."
        return "violated", f"{found} {progress.reason}"
    if progress.settled:
        return progress.status, progress.reason
    if current.cause == "retry":
        return progress.status, f"The first plan proved nothing, so its labels now guide another. {progress.reason}"
    if state.journal.all(Look) and not state.journal.round.all(Look):
        changed = "The sample" if current.cause == "declared" else "A source, prompt, schema or contract"
        return "stale", f"{changed} changed since the last test. {progress.reason}"
    return progress.status, progress.reason


def _next_step(standings: Sequence[CohortResult], status: ContractStatus, waiting: int) -> str:
    lead = leading_cohort(standings)
    if waiting:
        return actions.answer_sample(waiting)
    if status == "met":
        return _step_when_met([each for each in standings if each is not lead and each.cohort.size])
    if lead.owed:
        return f"Have people label the other {count(lead.owed, 'item')}, then run again."
    if not lead.progress.settled:
        return actions.next_step("run" if lead.cohort.size else "add_items")
    forecast = lead.progress.forecast
    nearest = f" to about {percent(forecast.nearest_error)}" if forecast and forecast.nearest_error else ""
    if status == "infeasible":
        return f"Use a better source or prompt, or loosen the target{nearest}. Until then the items go to people."
    more = "add items" if lead.cohort.state.definition.budgets.human_labels is None else "raise the budget"
    return f"Loosen the target{nearest}, improve a source, or {more}. Until then the items go to people."


def _step_when_met(others: Sequence[CohortResult]) -> str:
    if owed := sum(each.owed for each in others):
        return f"Have people label the other {count(owed, 'later item')}, then run again."
    untested = sum(each.cohort.size for each in others if not (each.progress.settled or each.rule))
    return actions.for_later_items(untested) if untested else ""


def _cohort_note(late: CohortResult) -> str:
    items = count(late.cohort.size, "item") + (" added or edited later" if late.cohort.start else " added first")
    not_covered = f"{items} {'is' if late.cohort.size == 1 else 'are'} not covered by this claim."
    if late.met and late.rule:
        return f"{items} passed a test of their own, at look {late.rule.look.number}."
    if late.cohort.is_held and not late.cohort.opened and not late.trusted:
        first = listed(each.id for each in late.cohort.state.contracts if kind_of(each).narrows)
        return f"{not_covered} They are tested after they have passed {first}."
    return f"{not_covered} {late.progress.reason}"
