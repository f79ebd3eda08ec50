"""Rows of a table, checked and turned into items."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from warnings import warn

import orjson
from attrs import Factory, define, evolve

from ..core.content import content_id
from ..core.definition import DEFAULT_FIELDS, MEDIA_KINDS, FieldKind, media_fields
from ..core.digest import digest
from ..core.errors import EmptyItemsWarning, InputError
from ..core.records import ItemBatch
from ..tables import Table, no_column, to_text
from ..tables.cells import to_json
from ..tables.limits import MAX_NESTING, MAX_ROW_BYTES, check_nesting, too_deep, too_long
from ..tables.options import without_prefix

if TYPE_CHECKING:
    from ..core.media import Media

BATCH_ITEMS = 10_000
BATCH_BYTES = 8_000_000
MAX_ID_LENGTH = 500
_TOTALS = {"Total", "TOTAL", "Totals", "Grand Total", "Sum"}


@define
class TakenIds:
    """The ids of the files that were read before, for files that are read as one table."""

    files: list[tuple[Table, dict[str, int]]] = Factory(list)
    """Each file with the row of each of its ids."""
    contents: Counter[str] = Factory(Counter)


def read_items(
    data: Any,
    *,
    id: str = "id",
    fields: Mapping[str, FieldKind],
    media: "Media",
    taken: TakenIds | None = None,
    **read_options: Any,
) -> Iterator[ItemBatch]:
    """Items from a file, a data frame or an iterable of dicts. Raises InputError at the first bad row."""
    own_media = evolve(media, folder=media.beside) if media.beside else media
    table = Table(data, expect=(id, *fields), media=own_media, **read_options)
    required = fields != DEFAULT_FIELDS
    files, media_prefix = media_fields(fields), read_options.get("media_prefix")
    namer = _Namer(table, id, fields, taken or TakenIds())
    batch, size = ItemBatch([], [], [] if files else None), 0
    number = 0
    for number, row in table:
        required = required or "text" in row  # the default field is optional, but not from one item to the next
        try:
            _read_fields(row, fields, required, media, media_prefix)
            batch.ids.append(namer.id_of(number, row))
            if batch.media is not None:
                batch.media.append(digest(*(media.digest(row[name]) for name in files)))
            text = to_json(row).decode()
        except InputError as error:
            raise type(error)(f"{table.place(number)}: {error}") from error
        except TypeError as error:
            if "Recursion" in str(error):
                raise too_deep(table.place(number)) from error
            raise InputError(f"{table.place(number)}: {_unstorable(row)}{error.__cause__ or error}") from error
        if len(text) > 2 * MAX_NESTING:
            _check_limits(row, text, table, number)
        batch.rows.append(text)
        size += len(text)
        if size > BATCH_BYTES or len(batch.ids) == BATCH_ITEMS:
            yield batch
            batch, size = ItemBatch([], [], [] if files else None), 0
    if batch.ids:
        yield batch
    _check_content(table, row if number else None, id, has_fields=required)


def _check_content(table: Table, last: dict[str, Any] | None, id: str, has_fields: bool) -> None:
    if last is None and table.path:
        raise InputError(f"{table.name} holds no items")
    if last is not None and not has_fields:
        example = max(
            (name for name in last if name != id), key=lambda name: len(to_text(last[name])), default="review"
        )
        warn(
            f"{table.name} {no_column('text', last)}. People and models would be shown nothing of these items. "
            f'Name the columns to show, as in fields={{"{example}": "text"}}, or give fields={{}} to show none',
            EmptyItemsWarning,
            stacklevel=2,
        )


class _Namer:
    """Gives each row its id: the one in its column or, if the table has none, a digest of its content."""

    def __init__(self, table: Table, column: str, fields: Mapping[str, FieldKind], taken: TakenIds) -> None:
        self._table, self._column, self._fields = table, column, fields
        self._rows: dict[str, int] = {}
        self._earlier, self._contents = list(taken.files), taken.contents
        self._lacks_ids = False
        taken.files.append((table, self._rows))

    def id_of(self, number: int, row: dict[str, Any]) -> str:
        if self._column not in row:
            if self._column != "id" or self._rows:
                raise InputError(f"the item {no_column(self._column, row)}")
            self._lacks_ids = True
            return self._from_content(row)
        if self._lacks_ids:
            raise InputError("the item has an id, but those before it have none")
        value = row[self._column]
        id = row[self._column] = (value if type(value) is str else _typed_id(value)).strip()
        if not 0 < len(id) <= MAX_ID_LENGTH or "\0" in id:
            raise InputError(f"the {self._column!r} cell must hold an id of 1 to {MAX_ID_LENGTH} characters")
        if id in _TOTALS and not any(row.get(name) for name in self._fields):
            raise InputError(f"{id!r} looks like a spreadsheet's row of totals, not an item; delete the row")
        if (first := self._rows.setdefault(id, number)) != number:
            raise InputError(f"duplicate id {id!r}, first used in {self._table.place(first)}")
        for table, rows in self._earlier:
            if id in rows:
                raise InputError(f"duplicate id {id!r}, first used in {table.place(rows[id])}")
        return id

    def _from_content(self, row: dict[str, Any]) -> str:
        content = {name: row[name] for name in self._fields if name in row}
        return content_id(orjson.loads(to_json(content or row)), self._contents)


def _typed_id(value: object) -> str:
    if isinstance(value, float) and abs(value) >= 2**53:
        raise InputError(f"the id {value!r} is a number too large to keep its digits; store ids as text")
    if isinstance(value, list | dict):
        raise InputError(f"an id must be text or a number, not {value!r:.40}")
    return to_text(value)


def _read_fields(
    row: dict[str, Any], fields: Mapping[str, FieldKind], required: bool, media: "Media", media_prefix: str | None
) -> None:
    for name, kind in fields.items():
        if name not in row:
            if required:
                raise InputError(f"the item {no_column(name, row)}")
        elif kind != "text" or type(row[name]) is not str:
            row[name] = _field(name, row[name], kind, media, media_prefix)


def _field(name: str, value: Any, kind: FieldKind, media: "Media", media_prefix: str | None) -> Any:
    """A field's value in the one form that it has whatever the file's format."""
    if kind == "text":
        return to_text(value)
    if kind in MEDIA_KINDS:
        return media.from_folder(without_prefix(_media_path(name, value, kind, media), media_prefix))
    if kind == "trace" and isinstance(value, str):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError as error:
            raise InputError(f"the trace in {name!r} is not valid JSON: {error}") from error
    return value


def _media_path(name: str, value: Any, kind: FieldKind, media: "Media") -> str:
    if isinstance(value, dict):  # as Hugging Face data sets store media
        value = value.get("bytes") or value.get("path")
    if hasattr(value, "save"):  # a Pillow image
        value.save(buffer := io.BytesIO(), "PNG", exif=value.getexif())
        value = buffer.getvalue()
    if isinstance(value, bytes):
        return media.keep(value)
    if not (path := to_text(value).strip()):
        raise InputError(f"the {kind} field {name!r} is empty")
    return path


def _unstorable(row: dict[str, Any]) -> str:
    """Names the first column that JSON cannot hold."""
    for name, value in row.items():
        try:
            to_json(value)
        except TypeError:
            return f"column {name!r}: "
    return ""


def _check_limits(row: dict[str, Any], text: str, table: Table, number: int) -> None:
    if len(text) > MAX_ROW_BYTES:
        raise too_long(table.place(number))
    if text.count("[") + text.count("{") > MAX_NESTING:
        check_nesting(row, table.place(number))
