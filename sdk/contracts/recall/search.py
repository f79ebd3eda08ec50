"""Recall's ranking: the machine's other answers, least likely to deserve the label first. An error is one that does."""

import math
from functools import cached_property

import numpy as np

from ...core.arrays import Bools, Ints
from ...core.words import percent
from ...stats.retrieval import RATES, least_positives, plan_rate
from ..precision.record import Precision
from ..precision.search import PrecisionSearch
from ..retrieval.answers import LabelAnswers
from ..retrieval.search import BOUND_SHARE, Cut, Preparation, Search, grid
from .scenarios import scenarios

FIRST_BATCH = 30
GROWTH = 1.15
"""Until the sample is drawn, batches end at ranks that grow by this factor."""
_BLIND_STEPS = 3
"""While too few items with the label are found to plan by, a batch takes this many of those steps."""
_SURELY = 0.8
"""People read on before the sample if the cut is this likely to lie further down."""
_LEAST_SAVING = 0.03
"""A test must be expected to save this share of the unread items."""
_NEARBY_TARGETS = (0.95, 0.9, 0.8, 0.7, 0.5)


class RecallSearch(Search):
    error_name = "items with the label"

    @cached_property
    def precision(self) -> PrecisionSearch | None:
        """The search of a `precision` contract for the same label, which decides on the machine's uses of it."""
        contracts = (each for each in self.state.contracts if isinstance(each, Precision))
        partner = next((each for each in contracts if each.label == self.contract.label), None)
        return (
            PrecisionSearch(LabelAnswers(self.state, partner, self.answers.placement), self.span) if partner else None
        )

    @cached_property
    def candidates(self) -> Ints:
        return self._ranked(~self.answers.machine, 1)

    @property
    def unconcerned(self) -> Bools:
        return self.answers.usable & self.answers.machine & (self.precision is not None)

    @property
    def pool(self) -> Ints:
        return self.candidates[self.answers.to_label[self.candidates]]

    @property
    def errors(self) -> Bools:
        return self.answers.possibly

    @property
    def test_level(self) -> float:
        return self.level * (1 - BOUND_SHARE if self.precision else 1)

    def right_labels(self) -> int:
        found = int((self.answers.surely & self.live & ~self.unconcerned).sum())
        return found + (self.precision.right_candidates(BOUND_SHARE * self.level) if self.precision else 0)

    def known_errors(self) -> int:
        """An item that everyone skipped has no final label, and may deserve this one."""
        return int((self.answers.skipped & self.inside).sum())

    def relies_on(self, accepted: Bools) -> Bools:
        return accepted & self._precision_accepts()

    def may_be_right(self, cut: Cut) -> Bools:
        """An unread item before the cut is none of them: the test counts it among the missed."""
        unread = ~self.state.people.labelled
        unread[self.candidates[: cut.items]] = False
        return self.answers.possibly | unread

    def waits_for(self) -> int:
        if self.precision is None:
            return 0
        to_label = self.answers.to_label & ~self._precision_accepts()
        return int(to_label[self.precision.candidates].sum())

    def next_batch(self, cut: Cut) -> Ints:
        """What people find on the way allows more misses, so they first read only as far as they surely must."""
        assert self.drawn is not None
        unread = np.flatnonzero(self.answers.to_label[self.candidates])
        end, hoped = int(unread[-1]) + 1, cut
        sampled = int(((self.sampled_errors >= cut.items) & (self.sampled_errors < end)).sum())
        for expected in (sampled + 1 + math.sqrt(sampled), sampled / 2):
            hoped = self.cut(cut.right + round(expected * (1 - self.drawn.rate) / self.drawn.rate))
            if hoped.items < end - FIRST_BATCH:
                return self.candidates[hoped.items :]
        return self.candidates[cut.items :]

    def prepare(self) -> Preparation:
        """Items above the cut are read in any case, so people start there, and what they find sizes the sample."""
        from_top = self.candidates[::-1][self.live[self.candidates[::-1]]]
        above = np.flatnonzero(self.live & self.answers.machine & self.answers.usable)
        ends = _batch_ends(len(above), len(from_top))
        done = int(np.searchsorted(ends, self.answers.to_label[from_top].argmax(), side="right"))
        if not done:
            return Preparation(read=from_top[: ends[0]])
        found, read = self.right_labels(), int(ends[done - 1])
        read_on = from_top[: ends[min(done - 1 + _BLIND_STEPS, len(ends) - 1)]]
        if found < least_positives(self.contract.at_least, self.test_level):
            return Preparation(read=read_on)
        # The machine's own uses of the label show the slope too, unless most of them go unread.
        seen = above[:0] if self.precision else above[np.argsort(-self.answers.chances(above), kind="stable")]
        hits, sizes = self.answers.possibly[np.r_[seen, from_top[:read]]], grid(len(from_top) - read)
        guesses = scenarios(hits, len(above) - len(seen), sizes, found, self.contract.at_least)
        plan = plan_rate(sizes, guesses, self.contract.at_least, self.test_level)
        if plan.accepted.mean() < _LEAST_SAVING * sizes[-1]:
            return Preparation(read=read_on, plan=plan)
        needed = ends[ends <= len(from_top) - np.quantile(plan.cuts, _SURELY)][done:][:_BLIND_STEPS]
        if len(needed):
            return Preparation(read=from_top[: needed[-1]], plan=plan)
        return Preparation(rate=plan.rate, plan=plan)

    def least_sample(self) -> float:
        if (expected := self._expected_with_label()) is None:
            return 0.0
        return len(self.pool) * min(1.0, least_positives(self.contract.at_least, self.test_level) / max(expected, 1))

    def warning(self) -> str | None:
        """What the proof costs if the label is as rare as the machine and people have shown so far."""
        if (expected := self._expected_with_label()) is None:
            return None
        needs = {share: least_positives(share, self.test_level) for share in (self.contract.at_least, *_NEARBY_TARGETS)}
        if (needed := needs[self.contract.at_least]) <= expected / 2:
            return None
        costs = [
            f"{percent(share)} would take about {need / expected:.0%} of the items"
            for share, need in needs.items()
            if share < self.contract.at_least and need < RATES[-1] * expected
        ]
        nearby = f" For the sample alone, {', '.join(costs)}." if costs else ""
        return (
            f"The proof needs a random sample that holds about {needed} items with the label, and only {expected:,} "
            f"seem to have it so far. Unless more turn up, people will read most or all of the items.{nearby}"
        )

    def _expected_with_label(self) -> int | None:
        """By people's labels where there are any, and else the machine's. None once the sample is drawn."""
        if self.drawn or not self.live.any() or (self.answers.placement.wants[self.live] >= 0).any():
            return None
        return int((self.live & np.where(self.answers.unlabelled, self.answers.machine, self.answers.surely)).sum())

    def _precision_accepts(self) -> Bools:
        accepted, search = np.zeros(len(self.state), bool), self.precision
        if search and search.drawn and not self.state.lacking_votes(np.array(search.drawn.sample, np.int64)).any():
            accepted[search.candidates[: search.cut().items]] = True
        return accepted & self.answers.to_label


def _batch_ends(above: int, candidates: int) -> Ints:
    """How many candidates have been read at the end of each step, if `above` items rank before them all."""
    steps = math.ceil(math.log(1 + candidates / (above + FIRST_BATCH), GROWTH)) + 1
    ends = (above + FIRST_BATCH) * GROWTH ** np.arange(steps + 1) - above
    return np.unique(np.minimum(ends.round(), candidates)).astype(np.int64)
