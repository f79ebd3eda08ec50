"""Prediction-powered inference (Angelopoulos et al., 2023): shares and means, corrected for the machine's errors."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import InputError
from .design import Order, Sampling, weights
from .inputs import check, column, miss_rate, numbers
from .survey import Estimate, Interval, Machine, Survey
from .two_systems import TwoSystems, number_units


def ppi_prevalence(
    human: Iterable[Any],
    machine: Iterable[Any],
    *,
    machine_confidence: Iterable[float] | None = None,
    probability: Iterable[float] | None = None,
    sampled: Iterable[bool] | None = None,
    classes: Sequence[Hashable] | None = None,
    confidence: float = 0.9,
    simultaneous: bool = False,
) -> dict[Hashable, Estimate]:
    """Each label's share of the corpus, as people would label it. Every array has an entry for every item.

    `human` is None or NaN where there is no label, and `machine` where it gave no answer. The labelled items must be a
    random sample: uniform, or drawn with each item's `probability` (1 for an item that was picked outright). Mark
    the drawn items with `sampled` if some were not answered; those widen the intervals by their worst case.
    """
    people = column("human", human)
    said = column("machine", machine, len(people))
    found = dict.fromkeys(label for label in (*people, *said) if label is not None)
    code = {label: index for index, label in enumerate(sorted(found, key=str) if classes is None else classes)}
    for label in found:
        check(label in code, f"the label {label!r} is not among the classes")
    check(code, "there are no labels")
    check(len(set(map(str, code))) == len(code), "the labels mix numbers and text, such as 1 and '1'; use one type")
    truth, guess = (np.array([code.get(label, -1) for label in labels], np.int64) for labels in (people, said))
    model = Machine.of_labels(guess, np.eye(len(code)), _confidences(machine_confidence, len(people)))
    index, weight = _sample(truth >= 0, sampled, probability)
    seen = np.where(truth[index] >= 0, model.outcomes[truth[index]].T, np.nan)
    alpha = miss_rate(confidence) / (len(code) if simultaneous else 1)
    return dict(zip(code, Survey(model, weight).estimates(index, seen, 1.0, alpha), strict=True))


def ppi_mean(
    human: Iterable[float | None],
    machine: Iterable[float | None],
    *,
    span: tuple[float, float],
    machine_confidence: Iterable[float] | None = None,
    probability: Iterable[float] | None = None,
    sampled: Iterable[bool] | None = None,
    confidence: float = 0.9,
) -> Estimate:
    """The mean score that people would give the corpus. See `ppi_prevalence` for the arguments.

    `span` is the least and the greatest possible score: without them no sample could bound what it has not seen.
    """
    people, said, _ = _outcomes(human, machine, None, None, span)
    model = Machine.of_scores(said, _confidences(machine_confidence, len(people)))
    index, weight = _sample(~np.isnan(people), sampled, probability)
    return Survey(model, weight).estimates(index, people[None, index], 1.0, miss_rate(confidence), span)[0]


def ppi_difference(
    human: Iterable[Any],
    machine: Iterable[Any],
    system: Iterable[Hashable],
    *,
    baseline: Hashable,
    candidate: Hashable,
    pair: Iterable[Hashable] | None = None,
    label: Hashable = None,
    span: tuple[float, float] = (0, 1),
    machine_confidence: Iterable[float] | None = None,
    probability: Iterable[float] | None = None,
    sampled: Iterable[bool] | None = None,
    confidence: float = 0.9,
) -> Estimate:
    """The candidate's share of `label` minus the baseline's, as people would label them; or else their mean scores'.

    `system` says whose each item is, and items of other systems are left out. With `pair`, items that share a value
    must have been drawn together. Without it, each system has its own random sample. The sample's size must not
    depend on its labels. See `ppi_prevalence` and `ppi_mean` for the other arguments.
    """
    names = column("system", system)
    check(baseline != candidate, "baseline and candidate must differ")
    for name in baseline, candidate:
        check(name in names, f"no item's system is {name!r}")
    size, rows = len(names), np.flatnonzero([name in (baseline, candidate) for name in names])
    people, said, length = _outcomes(human, machine, size, label, span)
    is_candidate = np.array([name == candidate for name in names])[rows]
    pairs = [None] * size if pair is None else column("pair", pair, size)
    unit = number_units([pairs[row] for row in rows.tolist()])
    systems = TwoSystems(is_candidate, unit, said[rows], _confidences(machine_confidence, size)[rows])

    seen = people[rows]
    asked = ~np.isnan(seen) if sampled is None else numbers("sampled", sampled, size, 0, 1, blanks=False)[rows] > 0
    drawn = np.bincount(unit, asked) > 0
    for row in rows[drawn[unit] & ~asked][:1].tolist():
        raise InputError(f"only part of the pair {pairs[row]!r} was drawn; draw whole pairs, or leave out `pair`")
    for name, side in (baseline, ~is_candidate), (candidate, is_candidate):
        check((asked & side & ~np.isnan(seen)).any(), f"no sampled item of {name!r} has a human label")
    chance = np.full(len(drawn), drawn.mean())
    if probability is not None:
        chance[unit] = given = numbers("probability", probability, size, 0, 1, blanks=False)[rows]
        check(np.allclose(chance[unit], given), "the items of a pair must have one probability")
        _sample(drawn, None, chance)  # for its checks
    elif pair is None:
        chance[unit] = np.where(is_candidate, asked[is_candidate].mean(), asked[~is_candidate].mean())
    return systems.estimate(drawn, chance, np.where(asked, seen, np.nan), miss_rate(confidence)).times(length)


def draw_sample(
    machine: Iterable[Any],
    size: int,
    *,
    machine_confidence: Iterable[float] | None = None,
    sampling: Sampling = "uniform",
    seed: int | None = None,
) -> tuple[Ints, Floats]:
    """The indices of `size` items to label, drawn as a study draws them, and every item's inclusion probability."""
    said = column("machine", machine)
    check(0 < size <= len(said), f"size must be from 1 to the {len(said):,} items, not {size}")
    check(sampling in ("uniform", "stratified", "uncertainty"), "sampling is uniform, stratified or uncertainty")
    check(sampling != "uncertainty" or machine_confidence is not None, "uncertainty needs machine_confidence")
    code = {None: -1}
    label = np.array([code.setdefault(value, len(code) - 1) for value in said], np.int64)
    weight = weights(sampling, label, _confidences(machine_confidence, len(said)) * (label >= 0))
    own_stream = np.random.default_rng(seed).spawn(1)[0]  # the user's data may come from the same seed
    order = Order.draw(own_stream.random(len(said)), weight)
    return order.index[:size], np.minimum(1, order.rate(size) * weight)


def ppi_textbook(
    human: Iterable[float],
    machine: Iterable[float],
    machine_unlabelled: Iterable[float],
    *,
    confidence: float = 0.9,
    weight: float | None = None,
) -> Interval:
    """PPI++ as published, for the mean of an endless population: a normal interval, with `weight` tuned unless given.

    It is for comparison with the literature. With few labels or a rare class it covers less often than it says.
    """
    y = numbers("human", human, None, -1e150, 1e150, blanks=False)
    f = numbers("machine", machine, len(y), -1e150, 1e150, blanks=False)
    rest = numbers("machine_unlabelled", machine_unlabelled, None, -1e150, 1e150, blanks=False)
    check(len(y) and len(rest), "it needs some labelled and some unlabelled items")
    if weight is None:
        spread = (1 + len(y) / len(rest)) * np.var(np.append(f, rest), ddof=1)
        weight = float(np.clip(np.mean((y - y.mean()) * (f - f.mean())) / spread, 0, 1)) if spread > 1e-24 else 0.0
    estimate = float(weight * rest.mean() + np.mean(y - weight * f))
    error = np.sqrt(np.var(weight * rest) / len(rest) + np.var(y - weight * f) / len(y))
    margin = float(-ndtri(miss_rate(confidence) / 2) * error)
    return Interval(estimate, estimate - margin, estimate + margin)


def _outcomes(
    human: Iterable[Any], machine: Iterable[Any], size: int | None, label: Hashable, span: tuple[float, float]
) -> tuple[Floats, Floats, float]:
    """Both columns as outcomes from 0 to 1 with NaN for a blank, and the length of the scale that they came from."""
    if label is not None:
        columns = column("human", human, size), column("machine", machine, size)
        check(any(label in values for values in columns), f"neither people nor the machine gave the label {label!r}")
        people, said = (np.array([np.nan if v is None else v == label for v in values], float) for values in columns)
        return people, said, 1.0
    low, high = span
    check(0 < high - low < np.inf, f"span must be the least and the greatest score, not {span!r}")
    people = (numbers("human", human, size, low, high, blanks=True) - low) / (high - low)
    said = (numbers("machine", machine, len(people), -np.inf, np.inf, blanks=True) - low) / (high - low)
    return people, said.clip(0, 1), high - low


def _confidences(values: Iterable[float] | None, size: int) -> Floats:
    if values is None:
        return np.ones(size)
    return np.nan_to_num(numbers("machine_confidence", values, size, 0, 1, blanks=True))


def _sample(
    labelled: Bools, sampled: Iterable[bool] | None, probability: Iterable[float] | None
) -> tuple[Ints, Floats]:
    """The drawn items, and every item's inclusion probability."""
    size = len(labelled)
    drawn = labelled if sampled is None else numbers("sampled", sampled, size, 0, 1, blanks=False) > 0
    check((drawn & labelled).any(), "no sampled item has a human label")
    if probability is None:
        return np.flatnonzero(drawn), np.full(size, drawn.mean())
    chance = numbers("probability", probability, size, 0, 1, blanks=False)
    check(chance.all(), f"probability[{chance.argmin()}] is 0, but every item must have had a chance to be drawn")
    check(
        abs(chance.sum() - drawn.sum()) <= 6 * np.sqrt(chance.sum()) + 6,
        f"the probabilities add up to {chance.sum():,.1f} items, but {drawn.sum():,} were drawn",
    )
    return np.flatnonzero(drawn), chance
