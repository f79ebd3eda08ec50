"""Taking one contract's cohort as far as its labels allow: read, draw the sample, test, and read down to the cut."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from ...core.arrays import Bools, Floats, Ints
from ...core.words import count
from ...planning.ranking import Ranking
from ...planning.requests import RequestPlan
from ...planning.review.entries import scope_of
from ...planning.state import Mode
from .search import NOTHING, Cut, Search


@frozen(kw_only=True, eq=False)
class SearchProgress:
    search: Search
    reason: str = ""
    """Why the cohort is not met."""
    accepted: Bools | None = None
    """By position; None unless it is met."""
    read: Ints = NOTHING
    """For people to label now, beside the sample."""
    sample_waiting: int = 0
    sample_unpaid: int = 0
    """The sample's items that the budget does not cover."""
    cut: Cut | None = None
    expected: Floats | None = None
    """The machine labels that it may come to accept, in equally likely outcomes."""
    is_stuck: bool = False
    """Nothing is asked, and a run would not take it further."""
    is_withheld: bool = False
    """It has passed, and another contract holds back machine labels that its claim counts on."""

    @property
    def met(self) -> bool:
        return self.accepted is not None

    @property
    def asked(self) -> int:
        return self.sample_waiting + len(self.read)


def leading_cohort(cohorts: Sequence[SearchProgress]) -> SearchProgress:
    """The first that has items. The contract is met if it is."""
    return next((each for each in cohorts if each.search.live.any()), cohorts[0])


def advance_search(search: Search, requests: RequestPlan, ranking: Ranking, mode: Mode) -> SearchProgress:
    state, answers = search.state, search.answers
    to_label = answers.to_label & search.inside
    unusable = to_label & ~search.unconcerned
    unusable[search.candidates] = False
    progress = SearchProgress(search=search, read=np.flatnonzero(unusable))
    if search.drawn is None and to_label[search.candidates].any():
        step = search.prepare()
        progress = evolve(progress, expected=step.plan.accepted if step.plan else None)
        if step.rate is None:
            read = np.r_[progress.read, step.read[to_label[step.read]]]
            return evolve(progress, read=read, reason="People first read the items that are most likely to need it.")
        if mode == "hold" or len(progress.read) or search.waits_for():
            return evolve(progress, reason="The sample is drawn once the items that were asked for are labelled.")
        state.journal.append(search.draw(ranking, step.rate))
    return _test(progress, requests, to_label) if search.drawn else _conclude(progress, 0)


def _test(progress: SearchProgress, requests: RequestPlan, to_label: Bools) -> SearchProgress:
    search = progress.search
    assert search.drawn is not None
    sample = np.array(search.drawn.sample, np.int64)
    unpaid = sample[requests.ask(sample, search.drawn.rate) :]
    progress = evolve(progress, sample_unpaid=int(search.state.lacking_votes(unpaid).sum()))
    awaited = search.state.one_of_each(sample)
    if scope_of(search.state.journal) != "all" or search.state.definition.budgets.human_labels is not None:
        # No test reads a trial second opinion. One that a budget may never pay for leaves its disagreement standing.
        awaited = awaited[requests.waiting_for_first(awaited)]
    if waiting := int(requests.counts[awaited].sum()):
        return evolve(progress, reason="The sample for the test has been drawn.", sample_waiting=waiting)
    if len(unpaid):
        return evolve(progress, reason="The budget of human labels ran out before the sample was in.", is_stuck=True)
    cut = search.cut()
    progress = evolve(progress, cut=cut, expected=np.array([to_label[search.candidates[: cut.items]].sum()], float))
    if to_label[search.candidates[cut.items :]].any():
        batch = search.next_batch(cut)
        read = np.r_[progress.read, batch[to_label[batch]]]
        return evolve(
            progress, read=read, reason="The sample is in, and people now read down to the cutoff that it allows."
        )
    return _conclude(progress, cut.items)


def _conclude(progress: SearchProgress, passed: int) -> SearchProgress:
    """Every candidate past the first `passed` has been put to people."""
    search = progress.search
    if len(progress.read) or search.waits_for():
        return evolve(progress, reason="The claim holds once people have labelled the items that were asked for.")
    if not search.is_within_allowance():
        reason = f"Everyone skipped {count(search.known_errors(), 'item')}, and too many may have the label."
        return evolve(progress, reason=reason, is_stuck=True)
    accepted = search.unconcerned & search.inside
    accepted[search.candidates[:passed]] = True
    return evolve(progress, accepted=accepted & search.answers.to_label)
