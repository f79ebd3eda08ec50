"""Writing a study's labels, certificate and evidence to a folder."""

import codecs
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from attrs import evolve, frozen

from ..core.bulk import bulk
from ..core.codec import to_data
from ..core.engine import Engine
from ..core.errors import ConflictError, InputError, StoreError
from ..core.evidence import Snapshot
from ..core.media import Media
from ..core.records import LabelPage
from ..core.source import Progress, Step
from ..tables.column_types import NULL, ColumnType, widen
from .card import dataset_card, is_unedited
from .certificate import Certificate
from .conversions import Converter, chosen_formats, chunks_of, is_converted_name
from .facts_file import FACTS, VALUES, write_facts
from .issue import SOFTWARE, issue, outcomes
from .privacy import anonymous
from .rows import (
    PROVENANCE_TYPES,
    Layout,
    Row,
    columns_of,
    csv_columns,
    csv_header,
    csv_lines,
    json_lines,
    label_pages,
    line_digests,
    own_rows,
    with_snapshot,
)

CERTIFICATE, MARKDOWN, HTML = "certificate.json", "certificate.md", "certificate.html"
CARDS = ("README.md", "DATASET_CARD.md")
"""The dataset card takes the first of these names that holds nothing of the user's."""
CSV, JSONL = "labels.csv", "labels.jsonl"
DIGESTS, LAYOUT = "evidence/rows.txt", "evidence/columns.json"
FILES = (LAYOUT, FACTS, DIGESTS, JSONL, CSV, MARKDOWN, HTML, CERTIFICATE)
"""In the order that they arrive in the folder. An export without the last is unfinished."""


@frozen
class Export:
    """What was written. It serves as the folder's path."""

    folder: Path
    files: tuple[str, ...]
    certificate: Certificate
    renamed: dict[str, str]
    """The items' own columns that were named like one of the export's, and their new names."""

    def __fspath__(self) -> str:
        return str(self.folder)


class _WiderError(Exception):
    """A later item has a column that the first ones lack."""


def export(
    engine: Engine,
    folder: str | os.PathLike[str],
    progress: Progress | None = None,
    *,
    formats: str | Iterable[str] = (),
    media: Media | None = None,
) -> Export:
    """Write one moment of a study. An earlier export there is replaced, and no other file is touched.

    The labels are also written in each of `formats`. Those for images read them from `media`.
    """
    target = Path(folder)
    _check_target(target)
    engine.status()  # a study that is not there leaves no folder behind
    chosen = chosen_formats(formats, definition) if formats and (definition := engine.definition()) else []
    with _staging(target) as draft:

        def write(snapshot: Snapshot) -> tuple[Certificate, Layout]:
            return _Draft(engine, snapshot, draft, progress).finish(chosen, media or Media(Path()))

        certificate, layout = with_snapshot(engine, write)
        cards = [name for name in CARDS if _is_free(target / name)][:1]
        for card in cards:
            (draft / card).write_bytes(dataset_card(certificate, layout, JSONL).encode())
        files = (*FILES[:-1], *_values_file(draft), *layout.converted, *cards, CERTIFICATE)
        _publish(draft, target, files)
    return Export(target, files, certificate, layout.renamed)


def fingerprint(folder: Path) -> str:
    """A digest of the evidence, whatever line endings a checkout has given it."""
    total = sha256()
    for name in (FACTS, LAYOUT, DIGESTS, *_values_file(folder)):
        own = sha256()
        for chunk in chunks_of(folder / name):
            own.update(chunk.replace(b"\r", b""))
        total.update(own.digest())
    return total.hexdigest()


def _values_file(folder: Path) -> list[str]:
    """Only an export with many distinct labels has one."""
    return [VALUES] if (folder / VALUES).is_file() else []


class _Draft:
    """One attempt at writing every file but the dataset card."""

    def __init__(self, engine: Engine, snapshot: Snapshot, folder: Path, progress: Progress | None) -> None:
        self.engine, self.snapshot, self.folder, self.progress = engine, snapshot, folder, progress
        evidence, status = anonymous(evolve(snapshot.evidence, software=SOFTWARE), snapshot.status)
        write_facts(evidence, folder)
        found = outcomes(evidence)
        if waiting := [name for name, outcome in found.items() if outcome.lacks_losses]:
            raise ConflictError(
                f"the loss of schema {waiting[0]!r} has yet to compare some labels; run the study first"
            )
        self.certificate = issue(evidence, status, found)
        self.definition = evidence.definition

    def finish(self, formats: Sequence[str], media: Media) -> tuple[Certificate, Layout]:
        try:
            first = islice(label_pages(self.engine, self.snapshot), 1)
            layout = self._write_labels(_names(row for page in first for row in own_rows(page)))
        except _WiderError:
            layout = self._write_labels(_names(row for page in self._pages() for row in own_rows(page)))
        _mark_as_utf8(self.folder / CSV)
        converter = Converter(self.folder / JSONL, layout, self.definition, media)
        layout = evolve(layout, converted=converter.write(formats))
        (self.folder / LAYOUT).write_bytes(orjson.dumps(to_data(layout), option=orjson.OPT_INDENT_2))
        certificate = evolve(self.certificate, fingerprint=fingerprint(self.folder))
        texts = {CERTIFICATE: certificate.to_json(), MARKDOWN: certificate.to_markdown(), HTML: certificate.to_html()}
        for name, text in texts.items():
            (self.folder / name).write_bytes(text.encode())
        return certificate, layout

    @bulk()
    def _write_labels(self, own_columns: Iterable[str]) -> Layout:
        layout = Layout.of(self.definition.schemas, own_columns)
        types = self._known_types(layout)
        with (
            (self.folder / CSV).open("wb") as table,
            (self.folder / JSONL).open("wb") as jsonl,
            (self.folder / DIGESTS).open("wb") as digests,
        ):
            table.write(csv_header(layout))
            for page in self._pages():
                own = own_rows(page)
                if not layout.own.keys() >= set().union(*own):
                    raise _WiderError
                columns = columns_of(layout, page, own)
                jsonl.write(b"".join(lines := json_lines(layout, columns)))
                digests.write(line_digests(lines).encode())
                table.write(csv_lines(csv_columns(layout, self.definition.schemas, columns)))
                types = {name: widen(types[name], column) for name, column in zip(types, columns, strict=True)}
        return evolve(layout, types=types)

    def _known_types(self, layout: Layout) -> dict[str, ColumnType]:
        """The types that hold even in an export whose labels are all pending."""
        types = dict.fromkeys(layout.header, NULL)
        for schema in self.definition.schemas:
            label, *provenance = layout.labels[schema.name]
            types |= dict(zip(provenance, PROVENANCE_TYPES, strict=True))
            if schema.classes:
                types[label] = "string"
        return types

    def _pages(self) -> Iterator[LabelPage]:
        done = 0
        for page in label_pages(self.engine, self.snapshot):
            yield page
            done += len(page.ids)
            if self.progress:
                self.progress(Step("Exporting", done, self.certificate.items))


def _mark_as_utf8(path: Path) -> None:
    """Excel garbles accents without a byte-order mark. Plain ASCII needs none, and some programs trip over one."""
    if all(map(bytes.isascii, chunks_of(path))):
        return
    with path.with_suffix(".marked").open("wb") as marked:
        marked.writelines(chain([codecs.BOM_UTF8], chunks_of(path)))
    path.with_suffix(".marked").replace(path)


def _names(rows: Iterable[Row]) -> Iterable[str]:
    return dict.fromkeys(chain.from_iterable(rows))


def _check_target(target: Path) -> None:
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file; an export needs a folder")
    if target.suffix.lower() in (".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet") and not target.is_dir():
        raise InputError(f"an export is a folder, which will hold labels.csv; name one such as out, not {target}")
    if not (target / LAYOUT).is_file():
        _check_absent(target, (*FILES, VALUES))


def _check_absent(target: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(target / name):
            raise InputError(f"{target / name} is not part of an export and would be replaced; name another folder")


def _converted_earlier(target: Path) -> set[str]:
    """The files in other formats that the folder's last export wrote. They would outlive its labels."""
    try:
        listed = orjson.loads((target / LAYOUT).read_bytes())["converted"]
        names = [name for name in listed if is_converted_name(name)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()
    return {name for name in names if (target / name).parent.resolve().is_relative_to(target.resolve())}


def _is_free(card: Path) -> bool:
    return not os.path.lexists(card) or (card.is_file() and is_unedited(card.read_text("utf-8", "replace")))


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A hidden folder on the target's own disk, so that finished files move in without a copy."""
    try:
        target.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-export-", dir=target) as draft:
            (Path(draft) / FACTS).parent.mkdir()
            yield Path(draft)
    except OSError as error:
        raise StoreError(f"the export to {target} could not be written: {error.strerror or error}") from error


def _publish(draft: Path, target: Path, files: tuple[str, ...]) -> None:
    """Old files go before new ones come, the certificate first and last: no crash leaves a mixture."""
    earlier = _converted_earlier(target)
    _check_absent(target, (name for name in files if is_converted_name(name) and name not in earlier))
    for name in files:
        with (draft / name).open("rb+") as file:
            os.fsync(file.fileno())
    for name in (*reversed(files[1:]), VALUES, *earlier):
        (target / name).unlink(missing_ok=True)
    for folder in sorted({parent for name in earlier for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it holds something of the user's
            (target / folder).rmdir()
    for name in files:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target / name)
