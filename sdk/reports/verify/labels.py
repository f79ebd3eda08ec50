"""Rechecking labels.jsonl and labels.csv against the labels that the evidence gives."""

import csv
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, repeat
from operator import not_
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
import orjson
from attrs import frozen
from numpy.typing import NDArray

from ...core.arrays import Bools, Ints
from ...core.definition import Tier
from ...core.evidence import Evidence
from ...core.packed import values_of
from ...core.verification import Problem
from ...planning.pins import SourceVersion
from ...planning.sharing.labels import final_sources
from ...planning.state import Kept, State
from ...tables.limits import MAX_ROW_BYTES
from ..export import CSV, DIGESTS, JSONL
from ..issue import SchemaOutcome
from ..rows import (
    ID,
    PAGE,
    PAGE_BYTES,
    Layout,
    Row,
    cells,
    csv_columns,
    csv_header,
    csv_lines,
    json_lines,
    line_digests,
)
from .twins import TwinFields

T = TypeVar("T")
_DIGEST_TEXT = "S25"
"""One character more than a row's digest has, so that a longer line is not cut down to one."""


@frozen(eq=False)
class _Page:
    """Some lines of labels.jsonl, and those of their rows that are certified items."""

    lines: list[bytes]
    rows: list[Row]
    index: Ints
    """Where each row stands among the certified items."""
    found: list[list[Any]]
    """The rows' columns."""
    expected: list[list[Any]]


class LabelFiles:
    """The rows of an export, in any order. labels.jsonl is held against the evidence, and labels.csv against that."""

    def __init__(self, folder: Path, evidence: Evidence, layout: Layout, outcomes: Mapping[str, SchemaOutcome]) -> None:
        self.folder, self.layout, self.outcomes, self.schemas = folder, layout, outcomes, evidence.definition.schemas
        self.live = np.flatnonzero(np.array(evidence.items.removed, np.int64) == 0)
        self.ids = list(compress(evidence.items.ids, map(not_, evidence.items.removed)))
        self._twin_fields = TwinFields(evidence, layout)
        self._label_sources = {name: _label_sources(outcome) for name, outcome in outcomes.items()}
        self.recert = Counter[str]()
        """For each schema, the rows that say `pending_recert`: the evidence cannot tell those from `pending`."""
        self._is_csv_as_due = False

    def check(self) -> Iterator[Problem]:
        yield from self._check_jsonl()
        if not self._is_csv_as_due:
            yield from self._check_csv()

    def _check_jsonl(self) -> Iterator[Problem]:
        """It also sees whether labels.csv has the very bytes that these rows give, which spares reading its cells."""
        header, items = self.layout.header, _ItemList(JSONL, self.ids)
        with (self.folder / DIGESTS).open("rb") as file:
            digests = np.fromiter(filter(None, map(bytes.strip, file)), _DIGEST_TEXT)
        with (self.folder / CSV).open("rb") as table:
            table.seek(len(BOM_UTF8) if table.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
            is_same = _continues_with(table, csv_header(self.layout))
            for page in self._jsonl_pages(items):
                yield from self._twin_fields.check(self.live[page.index], page.rows)
                if extra := set().union(*page.rows).difference(header):
                    yield Problem("item", f"{JSONL} has a column {min(extra)!r} that the export did not have")
                yield from _changed_labels(JSONL, header, page.found, page.expected)
                yield from self._check_digests(page, digests)
                for schema, names in self.layout.labels.items():
                    self.recert[schema] += page.found[header.index(names[1])].count("pending_recert")
                is_same = is_same and _continues_with(table, csv_lines(self._as_cells(page.expected)))
            self._is_csv_as_due = is_same and not table.read(1) and not any(items.problems())
        yield from items.problems()

    def _jsonl_pages(self, items: "_ItemList") -> Iterator[_Page]:
        with (self.folder / JSONL).open("rb") as file:
            for lines in _pages(filter(bytes.strip, file), len):
                rows = list(map(orjson.loads, lines))
                rows, index = items.match(rows, _column(rows, ID))
                found = [_column(rows, name) for name in self.layout.header]
                yield _Page(lines, rows, index, found, self._expected(index, found))

    def _check_digests(self, page: _Page, digests: NDArray[np.bytes_]) -> Iterator[Problem]:
        """Lines that another program has written anew are first put into the export's own form."""
        due = digests[page.index[page.index < len(digests)]].tolist()
        if line_digests(page.lines).encode().split() == due and page.found == page.expected:
            return
        rewritten = line_digests(json_lines(self.layout, page.expected)).encode().split()
        for row, digest in zip(page.index.tolist(), rewritten, strict=True):
            if row >= len(digests) or digests[row] != digest:
                yield Problem("item", f"item {self.ids[row]!r} in {JSONL} is not as it was certified")

    def _check_csv(self) -> Iterator[Problem]:
        header, own, items = self.layout.header, 1 + len(self.layout.own), _ItemList(CSV, cells(self.ids))
        hashes = np.zeros(len(self.ids), np.int64)
        for certified in self._jsonl_pages(_ItemList(JSONL, self.ids)):
            hashes[certified.index] = list(map(hash, zip(*self._as_cells(certified.expected)[:own], strict=True)))
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
        with (self.folder / CSV).open(encoding="utf-8-sig", newline="") as file:
            reader = filter(None, csv.reader(file))
            if next(reader, None) != list(cells(header)):
                yield Problem("item", f"the columns of {CSV} are not those of the export")
                return
            for page in _pages(reader, lambda row: sum(map(len, row))):
                rows = [row + [""] * (len(header) - len(row)) for row in page]
                rows, index = items.match(rows, [row[0] for row in rows])
                found = [[row[column] for row in rows] for column in range(len(header))]
                expected = [*found[:own], *map(list, self._as_cells(self._expected(index, found))[own:])]
                yield from _changed_labels(CSV, header, found, expected)
                for row, stated, due in zip(index.tolist(), rows, hashes[index].tolist(), strict=True):
                    if due and (hash(tuple(stated[:own])) != due or len(stated) > len(header)):
                        yield Problem("item", f"item {self.ids[row]!r} differs between {CSV} and {JSONL}")
        yield from items.problems()

    def _as_cells(self, columns: Sequence[list[Any]]) -> list[Sequence[str]]:
        return csv_columns(self.layout, self.schemas, columns)

    def _expected(self, index: Ints, found: Sequence[list[Any]]) -> list[list[Any]]:
        """These rows' columns, with the labels that the evidence gives."""
        columns = list(found[: 1 + len(self.layout.own)])
        for schema in self.layout.labels:
            columns += self._labels(schema, self.live[index], stated=found[len(columns) + 1])
        return columns

    def _labels(self, schema: str, positions: Ints, stated: list[Any]) -> list[list[Any]]:
        """The column of the values, and those of their provenance."""
        state, decision = self.outcomes[schema].state, self.outcomes[schema].decision
        values, statuses, origins, sources, versions, confidences = columns = np.full((6, len(positions)), None)
        is_human, tiers = decision.human[positions], decision.accepted[positions]
        for row in np.flatnonzero(~is_human & (tiers < 0)).tolist():
            statuses[row] = "pending_recert" if stated[row] == "pending_recert" else "pending"
        for row in np.flatnonzero(is_human).tolist():
            position = int(positions[row])
            values[row] = state.values.final(self._label_sources[schema].get(position, position))
        statuses[is_human], origins[is_human] = "accepted", "human"
        is_machine = ~is_human & (tiers >= 0)
        origins[is_machine], statuses[is_machine] = "machine", "accepted_uncertified"
        statuses[is_machine & decision.certified[positions]] = "accepted"
        for cascade, its_sources, is_its in _cascades(state, positions):
            for tier in np.unique(tiers[is_machine & is_its]).tolist():
                rows = np.flatnonzero(is_machine & is_its & (tiers == tier))
                answers, source = cascade.tiers[tier].take(positions[rows]), its_sources[tier]
                labels = values_of(cascade.values.distinct(), answers.label.tolist())
                values[rows] = np.fromiter(labels, object, len(rows))
                sources[rows], versions[rows], confidences[rows] = source.name, source.version, answers.confidence
        return list(columns.tolist())


def _cascades(state: State, positions: Ints) -> Iterator[tuple[State | Kept, Sequence[Tier | SourceVersion], Bools]]:
    """The present cascade and each earlier one: its answers, its sources, and which of these items it labels."""
    kept, present = state.kept, state.definition.tiers.get(state.schema.name, ())
    yield state, present, ~kept.holds[positions] if kept else np.ones(len(positions), bool)
    if kept:
        for start, end, sources in kept.spans:
            yield kept, sources, (start <= positions) & (positions < end)


def _label_sources(outcome: SchemaOutcome) -> dict[int, int]:
    """By position: the twin whose label an item has."""
    positions, sources = final_sources(outcome.state, outcome.decision.human)
    return dict(zip(positions.tolist(), sources.tolist(), strict=True))


def _column(rows: Sequence[Row], name: str) -> list[Any]:
    return list(map(dict.get, rows, repeat(name)))


def _continues_with(file: BinaryIO, content: bytes) -> bool:
    return file.read(len(content)) == content


def _pages(rows: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """At most PAGE rows at a time, and fewer if they are long."""
    page: list[T] = []
    used = 0
    for row in rows:
        page.append(row)
        used += size(row)
        if len(page) == PAGE or used > PAGE_BYTES:
            yield page
            page = []
            used = 0
    if page:
        yield page


def _changed_labels(
    file: str, header: Sequence[str], found: Sequence[list[Any]], expected: Sequence[list[Any]]
) -> Iterator[Problem]:
    named = set()
    for name, stated, due in zip(header, found, expected, strict=False):
        for item_id, a, b in zip(found[0], stated, due, strict=True) if stated != due else ():
            if a != b and item_id not in named:
                named.add(item_id)
                yield Problem(
                    "label", f"item {item_id!r} in {file}: {name} is {a!r:.80}, but the evidence gives {b!r:.80}"
                )


class _ItemList:
    """Sees that a file has each certified item once, and no other."""

    def __init__(self, file: str, ids: Sequence[str]) -> None:
        self.file, self.ids, self.unknown = file, ids, list[str]()
        self._in_order = 0
        """How many of the first rows stand where the export put them."""
        self._is_in_order = True

    @cached_property
    def _absent(self) -> dict[str, int]:
        return {self.ids[row]: row for row in range(self._in_order, len(self.ids))}

    def match(self, rows: list[Any], ids: Sequence[Any]) -> tuple[list[Any], Ints]:
        """The rows that belong, and where each stands among the certified items."""
        start = self._in_order
        self._is_in_order = self._is_in_order and ids == self.ids[start : start + len(ids)]
        if self._is_in_order:
            self._in_order += len(ids)
            return rows, np.arange(start, self._in_order)
        index = np.array([self._absent.pop(str(item_id), -1) for item_id in ids], np.int64)
        self.unknown += [ids[row] for row in np.flatnonzero(index < 0).tolist()]
        return [rows[row] for row in np.flatnonzero(index >= 0).tolist()], index[index >= 0]

    def problems(self) -> Iterator[Problem]:
        yield from (
            Problem("item", f"item {i!r:.80} was added to {self.file}, or repeated there") for i in self.unknown
        )
        yield from (Problem("item", f"item {i!r:.80} was dropped from {self.file}") for i in self._absent)
