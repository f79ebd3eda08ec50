"""A decision model: anything with `predict_proba`, or a Hugging Face pipeline."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from math import nan
from pathlib import Path
from typing import Any, ClassVar

import orjson
from attrs import field, frozen

from ..core.definition import FieldKind, Schema, Tier
from ..core.errors import InputError, SourceError
from ..core.extras import require
from ..core.records import Item
from ..core.source import Outcomes, Pace, Prediction, Task
from ..tables import to_number, to_text
from .base import Named, distribution, file_identity, load, names
from .fingerprint import fingerprint

TASKS = ("text-classification", "zero-shot-classification")


@frozen(eq=False)
class Classifier(Named):
    """Answers one-of-N schemas with the most probable class."""

    kind: ClassVar[str] = "classifier"

    model: Any = field(repr=False)
    """A fitted model or a pipeline; the name of one, as in `models.py:model`; or a Hugging Face name or folder."""
    task: str = field(default=TASKS[0], kw_only=True)
    """The pipeline to build for a Hugging Face name or folder."""
    classes: dict[str, str] = field(factory=dict, kw_only=True)
    """The schema's label for each of the model's classes that is named otherwise. Several may share one."""
    fields: tuple[str, ...] = field(default=(), converter=names, kw_only=True)
    """Which of the study's fields it sees, in order. By default all."""
    version: str | None = field(default=None, kw_only=True)
    """By default a digest of its weights, or its Hugging Face name."""
    batch_size: int | None = field(default=None, kw_only=True)
    folder: Path = field(default=Path(), converter=Path, kw_only=True)
    """Where a model given by name is looked for."""

    def __attrs_post_init__(self) -> None:
        self._at_least(1, "batch_size")
        self._insist(self.task in TASKS, f"task is {' or '.join(TASKS)}, not {self.task!r}")
        fits = isinstance(self.model, str | Path) or hasattr(self.model, "predict_proba") or _is_pipeline(self.model)
        self._insist(fits, f"a {type(self.model).__name__} has no predict_proba and is no text pipeline")

    @property
    def pace(self) -> Pace:
        return Pace(self.batch_size or (16 if self._hub_name or _is_pipeline(self._model) else 512))

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        if not self._answers(schema, bool(schema.classes)):
            return None
        self._among(self.fields, fields)
        if self.version or not self._hub_name:
            identity = self.version or fingerprint(self._model.model if _is_pipeline(self._model) else self._model)
        else:
            identity = file_identity(self.folder / self._hub_name) or self._hub_name
        classes = {to_text(name): label for name, label in self.classes.items()}
        details = {"model": Path(self._hub_name).name if self._hub_name else type(self.model).__name__}
        return self._tier(schema, identity, self.task, classes, list(self.fields or fields), details=details)

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes:
        model = self._model
        shown = {name: task.fields[name] for name in self.fields or task.fields}
        try:
            if _is_pipeline(model):
                scores = self._pipeline_scores(model, [_text(item, shown) for item in items], task.schema)
            else:
                rows = _probabilities(model, _inputs(model, items, shown))
                classes = getattr(model, "classes_", task.schema.classes)
                scores = [dict(zip(map(to_text, classes), row, strict=True)) for row in rows]
        except Exception as error:
            if len(items) == 1:
                return Outcomes.of([error])
            return Outcomes.join(self.predict([item], task) for item in items)  # one bad item fails alone
        return Outcomes.of(self._prediction(*pair, task.schema) for pair in zip(items, scores, strict=True))

    def _pipeline_scores(self, pipeline: Any, texts: list[str], schema: Schema) -> list[dict[str, float]]:
        if pipeline.task == TASKS[1]:
            results = pipeline(texts, candidate_labels=list(self.classes or schema.classes), batch_size=len(texts))
            return [dict(zip(result["labels"], result["scores"], strict=True)) for result in results]
        results = pipeline(texts, top_k=None, truncation=True, batch_size=len(texts))
        return [{entry["label"]: entry["score"] for entry in result} for result in results]

    def _prediction(self, item: Item, scores: Mapping[str, float], schema: Schema) -> Prediction:
        renamed = {to_text(name): label for name, label in self.classes.items()}
        shares: dict[str, float] = {}
        for name, score in scores.items():
            try:
                label = schema.parse(renamed.get(name, name))
            except InputError as error:
                raise InputError(f"source {self.name!r}: its class {error}. Map it to one in `classes`") from None
            shares[label] = shares.get(label, 0.0) + score
        try:
            shares = distribution(shares, schema)
        except InputError as error:
            raise InputError(f"source {self.name!r}, item {item.id!r}: {error}") from None
        best = max(shares, key=shares.__getitem__)
        return Prediction(best, shares[best], probabilities=shares)

    @property
    def _hub_name(self) -> str | None:
        named = isinstance(self.model, Path) or (isinstance(self.model, str) and ":" not in self.model[2:])
        return str(self.model) if named else None

    @cached_property
    def _model(self) -> Any:
        if not self._hub_name:
            return load(self.model, self.folder) if isinstance(self.model, str) else self.model
        transformers = require("transformers", "transformers")
        folder = self.folder / self._hub_name
        try:
            return transformers.pipeline(self.task, str(folder) if folder.is_dir() else self._hub_name)
        except (OSError, ValueError) as error:
            raise SourceError(f"source {self.name!r}: cannot load {self._hub_name}: {error}") from error


def _is_pipeline(model: object) -> bool:
    return getattr(model, "task", None) in (*TASKS, "sentiment-analysis")


def _text(item: Item, fields: Mapping[str, FieldKind]) -> str:
    return "\n\n".join(to_text(item[name]) for name in fields)


def _probabilities(model: Any, inputs: Any) -> Any:
    import numpy as np

    return np.asarray(model.predict_proba(inputs)).tolist()


def _inputs(model: Any, items: Sequence[Item], fields: Mapping[str, FieldKind]) -> Any:
    """A data frame for a model that was fitted on one; otherwise texts, or a matrix of the fields' numbers."""
    import numpy as np

    if hasattr(model, "feature_names_in_"):
        pandas = import_module("pandas")

        columns = model.feature_names_in_
        return pandas.DataFrame({c: [_cell(item[c], fields[c]) for item in items] for c in columns})
    if set(fields.values()) == {"text"}:
        return [_text(item, fields) for item in items]
    return np.array([np.concatenate([np.ravel(_cell(item[name], "data")) for name in fields]) for item in items], float)


def _cell(value: Any, kind: FieldKind) -> Any:
    """A CSV file holds numbers and lists as text."""
    if kind != "data" or not isinstance(value, str):
        return value
    try:
        return orjson.loads(value) if value.startswith("[") else to_number(value.strip() or nan)
    except ValueError:
        return value
