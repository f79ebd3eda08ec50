"""Reading stored predictions, which are kept in blocks of columns as they arrived."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, takewhile
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
from sqlalchemy import bindparam, select, text, union_all

from ..core.arrays import Bools, Ints
from ..core.definition import Tier
from ..core.records import Predictions
from ..planning.pins import RetiredSpan, SourceVersion
from ..planning.predicted import ItemProbabilities, PredictionBlock, Probabilities
from ..planning.twins import Twins
from .ledger import OF_SOURCE, Ledger
from .tables import predictions
from .twins import load_twins

NARROW = 64
"""A block that spans fewer positions is found by its last one. The few wider ones have an index of their own."""
NEARBY = 2000
"""Items this close together are read in one query."""
LABEL_BYTES = 2_000_000

_C = predictions.c
_BLOCKS = select(*_C["id", "stamp", "revision", "positions", "codes", "labels", "confidences", "usd"])
_ALL = _BLOCKS.where(OF_SOURCE)
_START, _END = bindparam("start", type_=_C.last.type), bindparam("end", type_=_C.last.type)
_OVERLAPPING = union_all(
    _ALL.where(_C.last >= _START, _C.last < _END + NARROW, _C.first < _END),
    _ALL.where(text(f"last - first >= {NARROW}"), _C.last >= _END + NARROW, _C.first < _END),
)
# The sum keeps the database from reading the source's whole index, rather than the few newest rows.
_NEWER = _BLOCKS.where(
    _C.id > bindparam("after"),
    _C.study + 0 == bindparam("in_study"),
    *(_C[name] == bindparam(given) for name, given in (("schema", "in_schema"), ("source",) * 2, ("version",) * 2)),
)
_PROBABILITIES = select(_C.probabilities).where(_C.id == bindparam("block"))

Source = Tier | SourceVersion


def blocks_after(ledger: Ledger, schema: str, source: Source, after: int = 0) -> list[Any]:
    """The rows of a source's blocks past this id, oldest first."""
    return _rows(ledger, _NEWER if after else _ALL, schema, source, **({"after": after} if after else {}))


def blocks_between(ledger: Ledger, schema: str, source: Source, start: int, end: int) -> list[Any]:
    """The rows that may hold an item from `start` up to `end`, oldest first.

    An earlier cascade's source is read as it was: without the answers that were recorded over its own.
    """
    rows = _rows(ledger, _OVERLAPPING, schema, source, start=start, end=end)
    if isinstance(source, SourceVersion):
        return list(takewhile(lambda row: row.revision <= source.revision, rows))
    return rows


def merged(rows: Sequence[Any]) -> PredictionBlock:
    """Many rows as one block, at a cost that hardly depends on how many they are."""
    codes = np.frombuffer(b"".join([row.codes for row in rows]), "<i4")
    values = orjson.loads(f"[{','.join([row.labels for row in rows])}]")
    offsets = np.cumsum([0, *map(len, values)])[:-1]
    return PredictionBlock(
        positions=positions_in(rows),
        codes=codes + np.repeat(offsets, sizes(rows)),
        values=list(chain.from_iterable(values)),
        confidences=np.frombuffer(b"".join([row.confidences for row in rows]), "<f8"),
        usd=sum(row.usd for row in rows),
    )


def merged_in_parts(rows: Sequence[Any]) -> Iterator[PredictionBlock]:
    """In order. Only one part's labels are in memory as objects."""
    parts = np.cumsum([len(row.labels) for row in rows]) // LABEL_BYTES
    for _, part in groupby(zip(parts.tolist(), rows, strict=True), key=itemgetter(0)):
        yield merged([row for _, row in part])


def positions_in(rows: Sequence[Any]) -> Ints:
    return np.frombuffer(b"".join([row.positions for row in rows]), "<i4").astype(np.int64)


def sizes(rows: Sequence[Any]) -> Ints:
    return np.array([len(row.positions) // 4 for row in rows], np.int64)


def answers_to(ledger: Ledger, schema: str, source: Source, positions: Ints) -> PredictionBlock:
    """A source's standing answer to each of these rising positions that it has answered, in their order."""
    runs = np.split(positions, np.flatnonzero(np.diff(positions) > NEARBY) + 1) if len(positions) else []
    found = (blocks_between(ledger, schema, source, int(run[0]), int(run[-1]) + 1) for run in runs)
    rows = {row.id: row for some in found for row in some}
    block = merged([rows[key] for key in sorted(rows)])
    slots, latest = np.searchsorted(positions, block.positions), np.full(len(positions), -1)
    asked = np.flatnonzero(np.append(positions, -1)[slots] == block.positions)
    latest[slots[asked]] = asked
    return block.take(latest[latest >= 0])


def kept_blocks(
    ledger: Ledger, schema: str, spans: Sequence[RetiredSpan]
) -> list[list[tuple[Source, PredictionBlock]]]:
    """By tier: the answers that the items in these spans keep, for each source that gave some."""
    tiers: list[list[tuple[Source, PredictionBlock]]] = [
        [] for _ in range(max((len(span[2]) for span in spans), default=0))
    ]
    for sources, positions in _by_cascade(spans):
        for tier, source in enumerate(sources):
            tiers[tier].append((source, answers_to(ledger, schema, source, positions)))
    return tiers


def as_predictions(schema: str, source: Source, block: PredictionBlock) -> Predictions:
    return Predictions(
        schema=schema,
        source=source.name,
        version=source.version,
        positions=block.positions.tolist(),
        values=[block.values[code] for code in block.codes.tolist()],
        confidences=block.confidences.tolist(),
    )


def own_probabilities(ledger: Ledger, schema: str, source: Source, positions: Ints) -> Iterator[ItemProbabilities]:
    """The probabilities that were stored with these items' latest answers. One block is in memory at a time."""
    if not len(positions):
        return
    wanted = np.zeros(ledger.head.positions, bool)
    wanted[positions] = True
    for row in reversed(blocks_between(ledger, schema, source, int(positions.min()), int(positions.max()) + 1)):
        own = positions_in([row])
        found = np.flatnonzero(wanted[own])
        wanted[own] = False
        if len(found) and (stored := ledger.run(_PROBABILITIES, block=row.id).scalar()):
            column = orjson.loads(stored)
            pairs = zip(own[found].tolist(), map(column.__getitem__, found.tolist()), strict=True)
            yield from ((position, shares) for position, shares in pairs if shares is not None)


def stored_probabilities(ledger: Ledger, schema: str) -> Probabilities:
    """Nothing is read until a contract asks. It serves this transaction only."""

    def probabilities(tier: int, positions: Ints) -> Iterator[ItemProbabilities]:
        source, lacking = ledger.definition.tiers[schema][tier], np.zeros(ledger.head.positions, bool)
        lacking[positions] = True
        for position, shares in own_probabilities(ledger, schema, source, positions):
            lacking[position] = False
            yield position, shares
        if source.stamp is None and (twins := load_twins(ledger)) and len(twins.where(lacking)):
            yield from _copied_probabilities(ledger, schema, source, twins, lacking)

    return probabilities


def _copied_probabilities(
    ledger: Ledger, schema: str, source: Tier, twins: Twins, wanted: Bools
) -> Iterator[ItemProbabilities]:
    """An answer that was copied from a twin is stored without probabilities, so it takes the twin's."""
    answered = positions_in(blocks_after(ledger, schema, source))
    copies = twins.among(np.unique(answered[wanted[answered]]))
    originals = twins.first_of_each(answered)[twins.set_of[copies]]
    found = dict(own_probabilities(ledger, schema, source, originals))
    pairs = zip(copies.tolist(), originals.tolist(), strict=True)
    return ((copy, found[original]) for copy, original in pairs if original in found)


def _rows(ledger: Ledger, query: Any, schema: str, source: Source, **more: int) -> list[Any]:
    rows = ledger.run(query, in_schema=schema, source=source.name, version=source.version, **more).all()
    return sorted(rows, key=lambda row: row[0])


def _by_cascade(spans: Sequence[RetiredSpan]) -> Iterator[tuple[Sequence[SourceVersion], Ints]]:
    for sources in dict.fromkeys(span[2] for span in spans):
        yield sources, np.concatenate([np.arange(start, end) for start, end, own in spans if own == sources])
