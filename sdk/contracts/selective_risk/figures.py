"""From where the cohorts stand to a result's figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.arrays import join
from ...planning.requests import place
from ...planning.state import State
from ...schemas import Trace
from ...stats.exact import error_bound
from .acceptance import CohortResult
from .cells import Cell
from .entries import CutTest, Look
from .looks import standing
from .metrics import AuditFigures, CohortFigures, RiskMetrics, TestFigures, Threshold
from .reconciliation import item_counts
from .record import SelectiveRisk

_AGREES, _BACKED, _DISAGREES = range(3)
"""How an answer stands to the tier before. A backed one agrees with a confident answer."""


def risk_metrics(
    state: State, cohorts: Sequence[CohortResult], risk: SelectiveRisk, which: int, look: Look | None
) -> RiskMetrics:
    """`which` is the contract's index among the schema's, and `look` the one that its status rests on."""
    tiers = [c.placement.tier[c.inside] for c in cohorts if c.placement and c.inside is not None and not c.trusted]
    covered = join(tiers)
    return RiskMetrics(
        error=risk.error,
        confidence=risk.confidence,
        procedure=risk.procedure,
        over=risk.over,
        accepted_by_tier=state.count_by_source(covered),
        coverage=len(covered) / max(1, int(state.corpus.live.sum())),
        looks=len(state.journal.all(Look)),
        cohorts=[_cohort_figures(cohort, which) for cohort in cohorts],
        certified_classes=certified_classes(state, cohorts) if risk.per_class else None,
        steps_compared=_steps_compared(state, look) if look else None,
    )


def certified_classes(state: State, cohorts: Sequence[CohortResult]) -> list[str]:
    cells = (passed.cell for each in cohorts if each.met and each.rule for passed in each.rule.passes)
    codes = {cell.classes[0] for cell in cells if cell.classes and len(cell.classes) == 1}
    return [state.schema.classes[code] for code in sorted(codes)]


def class_names(state: State, cell: Cell) -> list[str] | None:
    return None if cell.classes is None else [state.schema.classes[code] for code in cell.classes]


def _cohort_figures(result: CohortResult, which: int) -> CohortFigures:
    if which not in result.figures:
        result.figures[which] = _work_out_figures(result, which)
    figures: CohortFigures = result.figures[which]
    return figures


def _work_out_figures(result: CohortResult, which: int) -> CohortFigures:
    state, looks, audit = result.cohort.state, standing(result.cohort), result.audit
    if result.rule and not result.trusted:
        tests = [(passed.look, passed.cell, passed.count) for passed in result.rule.passes]
    else:
        tests = [(looks[0], trial.cell, trial.counts[0]) for trial in looks[0].trials] if looks else []
    return CohortFigures(
        items=result.cohort.size,
        status="met" if result.met else "trusted" if result.trusted else result.progress.status,
        accepted=0 if result.owed else len(result.accepted),
        rule=list(_thresholds(result)),
        tests=[_test_figures(state, *test, which) for test in tests],
        failed_tests=[_test_figures(state, *test, which) for test in _failed_tests(result)],
        counts=item_counts(result),
        audits=AuditFigures(drawn=len(audit.positions), done=audit.done, errors=audit.errors[which]) if audit else None,
    )


def _failed_tests(result: CohortResult) -> list[tuple[Look, Cell, CutTest]]:
    if result.rule is None or result.trusted:
        return []
    passed = {each.cell.key for each in result.rule.passes}
    failed = {
        trial.cell.key: (look, trial.cell, trial.counts[0])
        for look in result.cohort.entries.all(Look)
        for trial in look.trials
        if not trial.passed
    }
    return [test for group, test in failed.items() if group not in passed]


def _test_figures(state: State, look: Look, cell: Cell, count: CutTest, which: int) -> TestFigures:
    level = look.levels[which] / len(look.trials)
    return TestFigures(
        look=look.number,
        level=level,
        source=None if cell.tier is None else state.sources[cell.tier],
        classes=class_names(state, cell),
        items=count.items,
        sampled=count.sampled,
        errors=count.errors[which],
        missing=count.missing,
        p=count.p[which],
        error_bound=float(error_bound(count.errors[which], count.sampled, level)),
        passed=count.passed,
    )


def _thresholds(result: CohortResult) -> Iterator[Threshold]:
    """The rule as a person reads it."""
    if result.rule is None or result.placement is None or result.inside is None:
        return
    state = result.cohort.state
    by_cell = any(passed.cell.classes for passed in result.rule.passes)
    for tier, rule in enumerate(result.rule.ranking.tiers):
        positions = result.cohort.start + np.flatnonzero(result.inside & (result.placement.tier == tier))
        own = state.tiers[tier].take(positions)
        by_class = by_cell or bool(rule.by_class) or len(rule.stop) > 1
        by_agreement = bool(tier and rule.disagreement)
        groups = 3 * own.label if by_class else np.zeros(len(positions), np.int64)
        if by_agreement:
            before = state.tiers[tier - 1].take(positions)
            backed = own.is_backed(before, rule.backed_from) & bool(rule.backing)
            groups = groups + _DISAGREES * own.disagrees(before) + _BACKED * backed
        for group in np.unique(groups).tolist():
            code, agreement = divmod(group, 3)
            yield Threshold(
                source=state.sources[tier],
                label=state.schema.classes[code] if by_class else None,
                agrees_with_earlier=agreement != _DISAGREES if by_agreement else None,
                earlier_confidence_from=rule.backed_from if agreement == _BACKED else None,
                min_confidence=float(own.confidence[groups == group].min()),
                items=int((groups == group).sum()),
            )


def _steps_compared(state: State, look: Look) -> float | None:
    if not isinstance(schema := state.schema, Trace):
        return None
    tiers = place(state, look.ranking, np.array(look.sample, np.int64)).tier.tolist()
    pairs = ((state.values.machine(t, p), state.values.human(p)) for t, p in zip(tiers, look.sample, strict=True))
    steps = [schema.compared(machine, human) for machine, human in pairs if machine is not None and human is not None]
    return sum(both for both, _ in steps) / max(1, sum(either for _, either in steps))
