"""What the readers and the writers share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from attrs import frozen

from ...core.content import content_id
from ...core.errors import InputError
from ..header import Row


@frozen
class Annotated:
    """An item with its final label."""

    id: str
    content: str
    """Its text, or the path of its image."""
    shapes: Sequence[dict[str, Any]]
    status: str
    origin: str
    tokenized: bool = False
    """Whether the text is already cut into tokens, with spaces between them."""


def with_ids(rows: Iterable[Row]) -> Iterator[Row]:
    """A text without an id gets the one that its content gives an item, so that its label finds that item."""
    seen = Counter[str]()
    for number, row in rows:
        if "id" not in row:
            row = {"id": content_id({"text": row["text"]}, seen), **row}
        yield number, row


@contextmanager
def reading(place: str, expected: str) -> Iterator[None]:
    """Name the place in any error, including those that JSON of another shape causes."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error
    except KeyError as error:
        raise InputError(f"{place} has no {error}; expected {expected}") from error
    except (IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{place} is not {expected} ({error})") from error
