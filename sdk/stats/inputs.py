"""Users' lists, arrays and data frames, read into plain values with clear errors."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Floats
from ..core.errors import InputError

Votes: TypeAlias = list[dict[Hashable, Any]]
"""For each item, each person's label."""


def check(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def miss_rate(confidence: float) -> float:
    check(0 < confidence < 1, f"confidence must lie between 0 and 1, such as 0.9, not {confidence!r}")
    return 1 - confidence


def column(name: str, values: Iterable[Any], size: int | None = None) -> list[Any]:
    """The values as a list, with None for each blank."""
    plain = [None if _is_blank(value) else value for value in getattr(values, "tolist", lambda: values)()]
    check(size in (None, len(plain)), f"{name} has {len(plain):,} entries, but there are {size} items")
    return plain


def numbers(name: str, values: Iterable[Any], size: int | None, low: float, high: float, blanks: bool) -> Floats:
    """The values as an array, with NaN for each blank if there may be any."""
    try:
        array = np.array(column(name, values, size), float)
    except (TypeError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{name} must be numbers: {error}") from None
    check(array.ndim == 1, f"{name} must have one number for each item")
    for bad in np.flatnonzero(~((low <= array) & (array <= high) | (np.isnan(array) & blanks)))[:1]:
        raise InputError(f"{name}[{bad}] is {array[bad]:g}, not a number from {low:g} to {high:g}")
    return array


def read_votes(table: Any) -> Votes:
    """From a row for each item: a mapping from person to label, or a sequence or frame with a column a person."""
    votes = []
    for row in table.to_dict("records") if hasattr(table, "columns") else table:
        check(isinstance(row, Iterable) and not isinstance(row, str), "votes needs a row of labels for each item")
        labels = column("votes", row.values() if isinstance(row, Mapping) else row)
        people = row if isinstance(row, Mapping) else range(len(labels))
        votes.append({person: label for person, label in zip(people, labels, strict=True) if label is not None})
    return votes


def read_tallies(counts: ArrayLike, probabilities: ArrayLike) -> tuple[Floats, Floats]:
    """People's votes and the machine's probabilities, each with a row an item and a column a class."""
    votes, odds = np.asarray(counts, float), np.nan_to_num(np.asarray(probabilities, float), posinf=np.inf)
    check(
        votes.ndim == 2 and votes.shape == odds.shape,
        "counts and probabilities need a row an item and a column a class",
    )
    check(np.all(np.isfinite(votes) & (votes >= 0) & (votes == votes.round())), "counts must be numbers of votes")
    check(np.all(odds >= 0) and np.all(odds.sum(1) <= 1.01), "each row of probabilities must add up to at most 1")
    return votes, odds


def _is_blank(value: object) -> bool:
    """None, NaN, or pandas' NA."""
    return (
        value is None or (isinstance(value, float | np.floating) and value != value) or type(value).__name__ == "NAType"
    )
