"""One way to read rows, from a file of any format, a data frame or an iterable of dicts."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from gzip import BadGzipFile
from pathlib import Path
from typing import Any

from attrs import fields_dict

from ..core.errors import InputError
from ..core.media import Media
from .annotations.annotated import with_ids
from .annotations.coco import is_coco, read_coco
from .annotations.conll import read_conll
from .annotations.doccano import read_doccano
from .annotations.yolo import class_list, read_yolo
from .delimited import read_delimited
from .documents import read_json, read_json_lines
from .header import Row, column_names, under_header
from .limits import open_text
from .options import TABLE_FORMATS, ReadOptions
from .parquet import read_parquet
from .workbook import read_workbook

_SUFFIXES = {
    **{name: name for name in TABLE_FORMATS},
    **dict.fromkeys(("conll", "iob", "iob2", "bio"), "conll"),
    "txt": "csv",
    "tab": "tsv",
    "ndjson": "jsonl",
    "xlsm": "xlsx",
    "pq": "parquet",
}
_ROW_WORDS = {
    **dict.fromkeys(("jsonl", "doccano", "conll"), "line"),
    **dict.fromkeys(("coco", "coco-polygons", "yolo"), "image"),
    "json": "entry",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_CHUNK = 10_000


class Table:
    """Rows with their numbers: `for number, row in Table("a.csv", expect=["id"])`.

    Columns that match a name in `expect` come under that spelling. Cells of CSV files and workbooks are text; other
    formats keep their types. With `only_expected` the caller reads no other column, so a CSV file may hold text of any
    encoding there. COCO and YOLO give their images' paths from `media`, which is by default the folder above the data.
    """

    def __init__(
        self,
        data: Any,
        *,
        expect: Iterable[str] = (),
        only_expected: bool = False,
        media: Media | None = None,
        **options: Any,
    ) -> None:
        if unknown := options.keys() - fields_dict(ReadOptions):
            raise InputError(f"unknown option {min(unknown)!r}; files take: {', '.join(fields_dict(ReadOptions))}")
        self._data, self._expect, self._options = data, tuple(expect), ReadOptions(**options)
        self.path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
        self.name = str(self.path or "the data")
        self._only_expected, self._media = only_expected, media
        self.format = (self._options.format or _format_found(self.path)) if self.path else ""
        self._source = f"{self.name}, {_ROW_WORDS.get(self.format, 'row')}"

    def place(self, number: int) -> str:
        """Where a row is, for a message: `a.csv, row 7`."""
        return f"{self._source} {number}"

    def __iter__(self) -> Iterator[Row]:
        try:
            yield from (
                self._file(self.path) if self.path else self._named(enumerate(map(_copy, _objects(self._data)), 1))
            )
        except UnicodeError as error:
            if not self.path:
                raise
            raise self._undecodable(self.name, _around(error)) from error
        except (BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is damaged or cut short ({error})") from error
        except OSError as error:
            if not self.path:
                raise
            raise InputError(f"cannot read {self.name}: {error.strerror or error}") from error

    def _file(self, path: Path) -> Iterator[Row]:
        options, expect = self._options, self._expect
        if self.format in ("csv", "tsv"):
            return self._delimited(path)
        if self.format == "xlsx":
            return under_header(read_workbook(path, options.sheet, expect), expect, options.header_row, self._source)
        return self._named(self._objects_in(path))

    def _objects_in(self, path: Path) -> Iterator[tuple[int, Any]]:
        format, encoding = self.format, self._options.encoding
        media = (self._media or Media(path.parent)).folder
        if format == "parquet":
            yield from enumerate(read_parquet(path), 1)
            return
        if format == "yolo":
            yield from read_yolo(path, media, encoding)
            return
        with open_text(path, encoding, by_line=_ROW_WORDS[format] == "line") as text:
            if format == "json":
                yield from read_json(text, self.name)
            elif format == "jsonl":
                yield from read_json_lines(text, self._source)
            elif format == "doccano":
                yield from with_ids(read_doccano(read_json_lines(text, self._source), self._source))
            elif format == "conll":
                yield from with_ids(read_conll(text, self._source))
            else:
                yield from read_coco(text, path, media, polygons=format == "coco-polygons")

    def _delimited(self, path: Path) -> Iterator[Row]:
        options, expect = self._options, self._expect
        with open_text(path, options.encoding, errors="surrogateescape" if self._only_expected else "strict") as text:
            cells = read_delimited(text, self._source, expect, options)
            rows = under_header(cells, expect, options.header_row, self._source)
            yield from map(self._check_decoded, rows) if self._only_expected else rows

    def _check_decoded(self, numbered: Row) -> Row:
        number, row = numbered
        for name in self._expect:
            if _UNDECODED.search(row.get(name, "")):
                raise self._undecodable(f"{self.place(number)}: the {name!r} cell")
        return numbered

    def _undecodable(self, what: str, near: str = "") -> InputError:
        return InputError(
            f"{what} is not {self._options.encoding or 'UTF-8'} text{near}; give its `encoding` "
            "(Excel on Windows saves cp1252), or save it again as UTF-8"
        )

    def _named(self, objects: Iterable[tuple[int, Any]]) -> Iterator[Row]:
        keys: list[Any] = []
        names: list[str] = []
        is_named = True
        for number, row in objects:
            if type(row) is not dict:
                raise InputError(f'{self.place(number)} must be an object such as {{"text": ...}}, not {row!r:.40}')
            if (found := list(row)) != keys:
                keys, names = found, column_names(found, self._expect, self.place(number))
                is_named = names == keys
            yield number, row if is_named else dict(zip(names, row.values(), strict=True))


def format_of(path: Path) -> str:
    """The format that a file's name says."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file that lists the items, one a row, or a YOLO folder")
    if suffix not in _SUFFIXES:
        listed = ", ".join(TABLE_FORMATS)
        raise InputError(f"{path}: cannot tell its format; give `format`, or save it as one of: {listed}")
    return _SUFFIXES[suffix]


def _format_found(path: Path) -> str:
    if path.name in ("data.yaml", "dataset.yaml") or (path.is_dir() and class_list(path)):
        return "yolo"
    format = format_of(path)
    return "coco" if format == "json" and path.is_file() and is_coco(path) else format


def _objects(data: Any) -> Iterator[Any]:
    """The rows of a polars, pandas or Arrow table, or of any iterable."""
    if hasattr(data, "iter_rows"):
        yield from data.iter_rows(named=True)
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        if any(name is not None and name not in data.columns for name in data.index.names):
            data = data.reset_index()
        names = column_names(data.columns, (), "the data frame")
        for start in range(0, len(data), _CHUNK):
            chunk = data.iloc[start : start + _CHUNK].astype(object)
            for values in chunk.where(chunk.notna(), None).to_numpy().tolist():
                yield dict(zip(names, values, strict=True))
    elif hasattr(data, "to_batches"):
        for batch in data.to_batches(_CHUNK):
            yield from batch.to_pylist()
    elif isinstance(data, Iterable) and not isinstance(data, Mapping | bytes):
        yield from data
    else:
        raise InputError(f"expected a path, a data frame or a list of dicts, not a {type(data).__name__}")


def _copy(row: Any) -> Any:
    """Readers change their rows, and must leave the user's as they are."""
    return dict(row) if isinstance(row, Mapping) else row


def _around(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" (near {str(error.object[max(error.start - 20, 0) : error.end + 10])[1:]})"
