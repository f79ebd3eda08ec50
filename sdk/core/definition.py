"""What a study is: its schemas, contracts, tiers and limits. Plain data, with no code of the user's."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from types import NoneType
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from attrs import evolve, field, fields, frozen

from .errors import DefinitionError

Value: TypeAlias = Any
"""A label in its schema's canonical form, which is always plain JSON data and never None."""

FieldKind: TypeAlias = Literal["text", "image", "audio", "video", "trace", "data"]
MEDIA_KINDS = ("image", "audio", "video")
"""The kinds of field whose value names a file in the study's media folder."""
DEFAULT_FIELDS: Mapping[str, FieldKind] = {"text": "text"}
MOST_TITLE = 200
Duplicates: TypeAlias = Literal["share", "separate"]


def media_fields(fields: Mapping[str, FieldKind]) -> list[str]:
    return [name for name, kind in fields.items() if kind in MEDIA_KINDS]


def insist(condition: object, problem: str) -> None:
    if not condition:
        raise DefinitionError(problem)


def check_figures(record: Any, place: str) -> None:
    """Refuse text or None for a number or a flag, as in `error="5%"`, which a comparison would not explain."""
    for own in fields(type(record)):
        value, kinds = getattr(record, own.name), set(get_args(own.type) or [own.type])
        if isinstance(value, str | NoneType) and type(value) not in kinds and kinds <= {bool, int, float, NoneType}:
            wanted = "True or False" if bool in kinds else "a number"
            raise DefinitionError(f"{place}{own.name} must be {wanted}, not {value!r}")


@frozen
class Schema(ABC):
    """A kind of label. Subclasses are frozen records with a unique `kind`, the tag that they carry in YAML and JSON."""

    kind: ClassVar[str]
    default_tolerance: ClassVar[float] = 0.0
    graded: ClassVar[bool] = True
    """Whether losses lie between 0 and 1, so that a tolerance means something."""
    client_loss: ClassVar[bool] = False
    """Whether the loss is the user's own code, which only the client may run."""

    name: str
    description: str = field(default="", kw_only=True)

    @abstractmethod
    def parse(self, raw: object) -> Value:
        """The canonical form of a value given as Python data, JSON or a CSV cell. Raises InputError."""

    @abstractmethod
    def loss(self, a: Value, b: Value) -> float | None:
        """How far apart two canonical values are, from 0 to 1, or None if they cannot be compared."""

    @abstractmethod
    def to_text(self, value: Value) -> str:
        """The value as a CSV cell, which `parse` reads back."""

    def merge(self, values: Sequence[Value]) -> Value | None:
        """One label from several people's, in the order assigned; None for a tie."""
        return values[0]

    @property
    def classes(self) -> tuple[str, ...]:
        """Every possible value, for families whose value is one of a fixed list."""
        return ()

    @property
    def span(self) -> tuple[float, float] | None:
        """The least and greatest score, for families that have a mean."""
        return None

    def score(self, value: Value) -> float:
        """The value as a number within `span`."""
        raise NotImplementedError


@frozen
class Contract:
    """A claim about one schema's finished labels. Subclasses are frozen records with a unique `kind`."""

    kind: ClassVar[str]
    accepts: ClassVar[bool] = False
    """Whether it accepts machine labels."""
    gates: ClassVar[bool] = False
    """Whether no machine label is accepted until it is met."""
    promises: ClassVar[bool] = True
    """Whether it is a guarantee when it is met."""
    has_intervals: ClassVar[bool] = False
    """Whether a floor can put bounds on its estimates."""
    reads_probabilities: ClassVar[bool] = False
    """Whether it reads the sources' probabilities for sampled items, which an export must then carry."""
    compares_people: ClassVar[bool] = False
    """Whether it measures how people differ from one another. Duplicates then share no labels on its schema."""
    untested_options: ClassVar[tuple[str, ...]] = ("id",)
    """The options that may change without a new test."""

    id: str
    schema: str = field(kw_only=True)
    confidence: float = field(default=0.9, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_figures(self, f"contract {self.id!r}: ")
        insist(0 < self.confidence < 1, f"contract {self.id!r}: confidence must lie between 0 and 1, such as 0.9")

    @property
    def pins_labels(self) -> bool:
        """Whether it certifies items as they arrive, and its labels stay when the cascade changes."""
        return False

    def problems(self, schema: Schema, definition: "Definition") -> Iterable[str]:
        """What keeps this contract from applying to its schema."""
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The items' columns that it groups by."""
        return ()

    @property
    def questions(self) -> tuple[str, ...]:
        """The annotators' answers about themselves that it reads."""
        return ()

    @property
    def confidence_floor(self) -> float:
        """No machine label of a lower confidence may be accepted."""
        return 0.0

    def tolerance_for(self, schema: Schema) -> float:
        """The largest loss of a label that it counts as right."""
        return schema.default_tolerance

    def ranked_labels(self, schema: Schema) -> tuple[str, ...]:
        """The labels by whose probabilities it ranks all items, which an export must then carry."""
        return ()

    def guarded_labels(self, schema: Schema) -> tuple[str, ...]:
        """The labels whose items it keeps from being missed."""
        return ()

    def declared_dev(self, size: int, humans: "Humans") -> int:
        """How many labels of a sample that the user drew it needs for dev."""
        return 0

    @classmethod
    def implementation(cls) -> Any:
        """Its `ContractKind`, from the module `kind` beside its own. That needs numpy, so it is imported on demand."""
        return import_module(".kind", cls.__module__.rpartition(".")[0]).KIND


@frozen(kw_only=True)
class Question:
    """Something that annotators answer about themselves before they label."""

    name: str
    text: str = ""
    options: tuple[str, ...] = field(default=(), converter=tuple[str, ...])


@frozen(kw_only=True)
class Humans:
    """How people are asked."""

    dev_fraction: float | None = None
    audit_rate: float = 0.02
    fill_in: bool = True
    verify: bool = False
    """Show the machine's answer in fill-in requests. Such labels never certify."""
    sampling: Literal["uniform", "stratified", "uncertainty"] = "uniform"
    overlap: float | None = None
    overlap_k: int = 3
    distribution_k: int = 5
    usd_per_label: float = 0.05
    hold_seconds: float = 600
    instructions: str = ""
    questions: tuple[Question, ...] = field(default=(), converter=tuple[Question, ...])
    review: Literal["auto", "always", "off"] = "auto"
    """Ask again when an answer differs from the machine's. `auto` does so once it has seen people slip."""

    def __attrs_post_init__(self) -> None:
        check_figures(self, "humans.")
        insist(self.dev_fraction is None or 0 < self.dev_fraction < 1, "humans.dev_fraction must lie between 0 and 1")
        insist(0 <= self.audit_rate <= 1, "humans.audit_rate must be from 0 to 1")
        insist(self.overlap is None or 0 <= self.overlap <= 1, "humans.overlap must be from 0 to 1")
        insist(
            self.review in ("auto", "always", "off"),
            f'humans.review must be "auto", "always" or "off", not {self.review!r}',
        )
        insist(self.overlap_k >= 3, "humans.overlap_k must be at least 3")
        insist(self.distribution_k >= 3, "humans.distribution_k must be at least 3")
        insist(self.usd_per_label > 0, "humans.usd_per_label must be above 0")
        insist(self.hold_seconds > 0, "humans.hold_seconds must be above 0")
        insist(
            self.sampling in ("uniform", "stratified", "uncertainty"),
            f"humans.sampling must be uniform, stratified or uncertainty, not {self.sampling!r}",
        )


@frozen(kw_only=True)
class Budgets:
    """The most that a study may spend. None is no limit."""

    human_labels: int | None = None
    model_usd: float | None = None

    def __attrs_post_init__(self) -> None:
        check_figures(self, "budgets.")
        insist(self.human_labels is None or self.human_labels >= 0, "budgets.human_labels must not be negative")
        insist(self.model_usd is None or self.model_usd >= 0, "budgets.model_usd must not be negative")


@frozen(kw_only=True)
class Tier:
    """All that an engine knows of one source, for one schema."""

    name: str
    kind: str
    version: str
    """A digest of all that can change its answers, and of no secret, address or concurrency setting."""
    stamp: str | None = None
    """Set by sources that replay recorded values. They are handed whole rows, and are read again when the stamp or
    a row changes; only an answer that then differs makes a contract stale."""
    examples: tuple[str, ...] = ()
    """The text of each example in its prompt, so that the engine can keep such items out of every test."""
    details: dict[str, str] = field(factory=dict)
    """What the certificate says of it, such as the model's name."""

    @property
    def code_version(self) -> str:
        """Without the suffix that a study adds when it finds a function's model file replaced."""
        return self.version.partition("+")[0]


@frozen(kw_only=True)
class Definition:
    """A whole study, as it is stored and sent."""

    schemas: tuple[Schema, ...]
    contracts: tuple[Contract, ...] = ()
    tiers: dict[str, tuple[Tier, ...]] = field(factory=dict)
    """For each schema, the sources that answer it, cheapest first."""
    fields: dict[str, FieldKind] = field(factory=lambda: dict(DEFAULT_FIELDS))
    humans: Humans = Humans()
    budgets: Budgets = Budgets()
    seed: int | None = None
    title: str = ""
    """What the pages and the certificate call the study, in place of its name."""
    duplicates: Duplicates | None = None
    """Whether items with identical fields are asked once. None keeps the stored choice; a new study shares."""
    draws: str | None = None
    """The name that all schemas draw their samples under, given when the study is created. Without it, their own."""

    def __attrs_post_init__(self) -> None:
        problems = list(self._problems())
        insist(not problems, "\n".join(problems))

    def check_sources(self) -> None:
        """Every contract needs a source for its schema."""
        for contract in self.contracts:
            problem = f"contract {contract.id!r}: no source of the cascade answers schema {contract.schema!r}"
            insist(self.tiers.get(contract.schema), problem)

    @property
    def shares_duplicates(self) -> bool:
        return self.duplicates == "share"

    @property
    def source_versions(self) -> dict[str, list[str]]:
        """For each schema, the "name version" of its sources, by which a client and an engine compare cascades."""
        return {schema: [f"{tier.name} {tier.version}" for tier in tiers] for schema, tiers in self.tiers.items()}

    def draw_name(self, schema: str) -> str:
        """Schemas with one name get the same random keys, and so draw the same items as far as they can."""
        return schema if self.draws is None else self.draws

    def schema(self, name: str | None = None) -> Schema:
        """The schema of this name; with none given, the only one."""
        matches = [schema for schema in self.schemas if name in (None, schema.name)]
        names = ", ".join(schema.name for schema in self.schemas)
        insist(matches, f"there is no schema {name!r}; the study has: {names}")
        insist(len(matches) == 1, f"name a schema; the study has: {names}")
        return matches[0]

    def contracts_on(self, schema: str) -> tuple[Contract, ...]:
        return tuple(contract for contract in self.contracts if contract.schema == schema)

    def tolerance(self, schema: Schema) -> float:
        """What counts as wrong in a report that serves all of a schema's contracts: the strictest test's tolerance."""
        tolerances = (contract.tolerance_for(schema) for contract in self.contracts_on(schema.name) if contract.gates)
        return min(tolerances, default=schema.default_tolerance)

    def confidence_floor(self, schema: Schema) -> float:
        return max((contract.confidence_floor for contract in self.contracts_on(schema.name)), default=0.0)

    def following(self, stored: "Definition | None") -> "Definition":
        """This definition as a change to a stored one: it keeps what that was created with, and its contracts' order.

        Tests are stored in the contracts' order, so listing them in another must change nothing.
        """
        if stored is None:
            return evolve(self, duplicates=self.duplicates or "share", draws=self.schemas[0].name)
        given = {contract.id: contract for contract in self.contracts}
        shared = {contract.id: given[contract.id] for contract in stored.contracts if contract.id in given}
        in_stored_order = iter(shared.values())
        contracts = tuple(next(in_stored_order) if contract.id in shared else contract for contract in self.contracts)
        seed, duplicates = stored.seed if self.seed is None else self.seed, self.duplicates or stored.duplicates
        return evolve(self, contracts=contracts, seed=seed, duplicates=duplicates, draws=stored.draws)

    def _problems(self) -> Iterable[str]:
        if not self.schemas:
            yield "a study needs at least one schema"
        if not isinstance(self.title, str) or len(self.title) > MOST_TITLE or "\n" in self.title:
            yield f"a study's title is one line of text, of at most {MOST_TITLE} characters"
        if self.duplicates not in (None, *get_args(Duplicates)):
            yield f"duplicates must be share or separate, not {self.duplicates!r}"
        for what, names in (("schema", [s.name for s in self.schemas]), ("contract", [c.id for c in self.contracts])):
            yield from (f"more than one {what} is named {name!r}" for name, n in Counter(names).items() if n > 1)
        for name, kind in self.fields.items():
            if kind not in get_args(FieldKind):
                yield f"field {name!r}: the kind must be text, image, audio, video, trace or data, not {kind!r}"
        schemas = {schema.name: schema for schema in self.schemas}
        for contract in self.contracts:
            if contract.schema not in schemas:
                known = ", ".join(schemas)
                yield f"contract {contract.id!r}: there is no schema {contract.schema!r}; the study has: {known}"
                continue
            yield from (f"contract {contract.id!r}: {p}" for p in contract.problems(schemas[contract.schema], self))
