"""What passes between a study, its sources, its people and its engine."""

from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from math import inf
from typing import Any, Literal, TypeAlias

from attrs import astuple, field, frozen

from .definition import Value

Purpose: TypeAlias = Literal["calibration", "fill_in", "verify", "audit", "gold", "blind"]
"""A server tells an annotator no more than `blind` or `verify`."""
LabelStatus: TypeAlias = Literal["accepted", "accepted_uncertified", "pending", "pending_recert"]
Origin: TypeAlias = Literal["machine", "human"]
ANONYMOUS = "anonymous"
"""The annotator of labels that were given without a name."""
OWNER = "the owner"
"""The annotator of rulings and of gold items' labels."""


class Item(dict[str, Any]):
    """The fields of an item that models and people may see, and its `id`."""

    __slots__ = ("id",)

    def __init__(self, id: str, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self.id = id

    def __missing__(self, key: str) -> str:
        if key == "id":
            return self.id
        raise KeyError(f"{key!r} is not among the study's fields ({', '.join(self) or 'none'}); add it to `fields`")


@frozen
class ItemBatch:
    """Checked items, in columns."""

    ids: list[str]
    rows: list[str]
    """Each item's own columns, as the text of a JSON object."""
    media: list[str] | None = None
    """A digest of each item's image bytes, if the study has image fields."""

    def pieces(self, most_characters: int, most_items: float = inf) -> Iterator["ItemBatch"]:
        """The batch, halved until each piece is within both limits or holds one item."""
        count = len(self.ids)
        if count < 2 or (count <= most_items and sum(map(len, self.rows)) <= most_characters):
            yield self
            return
        for half in (slice(count // 2), slice(count // 2, None)):
            piece = ItemBatch(self.ids[half], self.rows[half], self.media and self.media[half])
            yield from piece.pieces(most_characters, most_items)


@frozen
class UnusedLabels:
    """Human labels that a change leaves stored but unused."""

    labels: int
    cause: str


@frozen
class Added:
    """What adding items did. An item is edited if its fields changed, and updated if only other columns did."""

    new: int = 0
    edited: int = 0
    updated: int = 0
    unchanged: int = 0
    restored: int = 0
    """Human labels that came back, since their items have the labelled content again."""
    set_aside: list[UnusedLabels] = field(factory=list)


@frozen
class Work:
    """Items that one tier has yet to answer for one schema."""

    schema: str
    tier: int
    source: str
    count: int


@frozen
class WorkPage:
    """Some items of a `Work`. A position names one version of one item within its study."""

    positions: list[int]
    ids: list[str]
    rows: list[str]
    """JSON objects. Only a tier with a `stamp` may be shown more of them than the study's fields."""


@frozen(kw_only=True)
class Predictions:
    """One tier's answers, in columns. A value of None is an abstention; a failed call is left out."""

    schema: str
    source: str
    version: str
    positions: list[int]
    values: list[Value | None]
    confidences: list[float]
    usd: float = 0.0
    """What these answers cost together, or would have without the cache. The planner takes prices from it."""
    probabilities: list[dict[str, float] | None] | None = None
    """Each class's probability. They sum to less than 1 by the mass that a server left out."""
    notes: list[str | None] | None = None
    """Why a source abstained, or what else it has to say of an answer."""


@frozen(kw_only=True)
class Call:
    """One paid call: a line of the call log and, if it has a reply, an entry of the cache."""

    source: str
    key: str
    """A digest of the whole request and of the draw's index."""
    at: float
    seconds: float
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    error: str | None = None
    reply: str | None = None


@frozen
class LossPair:
    """Two labels for the user's own loss to compare. The client fills in `loss`; None means no comparison."""

    schema: str
    a: Value
    b: Value
    loss: float | None = None


@frozen
class MediaFile:
    """The image in one field of a requested item. The client fills in `content`."""

    position: int
    field: str
    path: str
    content: bytes = b""


@frozen(kw_only=True)
class Todo:
    """What the engine waits for, and only a client can do."""

    work: list[Work] = field(factory=list)
    losses: list[LossPair] = field(factory=list)
    fits: list[str] = field(factory=list)
    """The schemas whose learner is to be fitted."""


@frozen
class Halt:
    """Why a run ended with a source's work undone."""

    reason: Literal["failures", "budget", "batch"]
    source: str


@frozen(kw_only=True)
class Results:
    """Finished work, stored in one transaction. Storing it twice changes nothing."""

    predictions: list[Predictions] = field(factory=list)
    calls: list[Call] = field(factory=list)
    losses: list[LossPair] = field(factory=list)
    media: list[MediaFile] = field(factory=list)
    given_up: Literal["rejected", "failed"] | None = None
    """Set if the predictions are abstentions for items that kept failing, with the causes as their notes."""
    retried: bool = False
    """Whether the predictions replace those of items that were given up."""
    halt: Halt | None = None
    """It stands until a source answers again, or the definition changes."""


@frozen(kw_only=True)
class GivenUp:
    """An item that a source kept failing on while it answered others. It counts as an abstention."""

    item_id: str
    position: int
    schema: str
    tier: int
    source: str
    cause: str
    rejected: bool
    """Whether the server rejected the request. Any other fault may pass."""
    labelled: bool
    """Whether a person has labelled it, so that it is not worth asking again."""


@frozen(kw_only=True)
class BatchJob:
    """Requests that were handed to a provider's batch API, and whose results are not stored yet."""

    source: str
    file_id: str
    batch_id: str | None = None
    """None until the provider has confirmed the batch."""
    at: float
    requests: int
    reserved_usd: float
    """The most that it can cost."""
    limit: int | None = None
    """The most requests that the provider takes at once, if it has refused more."""


@frozen(kw_only=True)
class Request:
    """A label that a person is asked for. It is blind unless its purpose is `verify`."""

    id: str
    item_id: str
    item: Item
    schema: str
    purpose: Purpose
    suggestion: Value | None = None
    """The machine's answer, in a `verify` request only."""


@frozen
class Answer:
    """A person's reply to a request: a label, or a skip if `value` is None. A later one replaces an earlier one."""

    request: str
    annotator: str
    value: Value | None
    reason: str = ""
    place: str = ""
    """Where it was read, such as a file and row, for error messages."""
    seen: int | None = None
    """The study's tick when the person was shown the request. An answer that they gave after it is not replaced."""
    may_correct: bool = True
    """Whether it may replace a stored answer under the same name."""


@frozen
class OutsideLabel:
    """A person's label given outside any request."""

    item_id: str
    schema: str
    annotator: str
    value: Value
    place: str = ""
    may_correct: bool = True


@frozen
class Receipt:
    """What storing answers did."""

    new: int = 0
    edited: int = 0
    unchanged: int = 0
    skipped: int = 0


@frozen
class Annotator:
    """A person, their answers to the study's questions, and how much they have done."""

    name: str
    profile: dict[str, str] = field(factory=dict)
    labels: int = 0


@frozen(kw_only=True)
class Example:
    """An item with a person's label that may be read, prompted with and trained on."""

    item_id: str
    item: Item
    schema: str
    value: Value
    origin: Literal["dev", "fill_in", "verify", "outside", "machine"]


@frozen(kw_only=True)
class DevSet:
    """The labelled dev items that every source has answered, in columns: what a changed source is tried on."""

    ids: list[str]
    rows: list[str]
    labels: list[Value]
    weights: list[float]
    """How many items each stands for. Dev leans towards the hard ones."""
    draws: list[int]
    """Which of dev's draws each came from. The weights of each draw add up to about all items."""
    answers: dict[str, list[Value | None]]
    """By source. None is an abstention."""


@frozen(kw_only=True)
class StoredAnswers:
    """One tier's answers to some items, in columns. The rows hold the study's fields alone."""

    ids: list[str]
    rows: list[str]
    values: list[Value | None]
    confidences: list[float]
    usd: float
    """What one answer cost on average."""


@frozen(kw_only=True)
class Mistake:
    """A dev item that a source got wrong."""

    item_id: str
    item: Item
    schema: str
    source: str
    predicted: Value
    confidence: float
    label: Value
    loss: float


@frozen
class Label:
    """An item's final label for one schema. A pending label has no value."""

    item_id: str
    schema: str
    value: Value | None
    status: LabelStatus
    origin: Origin | None
    source: str | None = None
    version: str | None = None
    confidence: float | None = None


@frozen
class LabelColumns:
    """Final labels for one schema, in columns: the fields of `Label`."""

    values: list[Value | None]
    statuses: list[LabelStatus]
    origins: list[Origin | None]
    sources: list[str | None]
    versions: list[str | None]
    confidences: list[float | None]


@frozen(kw_only=True)
class LabelPage:
    """Some items in the order added, with their final labels."""

    positions: list[int]
    ids: list[str]
    rows: list[str]
    labels: dict[str, LabelColumns]
    tick: int
    """The study's clock. Pages that differ in it come from different states of the study."""

    def labels_of(self, schema: str | None = None) -> Iterator[Label]:
        """Each item's label for one schema, or for all."""
        columns = (
            map(Label, self.ids, repeat(name), *astuple(labels, recurse=False))
            for name, labels in self.labels.items()
            if schema in (None, name)
        )
        return chain.from_iterable(zip(*columns, strict=True))


@frozen
class ItemWork:
    """Items of a `Decisions` page that one tier has yet to answer for one schema."""

    schema: str
    tier: int
    rows: list[int]


@frozen(kw_only=True)
class Decisions:
    """What became of a batch of arriving items."""

    page: LabelPage
    rows: list[int]
    """For each item of the batch, its row in the page."""
    work: list[ItemWork]
    needs_run: bool
    """Whether a run would take these items further, as when no rule is in force yet."""
