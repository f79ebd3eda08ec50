"""The OpenAPI document, derived from the protocol's signatures and records."""

import inspect
from collections.abc import Mapping
from importlib.metadata import version
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs

from ..client.protocol import OPERATIONS, PREFIX, Operation
from ..client.wire import ERRORS
from ..core.access import STUDY_NAME
from ..core.codec import kinds
from ..core.definition import Contract, Schema
from ..core.packed import PackedFloats, PackedInts
from ..core.records import Item

Json = dict[str, Any]

_PLAIN: dict[Any, Json] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    bytes: {"type": "string", "contentEncoding": "base64"},
    PackedInts: {"type": "array", "items": {"type": "integer"}},
    PackedFloats: {"type": "array", "items": {"type": "number"}},
    None: {"type": "null"},
    NoneType: {"type": "null"},
    Item: {"type": "object", "properties": {"id": {"type": "string"}, "fields": {"type": "object"}}},
}
_REFUSALS = {
    400: "The request cannot be served.",
    401: "The token is missing, unknown or revoked.",
    403: "The token is for another study or role.",
    404: "There is no such study, item, request or token.",
    409: "The call contradicts what the study holds.",
    413: "The body is too large, too deeply nested, or compressed.",
    422: "An argument is wrong. Nothing was stored.",
    429: "Too many requests. Send it again after `Retry-After` seconds.",
    503: "The database is out of reach.",
}
_STUDY = {"name": "study", "in": "path", "required": True, "schema": {"type": "string", "pattern": f"^{STUDY_NAME}$"}}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. For a day, the same request with the same key gets the first reply.",
    "schema": {"type": "string"},
}


def document() -> Json:
    records = _Records()
    paths: dict[str, Json] = {
        "/health": {
            "get": {
                "operationId": "health",
                "summary": "Whether the server can reach its database.",
                "security": [],
                "responses": {status: _json({"type": "object"}, "Its `status`.") for status in ("200", "503")},
            }
        },
        f"{PREFIX}/studies": {
            "get": {
                "operationId": "studies",
                "summary": "The studies that the token is for.",
                "responses": _responses(records.describe(list[str])),
            }
        },
    }
    for operation in OPERATIONS.values():
        path = paths.setdefault(f"{PREFIX}/studies/{{study}}/{operation.route.path}", {})
        path[operation.route.verb.lower()] = _operation(operation, records)
    error = _object({"error": {"enum": sorted(ERRORS)}, "message": {"type": "string"}}, ["error", "message"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "labelproof", "version": version("labelproof")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": records.known | {"Error": error},
            "responses": {f"Error{status}": _json(_ref("Error"), text) for status, text in _REFUSALS.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Records:
    """JSON Schemas of types, as the converter reads and writes them."""

    def __init__(self) -> None:
        self.known: dict[str, Json] = {}

    def describe(self, kind: Any) -> Json:
        origin, arguments = get_origin(kind) or kind, get_args(kind)
        if kind in _PLAIN:
            return _PLAIN[kind]
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin in (Union, UnionType):
            return {"anyOf": [self.describe(option) for option in arguments]}
        if kind in (Schema, Contract):
            return {"anyOf": [self.describe(concrete) for concrete in kinds(kind).values()]}
        if origin in (list, tuple):
            return {"type": "array", "items": self.describe(arguments[0])}
        if origin in (dict, Mapping):
            return {"type": "object", "additionalProperties": self.describe(arguments[1])}
        if not attrs.has(kind):
            return {}
        name = f"{kind.__name__}Schema" if issubclass(kind, Schema) else kind.__name__
        if name not in self.known:
            self.known[name] = {}  # a record may hold its own kind
            self.known[name] = self.record(kind)
        return _ref(name)

    def record(self, kind: Any) -> Json:
        fields = [f for f in attrs.fields(attrs.resolve_types(kind)) if f.init and not f.metadata.get("local")]
        tag = {"kind": {"const": kind.kind}} if issubclass(kind, Schema | Contract) else {}
        properties = tag | {field.name: self.describe(field.type) for field in fields}
        described = _object(properties, [*tag, *(field.name for field in fields if field.default is attrs.NOTHING)])
        return described | ({"description": inspect.cleandoc(kind.__doc__)} if kind.__doc__ else {})


def _operation(operation: Operation, records: _Records) -> Json:
    summary, _, more = (inspect.getdoc(operation.function) or "").partition("\n\n")
    arguments = records.record(operation.arguments)
    parameters = [_STUDY, _KEY] if operation.route.replayed else [_STUDY]
    described: Json = {
        "operationId": operation.name,
        "summary": summary,
        "description": f"{more}\n\nRoles: {', '.join(operation.route.roles)}.".strip(),
        "parameters": parameters,
        "responses": _responses(records.describe(operation.result)),
    }
    if operation.route.verb != "GET":
        return described | {"requestBody": _json(arguments, "The arguments.") | {"required": True}}
    for name, schema in arguments["properties"].items():
        present = schema.get("anyOf", [schema])[0]  # an argument that is None is left out
        parameters.append({"name": name, "in": "query", "required": name in arguments["required"], "schema": present})
    return described


def _responses(result: Json) -> Json:
    refusals = {str(status): {"$ref": f"#/components/responses/Error{status}"} for status in _REFUSALS}
    return {"200": _json(result, "The result.")} | refusals


def _object(properties: Json, required: list[str]) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _json(schema: Json, description: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
