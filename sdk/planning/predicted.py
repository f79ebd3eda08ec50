"""Every tier's predictions for one schema, as columns by position."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import TypeVar

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..core.arrays import Floats, Ints
from ..core.definition import Schema, Value
from ..core.packed import PackedValues
from ..core.records import Predictions
from .ranking import ABSTAINED, TierAnswers
from .value_table import ValueTable, numbered

T = TypeVar("T", bound=np.generic)

ItemProbabilities = tuple[int, dict[str, float]]
"""An item's position, and each class's probability."""
Probabilities = Callable[[int, Ints], Iterable[ItemProbabilities]]
"""Looks up class probabilities by tier and positions. Items without any are left out, and the order is not fixed."""


@frozen(eq=False)
class PredictionBlock:
    """Predictions that arrived together, with each distinct value kept once."""

    positions: Ints
    codes: Ints
    values: Sequence[Value | None]
    confidences: Floats
    usd: float

    @classmethod
    def of(cls, predictions: Predictions) -> "PredictionBlock":
        codes, distinct = numbered(predictions.values)
        positions, confidences = np.array(predictions.positions, np.int64), np.array(predictions.confidences, float)
        return cls(positions, codes, distinct, confidences, predictions.usd)

    def take(self, index: Ints) -> "PredictionBlock":
        return PredictionBlock(self.positions[index], self.codes[index], self.values, self.confidences[index], self.usd)


class Predicted:
    """Built from each tier's blocks, oldest first. A later answer to an item replaces an earlier one."""

    def __init__(self, table: ValueTable, size: int, blocks: Sequence[Iterable[PredictionBlock]]) -> None:
        self.table = table
        self.tiers = tuple(TierAnswers.none(0) for _ in blocks)
        self._usd, self._answers = np.zeros(len(blocks)), np.zeros(len(blocks))
        self._add(size, blocks)

    @classmethod
    def of(cls, schema: Schema, size: int, blocks: Sequence[Iterable[PredictionBlock]]) -> "Predicted":
        return cls(ValueTable.of(schema), size, blocks)

    @property
    def values(self) -> PackedValues:
        return self.table.values

    @property
    def prices(self) -> tuple[float, ...]:
        """Each tier's mean cost of an answer."""
        return tuple(round(price, 12) for price in (self._usd / np.maximum(self._answers, 1)).tolist())

    def extended(self, size: int, blocks: Sequence[Iterable[PredictionBlock]] = ()) -> "Predicted":
        """A copy for this many positions, with each tier's further blocks."""
        twin = copy(self)
        twin._usd, twin._answers = self._usd.copy(), self._answers.copy()
        twin._add(size, blocks or [()] * len(self.tiers))
        return twin

    def value(self, tier: int, position: int) -> Value | None:
        code = self.tiers[tier].label[position] if tier >= 0 else ABSTAINED
        return None if code == ABSTAINED else self.values[int(code)]

    def _add(self, size: int, blocks: Sequence[Iterable[PredictionBlock]]) -> None:
        self.tiers = tuple(self._gather(tier, size, own) for tier, own in enumerate(blocks))

    def _gather(self, tier: int, size: int, blocks: Iterable[PredictionBlock]) -> TierAnswers:
        answers = earlier = self.tiers[tier]
        for block in blocks:
            if answers is earlier:
                answers = _resized_answers(earlier, size)
            self.table, codes = self.table.coded(block.values, block.codes)
            answers.known[block.positions] = True
            answers.label[block.positions] = codes
            answers.confidence[block.positions] = block.confidences
            self._usd[tier] += block.usd
            self._answers[tier] += len(block.positions)
        return answers if len(answers.known) == size else _resized_answers(answers, size)


def _resized_answers(answers: TierAnswers, size: int) -> TierAnswers:
    labels = resized(answers.label, size, ABSTAINED)
    return TierAnswers(resized(answers.known, size), labels, resized(answers.confidence, size))


def resized(column: NDArray[T], size: int, fill: float = 0) -> NDArray[T]:
    """A copy that is cut, or filled up, to this size."""
    result = np.full(size, fill, column.dtype) if fill else np.zeros(size, column.dtype)
    result[: len(column)] = column[:size]
    return result
