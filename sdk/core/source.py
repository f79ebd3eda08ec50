"""The seam between a study and a model.

A source is handed items that hold only the study's fields, and gives each a label or an abstention. An item that it
fails on is asked again. It raises SourceError if no item can succeed, such as with a wrong key.
"""

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from attrs import Factory, define, field, frozen

from .chat import CallFailedError, Chat, FailureKind
from .definition import FieldKind, Schema, Tier, Value
from .media import Media
from .records import Item, Predictions


@frozen
class Prediction:
    """A source's answer for one item. A label of None is an abstention, which passes the item on."""

    label: Value | None
    confidence: float = 1.0
    """From 0 to 1. Only its order matters: it need not be a probability."""
    probabilities: dict[str, float] | None = field(default=None, kw_only=True)
    note: str | None = field(default=None, kw_only=True)
    usd: float = field(default=0.0, kw_only=True)
    """What the answer cost, or would have without the cache."""


def visible(id: str, row: Mapping[str, Any], fields: Iterable[str]) -> Item:
    """What a model may see of a row."""
    return Item(id, {name: row[name] for name in fields if name in row})


def abstain(why: str, usd: float = 0.0) -> Prediction:
    return Prediction(None, 0.0, note=why, usd=usd)


@frozen
class Failure:
    """Why an item got no answer."""

    cause: str
    kind: FailureKind

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, CallFailedError):
            return cls(str(error), error.kind)
        ours = type(error).__module__.startswith("labelproof.")
        return cls(str(error) if ours else f"{type(error).__name__}: {error}", "raised")


@define
class Outcomes:
    """What a source made of some items, in columns and in their order."""

    values: list[Value | None] = Factory(list)
    confidences: list[float] = Factory(list)
    probabilities: list[dict[str, float] | None] = Factory(list)
    notes: list[str | None] = Factory(list)
    failures: dict[int, Failure] = Factory(dict)
    """By the item's index."""
    costs: list[float] = Factory(list)
    """What each answer cost, or would have without the cache."""
    unlogged_usd: float = 0.0
    """How much of that was not spent through `Task.chat`."""
    other_schemas: list[tuple[int, str, Prediction]] = Factory(list)
    """Answers to other schemas that came in the same call, each with the item's index and the schema's name."""

    def predictions(
        self, schema: str, source: str, version: str, positions: list[int], usd: float = 0.0
    ) -> Predictions:
        """As an engine stores them, for the items at these positions."""
        return Predictions(
            schema=schema,
            source=source,
            version=version,
            positions=positions,
            values=self.values,
            confidences=self.confidences,
            usd=usd,
            probabilities=self.probabilities if any(self.probabilities) else None,
            notes=self.notes if any(self.notes) else None,
        )

    @classmethod
    def of(cls, results: Iterable[Prediction | Exception]) -> "Outcomes":
        outcomes = cls()
        for index, result in enumerate(results):
            if isinstance(result, Exception):
                outcomes.failures[index] = Failure.of(result)
                result = Prediction(None, 0.0)
            outcomes.values.append(result.label)
            outcomes.confidences.append(result.confidence)
            outcomes.probabilities.append(result.probabilities)
            outcomes.notes.append(result.note)
            outcomes.costs.append(result.usd)
        return outcomes

    @classmethod
    def join(cls, parts: Iterable["Outcomes"]) -> "Outcomes":
        whole = cls()
        for part in parts:
            start = len(whole.values)
            for index, failure in part.failures.items():
                whole.failures[start + index] = failure
            for index, schema, prediction in part.other_schemas:
                whole.other_schemas.append((start + index, schema, prediction))
            whole.values += part.values
            whole.confidences += part.confidences
            whole.probabilities += part.probabilities
            whole.notes += part.notes
            whole.costs += part.costs
            whole.unlogged_usd += part.unlogged_usd
        return whole

    def take(self, indices: Sequence[int]) -> "Outcomes":
        """The answers at these indices, without failures or spend."""
        return Outcomes(
            values=[self.values[index] for index in indices],
            confidences=[self.confidences[index] for index in indices],
            probabilities=[self.probabilities[index] for index in indices],
            notes=[self.notes[index] for index in indices],
            costs=[self.costs[index] for index in indices],
        )


@frozen(kw_only=True)
class Task:
    """One schema to answer, and the means to do so."""

    schema: Schema
    fields: Mapping[str, FieldKind]
    media: Media
    schemas: tuple[Schema, ...] = ()
    """All of the study's schemas, for a source that answers several in one call."""
    chat: Chat | None = None
    """Given to sources that run in an event loop."""
    first: bool = True
    """Whether the source has yet to answer any item of this study."""
    memory: dict[str, Any] = field(factory=dict)
    """For what a source prepares once a run, under its name."""


@frozen
class Pace:
    """How the runner calls a source's `predict`."""

    batch_size: int = 1
    concurrency: int = 1
    waits: bool = False
    """Whether it returns an awaitable, and so runs in an event loop."""
    usd_per_item: float = 0.0
    """The price known in advance, not counting calls made through `Task.chat`."""
    chats: bool = False
    """Whether it calls `Task.chat`, which then keeps to the concurrency while further items wait their turn."""


@runtime_checkable
class Source(Protocol):
    """A model as the runner sees it. `Cascade` makes one of any function or object."""

    @property
    def name(self) -> str: ...

    @property
    def pace(self) -> Pace: ...

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        """Its identity for this schema, or None if it does not answer it. It loads and calls no model."""

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes | Awaitable[Outcomes]:
        """Answer the items with canonical values."""


@frozen
class Step:
    """How far a piece of long work is."""

    title: str
    """Such as "reading reviews.csv" or "gemma: sentiment". Steps with one title belong to one bar."""
    done: int
    total: int | None = None
    failed: int = field(default=0, kw_only=True)
    usd: float = field(default=0.0, kw_only=True)


class Progress(Protocol):
    """Told of long work a few times a second, on the thread that started the work."""

    def __call__(self, step: Step, /) -> None: ...
