"""Potato's `labeling_engine` and `icl_labeling` blocks as a cascade, contracts and limits."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from attrs import fields_dict

from ... import contracts as _contracts  # noqa: F401  (registers its kinds)
from ...core.codec import kinds
from ...core.definition import Budgets, Contract, Humans, insist
from .block import ConfigBlock

Data: TypeAlias = dict[str, Any]

_ADDRESSES = {"openai": "", "ollama": "http://localhost:11434", "vllm": "http://localhost:8000"}
_MODEL_OPTIONS = ("temperature", "max_tokens", "timeout", "concurrency")
_PICKED = ("choice", "ordinal", "multi_choice")


def from_engine(engine: ConfigBlock, schemas: Sequence[Data], rows: Sequence[Mapping[str, Any]]) -> Data:
    """`rows` are the first items, which show how a static source's field is laid out."""
    names = [schema["name"] for schema in schemas]
    contracts = [contract for block in engine.blocks("contracts", "kind") if (contract := _contract(block, names))]
    asked = [name for name in names if any(contract["schema"] == name for contract in contracts)] or names
    sources = _Sources(engine.blocks("sources", "id"), asked, rows)
    order = [entry.required("id") for entry in engine.blocks("cascade", "id")] or list(sources.unused)[:1]
    cascade = [_limited(source, asked, names) for name in order if (source := sources.convert(name))]
    for block in sources.unused.values():
        block.drop("it is not in the cascade")
    humans = engine.block("humans")
    if "calibration_rate" in humans:
        humans.note("no equivalent; the contracts size the sample, within budgets.human_labels", "calibration_rate")
    return {
        "cascade": cascade,
        "contracts": contracts,
        "humans": humans.same(fields_dict(Humans)),
        "budgets": engine.block("budgets").same(fields_dict(Budgets)),
        **engine.same(["seed"]),
    }


def from_icl(icl: ConfigBlock, support: ConfigBlock, schemas: Sequence[Data]) -> Data:
    asked = [schema["name"] for schema in schemas if schema["kind"] in _PICKED]
    threshold = icl.block("llm_labeling").text("confidence_threshold", "0.7")
    verification = icl.block("verification")
    rate = verification.text("sample_rate") if verification.enabled else ""
    model = support.enabled and _model("llm", support.text("endpoint_type"), support.block("ai_config"))
    icl.note("threshold_legacy accepts labels without a test; a selective_risk contract would certify them")
    icl.note("the prompt gets no examples by itself, and confidence is from logprobs; see `examples` and `confidence`")
    return {
        "cascade": [_limited({"kind": "llm", **model}, asked, [s["name"] for s in schemas])] if model else [],
        "contracts": [
            {"id": f"{name}-threshold", "kind": "threshold_legacy", "schema": name, "threshold": threshold}
            for name in asked
        ],
        "humans": {"audit_rate": rate} if rate else {},
    }


def _contract(block: ConfigBlock, schemas: Sequence[str]) -> Data | None:
    kind, schema = block.required("kind"), block.text("schema", schemas[0] if len(schemas) == 1 else "")
    cls: Any = kinds(Contract).get(kind)
    if cls is None or schema not in schemas:
        block.drop(f"the study has no schema {schema!r}" if cls else f"the kind {kind!r} has no equivalent")
        return None
    contract = {"id": block.text("id", f"{schema}-{kind}"), "kind": kind, "schema": schema}
    contract |= block.same(fields_dict(cls))
    if kind == "selective_risk":
        block.note("procedure: stepwise tests as before; remove it to get planned, which aims at fewer human labels")
        contract["procedure"] = "stepwise"
    return contract


class _Sources:
    def __init__(
        self, blocks: Sequence[ConfigBlock], schemas: Sequence[str], rows: Sequence[Mapping[str, Any]]
    ) -> None:
        self._blocks = {block.required("id"): block for block in blocks}
        insist(len(self._blocks) == len(blocks), "labeling_engine.sources: two sources have the same id")
        self.unused, self._schemas, self._rows = dict(self._blocks), schemas, rows

    def convert(self, name: str, juror: bool = False) -> Data | None:
        insist(name in self._blocks, f"labeling_engine: there is no source {name!r}")
        self.unused.pop(name, None)
        block = self._blocks[name]
        kind = block.required("kind")
        if kind == "static":
            return {"kind": "recorded", "name": name, **self._recorded(block)}
        if kind in ("llm", "vlm", "judge"):
            return _chat_source(name, kind, block)
        if kind == "detector":
            block.note("set `classes` unless the detector's classes are named like the labels")
            return {"kind": kind, "name": name, "weights": block.text("model", "yolov8n.pt")}
        if kind == "decision" and "model" in block and "endpoint_type" not in block and "base_url" not in block:
            block.note("`model` must be a Hugging Face classifier, or file.py:name of one with predict_proba")
            return {"kind": "classifier", "name": name, "model": block.text("model")}
        if kind == "jury" and not juror:
            jurors = [self.convert(member.required("id"), juror=True) for member in block.blocks("members", "id")]
            if len(jurors) > 1 and all(jurors):
                return {"kind": kind, "name": name, "sources": jurors}
        why = {
            "trained": "a `learner` source, or `labelproof distill`, trains such a model",
            "jury": "a jury needs two or more members, all migrated",
        }
        block.drop(why.get(kind, f"this {kind} source has no equivalent; a `function` source can call it"))
        return None

    def _recorded(self, block: ConfigBlock) -> Data:
        column = block.required("field")
        objects = [cell for row in self._rows if isinstance(cell := row.get(column), dict)]
        if nested := [name for name in self._schemas if any(name in cell for cell in objects)]:
            return {"label": f"{column}.{{schema}}"} | ({"schemas": nested} if nested != self._schemas else {})
        if not self._rows:
            block.note(f"if {column!r} holds answers under each schema's name, write label: {column}.{{schema}}")
        return {"label": column}


def _chat_source(name: str, kind: str, block: ConfigBlock) -> Data | None:
    model = _model(name, block.text("endpoint_type"), block)
    if model is None:
        return None
    if kind == "judge":
        return {"kind": "judge", **model, **block.same(["rubric"])}
    return {"kind": "llm", **model}


def _limited(source: Data, asked: Sequence[str], schemas: Sequence[str]) -> Data:
    """No model is paid for a schema that the config did not ask of it."""
    if len(asked) == len(schemas) or "schemas" in source:
        return source
    return source | {"schemas": list(asked)}


def _model(name: str, endpoint: str, block: ConfigBlock) -> Data | None:
    server = endpoint.removesuffix("_vision")
    if "model" not in block or (server not in _ADDRESSES and "base_url" not in block):
        block.drop("it needs a model, and the base_url of a server that speaks OpenAI's API")
        return None
    model = {"name": name, "model": block.text("model")}
    if url := block.text("base_url", _ADDRESSES.get(server, "")).rstrip("/"):
        bare = server == "ollama" or ("://" in url and not urlsplit(url).path)
        model["base_url"] = url.removesuffix("/v1") + "/v1" if bare else url
    if key := block.text("api_key"):
        if not re.fullmatch(r"\$\{\w+\}", key):
            key = "${" + re.sub(r"\W", "_", name, flags=re.ASCII).upper() + "_API_KEY}"
            block.note(f"the key was not copied; put it in the environment as {key[2:-1]}", "api_key")
        model["api_key"] = key
    for confidence in block.blocks("confidence", "method"):
        model |= {"confidence": confidence.text("method", "logprob"), **confidence.same(["samples"])}
    return model | block.same(_MODEL_OPTIONS)
