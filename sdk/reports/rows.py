"""The rows of labels.jsonl and labels.csv: an item's id, its own columns, then each label with its provenance."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import orjson
from attrs import astuple, field, frozen

from ..core.definition import Schema, Value
from ..core.digest import short_digests
from ..core.engine import Engine
from ..core.errors import ConflictError
from ..core.evidence import Snapshot
from ..core.records import LabelPage
from ..tables import to_cell, to_text
from ..tables.column_types import ColumnType

ID = "id"
PROVENANCE = ("status", "origin", "source", "version", "confidence")
PROVENANCE_TYPES = ("string", "string", "string", "string", "float64")
PAGE, PAGE_BYTES = 5_000, 8_000_000
ATTEMPTS = 5

T = TypeVar("T")
Row = dict[str, Any]


@frozen
class Layout:
    """The name of each column. No two are alike, even in their case."""

    labels: dict[str, tuple[str, ...]]
    """For each schema: the column of its value, then those of PROVENANCE."""
    own: dict[str, str]
    """For each of the items' own columns, its name in the export."""
    types: dict[str, ColumnType] = field(factory=dict, eq=False)
    """The type of each column. Exports of release 0.1.0 have none."""
    converted: dict[str, str] = field(factory=dict, eq=False)
    """The digest of each file that holds the labels in another tool's format, by its path in the export."""

    @classmethod
    def of(cls, schemas: Sequence[Schema], own: Iterable[str]) -> "Layout":
        """A column of the items that is named like one of ours gets the prefix `item_`."""
        taken = {ID}

        def claim(name: str, prefix: str, avoid: Iterable[str] = ()) -> str:
            while name.casefold() in taken:
                name = prefix + name
                while name.casefold() in avoid:
                    name = prefix + name
            taken.add(name.casefold())
            return name

        names = [claim(schema.name, "label_") for schema in schemas]
        labels = {
            schema.name: (name, *(claim(f"{name}_{part}", "label_") for part in PROVENANCE))
            for schema, name in zip(schemas, names, strict=True)
        }
        columns = list(own)
        folded = {name.casefold() for name in columns}
        return cls(labels, {name: claim(name, "item_", folded) for name in columns})

    @property
    def header(self) -> list[str]:
        return [ID, *self.own.values(), *(name for names in self.labels.values() for name in names)]

    @property
    def renamed(self) -> dict[str, str]:
        return {name: exported for name, exported in self.own.items() if name != exported}


class ItemsChangedError(Exception):
    """An item of a snapshot was edited or removed before its row was read."""


def with_snapshot(engine: Engine, read: Callable[[Snapshot], T]) -> T:
    """Read one moment of a study. Answers and new items may arrive meanwhile; after an edit it starts over."""
    for _ in range(ATTEMPTS):
        with suppress(ItemsChangedError):
            return read(engine.snapshot())
    raise ConflictError("items were edited or removed each time that the study was read; try again when that pauses")


def label_pages(engine: Engine, snapshot: Snapshot) -> Iterator[LabelPage]:
    """The snapshot's items in order, with their rows and its labels. Long rows come in shorter pages."""
    positions = np.flatnonzero(np.logical_not(snapshot.evidence.items.removed))
    start, limit = 0, 100
    while wanted := positions[start : start + limit].tolist():
        page = engine.items(wanted[0] - 1, len(wanted))
        end = start + len(page.positions)
        if not page.positions or page.positions != wanted[: len(page.positions)]:
            raise ItemsChangedError
        labels = {
            schema: coded.columns(snapshot.evidence.schemas[schema].values, slice(start, end))
            for schema, coded in snapshot.labels.items()
        }
        yield LabelPage(
            positions=page.positions, ids=page.ids, rows=page.rows, labels=labels, tick=snapshot.status.tick
        )
        rows_that_fit = PAGE_BYTES * len(page.rows) // sum(map(len, page.rows))
        start, limit = end, max(10, min(PAGE, rows_that_fit))


def own_rows(page: LabelPage) -> list[Row]:
    """Each item's own columns, but for one that only repeats its id."""
    rows: list[Row] = orjson.loads(f"[{','.join(page.rows)}]")
    for item_id, row in zip(page.ids, rows, strict=True):
        if row.get(ID) == item_id:
            del row[ID]
    return rows


def columns_of(layout: Layout, page: LabelPage, own: Sequence[Row]) -> list[list[Any]]:
    """A page's columns, in the order of the header. What an item lacks is None."""
    labels = (column for schema in layout.labels for column in astuple(page.labels[schema], recurse=False))
    return [page.ids, *([row.get(name) for row in own] for name in layout.own), *labels]


def json_lines(layout: Layout, columns: Sequence[Sequence[Any]]) -> list[bytes]:
    rows = map(dict, map(zip, repeat(layout.header), zip(*columns, strict=True)))
    # orjson's results keep their large buffers; a copy does not.
    return [b"%b\n" % line for line in map(orjson.dumps, rows)]


def line_digests(lines: Iterable[bytes]) -> str:
    return "".join([digest.hex() + "\n" for digest in short_digests(lines, 12)])


def csv_columns(layout: Layout, schemas: Sequence[Schema], columns: Sequence[Sequence[Any]]) -> list[Sequence[str]]:
    """The same columns as cells that no spreadsheet runs as formulas."""
    shown = {layout.labels[schema.name][0]: schema for schema in schemas}
    return [
        cells(_label_texts(shown[name], column) if name in shown else _texts(column))
        for name, column in zip(layout.header, columns, strict=True)
    ]


def csv_header(layout: Layout) -> bytes:
    return csv_lines([[name] for name in cells(layout.header)])


def csv_lines(columns: Sequence[Sequence[str]]) -> bytes:
    """What `csv.writer` gives for two or more columns, at a fifth of its cost: most columns need no quotes at all."""
    quoted = [list(map(_quoted, texts)) if _needs_quotes("".join(texts)) else texts for texts in columns]
    return "\r\n".join([*map(",".join, zip(*quoted, strict=True)), ""]).encode()


def cells(texts: Sequence[str]) -> Sequence[str]:
    firsts = set(map(itemgetter(0), filter(None, texts)))
    return texts if all(first.isalnum() or first in "[{" for first in firsts) else list(map(to_cell, texts))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text


def _needs_quotes(text: str) -> bool:
    return "," in text or '"' in text or "\n" in text or "\r" in text


def _label_texts(schema: Schema, values: Sequence[Value | None]) -> Sequence[str]:
    """Items with equal labels mostly share one object, which is put into words once."""
    identities = list(map(id, values))
    distinct = dict(zip(identities, values, strict=True))
    texts = {identity: "" if value is None else schema.to_text(value) for identity, value in distinct.items()}
    return list(map(texts.__getitem__, identities))


def _texts(values: Sequence[Any]) -> Sequence[str]:
    kinds = set(map(type, values))
    if kinds <= {str, type(None)}:
        return values if kinds == {str} else [value or "" for value in values]
    if kinds <= {int, float, type(None)}:
        return orjson.dumps(values).decode()[1:-1].replace("null", "").split(",")
    if kinds <= {list, dict}:
        return list(map(bytes.decode, map(orjson.dumps, values)))
    return [orjson.dumps(value).decode() if type(value) is float else to_text(value) for value in values]
