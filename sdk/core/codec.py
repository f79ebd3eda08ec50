"""The one converter between records and plain data, for study files, the wire and the store.

It is strict: an unknown key or a value of the wrong type is an error, never coerced. Schemas and contracts carry their
`kind`; their packages must have been imported before one is read.
"""

from array import array
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, get_args, get_origin

import orjson
from cattrs import Converter
from cattrs.cols import list_structure_factory
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from .definition import Contract, Schema
from .errors import DefinitionError
from .packed import PackedFloats, PackedInts
from .records import Item

T = TypeVar("T")

converter = Converter(forbid_extra_keys=True, unstruct_collection_overrides={tuple: list})


def to_data(value: object, kind: Any = None) -> Any:
    return converter.unstructure(value, kind)


def from_data(data: object, kind: type[T]) -> T:
    return converter.structure(data, kind)


def to_json(value: object, kind: Any = None) -> str:
    return orjson.dumps(to_data(value, kind), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def from_json(text: str | bytes, kind: type[T]) -> T:
    return from_data(orjson.loads(text), kind)


def kinds(base: type[T]) -> dict[str, type[T]]:
    """The concrete subclasses of Schema or Contract, by their tag."""

    def descend(parent: type[T]) -> Iterator[type[T]]:
        for child in parent.__subclasses__():
            yield child
            yield from descend(child)

    # attrs replaces each class with a slotted copy, which is the later one.
    return {vars(cls)["kind"]: cls for cls in descend(base) if "kind" in vars(cls) and "__attrs_attrs__" in vars(cls)}


def _exactly(kind: type, *also: type) -> Callable[[Any, Any], Any]:
    def structure(value: Any, _: Any) -> Any:
        if type(value) is kind:
            return value
        if type(value) in also:
            return kind(value)
        raise TypeError(f"expected {kind.__name__}, found {value!r}")

    return structure


def _is_sequence(kind: Any) -> bool:
    origin = get_origin(kind)
    return origin in (list, Sequence) or (origin is tuple and get_args(kind)[1:] == (...,))


def _strict_sequence(kind: Any, converter: Converter) -> Callable[[Any, Any], Any]:
    """cattrs takes any iterable, and so would read "abc" as three strings and a mapping as its keys."""
    read = list_structure_factory(kind, converter)
    is_list = get_origin(kind) is list
    entry = get_args(kind)[0]

    def structure(value: Any, _: Any) -> Any:
        if isinstance(value, str | bytes | dict):
            raise TypeError(f"expected a list, found {value!r:.80}")
        if is_list and type(value) is list and entry in (str, int, float) and set(map(type, value)) <= {entry}:
            return value.copy()  # a column of a million cells needs no call for each
        return read(value, kind) if is_list else tuple(read(value, kind))

    return structure


def _packed(numbers: Any, kind: Any) -> Sequence[Any]:
    if type(numbers) is not list:
        raise TypeError(f"expected a list, found {numbers!r:.80}")
    return array(get_args(kind)[1], numbers)


def _tag(base: type[Any]) -> None:
    readers: dict[type, Callable[[Any, Any], Any]] = {}
    writers: dict[type, Callable[[Any], dict[str, Any]]] = {}

    def structure(data: Any, _: Any) -> Any:
        known = kinds(base)
        if not isinstance(data, dict) or data.get("kind") not in list(known):
            raise DefinitionError(f"a {base.__name__.lower()} needs a kind, one of: {', '.join(known)}")
        cls = known[data["kind"]]
        if cls not in readers:
            readers[cls] = make_dict_structure_fn(cls, converter, _cattrs_forbid_extra_keys=True, **_local(cls))
        return readers[cls]({key: value for key, value in data.items() if key != "kind"}, cls)

    def unstructure(value: Any) -> dict[str, Any]:
        cls = type(value)
        if cls not in writers:
            writers[cls] = make_dict_unstructure_fn(cls, converter, **_local(cls))
        return {"kind": value.kind, **writers[cls](value)}

    converter.register_structure_hook_func(lambda cls: cls is base, structure)
    converter.register_unstructure_hook_func(lambda cls: isinstance(cls, type) and issubclass(cls, base), unstructure)


def json_keys(cls: type[Any], **overrides: Any) -> None:
    """Give some of a record's fields another key or omit them when unset, by cattrs' `override`."""
    converter.register_structure_hook(cls, make_dict_structure_fn(cls, converter, **overrides))
    converter.register_unstructure_hook(cls, make_dict_unstructure_fn(cls, converter, **overrides))


def _local(cls: Any) -> dict[str, Any]:
    """Leave out fields marked `metadata={"local": True}`: the user's own code never leaves their process."""
    return {a.name: override(omit=True) for a in cls.__attrs_attrs__ if a.metadata.get("local")}


converter.register_structure_hook_factory(_is_sequence, _strict_sequence)
converter.register_structure_hook_func(lambda kind: kind in (PackedInts, PackedFloats), _packed)
converter.register_unstructure_hook_func(lambda kind: kind in (PackedInts, PackedFloats), list)
converter.register_structure_hook(str, _exactly(str))
converter.register_structure_hook(bool, _exactly(bool))
converter.register_structure_hook(int, _exactly(int))
converter.register_structure_hook(float, _exactly(float, int))
converter.register_structure_hook(bytes, lambda text, _: b64decode(text, validate=True))
converter.register_unstructure_hook(bytes, lambda content: b64encode(content).decode())
converter.register_structure_hook_func(lambda cls: cls is Item, lambda data, _: Item(data["id"], data["fields"]))
converter.register_unstructure_hook_func(lambda cls: cls is Item, lambda item: {"id": item.id, "fields": dict(item)})
_tag(Schema)
_tag(Contract)
