"""Simulated looks: in each posterior draw, how far down a ranking would a sample of a given size prove?

The tests' critical values are approximated here, for speed. The tests themselves are exact.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from scipy.special import ndtri

from ....core.arrays import Bools, Floats, Ints
from ....planning.ranking import Placement
from ....stats.exact import allowed_errors
from ..inputs import PlanningInputs
from .model import DRAWS, TierModel, chance, in_turn, strictest

BINS = 32
_ITEMS_A_BIN = 12
_ANY = 1e9


@frozen(eq=False)
class RankedItems:
    """A cell's items, safest first."""

    items: Ints
    """Their places in the planning inputs."""
    scores: Floats
    weight: float = 1.0
    """How many items of the cohort each stands for."""
    allowance: float = 1.0

    @classmethod
    def of(cls, placement: Placement, inside: Bools, weight: float = 1.0, allowance: float = 1.0) -> "RankedItems":
        items = np.flatnonzero(inside & np.isfinite(placement.score))
        items = items[np.argsort(placement.score[items])]
        return cls(items, placement.score[items], weight, allowance)

    def __len__(self) -> int:
        return len(self.items)

    def marks(self, low: int, high: int, count: int) -> Ints:
        """Up to `count` prefix lengths above `low`, the last `high`, closer together where errors are expected."""
        if high <= low:
            return np.zeros(0, np.int64)
        errors = np.cumsum(chance(self.scores[low:high]) + 1e-9)
        effort = errors / errors[-1] + np.arange(1, high - low + 1) / (high - low) / 2
        return np.unique(low + 1 + np.searchsorted(effort, effort[-1] * (np.arange(1, count + 1) / count)))


@frozen(eq=False)
class PowerSimulation:
    """Ranked items cut into bins, with each bin's error rate in each posterior draw."""

    inputs: PlanningInputs
    ranked: RankedItems
    ends: Ints
    risk: Floats
    """By bin and draw."""

    @classmethod
    def of(
        cls,
        inputs: PlanningInputs,
        placement: Placement,
        models: Sequence[TierModel],
        ranked: RankedItems,
        ends: Ints | None = None,
    ) -> "PowerSimulation":
        ends = ranked.marks(0, len(ranked), BINS) if ends is None else ends
        starts, spots = np.r_[0, ends[:-1]], (np.arange(_ITEMS_A_BIN) + 0.5) / _ITEMS_A_BIN
        items = ranked.items[(starts[:, None] + spots * (ends - starts)[:, None]).astype(int).ravel()]
        log_odds = np.empty((len(items), DRAWS))
        for tier, answers in enumerate(in_turn(inputs.tiers, items)):
            own = np.flatnonzero(placement.tier[items] == tier)
            log_odds[own] = models[tier].log_odds(answers.take(own))
        return cls(inputs, ranked, ends, chance(log_odds).reshape(len(ends), _ITEMS_A_BIN, DRAWS).mean(1))

    @property
    def sizes(self) -> Floats:
        """How many items each prefix has."""
        return np.asarray(self.ends * self.ranked.weight, float)

    @property
    def errors(self) -> Floats:
        """How many of them are wrong, by prefix and draw."""
        return np.asarray(np.cumsum(np.diff(self.sizes, prepend=0.0)[:, None] * self.risk, axis=0))

    def limit(self, sampled: Floats, look: int, cells: int = 1) -> Floats:
        """The most errors among `sampled` items of each prefix that pass every target, as a smooth figure."""
        inputs, limits = self.inputs, []
        rest = np.maximum(self.sizes - sampled, 0.0)
        modelled = inputs.dev.wrong(strictest(inputs)).sum() + 1
        for target in inputs.targets:
            z = -float(ndtri(target.level(look) / cells))
            if target.over_dataset:
                allowed = np.floor(self.ranked.allowance * allowed_errors(target.error, inputs.cohort_size))
                limit = _finite_limit(sampled, rest, allowed, z)
            else:
                mean = sampled * target.error
                binomial = _lower_quantile(mean, mean * (1 - target.error), 1 - 2 * target.error, z)
                limit = np.minimum(binomial, _finite_limit(sampled, rest, np.floor(target.error * rest), z))
            # Under another tolerance, errors come more or less often than the modelled ones.
            limits.append(limit * modelled / (inputs.dev.wrong(target).sum() + 1))
        return np.asarray(np.min(limits, axis=0))

    def passes(self, rates: Floats, looks: int, cells: int) -> list[Bools]:
        """For each look, whether each prefix's test passes: by rate, prefix and draw. Larger samples hold smaller."""
        generator, sizes = self.inputs.generator("looks"), self.sizes
        more = np.diff(rates, prepend=0.0)[:, None, None] * np.diff(self.errors, axis=0, prepend=0.0)
        found = generator.poisson(more).astype(np.float32).cumsum(0).cumsum(1)
        # A sample of fixed size strays from its share of each prefix.
        walk = np.cumsum(generator.standard_normal(self.risk.shape) * np.sqrt(np.diff(sizes, prepend=0.0))[:, None], 0)
        stray = (walk - walk[-1] * (sizes / sizes[-1])[:, None]).astype(np.float32)
        sampled, passes = rates[:, None] * sizes, []
        for look in range(self.inputs.look, self.inputs.look + looks):
            limit = self.limit(sampled, look, cells)
            slope = np.clip((self.limit(sampled * 1.02, look, cells) - limit) / (0.02 * sampled + 1e-9), 0, 1)
            sway = (slope * np.sqrt(rates * (1 - rates))[:, None]).astype(np.float32)
            passes.append(found <= limit.astype(np.float32)[..., None] + sway[..., None] * stray)
        return passes


def reach(passes: Bools) -> Ints:
    """How many bins a fixed sequence accepts, by start (the last axis but one) and draw."""
    bins = np.zeros(passes.shape, np.int8)
    beyond = np.zeros_like(bins[..., 0, :])
    for start in reversed(range(passes.shape[-2])):
        beyond = bins[..., start, :] = np.maximum(beyond, start + 1) * passes[..., start, :]
    return bins.astype(np.int64)


def least_sample(inputs: PlanningInputs, cells: int = 1) -> float:
    """About how many labels a test needs if it finds no error."""
    return max(target.least_sample(inputs.look, cells) for target in inputs.targets)


def _finite_limit(sampled: Floats, rest: Floats, allowed: Floats, z: float) -> Floats:
    """The hypergeometric test's limit: errors sampled before `allowed + 1` unsampled ones are beta-binomial."""
    share = np.minimum((allowed + 1) / (rest + 1), 1.0)
    variance = sampled * share * (1 - share) * (rest + 1 + sampled) / (rest + 2)
    skew = (1 - 2 * share) * (rest + 1 + 2 * sampled) / (rest + 3)
    return np.where(allowed >= rest, _ANY, _lower_quantile(sampled * share, variance, skew, z))


def _lower_quantile(mean: Floats, variance: Floats, skew: Floats | float, z: float) -> Floats:
    """The count at or below which lies a normal tail of `z` (Cornish-Fisher); `skew` is third moment / variance."""
    limit = mean - z * np.sqrt(np.maximum(variance - 1 / 12, 0.0)) + (z * z - 1) / 6 * skew - 0.52
    # The expansion fails for tiny means, at which nothing passes.
    return np.asarray(np.minimum(limit, mean - 0.8 * z * np.sqrt(variance) - 0.2))
