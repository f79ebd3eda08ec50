"""What a digest covers of a schema or a contract. An option that a later release adds changes no stored digest."""

from collections.abc import Iterable
from typing import Any

from attrs import NOTHING, Factory, fields

from .codec import to_data
from .definition import Contract, Schema
from .digest import digest

_ALWAYS_COVERED = {
    "boxes3d": "description labels",
    "choice": "description labels",
    "custom": "description version base",
    "json": "description",
    "multi_choice": "description labels",
    "number": "description min max",
    "ordinal": "description labels",
    "preference": "description labels",
    "regions": "description labels",
    "segments": "description labels field",
    "spans": "description labels field",
    "text": "description max_length",
    "trace": "description labels every_step",
    "budget_first": "confidence human_labels human_usd",
    "distributional": "confidence max_distance groups_by",
    "no_worse_than_human": "confidence epsilon",
    "ppi": "confidence estimand by max_width simultaneous",
    "selective_risk": "confidence per_class tolerance procedure over",
    "threshold_legacy": "confidence",
}
"""The options that format 0001 digested even at their defaults. Nothing is ever added here."""


def identity(record: Schema | Contract) -> dict[str, Any]:
    """The record as plain data, without the later options that are at their defaults."""
    data: dict[str, Any] = to_data(record)
    always = _ALWAYS_COVERED.get(record.kind, "").split()
    for option in fields(type(record)):
        value = getattr(record, option.name)
        if option.name not in always and _is_default(value, option.default):
            data.pop(option.name, None)
        elif isinstance(value, Schema):
            data[option.name] = identity(value)
    return data


def contract_terms(contract: Contract) -> dict[str, Any]:
    """All of a contract that its tests depend on."""
    return {name: value for name, value in identity(contract).items() if name not in contract.untested_options}


def terms_of(contract: Contract) -> str:
    """The digest by which the journal names a contract."""
    return digest(contract_terms(contract))


def accepting_terms(contracts: Iterable[Contract]) -> list[dict[str, Any]]:
    """Those of the contracts that accept machine labels."""
    return [contract_terms(contract) for contract in contracts if contract.accepts]


def _is_default(value: object, default: Any) -> bool:
    is_factory = isinstance(default, Factory)  # type: ignore[arg-type]
    return default is not NOTHING and value == (default.factory() if is_factory else default)
