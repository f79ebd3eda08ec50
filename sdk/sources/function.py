"""A user's own function or object as a source."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from inspect import iscoroutine, iscoroutinefunction, signature, unwrap
from pathlib import Path
from typing import Any, ClassVar, cast

from attrs import evolve, field, frozen

from ..core.definition import FieldKind, Schema, Tier
from ..core.errors import DefinitionError, InputError, SourceError
from ..core.records import Item
from ..core.source import Outcomes, Pace, Prediction, Source, Task
from .base import Named, distribution, load, probability
from .classifier import Classifier
from .fingerprint import fingerprint

_OPTIONS = ("version", "batch_size", "concurrency", "usd_per_item", "schemas")


@frozen(eq=False)
class Function(Named):
    """Calls `function(item)`, plain or async, or `function(items)` if it is batched.

    For each item it gives a label, `(label, confidence)`, a dict with those keys, a `Prediction`, or None to abstain.
    A dict with such an answer under each schema's name answers them all in one call. A parameter named `schema` is
    given the schema, and one named `media` the study's `Media`. An exception fails the call, which the next run makes
    again; a SourceError also ends the run.
    """

    kind: ClassVar[str] = "function"

    function: Any
    """A callable, an object with a `predict` method, or the name of one, as in `models.py:guess`."""
    version: str | None = field(default=None, kw_only=True)
    """Change it whenever the answers may change. By default it is a digest of the code and the values that it reads."""
    batch_size: int | None = field(default=None, kw_only=True)
    """With this, or if its first parameter is named `items` or `batch` (then 64), it gets lists of items."""
    concurrency: int | None = field(default=None, kw_only=True)
    """Calls at once, on threads if it is not async. By default 1, or 8 for an async function."""
    usd_per_item: float | None = field(default=None, kw_only=True)
    """What an answer costs. State 0 for an async function that calls no paid service."""
    folder: Path = field(default=Path(), converter=Path, kw_only=True)
    """Where a function given by name is looked for."""

    def __attrs_post_init__(self) -> None:
        self._at_least(1, "batch_size", "concurrency")
        self._at_least(0, "usd_per_item")
        if not isinstance(self.function, str):
            self._insist(callable(self._call), f"{self.function!r:.60} is no function and has no `predict` method")

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        if not self._answers(schema):
            return None
        if self.version is None:
            return self._tier(schema, dict(fields), fingerprint(self._target))
        return self._tier(schema, dict(fields), str(self.version), details={"version": str(self.version)})

    @property
    def pace(self) -> Pace:
        waits = any(map(iscoroutinefunction, (self._call, unwrap(self._call), type(self._call).__call__)))
        return Pace(self._batch or 1, self.concurrency or (8 if waits else 1), waits, self.usd_per_item or 0.0)

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes | Awaitable[Outcomes]:
        offered = {"schema": task.schema, "media": task.media}
        extras = {name: value for name, value in offered.items() if name in self._parameters}
        try:
            result = self._call(list(items) if self._batch else items[0], **extras)
        except Exception as error:
            return _failed(items, error)
        if not iscoroutine(result):
            return self._outcomes(items, result, task)
        if task.chat is None:
            result.close()
            raise DefinitionError(f"source {self.name!r} returned a coroutine; define the function with `async def`")
        return self._later(items, result, task)

    async def _later(self, items: Sequence[Item], pending: Awaitable[Any], task: Task) -> Outcomes:
        try:
            result = await pending
        except Exception as error:
            return _failed(items, error)
        return self._outcomes(items, result, task)

    def _outcomes(self, items: Sequence[Item], result: Any, task: Task) -> Outcomes:
        if not self._batch:
            results = [result]
        else:
            results = list(result) if isinstance(result, Iterable) and not isinstance(result, str | Mapping) else []
            if len(results) != len(items):
                raise InputError(
                    f"source {self.name!r} was given {len(items)} items and returned {len(results)} answers; "
                    "a batched function returns a list with one for each"
                )
        outcomes = Outcomes.of(self._checked(*pair, task.schema) for pair in zip(items, results, strict=True))
        outcomes.unlogged_usd = sum(outcomes.costs)
        if len(task.schemas) > 1 and "schema" not in self._parameters:
            for index, (item, answers) in enumerate(zip(items, results, strict=True)):
                if _is_by_schema(answers, task.schema):
                    self._add_other_schemas(outcomes, index, item, answers, task)
        return outcomes

    def _add_other_schemas(
        self, outcomes: Outcomes, index: int, item: Item, answers: Mapping[str, Any], task: Task
    ) -> None:
        """The call's cost is shared equally among the schemas that it answers."""
        others = [s for s in task.schemas if s is not task.schema and self._answers(s) and _is_by_schema(answers, s)]
        outcomes.costs[index] /= 1 + len(others)
        for schema in others:
            prediction = self._checked(item, answers, schema)
            assert isinstance(prediction, Prediction)
            outcomes.other_schemas.append((index, schema.name, evolve(prediction, usd=outcomes.costs[index])))

    def _checked(self, item: Item, result: Any, schema: Schema) -> Prediction | Exception:
        if isinstance(result, Exception):
            return result
        try:
            return _prediction(result, schema, self.usd_per_item or 0.0)
        except InputError as error:
            raise type(error)(f"source {self.name!r}, item {item.id!r}: {error}") from None

    @cached_property
    def _target(self) -> Any:
        return load(self.function, self.folder) if isinstance(self.function, str) else self.function

    @cached_property
    def _call(self) -> Callable[..., Any]:
        call: Callable[..., Any] = getattr(self._target, "predict", self._target)
        return call

    @cached_property
    def _parameters(self) -> list[str]:
        with suppress(ValueError, TypeError):  # compiled functions may have no signature
            return list(signature(self._call).parameters)
        return []

    @cached_property
    def _batch(self) -> int | None:
        return self.batch_size or (64 if self._parameters[:1] in (["items"], ["batch"]) else None)


def as_source(given: Any) -> Source:
    """A source as it is, or a `Function` around anything else, with the options that it has as attributes."""
    if isinstance(given, (Named, Source)):  # Named first, since the protocol's check reads `pace` and loads a model
        return cast(Source, given)
    if isinstance(given, str | list | tuple):
        raise DefinitionError(f"{given!r:.60} is no source; give sources, functions or objects, one by one")
    name = getattr(given, "name", None) or getattr(getattr(given, "func", given), "__name__", type(given).__name__)
    if hasattr(given, "predict_proba"):
        return Classifier(name, given, version=getattr(given, "version", None))
    options = {option: getattr(given, option) for option in _OPTIONS if hasattr(given, option)}
    return Function(name.strip("<>"), given, **options)


def _failed(items: Sequence[Item], error: Exception) -> Outcomes:
    if isinstance(error, SourceError):
        raise error
    return Outcomes.of([error] * len(items))


def _prediction(result: Any, schema: Schema, price: float) -> Prediction:
    parts = _parts(result, schema)
    label = parts.get("label")
    shares = parts.get("probabilities")
    shares = None if shares is None else distribution(shares, schema)
    usd = parts.get("usd") or price
    if not (isinstance(usd, int | float) and 0 <= usd < float("inf")):
        raise InputError(f"the cost {usd!r:.40} must be 0 or more dollars")
    if shares and "label" not in parts:
        label = max(shares, key=shares.__getitem__)
    note = str(parts["note"]) if parts.get("note") else None
    if label is None:
        return Prediction(None, 0.0, note=note or "it returned None", usd=usd)
    value = schema.parse(label)
    confidence = parts.get("confidence", parts.get("score", shares.get(value, 0.0) if shares else 1.0))
    return Prediction(value, probability(confidence), probabilities=shares, note=note, usd=usd)


def _is_by_schema(result: Any, schema: Schema) -> bool:
    """Whether a result is a dict that holds the answer under the schema's name."""
    if not isinstance(result, Mapping) or "label" in result or "probabilities" in result:
        return False
    return schema.name in result and schema.name not in schema.classes


def _parts(result: Any, schema: Schema) -> Mapping[str, Any]:
    """Whatever a function returned, under the names of `Prediction`."""
    if isinstance(result, Prediction):
        return {name: getattr(result, name) for name in ("label", "confidence", "probabilities", "note", "usd")}
    if isinstance(result, Mapping):
        if _is_by_schema(result, schema):
            return _parts(result[schema.name], schema)
        if "label" in result or "probabilities" in result:
            return result
        if schema.classes:
            return {"probabilities": result}
    if isinstance(result, tuple) and len(result) == 2 and (schema.classes or not isinstance(result[1], str | Mapping)):
        return {"label": result[0], "confidence": result[1]}
    return {"label": result}
