"""Reading final labels, at a cost that depends on how many are read and not on the study's size."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import orjson
from sqlalchemy import bindparam

from ..core.arrays import Floats, Ints
from ..core.codec import from_data
from ..core.definition import Schema
from ..core.errors import NotFoundError
from ..core.evidence import AnswerFact
from ..core.records import LabelColumns, LabelPage, LabelStatus, Origin
from ..planning.answered import human_labels
from ..planning.opinions import Opinions, PairLosses
from ..planning.pins import Sources
from .blocks import NEARBY, Source, answers_to
from .fact_cache import ANSWERS, answer_facts
from .facts import load_losses
from .items import latest, live_page
from .ledger import Ledger, mine
from .shared_labels import read_shared_labels
from .summary import RETIRED, read_cells, read_column, read_note, status_of
from .tables import answers

_ANSWERS_BETWEEN = ANSWERS.where(
    mine(answers, schema=True), answers.c.position >= bindparam("start"), answers.c.position < bindparam("end")
)

MachineAnswers: TypeAlias = Callable[[int, Source, Ints], tuple[Any, Floats]]
"""Gives an array of a tier's labels for the items at some positions, and their confidences."""


def label_page(ledger: Ledger, after: int, limit: int) -> LabelPage:
    return labels_at(ledger, *live_page(ledger, after, limit))


def labels_of(ledger: Ledger, ids: Sequence[str]) -> LabelPage:
    """In the order added."""
    found = {item_id: item for item_id, item in latest(ledger, ids).items() if not item.removed}
    if unknown := [item_id for item_id in ids if item_id not in found]:
        more = f" (nor {len(unknown) - 1:,} more)" * (len(unknown) > 1)
        raise NotFoundError(f"there is no item {unknown[0]!r:.80}{more}")
    items = sorted(found.values(), key=lambda item: item.position)
    return labels_at(ledger, [i.position for i in items], [i.id for i in items], [i.row for i in items])


def reveals(ledger: Ledger, page: LabelPage) -> bool:
    """Whether reading this page shows a person's label that the study does not yet count as read."""
    return ledger.head.revealed < ledger.head.tick and any("human" in own.origins for own in page.labels.values())


def labels_at(ledger: Ledger, positions: list[int], ids: list[str], rows: list[str]) -> LabelPage:
    labels = {schema.name: label_columns(ledger, schema, positions) for schema in ledger.definition.schemas}
    return LabelPage(positions=positions, ids=ids, rows=rows, labels=labels, tick=ledger.head.tick)


def _stored_answers(ledger: Ledger, schema: str, _: int, source: Source, positions: Ints) -> tuple[Any, Floats]:
    block = answers_to(ledger, schema, source, positions)
    return np.fromiter(block.values, object, len(block.values))[block.codes], block.confidences


def label_columns(
    ledger: Ledger, schema: Schema, positions: Sequence[int] | Ints, machine: MachineAnswers | None = None
) -> LabelColumns:
    """The labels of the items at these rising positions. By default the machines' are read from the store."""
    if not len(at := np.asarray(positions)):
        return LabelColumns([], [], [], [], [], [])
    machine = machine or partial(_stored_answers, ledger, schema.name)
    codes = _codes(ledger, schema.name, at)
    tier = codes // 2 - 1
    values, origins, sources, versions, confidences = (np.full(len(at), None) for _ in range(5))
    for cascade, rows in _cascades(ledger, schema.name, at, np.flatnonzero(tier >= 0)):
        for index, source in enumerate(cascade):
            own = rows[tier[rows] == index]
            values[own], confidences[own] = machine(index, source, at[own])
            origins[own], sources[own], versions[own] = "machine", source.name, source.version
    statuses: list[LabelStatus] = list(map(status_of, range(int(codes.max()) + 1)))
    by_item: list[Origin | None] = origins.tolist()
    columns = LabelColumns(
        values.tolist(),
        [statuses[code] for code in codes.tolist()],
        by_item,
        sources.tolist(),
        versions.tolist(),
        confidences.tolist(),
    )
    _add_peoples(ledger, columns, schema, at)
    return columns


def _add_peoples(ledger: Ledger, columns: LabelColumns, schema: Schema, at: Ints) -> None:
    labels = human_labels(_answers(ledger, schema.name, at), ledger.head.excluded)
    computed = load_losses(ledger, schema) if any(item.reviews for item in labels.values()) else ()
    opinions = Opinions(labels, PairLosses(schema, computed), ledger.definition.tolerance(schema))
    rows = zip(np.searchsorted(at, list(labels)).tolist(), labels, strict=True)
    own = {row: opinions.final(position) for row, position in rows if at[row] == position}
    for row, value in (own | read_shared_labels(ledger, schema.name, at.tolist())).items():
        columns.values[row], columns.statuses[row], columns.origins[row] = value, "accepted", "human"
        columns.sources[row] = columns.versions[row] = columns.confidences[row] = None


def _codes(ledger: Ledger, schema: str, at: Ints) -> Ints:
    start, end = int(at[0]), int(at[-1]) + 1
    if end - start > NEARBY * len(at):
        return np.array(read_cells(ledger, schema, "resolution", at.tolist()))
    return np.frombuffer(read_column(ledger, schema, "resolution", start, end), "u1")[at - start].astype(np.int64)


def _cascades(ledger: Ledger, schema: str, at: Ints, rows: Ints) -> Iterator[tuple[Sequence[Source], Ints]]:
    """Each cascade that labelled some of these rows, with those rows."""
    if not len(rows):
        return
    spans = orjson.loads(read_note(ledger, schema, RETIRED) or "[]")
    is_current = np.ones(len(rows), bool)
    bounds = np.searchsorted(at[rows], [span[:2] for span in spans]).tolist()
    for span, (low, high) in zip(spans, bounds, strict=True):
        if low < high:
            is_current[low:high] = False
            yield from_data(span[2], Sources), rows[low:high]
    yield ledger.definition.tiers.get(schema, ()), rows[is_current]


def _answers(ledger: Ledger, schema: str, at: Ints) -> list[AnswerFact]:
    runs = np.split(at, np.flatnonzero(np.diff(at) > NEARBY // 20) + 1)
    found = (ledger.run(_ANSWERS_BETWEEN, in_schema=schema, start=int(r[0]), end=int(r[-1]) + 1) for r in runs)
    return answer_facts([row for rows in found for row in rows])
