"""How far down a ranking a random sample bounds the errors, at every cut at once.

Each item is sampled with probability `rate`. Go through the items from the safest on. More than `allowed` unsampled
errors come before the (x + 1)-th sampled one only if at most x of the first x + allowed + 1 errors are sampled. That is
one event, wherever the errors lie, so the cut may be chosen after seeing the sample.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from attrs import frozen
from scipy.special import gammaincinv

from ..core.arrays import Floats
from .exact import binomial_p, hypergeometric_p

RATES = np.geomspace(0.002, 0.7, 48)
_QUANTILES = (np.arange(8) + 0.5) / 8


def allowed_misses(found: float, share: float) -> int:
    """The most errors beside `found` right labels that keep the right ones at this share."""
    return math.floor(found * (1 - share) / share + 1e-9)


def share_after_changes(right: int, lost: int, share: float) -> float:
    """The least share of right labels once `lost` of them were taken out, however those were chosen.

    The test's one event bounds the errors by what the right labels allowed at the draw: those left, and those lost.
    """
    return right / (right + (right + lost) * (1 - share) / share) if lost else share


def misses_p(sampled: int, allowed: int, rate: float) -> float:
    """The chance of so few sampled errors before the cut, if more than `allowed` unsampled ones lay there."""
    return 1.0 if allowed < 0 else float(binomial_p(sampled, sampled + allowed + 1, rate))


def most_sampled(allowed: int, rate: float, level: float) -> int:
    """The most sampled errors that may lie before the cut; -1 if not even none would pass."""
    counts = range(math.ceil(rate / (1 - rate) * (max(allowed, 0) + 1)) + 2)
    return bisect_left(counts, True, key=lambda sampled: misses_p(sampled, allowed, rate) > level) - 1


def most_errors(errors: int, sampled: int, items: int, level: float) -> int:
    """An upper bound on the errors among `items`, from a uniform sample of them."""
    counts = range(errors, items - (sampled - errors) + 1)
    too_many = bisect_left(counts, True, key=lambda k: float(hypergeometric_p(errors, sampled, items, k)) <= level)
    return counts[max(0, too_many - 1)]


def least_positives(share: float, level: float) -> int:
    """About how many right labels the sample must hold before any cut can pass."""
    return math.ceil(math.log(level) / math.log(share))


@frozen(eq=False)
class Scenario:
    """One guess at where the errors lie among the items that are still unread."""

    errors: Floats
    """The expected errors among the safest so many, at the plan's `sizes`."""
    right: float
    """The right labels that the test will be able to count."""


@frozen(eq=False)
class RatePlan:
    rate: float
    cuts: Floats
    """How many of the safest items lie before the cut, in each of some equally likely outcomes."""

    @property
    def accepted(self) -> Floats:
        return self.cuts * (1 - self.rate)


def plan_rate(sizes: Floats, scenarios: Sequence[Scenario], share: float, level: float) -> RatePlan:
    """The rate that leaves the fewest items to read, on average over the scenarios."""
    plans = []
    for rate in RATES.tolist():
        cuts = []
        for scenario in scenarios:
            sampled = most_sampled(allowed_misses(scenario.right, share), rate, level)
            # The cut lies just before the next sampled error, which comes after a gamma-distributed number of errors.
            errors = gammaincinv(sampled + 1, _QUANTILES) / rate if sampled >= 0 else np.full(len(_QUANTILES), -1.0)
            cuts.append(np.interp(errors, scenario.errors, sizes, left=0.0))
        plans.append(RatePlan(rate, np.concatenate(cuts)))
    return max(plans, key=lambda plan: plan.accepted.mean())
