"""Where a study stands."""

from typing import Any, Literal, TypeAlias

from attrs import evolve, field, frozen

from .actions import Action, next_step
from .definition import Contract
from .display import status_html, status_text
from .team import TeamReport

ContractStatus: TypeAlias = Literal["met", "insufficient", "infeasible", "violated", "stale"]


@frozen(kw_only=True)
class ContractResult:
    """A contract's standing. Its sentences are for people; `metrics` holds the same figures for programs."""

    id: str
    kind: str
    schema: str
    status: ContractStatus
    claim: str
    """The guarantee if the contract is met; otherwise its target, worded as one."""
    detail: str = ""
    """Why it has this status."""
    next_step: str = ""
    look: int | None = None
    level: float | None = None
    labels_needed: int | None = None
    notes: tuple[str, ...] = ()
    metrics: dict[str, Any] = field(factory=dict)
    """Its kind's record of figures, as plain data."""

    @classmethod
    def suspended(cls, contract: Contract) -> "ContractResult":
        """What stands between a change of the study and the planner's next pass."""
        return cls(
            id=contract.id,
            kind=contract.kind,
            schema=contract.schema,
            status="stale",
            claim="Not proved for the current cascade.",
            detail="A source or the schema has changed.",
            next_step=next_step("run"),
        )


@frozen
class Range:
    """An expected figure, and the span that holds it in about four studies of five."""

    expected: float
    low: float
    high: float


@frozen(kw_only=True)
class Forecast:
    """The rest of the job, as the error model sees it. It promises nothing."""

    labels: Range
    """Human labels still to ask for, fill-in included."""
    accepted_share: Range
    hopeless: bool = False
    nearest_error: float | None = None
    """If the target is hopeless, the nearest one that is not."""


@frozen(kw_only=True)
class LearningStatus:
    """How far a learner is. Its estimates promise nothing."""

    source: str
    labels: int
    """People's labels that it was last trained on."""
    machine_labels: int = 0
    """Other sources' answers that it was trained on."""
    batches: int = 0
    accepted_share: float | None = None
    """The share of the items whose machine label could be accepted if learning stopped now."""
    frozen: bool = False


@frozen(kw_only=True)
class SchemaStatus:
    """How far one schema's labels are. The five counts of labels add up to the study's items."""

    accepted: int = 0
    """Machine labels accepted under a met contract."""
    accepted_uncertified: int = 0
    human: int = 0
    shared: int = 0
    """How many of people's labels were given to a duplicate of the item."""
    pending: int = 0
    pending_recert: int = 0
    accepted_by_source: dict[str, int] = field(factory=dict)
    """Machine labels delivered, certified or not."""
    reached: dict[str, int] = field(factory=dict)
    """How many items each source has answered."""
    open_requests: dict[str, int] = field(factory=dict)
    """By purpose."""
    human_labels: dict[str, int] = field(factory=dict)
    """Labels that people gave, by purpose; `outside` counts those given outside any request."""
    skipped: int = 0
    """Requests that everyone skipped."""
    pending_skipped: int = 0
    """How many of the pending items everyone skipped, with their duplicates."""
    predictions_wanted: int = 0
    blocked_by: tuple[str, ...] = ()
    """The unmet contracts that keep machine labels from being accepted."""
    forecast: Forecast | None = None
    budget_short: int = 0
    """About how many labels `budgets.human_labels` lacks before any machine label can be accepted."""
    team: TeamReport | None = None
    """What there is to say of review and of the people, if anything."""
    learning: LearningStatus | None = None

    @property
    def unlabelled(self) -> int:
        """The items that have no final label yet."""
        return self.pending + self.pending_recert


@frozen(kw_only=True)
class Status:
    name: str
    items: int
    schemas: dict[str, SchemaStatus]
    contracts: dict[str, ContractResult]
    open_requests: int
    human_labels: int
    """Answers to requests, which is what `budgets.human_labels` limits."""
    model_calls: int
    model_usd: float
    needs_run: bool
    """Whether something has arrived, or is wanted of the sources, that only a `run` takes further."""
    pilot: int | None
    """The size of the pilot that the last run was, if it was one."""
    action: Action
    """What to do next, as a code for programs. `next_step` says it in words."""
    next_step: str
    tick: int
    """The study's clock, which moves with every change."""

    def results_on(self, schema: str) -> list[ContractResult]:
        return [result for result in self.contracts.values() if result.schema == schema]

    def asking(self, action: Action, number: int = 0, name: str = "", advice: str = "") -> "Status":
        """The same status with another next step."""
        return evolve(self, action=action, next_step=next_step(action, number, name, advice))

    def __str__(self) -> str:
        return f"{status_text(self)}\nNext: {self.next_step}"

    def _repr_html_(self) -> str:
        return status_html(self)


@frozen(kw_only=True)
class LookReport:
    """One test of a schema's contracts, whether or not its result still stands."""

    number: int
    kind: str
    round: int
    """Counts the times that testing began: at first, after a change, and after audits refuted a result."""
    cohort: int = 1
    levels: tuple[float, ...]
    """One for each contract tested."""
    sampled: int
    errors: int | None = None
    passed: bool | None
    """None if it has no verdict, as while its sample is still out."""
    stands: bool
    explicit: bool | None = None
    """It was asked for by `certify`, rather than made when its sample was complete. None if unknown."""
