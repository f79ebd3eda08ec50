"""Items that arrive again: which are the same, which are edited, and which return to an earlier content."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from attrs import Factory, define

from ..core.definition import FieldKind, media_fields
from ..core.digest import digest
from ..core.errors import ConflictError
from .ledger import dumps


@define
class Edits:
    """What a delivery of items does to those that the study has."""

    fields: Mapping[str, FieldKind]
    tally: Counter[str] = Factory(Counter)
    replaced: dict[str, int] = Factory(dict)
    """By id, the position of each edited item's last version."""
    returned: dict[str, list[int]] = Factory(dict)
    """By id, the earlier versions that had the content which the item has again."""
    updated: list[tuple[int, str, str | None]] = Factory(list)
    """The position, row and media digest of items whose other columns changed."""

    def sort(self, item_id: str, row: str, media: str | None, versions: Sequence[Any]) -> str | None:
        """Note what happens to one item. Returns its row if it needs a new position."""
        last = versions[-1] if versions and not versions[-1].removed else None
        if last and row == last.row and media in (last.media, None):
            self.tally["unchanged"] += 1
            return None
        alike = [old for old in versions if self._has_content(old, row, media)]
        if alike:
            row = self._with_stored_text(row, alike[-1].row)
        if last and last in alike:
            unchanged = with_line_ends(orjson.loads(row), "\n") == with_line_ends(orjson.loads(last.row), "\n")
            self.tally["unchanged" if unchanged else "updated"] += 1
            if not unchanged:
                self.updated.append((last.position, row, media or last.media))
            return None
        self.tally["edited" if last else "new"] += 1
        if last:
            self.replaced[item_id] = last.position
        if alike:
            self.returned[item_id] = [old.position for old in alike]
        return row

    def content(self, row: str) -> dict[str, Any]:
        columns = orjson.loads(row)
        return {name: columns[name] for name in self.fields if name in columns}

    def other_ids(self, item_id: str, row: str) -> list[str]:
        """If the id is a digest of the item's content, the ids that it would have with other line ends."""
        if "\\n" not in row:
            return []
        content = self.content(row) or orjson.loads(row)
        if not item_id.startswith(own := digest(content)):
            return []
        return [digest(with_line_ends(content, end)) + item_id.removeprefix(own) for end in ("\n", "\r\n")]

    def _has_content(self, old: Any, row: str, media: str | None) -> bool:
        """Line ends are no part of the content, nor is the name of a file whose bytes are known."""
        before, now = self.content(old.row), self.content(row)
        if media and old.media:
            if media != old.media:
                return False
            now |= {name: before.get(name) for name in media_fields(self.fields)}
        return bool(with_line_ends(before, "\n") == with_line_ends(now, "\n"))

    def _with_stored_text(self, row: str, old_row: str) -> str:
        """Spans count characters, so the text keeps the line ends that it was labelled with."""
        files = media_fields(self.fields)
        stored = {name: value for name, value in self.content(old_row).items() if name not in files}
        columns = orjson.loads(row)
        return row if columns | stored == columns else dumps(columns | stored)


class Doubles:
    """Notices items that arrive again under ids of another kind: from a column, and from their content.

    `first` has the ids and rows of the study's first few items, which stand for all.
    """

    def __init__(self, edits: Edits, first: Sequence[tuple[str, str]]) -> None:
        self._edits, self._seen = edits, set[str]()
        self._contents = {digest(content) for _, row in first if (content := edits.content(row))}
        self._has_content_ids = bool(first) and self._is_content_id(*first[0])

    def check(self, new: Sequence[tuple[str, str]]) -> None:
        """Raises ConflictError once most of those first items are among the new ids and rows."""
        if not new or self._is_content_id(*new[0]) == self._has_content_ids:
            return
        self._seen |= self._contents.intersection(digest(self._edits.content(row)) for _, row in new)
        if 2 * len(self._seen) > len(self._contents):
            origins = ["a column", "their content"]
            raise ConflictError(
                f"the study's items have ids from {origins[self._has_content_ids]}, and the same items now come with "
                f"ids from {origins[not self._has_content_ids]}, so each would be added a second time. Give them ids "
                "as before, or start a new study"
            )

    def _is_content_id(self, item_id: str, row: str) -> bool:
        return item_id.startswith(digest(self._edits.content(row)))


def with_line_ends(value: Any, end: str) -> Any:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n").replace("\n", end)
    if isinstance(value, dict):
        return {key: with_line_ends(part, end) for key, part in value.items()}
    return [with_line_ends(part, end) for part in value] if isinstance(value, list) else value
