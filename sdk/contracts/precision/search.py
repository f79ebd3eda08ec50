"""Precision's ranking: the machine's uses of the label, surest first. An error is one that people would not make."""

from functools import cached_property
from itertools import product

import numpy as np

from ...core.arrays import Bools, Ints
from ...stats.retrieval import Scenario, most_errors, plan_rate
from ..retrieval.search import BOUND_SHARE, Cut, Preparation, Search, grid

_DOUBT_FACTORS = (0.5, 1.0, 2.0)
"""How many times its stated doubt an answer's chance of an error may be."""
_FLOORS = (0.1, 0.4, 0.7)
"""The errors that may hide among all answers alike, as shares of what the target allows."""
_LEAST_SAVING = 10


class PrecisionSearch(Search):
    error_name = "wrong uses of the label"

    @cached_property
    def candidates(self) -> Ints:
        return self._ranked(self.answers.machine, -1)

    @property
    def unconcerned(self) -> Bools:
        return self.answers.usable & ~self.answers.machine

    @property
    def pool(self) -> Ints:
        """Labelled ones too, so that the sample also bounds how many of them all are right."""
        return self.candidates[self.live[self.candidates]]

    @property
    def errors(self) -> Bools:
        return ~self.answers.surely

    @property
    def test_level(self) -> float:
        return (1 - BOUND_SHARE) * self.level

    def right_labels(self) -> int:
        return self.right_candidates(BOUND_SHARE * self.level)

    def right_candidates(self, level: float) -> int:
        """A lower bound, at this level, on the candidates that deserve the label and will have it."""
        known, drawn = int((self.answers.surely & self.live)[self.candidates].sum()), self.drawn
        if drawn is None or self.state.lacking_votes(np.array(drawn.sample, np.int64)).any():
            return known
        errors = most_errors(len(self.sampled_errors), len(drawn.sample), drawn.pool, level)
        left = int((self.live & ~self.answers.skipped)[self.candidates].sum())
        return max(known, left - errors)

    def relies_on(self, accepted: Bools) -> Bools:
        return accepted & self.answers.machine & self.inside

    def may_be_right(self, cut: Cut) -> Bools:
        return self.answers.machine & (self.answers.possibly | ~self.state.people.labelled)

    def prepare(self) -> Preparation:
        pool, allowed = self.pool, 1 - self.contract.at_least
        sizes, doubts = grid(len(pool)), np.clip(1 - self.answers.chances(pool), 0, 1)
        scenarios = []
        for factor, floor in product(_DOUBT_FACTORS, _FLOORS):
            errors = np.r_[0, np.minimum(factor * doubts + floor * allowed, 0.9).cumsum()]
            right = len(pool) - errors[-1]
            # The test counts only a lower bound on the right ones.
            scenarios.append(Scenario(errors[sizes.astype(int)], 0.9 * right))
        plan = plan_rate(sizes, scenarios, self.contract.at_least, self.test_level)
        if plan.accepted.mean() < _LEAST_SAVING:
            return Preparation(read=pool)
        return Preparation(rate=plan.rate, plan=plan)
