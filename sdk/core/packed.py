"""Long columns in little memory.

A number takes 8 bytes in an array and 40 in a list. A box takes 100 bytes as JSON and 900 as objects.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import Annotated, Any, TypeAlias

import orjson
from attrs import field, frozen

from .definition import Value

PackedInts: TypeAlias = Annotated[Sequence[int], "q"]
PackedFloats: TypeAlias = Annotated[Sequence[float], "d"]
"""Each is held as an `array` of that type code, which needs no numpy, and is sent as a list."""

PIECE = 1024
"""This many values stay objects, and each piece but the last has this many lines."""


@frozen
class PackedValues(Sequence[Value]):
    """A list of labels. All but the first ones are kept as pieces of JSON Lines, and are parsed when they are read.

    Over HTTP, each piece is compressed with zlib.
    """

    first: list[Value] = field(factory=list)
    pieces: list[bytes] = field(factory=list, repr=False)

    def extended(self, values: Iterable[Value]) -> "PackedValues":
        """A longer list, which shares this one's memory."""
        values = iter(values)
        first = [*self.first, *islice(values, max(0, PIECE - len(self.first)))]
        unfinished = self.pieces[-1].splitlines(keepends=True) if self.pieces else []
        lines = (b"%b\n" % orjson.dumps(value) for value in values)
        return PackedValues(first, self.pieces[:-1] + as_pieces(chain(unfinished, lines)))

    def __len__(self) -> int:
        last = len(self.pieces) - 1
        return len(self.first) + (PIECE * last + len(self._line_starts(last)) - 1 if self.pieces else 0)

    def __getitem__(self, index: Any) -> Value:
        if index < len(self.first):
            return self.first[index]
        piece, line = divmod(index - len(self.first), PIECE)
        starts = self._line_starts(piece)
        return orjson.loads(self.pieces[piece][starts[line] : starts[line + 1]])

    def __iter__(self) -> Iterator[Value]:
        return chain(self.first, map(orjson.loads, chain.from_iterable(map(bytes.splitlines, self.pieces))))

    def _line_starts(self, piece: int) -> Sequence[int]:
        if piece not in self._starts:
            lengths = map(len, self.pieces[piece].splitlines(keepends=True))
            self._starts[piece] = array("Q", accumulate(lengths, initial=0))
        return self._starts[piece]

    @cached_property
    def _starts(self) -> dict[int, Sequence[int]]:
        return {}


def packed(numbers: Any) -> Sequence[Any]:
    """A numpy array's numbers."""
    return array(numbers.dtype.char, numbers.tobytes())


def as_pieces(lines: Iterable[bytes]) -> list[bytes]:
    lines = iter(lines)
    return list(iter(lambda: b"".join(islice(lines, PIECE)), b""))


def values_of(distinct: Sequence[Value], codes: Sequence[int]) -> list[Value | None]:
    """A negative code gives None. Items with one code share one object."""
    found = {code: None if code < 0 else distinct[code] for code in set(codes)}
    return list(map(found.__getitem__, codes))
