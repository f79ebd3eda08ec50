"""A `recall` or `precision` result in words: its status, its claim and what to do next."""

from collections.abc import Callable, Sequence
from math import floor
from typing import TypeAlias

from ...core import actions
from ...core.codec import to_data
from ...core.status import ContractResult
from ...core.words import count, percent, share_text
from ...stats.retrieval import share_after_changes
from .metrics import CutFigures, LabelMetrics, SearchFigures
from .progress import SearchProgress, leading_cohort
from .record import LabelContract

Statement: TypeAlias = Callable[[LabelContract, str, str], str]
"""Words a contract's claim, given its label and the items that it is made of."""


def label_result(cohorts: Sequence[SearchProgress], statement: Statement) -> ContractResult:
    first = leading_cohort(cohorts)
    state, contract, drawn = first.search.state, first.search.contract, first.search.drawn
    metrics = LabelMetrics(
        label=contract.label,
        at_least=contract.at_least,
        confidence=contract.confidence,
        cohorts=[_figures(each) for each in cohorts],
    )
    later = [each for each in cohorts if each is not first and not each.met and each.search.live.any()]
    notes = [
        f"{count(each.search.live.sum(), 'later item is', 'later items are')} not covered. {each.reason}"
        for each in later
    ]
    if not first.met and (warning := first.search.warning()):
        notes.append(warning)
    clause = statement(contract, contract.label_text(state.schema), "those" if first.met else "the items")
    sure = f"{percent(contract.confidence)} confidence"
    if first.met:
        covered = sum(cohort.items for cohort in metrics.cohorts if cohort.met)
        claim = f"Of the {covered:,} items tested so far: with {sure}, {clause}.{_after_changes(cohorts)}"
    else:
        claim = f"Target, not proved: {clause}, with {sure}."
    return ContractResult(
        id=contract.id,
        kind=contract.kind,
        schema=contract.schema,
        status="met" if first.met else "insufficient",
        claim=claim,
        detail=_detail(metrics, first.search.error_name) if first.met else first.reason,
        next_step=_next_step(first, later),
        look=drawn.look if drawn else None,
        level=drawn.level if drawn else None,
        labels_needed=sum(each.asked for each in cohorts) or None,
        notes=tuple(notes),
        metrics=to_data(metrics),
    )


def _after_changes(cohorts: Sequence[SearchProgress]) -> str:
    """Whoever has seen the sample's results could take out right labels until a cut passes by chance."""
    changed, least = 0, 1.0
    for each in cohorts:
        if each.met and each.cut and each.cut.items and (lost := each.search.changed_since_draw(each.cut)):
            changed += lost
            least = min(least, share_after_changes(each.cut.right, lost, each.search.contract.at_least))
    if not changed:
        return ""
    proved = share_text(floor(1000 * least) / 1000)
    return (
        f" That assumes that the sample's results played no part in removing or relabelling {count(changed, 'item')} "
        f"that may have had the label. If they did, the share that is proved is {proved}."
    )


def _detail(metrics: LabelMetrics, error_name: str) -> str:
    met = [cohort for cohort in metrics.cohorts if cohort.met]
    read, found = sum(cohort.read for cohort in met), sum(cohort.found for cohort in met)
    detail = f"People read {count(read, 'item')} and gave the label to {found:,}."
    if tests := [cohort.test for cohort in met if cohort.test]:
        sampled, errors = sum(test.sampled for test in tests), sum(test.errors for test in tests)
        detail += f" A random sample held {sampled:,} items. Of its {error_name}, "
        detail += f"{errors:,} lay among those left to the machine."
    return detail


def _next_step(first: SearchProgress, later: Sequence[SearchProgress]) -> str:
    state, unmet = first.search.state, [each for each in (first, *later) if not each.met]
    if not unmet:
        return ""
    asked = sum(each.asked for each in unmet)
    if any(each.is_stuck and each.sample_unpaid for each in unmet) or (asked and state.budget_left == 0):
        return "Raise budgets.human_labels."
    if asked:
        return f"Have people label the {count(asked, 'item')} that it asks for, then run again."
    if any(each.is_stuck for each in unmet):
        return "Have someone else label the skipped items, or remove them."
    if unmet[0].is_withheld:
        return "Finish the schema's other contracts, which hold back labels that this one counts on."
    if first.met:
        return actions.for_later_items(sum(int(each.search.live.sum()) for each in later))
    return actions.next_step("run" if state.corpus.live.any() else "add_items")


def _figures(progress: SearchProgress) -> SearchFigures:
    search, cut, drawn, test = progress.search, progress.cut, progress.search.drawn, None
    if cut and drawn and cut.items:
        test = CutFigures(
            look=drawn.look,
            level=search.test_level,
            rate=drawn.rate,
            sampled=len(drawn.sample),
            errors=cut.errors,
            right=cut.right,
            allowed=cut.allowed,
            p=cut.p,
        )
    return SearchFigures(
        items=int(search.live.sum()),
        met=progress.met,
        read=int((search.live & ~search.answers.unlabelled).sum()),
        found=int((search.live & search.answers.surely).sum()),
        accepted=0 if progress.accepted is None else int(progress.accepted.sum()),
        test=test,
    )
