"""The evidence as an export's files hold it.

A schema's first machine labels stand in facts.json. If it has more, facts.json counts them as `lines`, and they
follow those of the schemas before it in values.jsonl, which is read a piece at a time.
"""

import json
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import orjson
from attrs import asdict, evolve

from ..core.codec import from_data, to_data
from ..core.definition import Definition
from ..core.evidence import Evidence
from ..core.packed import PackedValues, as_pieces
from ..planning.value_table import ValueTable, numbered

FACTS, VALUES = "evidence/facts.json", "evidence/values.jsonl"


def write_facts(evidence: Evidence, folder: Path) -> None:
    facts = asdict(evidence, recurse=False) | {"definition": to_data(evidence.definition)}
    (folder / FACTS).write_bytes(orjson.dumps(facts, _record_data, orjson.OPT_SERIALIZE_NUMPY))
    (folder / VALUES).unlink(missing_ok=True)
    if pieces := [piece for schema in evidence.schemas.values() for piece in schema.values.pieces]:
        with (folder / VALUES).open("wb") as file:
            file.writelines(pieces)


def read_facts(folder: Path) -> Evidence:
    facts = json.loads((folder / FACTS).read_text("utf-8"), parse_constant=_refuse)  # in half of orjson's memory
    for column in facts["items"].get("groups", {}).values():
        column[:] = map({}.setdefault, column, column)  # equal texts share one object
    definition, values = from_data(facts["definition"], Definition), {}
    with ExitStack() as stack:
        lines = stack.enter_context((folder / VALUES).open("rb")) if (folder / VALUES).is_file() else iter(())
        for name, schema in facts["schemas"].items():
            table = ValueTable.of(definition.schema(name))
            values[name] = _values(schema["values"], lines) if "values" in schema else _code_values(schema, table)
            if list(islice(values[name], len(table.values))) != list(table.values):
                raise ValueError(f"the values of {name} do not begin with its labels")
            schema["values"] = {}
    evidence = from_data(facts, Evidence)
    return evolve(evidence, schemas={name: evolve(own, values=values[name]) for name, own in evidence.schemas.items()})


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _values(stated: dict[str, Any], lines: Iterator[bytes]) -> PackedValues:
    """The fingerprint ignores carriage returns, so they must not change what is read."""
    pieces = [piece.replace(b"\r", b"") for piece in as_pieces(islice(lines, stated["lines"]))]
    values = PackedValues(list(stated["first"]), pieces)
    if len(values) < len(values.first) + stated["lines"]:
        raise ValueError(f"{VALUES} is missing or cut short")
    return values


def _code_values(schema: dict[str, Any], table: ValueTable) -> PackedValues:
    """Release 0.1.0 wrote out each item's label."""
    for tier in schema["predictions"]:
        indices, distinct = numbered(tier.pop("values"))
        table, codes = table.coded(distinct, indices)
        tier["codes"] = codes.tolist()
        del tier["schema"], tier["notes"]
    return table.values


def _record_data(record: Any) -> Any:
    if isinstance(record, array):
        return np.asarray(record)
    if isinstance(record, PackedValues):
        return {"first": record.first, "lines": len(record) - len(record.first)}
    return asdict(record, recurse=False)
