"""What a certificate shows of a `selective_risk` result."""

from collections.abc import Iterator, Sequence

from ...core.blocks import Block, Paragraph, ReportTable
from ...core.display import STATUS_WORDS
from ...core.status import LookReport
from ...core.words import count, share_text
from ...planning.journal import Round
from ...planning.requests import RequestPlan
from ...planning.state import State
from .cohort import Cohort
from .entries import Look, Opened
from .looks import standing
from .metrics import RiskMetrics, TestFigures, Threshold
from .reconciliation import reconciliation_blocks
from .record import SelectiveRisk

MOST_GROUPS = 12
"""A rule with more groups is summed up by source; the JSON has each."""


def metric_blocks(metrics: RiskMetrics) -> Iterator[Block]:
    yield from reconciliation_blocks(metrics)
    has_tests = False
    for number, cohort in enumerate(metrics.cohorts, 1):
        if len(metrics.cohorts) > 1:
            state = STATUS_WORDS.get(cohort.status, "accepted on trust, uncertified")
            yield Paragraph(f"{cohort.items:,} items, {state}.", lead=f"Cohort {number}:")
        if cohort.rule:
            rows = _rule_rows(cohort.rule)
            if is_summed := len(rows) > 1:
                rows.append(("All that the rule covers", "", f"{sum(group.items for group in cohort.rule):,}"))
            yield ReportTable(("The rule accepts", "From confidence", "Items covered"), rows, total=is_summed)
        if tests := [*cohort.tests, *cohort.failed_tests]:
            has_tests = True
            yield _test_table(tests, with_bound=metrics.over == "accepted")
        if len(metrics.cohorts) > 1 and (audits := cohort.audits) and audits.drawn:  # a note gives their sum
            done = f"{audits.done:,} of {audits.drawn:,} are done, and found {count(audits.errors, 'label')} wrong."
            yield Paragraph(done, lead="Audits:")
    if has_tests:
        yield Paragraph(
            "A test passes if p is at most its level, which the groups of one look share. Here p bounds the chance of "
            "finding so few errors if the labels missed the target. A test's items are those that its rule covers, "
            "without dev: the random sample that served to choose the rule."
        )


def look_reports(state: State, tested: State) -> Iterator[LookReport]:
    """The looks that stand are those of `tested`, which is an earlier round if a stream has kept its labels."""
    starts = sorted({entry.start for entry in state.journal.all(Opened)})
    stand = {id(look) for look in standing_looks(tested)}
    rounds = 0
    for entry in state.journal:
        rounds += isinstance(entry, Round)
        if isinstance(entry, Look):
            counts = [trial.passed or trial.counts[0] for trial in entry.trials]
            yield LookReport(
                number=entry.number,
                kind=SelectiveRisk.kind,
                round=rounds,
                cohort=starts.index(entry.start) + 1,
                levels=entry.levels,
                sampled=sum(count.sampled for count in counts),
                errors=sum(max(count.errors) for count in counts),
                passed=any(count.passed for count in counts),
                stands=id(entry) in stand,
                explicit=entry.explicit,
            )


def standing_looks(state: State) -> list[Look]:
    """Of every cohort."""
    requests = RequestPlan(state)
    cohorts = (Cohort(state, requests, opened.start) for opened in state.journal.round.all(Opened))
    return [look for cohort in cohorts if not cohort.violation for look in standing(cohort)]


def _rule_rows(groups: Sequence[Threshold]) -> list[tuple[str, str, str]]:
    if len(groups) <= MOST_GROUPS:
        return [(_group_name(group), f"{group.min_confidence:.6g}", f"{group.items:,}") for group in groups]
    rows = []
    for source in dict.fromkeys(group.source for group in groups):
        own = [group for group in groups if group.source == source]
        least = sorted(group.min_confidence for group in own)
        items = sum(group.items for group in own)
        rows.append((f"{source}, in {len(own)} groups", f"{least[0]:.4g} to {least[-1]:.4g}", f"{items:,}"))
    return rows


def _group_name(group: Threshold) -> str:
    agreement = {None: "", True: ", agreeing with the tier before", False: ", against the tier before"}
    sure = "" if (least := group.earlier_confidence_from) is None else f" when that is {least:.6g} sure or more"
    label = f", class {group.label}" if group.label else ""
    return group.source + label + agreement[group.agrees_with_earlier] + sure


def _test_table(tests: Sequence[TestFigures], with_bound: bool) -> ReportTable:
    """The bound is on the machine's labels alone, so it cannot be held against a target for all final labels."""
    bound = ["Error at most"] if with_bound else []
    header = ("Group tested", "Look", "Items", "Sampled", "Errors", *bound, "p", "Level", "Result")
    return ReportTable(header, [_test_row(test, with_bound) for test in tests])


def _test_row(test: TestFigures, with_bound: bool) -> tuple[str, ...]:
    return (
        "; ".join(filter(None, [test.source, ", ".join(test.classes or ())])) or "all",
        str(test.look),
        f"{test.items:,}",
        f"{test.sampled:,}",
        f"{test.errors:,}" + (f" ({test.missing:,} unanswered)" if test.missing else ""),
        *([share_text(test.error_bound)] if with_bound else []),
        f"{test.p:.3g}",
        f"{test.level:.3g}",
        "passed" if test.passed else "failed",
    )
