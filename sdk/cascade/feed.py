"""Items for a source, read from the engine a page at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import orjson
from attrs import frozen

from ..core.definition import FieldKind, Tier
from ..core.engine import Engine
from ..core.records import Item, Work, WorkPage
from ..core.source import visible

PAGE = 10_000
NEARBY = 100
"""Items that lie within this many positions of each other are read in one call."""


class WorkBatch(NamedTuple):
    """The items of one call of a source, with their positions."""

    positions: list[int]
    items: list[Item]

    def first(self, count: int) -> "WorkBatch":
        return WorkBatch(self.positions[:count], self.items[:count])


@frozen
class Feed:
    """Only a tier that replays recorded values gets whole rows; all others see the study's fields alone."""

    engine: Engine
    tier: Tier
    fields: Mapping[str, FieldKind]

    def wanted(self, work: Work, size: int, keep: Callable[[int, str], bool] | None) -> Iterator[WorkBatch]:
        """The items that the tier has yet to answer, or those of them that `keep(position, id)` holds for."""
        after = -1
        while (page := self.engine.work(work.schema, work.tier, after, PAGE)).positions:
            after = page.positions[-1]
            yield from self.batches(page, size, keep)

    def at(self, positions: Collection[int], size: int = 1) -> Iterator[WorkBatch]:
        """The items at these positions, but for removed ones."""
        left = sorted(positions)
        chosen = set(positions)
        while left:
            last = left[bisect_left(left, left[0] + NEARBY) - 1]
            page = self.engine.items(left[0] - 1, last - left[0] + 1)
            if not page.positions:
                return
            yield from self.batches(page, size, lambda position, _: position in chosen)
            del left[: bisect_right(left, page.positions[-1])]

    def after(self, position: int) -> Iterator[WorkBatch]:
        """Some items past a position, one by one."""
        return self.batches(self.engine.items(position, NEARBY), 1, None)

    def batches(self, page: WorkPage, size: int, keep: Callable[[int, str], bool] | None) -> Iterator[WorkBatch]:
        positions, ids, texts = page.positions, page.ids, page.rows
        if keep:
            is_kept = list(map(keep, positions, ids))
            positions = list(compress(positions, is_kept))
            ids, texts = list(compress(ids, is_kept)), list(compress(texts, is_kept))
        item_of: Callable[[str, Any], Item] = partial(visible, fields=self.fields) if self.tier.stamp is None else Item
        for start in range(0, len(ids), size):
            part = slice(start, start + size)
            yield WorkBatch(positions[part], list(map(item_of, ids[part], map(orjson.loads, texts[part]))))
