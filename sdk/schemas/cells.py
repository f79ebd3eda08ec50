"""Reading numbers and lists from Python data, JSON or a spreadsheet's cell, and writing them back."""

import re
import reprlib
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeGuard

import orjson

from ..core.errors import InputError, LimitError

MAX_CHARACTERS = 1_000_000
MAX_ENTRIES = 2_000
MAX_MAGNITUDE = 1e15
NOTHING = "none"
"""The cell for an empty list. A blank cell is no answer at all."""

_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_RESERVED = re.compile(rf"[;\n\r]|^\[|^(\?|{NOTHING})$", re.IGNORECASE)


def number(raw: object) -> float:
    """A finite number, given as one or as text with a decimal point."""
    if type(raw) is float and abs(raw) <= MAX_MAGNITUDE:
        return raw + 0.0
    written = isinstance(raw, str) and _NUMBER.fullmatch(raw.strip())
    if not (written or isinstance(raw, Real | Decimal)) or isinstance(raw, bool) or raw != raw:
        raise InputError(f"{reprlib.repr(raw)} is not a number")
    value: Any = float(raw) if isinstance(raw, str) else raw
    if abs(value) > MAX_MAGNITUDE:
        raise InputError(f"a number must lie within ±{MAX_MAGNITUDE:g}")
    return float(value) + 0.0  # which turns -0.0 into 0.0


def numbers(raw: object, count: int, what: str) -> list[float]:
    """Exactly `count` numbers; `what` names them in the error."""
    if not is_list(raw) or len(raw) != count:
        raise InputError(f"expected {what}, found {reprlib.repr(raw)}")
    return [number(entry) for entry in raw]


def write_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def is_truth(raw: object) -> bool:
    """Whether it is Python's bool or numpy's."""
    return type(raw).__name__ == "bool"


def is_list(raw: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(raw, list | tuple) or getattr(raw, "ndim", 0) > 0


def within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"a label holds at most {limit:,} {what}; this one has {size:,}")


def read_json(text: str) -> Any:
    within(len(text), MAX_CHARACTERS, "characters")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{reprlib.repr(text)} is not valid JSON: {error}") from error


def split(cell: str) -> list[str]:
    """The parts of a cell, which semicolons or line breaks separate."""
    return [part.strip() for part in re.split(r";[ \t]*(?:\r?\n)?|\r?\n", cell.rstrip("; \t\r\n"))]


def entries(raw: object, example: str, read_cell: Callable[[str], Sequence[Any]] = split) -> Sequence[Any]:
    """The entries of a list that is given as a list, as JSON text or as a cell."""
    listed: Any = raw
    if isinstance(raw, str) and (cell := raw.strip()):
        within(len(cell), MAX_CHARACTERS, "characters")
        listed = read_json(cell) if cell[0] == "[" else [] if cell.casefold() == NOTHING else read_cell(cell)
    if not is_list(listed):
        blank = raw is None or isinstance(raw, str)
        problem = "the label is empty" if blank else f"{reprlib.repr(raw)} is not a list"
        raise InputError(f"{problem}; give a list, or write it as: {example}")
    within(len(listed), MAX_ENTRIES, "entries")
    return list(listed)


def is_reserved(label: str) -> bool:
    """Whether a label would be misread among the parts of a cell."""
    return bool(_RESERVED.search(label))
