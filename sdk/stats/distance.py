"""How far the machine's probabilities are from the way that people's votes divide."""

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from ..core.arrays import Floats, Ints
from .inputs import check, miss_rate, read_tallies

RESAMPLES = 4000
SIMULATED_ITEMS = 4000
"""The noise figures average over at least this many random splits or draws."""


@frozen(kw_only=True)
class Distance:
    """Mean Jensen-Shannon distances, in base 2: from 0 for equal distributions to 1 for disjoint ones."""

    distance: float
    low: float
    high: float
    noise_ceiling: float | None
    """Between two random halves of each item's people. None if no item has two votes."""
    perfect_model: float | None
    """What a model that knew each item's true odds would show against this few votes."""
    items: int
    missing: int


def distribution_distance(
    counts: ArrayLike, probabilities: ArrayLike, *, confidence: float = 0.9, seed: int | np.random.Generator = 0
) -> Distance:
    """Compare people's vote `counts` with the machine's `probabilities`. Both have a row an item and a column a class.

    A row of probabilities that is all 0 or NaN is an abstention, at distance 1. An item with no votes is a missing
    answer, and widens the interval by its worst case.
    """
    tail, generator = miss_rate(confidence) / 2, np.random.default_rng(seed)
    votes, odds = read_tallies(counts, probabilities)
    answered = votes.any(axis=1)
    check(answered.any(), "no item has a vote")
    tallies, odds = votes[answered].astype(np.int64), odds[answered]
    distances = np.where(odds.any(axis=1), jensen_shannon(tallies, odds), 1.0)
    missing, several = int((~answered).sum()), tallies[tallies.sum(1) > 1]
    return Distance(
        distance=float(distances.mean()),
        low=1 - _upper_end(1 - distances, missing, tail, generator),
        high=_upper_end(distances, missing, tail, generator),
        noise_ceiling=_between_halves(several, generator) if len(several) else None,
        perfect_model=_of_a_perfect_model(tallies, several, generator) if len(several) else None,
        items=len(distances),
        missing=missing,
    )


def jensen_shannon(a: Floats | Ints, b: Floats | Ints) -> Floats:
    """Row by row, after scaling each to add up to 1."""
    p, q = (rows / np.maximum(rows.sum(1, keepdims=True), 1e-300) for rows in (a, b))
    middle = np.maximum((p + q) / 2, 1e-300)
    return np.asarray(np.sqrt(((rel_entr(p, middle) + rel_entr(q, middle)).sum(1) / np.log(4)).clip(0, 1)))


def _upper_end(values: Floats, missing: int, tail: float, generator: np.random.Generator) -> float:
    """A Bayesian bootstrap with one more item at the worst value (Gaffke, 2005), for what the sample has not seen."""
    steps, counts = np.unique(np.append(np.ceil(values * 1000 - 1e-9), [1000] * (missing + 1)), return_counts=True)
    means = generator.dirichlet(counts, RESAMPLES) @ steps / 1000
    return min(1.0, float(np.quantile(means, 1 - tail, method="higher")))


def _repeated(tallies: Ints) -> Ints:
    return np.tile(tallies, (SIMULATED_ITEMS // len(tallies) + 1, 1))


def _between_halves(tallies: Ints, generator: np.random.Generator) -> float:
    tallies = _repeated(tallies)
    half, rest = np.zeros_like(tallies), tallies.sum(1)
    wanted = rest // 2
    for label, votes in enumerate(tallies.T):
        rest = rest - votes
        half[:, label] = generator.hypergeometric(votes, rest, wanted)
        wanted = wanted - half[:, label]
    return float(jensen_shannon(half, tallies - half).mean())


def _of_a_perfect_model(tallies: Ints, several: Ints, generator: np.random.Generator) -> float:
    """Draws each item's true odds given its votes, from a Dirichlet prior that matches how often two people agree."""
    shares, people = tallies.sum(0) / tallies.sum(), several.sum(1)
    agree, by_chance = np.mean((several * (several - 1)).sum(1) / (people * (people - 1))), shares @ shares
    strength = (1 - agree) / max(agree - by_chance, 1e-3)
    tallies = _repeated(tallies)
    return float(jensen_shannon(generator.gamma(strength * shares + tallies), tallies).mean())
