"""The item files that a study file lists, and whether the study has them as they are now."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import file_digest
from pathlib import Path

from ..core.definition import FieldKind
from ..core.digest import digest
from ..core.engine import Engine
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
    path = Path(file.path)
    key = digest(path.name, [other for other in listed if Path(other.path).name == path.name].index(file))
    if not path.is_file():
        return True, {}
    stat = path.stat()
    touched = digest(str((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)), file.id, file.options)
    if imports.get(f"{key} touched") == touched:
        return False, {}
    with path.open("rb") as content:
        stamp = digest(file_digest(content, "sha256").hexdigest(), file.id, file.options)
    return imports.get(key) != stamp, {key: stamp, f"{key} touched": touched}


def read_listed(
    listed: Sequence[ItemFile], wanted: Collection[ItemFile], fields: Mapping[str, FieldKind], folders: MediaFolders
) -> Iterator[ItemBatch]:
    """The items of the `wanted` files. All files are read, since no two may share an id."""
    from .items import TakenIds, read_items

    taken = TakenIds()
    for file in listed:
        media = folders.media_of(file.path)
        batches = read_items(Path(file.path), id=file.id, fields=fields, media=media, taken=taken, **file.options)
        yield from (batch for batch in batches if file in wanted)
