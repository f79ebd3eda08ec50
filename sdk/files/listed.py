"""The item files that a study file lists, and whether the study has them as they are now."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from hashlib import file_digest
from pathlib import Path

import orjson
from attrs import Factory, define

from ..core.definition import FieldKind
from ..core.digest import digest
from ..core.engine import Engine
from ..core.errors import ConflictError
from ..core.records import ItemBatch
from .folders import MediaFolders
from .study_file import ItemFile


def changed_files(listed: Sequence[ItemFile], engine: Engine) -> tuple[list[ItemFile], dict[str, str]]:
    """The files that differ from what was last added, and the marks to store once they are added."""
    imports = engine.imports() if listed else {}
    changed: list[ItemFile] = []
    marks: dict[str, str] = {}
    for file in listed:
        differs, own = new_marks(file, listed, imports)
        marks |= own
        if differs:
            changed.append(file)
    return changed, marks


def new_marks(file: ItemFile, listed: Sequence[ItemFile], imports: Mapping[str, str]) -> tuple[bool, dict[str, str]]:
    """Whether a file differs from what was last added, and the marks for `Engine.imports` once it has been.

    Its content decides, so a fresh checkout is no change. A file that has not been touched is not even read.
    """
    path, key = Path(file.path), _key(file, listed)
    if not path.is_file():
        return True, {}
    stat = path.stat()
    touched = digest(str((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)), file.id, file.options)
    if imports.get(f"{key} touched") == touched:
        return False, {}
    with path.open("rb") as content:
        stamp = digest(file_digest(content, "sha256").hexdigest(), file.id, file.options)
    return imports.get(key) != stamp, {key: stamp, f"{key} touched": touched}


def _key(file: ItemFile, listed: Sequence[ItemFile]) -> str:
    name = Path(file.path).name
    return digest(name, [other for other in listed if Path(other.path).name == name].index(file))


@define
class IdColumns:
    """Where each file's ids come from. If that changed, its items would be added again beside their old selves."""

    listed: Sequence[ItemFile]
    imports: Mapping[str, str]
    marks: dict[str, str] = Factory(dict)
    """For `Engine.imports`: each file's column of ids, or "" if they are made from the content."""

    def check(self, file: ItemFile, batch: ItemBatch) -> None:
        """Raises ConflictError if the ids come from another place than before. A column may be renamed."""
        from ..tables import find_column, to_text

        key, row = f"{_key(file, self.listed)} ids", orjson.loads(batch.rows[0])
        now = self.marks[key] = file.id if file.id in row else ""
        if (before := self.imports.get(key, now)) == now:
            return
        if before and now:
            old = find_column(before, row)
            if old is None or to_text(row[old]).strip() == batch.ids[0]:
                return
        raise ConflictError(
            f"the ids of {Path(file.path).name} came from {_origin(before)} and now come from {_origin(now)}, so each "
            "item would be added a second time. Undo that change, or name a new `store` to start over. If these are "
            "all new items, give the file another name"
        )


def _origin(column: str) -> str:
    return f"the column {column!r}" if column else "the items' content"


def read_listed(
    listed: Sequence[ItemFile],
    wanted: Collection[ItemFile],
    fields: Mapping[str, FieldKind],
    folders: MediaFolders,
    check: Callable[[ItemFile, ItemBatch], None] | None = None,
) -> Iterator[ItemBatch]:
    """The items of the `wanted` files, each batch after its `check`. All files are read, as no two may share an id."""
    from .items import TakenIds, read_items

    taken = TakenIds()
    for file in listed:
        media = folders.media_of(file.path)
        batches = read_items(Path(file.path), id=file.id, fields=fields, media=media, taken=taken, **file.options)
        for batch in (batch for batch in batches if file in wanted):
            if check:
                check(file, batch)
            yield batch
