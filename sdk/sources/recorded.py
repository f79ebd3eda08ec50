"""Answers that a model gave earlier, read from the items' own columns or from a second file."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import orjson
from attrs import asdict, converters, field, frozen

from ..core.definition import FieldKind, Schema, Tier
from ..core.digest import digest
from ..core.errors import InputError
from ..core.records import Item
from ..core.source import Outcomes, Pace, Task
from ..schemas.labels import fold
from ..tables import ReadOptions, Table, find_column, no_column, to_number, to_text
from .base import Named, distribution, file_identity, names, probability

Row: TypeAlias = Mapping[str, Any]
Column: TypeAlias = str | dict[str, str]
"""A column's name, in which `{schema}` stands for the schema's; or one name for each schema."""

_ABSENT: Any = object()


@frozen(eq=False)
class Recorded(Named):
    """Replays recorded labels. A blank label is an abstention, and without a confidence column all are equally sure.

    A column is found whatever its case and spaces, and `pred.label` also reaches into a nested object.
    """

    kind: ClassVar[str] = "recorded"
    pace: ClassVar[Pace] = Pace(batch_size=10_000)

    label: Column | None = None
    """It may also hold objects with a `label` and a `confidence`. Without it, the most probable label is taken."""
    confidence: Column | None = None
    probabilities: Column | None = field(default=None, kw_only=True)
    """What the columns of each label's probability start with, such as `p_`; or one column that holds them all."""
    cost: Column | None = field(default=None, kw_only=True)
    """The column of each answer's price in dollars."""
    abstain: tuple[str, ...] = field(default=(), converter=names, kw_only=True)
    """Labels that mean no answer, such as `unsure`."""
    file: Path | None = field(default=None, converter=converters.optional(Path), kw_only=True)
    id: str = field(default="id", kw_only=True)
    """The column of `file` that holds the items' ids."""
    read: ReadOptions = field(default=ReadOptions(), kw_only=True)

    def __attrs_post_init__(self) -> None:
        self._insist(self.label or self.probabilities, "name the column of its labels, as in label='guess'")

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        columns = self._columns(schema)
        if not self._answers(schema) or not {"label", "probabilities"} & columns.keys():
            return None
        details = columns | ({"file": self.file.name} if self.file else {})
        return self._tier(schema, columns, self.abstain, stamp=self._stamp(), details=details)

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes:
        reader = _Reader(task.schema, self._columns(task.schema), self.abstain)
        if self.file:
            if self.name not in task.memory:
                task.memory[self.name] = self._load(self.file, task)
            table, by_id = task.memory[self.name]
            found = [by_id.get(item.id, (0, {})) for item in items]
            rows: Sequence[Row] = [row for _, row in found]
            if task.first and not any(rows):
                raise InputError(
                    f"source {self.name!r}: {table.name} has none of the items' ids, such as {items[0].id!r}; "
                    f"its {self.id!r} column holds {', '.join(map(repr, list(by_id)[:3])) or 'nothing'}"
                )
        else:
            rows = items

        def place(index: int) -> str:
            row = f"{table.place(found[index][0])}, " if self.file else ""
            return f"source {self.name!r}, {row}item {items[index].id!r}"

        return reader.read(rows, place, task.first)

    def _columns(self, schema: Schema) -> dict[str, str]:
        given = {role: getattr(self, role) for role in ("label", "confidence", "probabilities", "cost")}
        chosen = {role: name.get(schema.name) if isinstance(name, Mapping) else name for role, name in given.items()}
        return {role: name.replace("{schema}", schema.name) for role, name in chosen.items() if name}

    def _stamp(self) -> str:
        """A missing file is reported when it is needed, so that the study can still be opened."""
        return digest(file_identity(self.file), self.id, asdict(self.read)) if self.file else "columns"

    def _load(self, file: Path, task: Task) -> tuple[Table, dict[str, tuple[int, Row]]]:
        options = asdict(self.read)
        table = Table(file, expect=(self.id, *self._columns(task.schema).values()), **options)
        by_id: dict[str, tuple[int, Row]] = {}
        for number, row in table:
            if self.id not in row:
                raise InputError(f"source {self.name!r}: {table.place(number)} {no_column(self.id, row)}")
            id = to_text(row[self.id]).strip()
            first, earlier = by_id.setdefault(id, (number, row))
            if earlier != row:
                raise InputError(
                    f"source {self.name!r}, {table.place(number)}: duplicate id {id!r}, first used in row {first}"
                )
        return table, by_id


class _Reader:
    """Turns the cells of some rows into answers, column by column."""

    def __init__(self, schema: Schema, columns: Mapping[str, str], abstain: Sequence[str]) -> None:
        self._schema = schema
        self._columns = columns
        self._abstain = {"", *(fold(to_text(value)) for value in abstain)}
        self._parsed: dict[str, Any] = {}

    def read(self, rows: Sequence[Row], place: Callable[[int], str], strict: bool) -> Outcomes:
        """With `strict`, a column that no row has is a mistake; later items may simply lack a recorded answer."""
        cells = {role: self._cells(rows, role) for role in ("label", "confidence", "probabilities", "cost")}
        for role, name in self._columns.items():
            if strict and all(cell is _ABSENT for cell in cells[role]):
                index = next((index for index, row in enumerate(rows) if row), 0)
                raise InputError(f"{place(index)} {no_column(name, rows[index])}")
        out = Outcomes()
        try:
            for label, confidence, shares, cost in zip(*cells.values(), strict=True):
                value, confidence, shares = self._answer(label, confidence, shares)
                out.costs.append(0.0 if cost is _ABSENT else _dollars(cost))
                out.values.append(value)
                out.confidences.append(confidence)
                out.probabilities.append(shares)
        except InputError as error:
            raise type(error)(f"{place(len(out.values))}: {error}") from None
        out.notes = ["no recorded answer" if value is None else None for value in out.values]
        out.unlogged_usd = sum(out.costs)
        return out

    def _cells(self, rows: Sequence[Row], role: str) -> list[Any]:
        if not (name := self._columns.get(role)):
            return [_ABSENT] * len(rows)
        cells = _column(rows, name)
        if role == "probabilities" and all(cell is _ABSENT for cell in cells):
            labels = self._schema.classes
            by_row = zip(*(_column(rows, name + label) for label in labels), strict=True)
            found = [{k: p for k, p in zip(labels, row, strict=True) if p is not _ABSENT} for row in by_row]
            return [{k: p for k, p in row.items() if p not in ("", None)} if row else _ABSENT for row in found] or cells
        return cells

    def _answer(self, label: Any, confidence: Any, shares: Any) -> tuple[Any, float, dict[str, float] | None]:
        if type(label) is str and label in self._parsed:
            value = self._parsed[label]
        else:
            if isinstance(whole := _nested(label), dict) and "label" in whole:
                label = whole["label"]
                if confidence is _ABSENT:
                    confidence = whole.get("confidence", whole.get("score", _ABSENT))
            value = self._parse(label)
        shares = None if shares is _ABSENT or not shares else distribution(_nested(shares), self._schema)
        if shares and "label" not in self._columns:
            value = max(shares, key=shares.__getitem__)
        if value is None:
            return None, 0.0, None
        if confidence is _ABSENT and "confidence" not in self._columns:
            return value, shares.get(value, 0.0) if shares else 1.0, shares
        return value, _confidence(confidence), shares

    def _parse(self, label: Any) -> Any:
        blank = label is _ABSENT or (not isinstance(label, list | dict) and fold(to_text(label)) in self._abstain)
        try:
            value = None if blank else self._schema.parse(label)
        except InputError as error:
            raise type(error)(f"{error} (list what means no answer under `abstain`)") from None
        if type(label) is str:
            self._parsed[label] = value
        return value


def _confidence(cell: Any) -> float:
    try:
        if 0 <= (value := float(cell)) <= 1:
            return value
    except (TypeError, ValueError):
        pass
    return probability(None if cell is _ABSENT else cell)


def _dollars(cell: Any) -> float:
    usd = 0.0 if cell in ("", None) else to_number(cell.strip(" $") if isinstance(cell, str) else cell)
    if not 0 <= usd < inf:
        raise InputError(f"the cost {cell!r} must be 0 or more dollars")
    return usd


def _column(rows: Sequence[Row], name: str) -> list[Any]:
    """Each row's cell. The spelling that one row has is tried first on the next."""
    head, _, rest = name.partition(".")
    with suppress(KeyError, TypeError):  # mostly it is spelled as given
        return [row[name] if name in row else row[head][rest] for row in rows]
    cells = []
    spelling = name
    for row in rows:
        if spelling not in row:
            spelling = (None if head in row else find_column(name, row)) or name
        cells.append(row[spelling] if spelling in row else _at_path(row, name))
    return cells


def _at_path(row: Any, path: str) -> Any:
    """The value at a dotted path, whose parts may themselves hold dots."""
    if isinstance(row, list):
        row = {str(index): value for index, value in enumerate(row)}
    if not isinstance(row, dict):
        return _ABSENT
    if path in row:
        return row[path]
    head, dot, rest = path.partition(".")
    while dot:
        if key := head if head in row else find_column(head, row):
            return None if row[key] in ("", None) else _at_path(_nested(row[key]), rest)
        part, dot, rest = rest.partition(".")
        head = f"{head}.{part}"
    return row[key] if (key := find_column(path, row)) else _ABSENT


def _nested(cell: Any) -> Any:
    """The object that a CSV cell holds as JSON, or else the cell."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell
