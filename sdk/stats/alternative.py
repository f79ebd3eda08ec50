"""The alternative annotator test (Calderon, Reichart and Dror, 2025)."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen
from scipy.special import stdtr

from ..core.arrays import Floats
from .inputs import check, column, miss_rate, read_votes
from .losses import Loss, Metric, loss_of

LEAST_ITEMS, LEAST_PEOPLE = 30, 3
FEW_DIFFERENCES = 10
"""With fewer items than this on which one side beats the other, a t-test is too hopeful."""


@frozen(kw_only=True)
class Duel:
    """The machine against one person, on the items that this person and others labelled."""

    person: Hashable
    items: int
    machine_better: int
    person_better: int
    p: float | None = None
    """Of "the person leads by `epsilon` or more". None if they have too few items to be tested."""
    won: bool = False

    @property
    def lead(self) -> float:
        """The person's share of wins, less the machine's."""
        return (self.person_better - self.machine_better) / self.items

    @property
    def spread(self) -> float:
        """The standard deviation of one item's difference."""
        return math.sqrt(max(0.0, (self.person_better + self.machine_better) / self.items - self.lead**2))


@frozen(kw_only=True)
class AltTest:
    passed: bool
    enough: bool
    """Whether 3 people have 30 items each. If not, nothing was tested and it has not passed."""
    winning_rate: float | None
    """The share of all the people that the machine wins against. One with too few items to be tested is no win."""
    p: float | None = None
    """Of "the machine truly matches fewer than half of the people". None if under half of them could be tested."""
    advantage_probability: float | None
    """The chance that the machine agrees with the others at least as well as a person does."""
    duels: tuple[Duel, ...]
    missing: int
    """Sampled items on which nobody could be compared."""


def alt_test(
    votes: Any,
    machine: Iterable[Any],
    *,
    epsilon: float = 0.1,
    confidence: float = 0.9,
    loss: Metric = "nominal",
    sampled: bool = False,
) -> AltTest:
    """Test whether the machine could replace a person, at a false discovery rate of `1 - confidence`.

    `votes` has a row for each item: a mapping from person to label, or a column for each person. A `machine` label of
    None is an abstention, and a loss. Items with fewer than two votes are left out, unless `sampled` says that every
    row was drawn for this test: then they count against the machine.
    """
    level, rows, distance = miss_rate(confidence), read_votes(votes), loss_of(loss)
    check(0 <= epsilon < 1, f"epsilon must be at least 0 and below 1, not {epsilon!r}")
    differences: dict[Hashable, list[int]] = defaultdict(list)
    missing = 0
    for row, label in zip(rows, column("machine", machine, len(rows)), strict=True):
        found = _compare(row, label, distance)
        missing += sampled and not found
        for person, difference in found.items():
            differences[person].append(difference)

    duels = []
    for person, own in sorted(differences.items(), key=lambda pair: str(pair[0])):
        lost = math.ceil(missing * len(own) / (len(rows) - missing))  # this person's share of the missing items
        duel = Duel(
            person=person, items=len(own) + lost, machine_better=own.count(-1), person_better=own.count(1) + lost
        )
        duels.append(evolve(duel, p=_p_value(duel, epsilon)) if len(own) >= LEAST_ITEMS else duel)
    tested = [duel for duel in duels if duel.p is not None]
    if len(tested) < LEAST_PEOPLE:
        untested = tuple(evolve(duel, p=None) for duel in duels)
        return AltTest(
            passed=False, enough=False, winning_rate=None, advantage_probability=None, duels=untested, missing=missing
        )
    p_values = np.array([duel.p for duel in tested])
    cut = _yekutieli_cut(p_values, level)
    duels = [evolve(duel, won=duel.p is not None and duel.p <= cut) for duel in duels]
    rate = sum(duel.won for duel in duels) / len(duels)
    return AltTest(
        passed=rate >= 0.5,
        enough=True,
        winning_rate=rate,
        p=_partial_conjunction(p_values, math.ceil(len(duels) / 2)),
        advantage_probability=float(np.mean([1 - duel.person_better / duel.items for duel in tested])),
        duels=tuple(duels),
        missing=missing,
    )


def yekutieli_levels(level: float, tests: int) -> Floats:
    """The level for the least p-value, the second least, and so on."""
    ranks = np.arange(1, tests + 1)
    return np.asarray(level * ranks / tests / (1 / ranks).sum())


def _yekutieli_cut(p: Floats, level: float) -> float:
    ordered = np.sort(p)
    return float(ordered[ordered <= yekutieli_levels(level, len(p))].max(initial=-1.0))


def _partial_conjunction(p: Floats, wins: int) -> float | None:
    """The p-value of "fewer than `wins` of these null hypotheses are false" (Benjamini and Heller, 2008)."""
    return min(1.0, float(np.sort(p)[wins - 1]) * (len(p) - wins + 1)) if wins <= len(p) else None


def _compare(row: dict[Hashable, Any], label: Any, loss: Loss) -> dict[Hashable, int]:
    """For each person: 1 if they are nearer to the others than the machine is, -1 if it is nearer, 0 for a tie."""
    found = {}
    for person, own in row.items():
        others = [vote for other, vote in row.items() if other != person]
        if (theirs := _mean_loss(own, others, loss)) < math.inf:
            its = math.inf if label is None else _mean_loss(label, others, loss)
            found[person] = 0 if math.isclose(its, theirs, rel_tol=1e-9) else 1 if theirs < its else -1
    return found


def _mean_loss(label: Any, others: Sequence[Any], loss: Loss) -> float:
    losses = [value for other in others if (value := loss(label, other)) is not None]
    return sum(losses) / len(losses) if losses else math.inf


def _p_value(duel: Duel, epsilon: float) -> float:
    if not duel.spread:
        return _exact_p(duel, epsilon)
    p = float(stdtr(duel.items - 1, (duel.lead - epsilon) / duel.spread * math.sqrt(duel.items - 1)))
    return p if duel.machine_better + duel.person_better >= FEW_DIFFERENCES else max(p, _exact_p(duel, epsilon))


def _exact_p(duel: Duel, epsilon: float) -> float:
    """The chance of so small a lead, under the likeliest odds at which the person leads by `epsilon`.

    If all differences are equal, no odds of the null hypothesis give them a greater chance.
    """
    from scipy.stats import binom

    n, up, down = duel.items, duel.person_better, duel.machine_better
    linear = (2 * n - up + down) * epsilon - up - down
    behind = (math.sqrt(linear**2 + 8 * n * down * epsilon * (1 - epsilon)) - linear) / (4 * n)
    losses = np.arange(n + 1)
    ahead = min(1.0, (behind + epsilon) / (1 - behind))
    return min(1.0, float(binom.pmf(losses, n, behind) @ binom.cdf(losses + up - down, n - losses, ahead)))
