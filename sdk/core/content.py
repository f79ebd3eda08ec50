"""What an item shows to people and models, in a form that tells whether two items show the same."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import orjson

from .definition import MEDIA_KINDS, FieldKind
from .digest import digest


def content_of(row: Mapping[str, Any], fields: Mapping[str, FieldKind], media: str | None = None) -> bytes:
    """Empty if every field is. `media`, a digest of the item's files, stands in for their names."""
    values = [media if media and kind in MEDIA_KINDS else row.get(name) for name, kind in fields.items()]
    return orjson.dumps(values, option=orjson.OPT_SORT_KEYS) if any(map(_is_filled, values)) else b""


def content_id(content: Mapping[str, Any], seen: Counter[str]) -> str:
    """The id of an item that has none. Copies are numbered by `seen`, which counts the ids given so far."""
    id = digest(content)
    seen[id] = count = seen[id] + 1
    return id if count == 1 else f"{id}-{count}"


def _is_filled(value: Any) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value not in (None, [], {})
