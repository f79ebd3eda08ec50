"""The facts of a study, as plain records: what planning reads, an export carries and `verify` rechecks.

Every fact bears the tick of the study's clock at which it was stored, so any earlier state can be rebuilt.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from attrs import field, frozen

from .definition import Definition, Value
from .packed import PackedFloats, PackedInts, PackedValues, values_of
from .records import Annotator, LabelColumns, LabelStatus, LossPair, Origin, Purpose
from .status import Status

RequestState: TypeAlias = Literal["open", "answered", "skipped", "withdrawn", "standing"]
"""A gold item's request is `standing`: everyone may answer it once, and nothing waits for it."""
AnswerRole: TypeAlias = Literal["review", "gold", "ruling", "settlement"]
"""A second opinion, an answer to a gold item, or the owner's label; `settlement` if no machine label had been read."""


@frozen(kw_only=True)
class ItemHistory:
    """Every version of every item, in columns by position."""

    ids: list[str]
    previous: PackedInts
    """The position of the item's earlier version, or -1."""
    added: PackedInts
    removed: PackedInts
    """The tick at which it was removed or replaced by an edit, or 0."""
    groups: dict[str, list[str]] = field(factory=dict)
    """The columns that contracts group by."""
    copies: list[int] = field(factory=list)
    """The items whose fields are identical to an earlier one's, if the study shares labels between such."""
    originals: list[int] = field(factory=list)
    """For each of those, the first item that had its fields."""


@frozen
class RequestFact:
    serial: int
    position: int
    purpose: Purpose
    state: RequestState
    probability: float | None
    tick: int
    is_review: bool = False


@frozen
class AnswerFact:
    """A label or, if `value` is None, a skip."""

    position: int
    request: int | None
    annotator: str
    value: Value | None
    blind: bool
    """Given to a blind request or in a declared random sample, and not changed after seeing the machine's answer."""
    tick: int
    role: AnswerRole | None = None


@frozen
class Exclusion:
    """The owner set a person's answers aside, or brought them back."""

    annotator: str
    excluded: bool
    tick: int


def excluded_by(exclusions: Iterable[Exclusion]) -> frozenset[str]:
    """Who is excluded after these."""
    return frozenset(name for name, excluded in {e.annotator: e.excluded for e in exclusions}.items() if excluded)


@frozen
class JournalFact:
    """A decision of the planner: a draw, a plan, a look."""

    kind: str
    body: dict[str, Any]
    tick: int


@frozen(kw_only=True)
class CodedPredictions:
    """One source's answers, in columns."""

    source: str
    version: str
    positions: PackedInts
    codes: PackedInts
    """The index of each answer among the schema's `values`, or -1 for an abstention."""
    confidences: PackedFloats
    usd: float = 0.0
    probabilities: list[dict[str, float] | None] | None = None


@frozen(kw_only=True)
class SchemaEvidence:
    values: PackedValues
    """The schema's classes, then every other label that a machine gave, each once."""
    predictions: list[CodedPredictions]
    """One for each tier of the current cascade."""
    revisions: list[int]
    """How often each tier's recorded answers have changed."""
    requests: list[RequestFact]
    answers: list[AnswerFact]
    journal: list[JournalFact]
    losses: list[LossPair]
    revealed: int
    """The tick at which test labels were last read item by item, or 0."""
    kept: list[list[CodedPredictions]] = field(factory=list)
    """By tier: the answers of earlier cascades to the items that keep them."""

    def labels_of(self, given: CodedPredictions) -> list[Value | None]:
        return values_of(self.values, given.codes)


@frozen(kw_only=True)
class Evidence:
    name: str
    definition: Definition
    items: ItemHistory
    schemas: dict[str, SchemaEvidence]
    annotators: list[Annotator]
    exclusions: list[Exclusion] = field(factory=list)
    tick: int
    software: str = "labelproof 0.1.0"
    """In an export: the release that wrote it, which the fingerprint thus covers. The first release named none."""


@frozen
class Provenance:
    """What many final labels have in common."""

    status: LabelStatus
    origin: Origin | None = None
    source: str | None = None
    version: str | None = None


@frozen(kw_only=True)
class CodedLabels:
    """Final labels for one schema, as arrays."""

    provenances: list[Provenance]
    provenance_codes: PackedInts
    """The index of each item's."""
    value_codes: PackedInts
    """The index of each item's label among the machines' values or, if it is people's, among `human`."""
    confidences: PackedFloats
    human: list[Value]

    def columns(self, machine: Sequence[Value], part: slice = slice(None)) -> LabelColumns:
        provenances = list(map(self.provenances.__getitem__, self.provenance_codes[part]))
        origins = [each.origin for each in provenances]
        coded = list(zip(origins, self.value_codes[part], strict=True))
        values = {"machine": machine, "human": self.human}
        found: dict[object, Value] = {(origin, code): values[origin][code] for origin, code in set(coded) if origin}
        confidences = zip(origins, self.confidences[part], strict=True)
        return LabelColumns(
            values=list(map(found.get, coded)),
            statuses=[each.status for each in provenances],
            origins=origins,
            sources=[each.source for each in provenances],
            versions=[each.version for each in provenances],
            confidences=[confidence if origin == "machine" else None for origin, confidence in confidences],
        )


@frozen
class Snapshot:
    """A study as one transaction saw it, however many answers arrive meanwhile."""

    evidence: Evidence
    status: Status
    labels: dict[str, CodedLabels]
    """Each schema's final labels, for the items that are not removed, by position. Empty unless they were asked for.

    The machines' values are those of the evidence.
    """
