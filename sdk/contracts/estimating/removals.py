"""What an estimate makes of sampled items that were removed or edited.

If a removal took no notice of the sample, the sample that is left is a fair one of the items that are left. If it
singled out sampled items, such as the machine's mistakes, those still stand for items like them that were never drawn.
Nothing tells the two apart for sure, so an interval holds both readings.
"""

from attrs import evolve

from ...core.arrays import Bools, Ints
from ...core.words import count
from ...planning.state import State
from ...stats.exact import binomial_p
from ...stats.survey import Estimate, Interval

SINGLED_OUT = 0.001
"""The p-value from which a removal is taken to have aimed at the sample."""


def removed_note(removed: int) -> str:
    items_were = count(removed, "sampled item was", "sampled items were")
    return f"{items_were} removed or edited since. The figures hold whether or not they were singled out."


def missing_note(missing: int, intervals: str) -> str:
    items_have = count(missing, "sampled item has", "sampled items have")
    return f"{items_have} no answer, which widens {intervals} by the worst case."


def removed_after_asking(state: State, removed: Ints) -> Ints:
    """Those of these removed items that people were asked about, outside dev."""
    asked = state.people.given[removed] + state.people.skipped[removed] > 0
    return removed[asked & ~(state.dev | state.aside)[removed]]


def still_counted(state: State, sampled: Ints, removed: int, sampled_share: float) -> Bools:
    """Which of the `sampled` among all `removed` items enter the second reading.

    One without an answer counts at its worst case, so it enters only if the removal seems to have aimed at the sample.
    """
    others = removed - len(sampled)
    singled_out = not others or binomial_p(others, removed, 1 - sampled_share) <= SINGLED_OUT
    return ((state.people.given[sampled] > 0) & ~state.people.tied[sampled]) | singled_out


def holding_both(left: Estimate, restored: Estimate, reach: float) -> Estimate:
    """Join the reading of the items that are left with the one that counts the removed ones.

    The second can be off by no more than `reach`, which is what the removed items outside the sample could add up to.
    """
    both = _join(left, restored, reach)
    alone = _join(left.people_only, restored.people_only, reach)
    return evolve(left, estimate=both.estimate, low=both.low, high=both.high, people_only=alone)


def _join(left: Interval, restored: Interval, reach: float) -> Interval:
    low = max(min(left.low, restored.low), restored.low - reach)
    high = min(max(left.high, restored.high), restored.high + reach)
    return Interval(min(max(left.estimate, restored.estimate - reach), restored.estimate + reach), low, high)
