"""What client and server agree on: records as JSON, errors as statuses, and the limits of a body."""

import zlib
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import orjson
from cattrs import BaseValidationError, transform_error
from cattrs.v import format_exception

from .. import contracts, schemas  # noqa: F401  (their kinds must be known before a definition is read)
from ..core import codec, errors
from ..core.errors import DefinitionError, InputError, LabelproofError, LimitError
from ..core.packed import PackedFloats, PackedInts, PackedValues
from ..core.records import Answer

T = TypeVar("T")

MAX_BODY_BYTES = 64 * 2**20
MAX_DEPTH = 100
STATUSES: dict[type[LabelproofError], int] = {
    errors.AccessError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.LimitError: 413,
    errors.InputError: 422,
    errors.StoreError: 503,
}
ERRORS: dict[str, type[LabelproofError]] = {
    name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, LabelproofError)
}

_converter = codec.converter.copy()
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")


def encode(value: object, kind: Any = None) -> bytes:
    try:
        return orjson.dumps(_converter.unstructure(value, kind), _as_plain, orjson.OPT_SERIALIZE_NUMPY)
    except (orjson.JSONEncodeError, RecursionError) as error:
        raise InputError(f"a value cannot be sent as JSON: {error.__cause__ or error}") from error


def decode(data: object, kind: type[T], *, reply: bool = False) -> T:
    """A record from plain data. Raises InputError, naming each place that does not fit.

    A `reply` may have fields that this release does not know: a newer server adds some.
    """
    try:
        return (_reply_converter if reply else _converter).structure(data, kind)
    except LabelproofError:
        raise
    except Exception as error:
        raise _refusal(error) from error


def loads(content: bytes | str) -> Any:
    """JSON from someone who is not trusted."""
    try:
        data = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise InputError(f"this is not JSON: {error}") from error
    check_depth(content if isinstance(content, bytes) else content.encode())
    return data


def check_depth(content: bytes) -> None:
    """Refuse valid JSON that nests too deeply, without a Python step for each value."""
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ONE_BRACKET, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
    if brackets:
        raise LimitError(f"JSON may nest at most {MAX_DEPTH} levels deep")


def describe(error: LabelproofError) -> dict[str, str]:
    """The body of an error's reply, from which the client raises the same class with the same message."""
    return {"error": next(c.__name__ for c in type(error).__mro__ if c in ERRORS.values()), "message": str(error)}


def _refusal(error: Exception) -> InputError:
    def word(cause: BaseException, kind: type | None) -> str:
        return f"{cause!s:.300}" if isinstance(cause, InputError | TypeError) else format_exception(cause, kind)[:300]

    wrong_definition = isinstance(error, BaseValidationError) and error.subgroup(DefinitionError)
    problems = transform_error(error, format_exception=word)[:20]
    return (DefinitionError if wrong_definition else InputError)("\n".join(problems))


def _as_plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r:.80} is not JSON data")


def _cells(kind: Any) -> frozenset[Any] | None:
    """The types and literals that a list of plain values may hold; None for any other kind."""
    if get_origin(kind) is not list:
        return None
    (cell,) = get_args(kind)
    options = get_args(cell) if get_origin(cell) in (Union, UnionType) else (cell,)
    cells = frozenset(each for o in options for each in (get_args(o) if get_origin(o) is Literal else (o,)))
    return cells if all(isinstance(c, str) or c in (str, int, float, NoneType, Any) for c in cells) else None


def _column_reader(kind: Any) -> Callable[[Any, Any], Any]:
    """A column is checked whole; only one that fails is read cell by cell, for the message."""
    cells = _cells(kind) or frozenset()
    literals = {cell for cell in cells if isinstance(cell, str)}
    types = cells | {str} if literals else cells

    def read(column: Any, _: Any) -> Any:
        if not isinstance(column, list):
            raise TypeError(f"expected a list, found {column!r:.80}")
        fits = Any in cells or (set(map(type, column)) <= types and (not literals or set(column) <= {*literals, None}))
        return column if fits else codec.from_data(column, kind)

    return read


def _write_answer(answer: Answer) -> Any:
    """JSON would turn NaN into null, and so a wrong answer into a skip."""
    data = codec.to_data(answer)
    if answer.value is not None and encode(answer.value) == b"null":
        raise InputError(f"{answer.place or f'request {answer.request}'}: {answer.value!r} is not a label")
    return data


def _write_values(values: PackedValues) -> Any:
    return codec.to_data(PackedValues(values.first, [zlib.compress(piece, 1) for piece in values.pieces]))


def _read_values(data: Any, _: Any) -> PackedValues:
    sent = codec.from_data(data, PackedValues)
    return PackedValues(sent.first, list(map(zlib.decompress, sent.pieces)))


_converter.register_structure_hook_factory(lambda kind: _cells(kind) is not None, _column_reader)
_converter.register_unstructure_hook_func(lambda kind: _cells(kind) is not None, lambda column: column)
_converter.register_unstructure_hook_func(lambda kind: kind in (PackedInts, PackedFloats), lambda column: column)
_converter.register_unstructure_hook(Answer, _write_answer)
_converter.register_unstructure_hook(PackedValues, _write_values)
_reply_converter = _converter.copy(forbid_extra_keys=False)
_reply_converter.register_structure_hook(PackedValues, _read_values)
