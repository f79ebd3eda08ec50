"""Labels as codes, so that arrays can compare them. Equal labels have one code."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ..core.arrays import Ints
from ..core.definition import Schema, Value
from ..core.digest import canonical, short_digests
from ..core.packed import PackedValues
from .ranking import ABSTAINED


@frozen(eq=False)
class _Index:
    """The digests of a table's values in rising order, each with its code."""

    digests: NDArray[np.bytes_]
    codes: Ints

    @classmethod
    def of(cls, values: Iterable[Value]) -> "_Index":
        digests = _digests(values)
        order = np.argsort(digests)
        return cls(digests[order], order)

    def find(self, digests: NDArray[np.bytes_]) -> Ints:
        """Their codes, or -1 for those that it lacks."""
        if not len(self.codes):
            return np.full(len(digests), -1)
        slots = np.searchsorted(self.digests[:-1], digests)
        return np.where(self.digests[slots] == digests, self.codes[slots], -1)

    def extended(self, digests: NDArray[np.bytes_], codes: Ints) -> "_Index":
        """With these rising digests."""
        slots = np.searchsorted(self.digests, digests)
        return _Index(np.insert(self.digests, slots, digests), np.insert(self.codes, slots, codes))


class ValueTable:
    """A schema's classes, then other values in the order first seen. A table never changes."""

    def __init__(self, values: PackedValues) -> None:
        self.values = values

    @classmethod
    def of(cls, schema: Schema) -> "ValueTable":
        return cls(PackedValues().extended(schema.classes))

    def coded(self, values: Sequence[Value | None], indices: Ints) -> tuple["ValueTable", Ints]:
        """A table that also holds these values, and there the code of the value at each index. None abstains."""
        if values is self.values:
            return self, indices
        given = np.flatnonzero([value is not None for value in values])
        digests = _digests(value for value in values if value is not None)
        table, found = self, self._index.find(digests)
        if (is_new := found < 0).any():
            new, firsts = np.unique(digests[is_new], return_index=True)
            places = np.argsort(np.argsort(firsts))
            table = ValueTable(self.values.extended(values[at] for at in given[is_new][np.sort(firsts)].tolist()))
            table._index = self._index.extended(new, len(self.values) + places)
            found = table._index.find(digests)
        codes = np.full(len(values), ABSTAINED)
        codes[given] = found
        return table, codes[indices]

    @cached_property
    def _index(self) -> _Index:
        return _Index.of(self.values)


def numbered(values: Sequence[Value | None]) -> tuple[Ints, list[Value | None]]:
    """The distinct values in the order first seen, after the index of each value among them."""
    structured = {id(value): value for value in values if type(value) is not str}  # many may be one object
    texts = {identity: (canonical(value),) for identity, value in structured.items()}
    keys = [value if type(value) is str else texts[id(value)] for value in values] if structured else values
    distinct = dict(zip(keys, values, strict=True))
    numbers = {key: number for number, key in enumerate(distinct)}
    return np.fromiter(map(numbers.__getitem__, keys), np.int64, len(keys)), list(distinct.values())


def _digests(values: Iterable[Value]) -> NDArray[np.bytes_]:
    return np.array(short_digests((canonical(value).encode() for value in values), 16), "S16")
