"""What a kind of contract tells the rest of the product. Every method has a default, so a kind writes only its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from attrs import field, frozen

from ..core.arrays import Bools, Floats, Ints
from ..core.blocks import Block, Plot
from ..core.codec import kinds
from ..core.definition import Contract, Value
from ..core.evidence import Evidence
from ..core.floors import Check, Floor
from ..core.learning import Goal
from ..core.status import ContractResult, Forecast, LookReport, Range, SchemaStatus
from ..core.verification import Problem
from ..planning.journal import DevDrawn
from ..planning.ranking import Placement, Ranking
from ..planning.requests import RequestPlan
from ..planning.standing_rule import RuleInForce
from ..planning.state import Mode, State

C = TypeVar("C", bound=Contract)


@frozen(kw_only=True, eq=False)
class Acceptance:
    """Which machine labels one kind's contracts accept. The arrays run over all positions."""

    accepted: Ints
    """The tier whose label is accepted, or -1."""
    certified: Bools
    for_people: Bools
    """No machine label will be accepted here, so people may be asked."""
    audits: Ints = field(factory=lambda: np.zeros(0, np.int64))
    """Accepted items that people should check."""
    ranking: Ranking | None = None
    """How items go through the cascade, once the kind has chosen that."""
    routing_is_final: bool = True
    """Whether estimates may build on the cascade's answers, and spend the budget."""
    rule: RuleInForce | None = None
    """What decides on the items that arrive before the next pass."""
    forecast: Forecast | None = None
    results: Sequence[ContractResult] = ()
    """A met one with an empty `next_step` has no advice of its own."""
    labels_required: float = 0
    """About how many more labels people must give before it can accept any. A smaller budget buys nothing."""
    cohorts: Sequence[slice] = ()
    """The items that each of its tests speaks of. Their labels are delivered together or not at all."""
    unfinished: Sequence[slice] = ()
    """For a kind that `narrows`: the cohorts in which people have yet to label what it leaves."""
    relies_on: Bools | None = None
    """Machine labels that its claims count on. While another kind holds one back, its whole cohort is withheld."""
    results_without: Callable[[Bools], Sequence[ContractResult]] | None = None
    """Its results while the labels at these positions are withheld."""


@frozen(kw_only=True, eq=False)
class Routing:
    """The cascade's answer to each item, accepted or not."""

    ranking: Ranking
    placement: Placement
    is_final: bool
    """The ranking is chosen, and every tier has answered the items that reach it."""


@frozen(kw_only=True, eq=False)
class TestedSample:
    """The items whose labels a standing test or estimate has read, and which a report may therefore describe."""

    probability: Floats
    """By position: the chance of being drawn, up to a factor for each stratum; 0 if it was not read."""
    strata: Ints


@frozen(kw_only=True)
class ErrorTarget:
    """What the chart of error against coverage shows of a contract."""

    error: float
    over_dataset: bool
    coverage: float


@frozen(kw_only=True, eq=False)
class Delivery:
    """The machine labels that a simulated study delivered, beside the truth."""

    positions: Ints
    placement: Placement
    losses: Floats
    truth: Sequence[Value]
    """For every item, if the simulation has the values themselves."""


class ContractKind(Generic[C]):
    """One kind's behaviour. It holds no state, and gets all of a schema's contracts of its kind at once."""

    method: ClassVar[str] = ""
    """What a met claim rests on, for the paragraph in a paper."""
    narrows: ClassVar[bool] = False
    """Whether its claims still hold if fewer labels are accepted. Such kinds go first, and the others test the rest."""
    builds_on_others: ClassVar[bool] = False
    """Whether it reads what another kind that narrows has decided, and so goes after that one."""

    # Planning. Both steps append their decisions to `state.journal`, and list in `requests` all that should be open.

    def accept(self, state: State, requests: RequestPlan, contracts: Sequence[C], mode: Mode) -> Acceptance | None:
        """The first step, for kinds that accept labels. If it starts a new round, planning begins again."""
        return None

    def assess(
        self, state: State, requests: RequestPlan, contracts: Sequence[C], mode: Mode, routing: Routing
    ) -> Iterable[ContractResult]:
        """The second step: the results that `accept` did not give."""
        return ()

    def goal(self, state: State, contracts: Sequence[C]) -> Goal | None:
        """What a learner should work towards. Without any goal, it learns from a fixed number of labels."""
        return None

    def is_broken(self, state: State, contract: C, delivery: Delivery) -> bool:
        """In a simulation: whether the labels that were delivered miss the contract's target."""
        return False

    # Reporting

    def tested_sample(self, state: State, contracts: Sequence[C]) -> TestedSample | None:
        return None

    def looks(self, state: State) -> Iterable[LookReport]:
        """Every look of this kind in the journal, those of deleted contracts too."""
        return ()

    def blocks(self, result: ContractResult) -> Iterable[Block]:
        """The figures behind a result that has metrics."""
        return ()

    def plots(self, result: ContractResult) -> Iterable[Plot]:
        """Charts of a result that has metrics."""
        return ()

    def error_target(self, result: ContractResult) -> ErrorTarget | None:
        return None

    def explain(self, result: ContractResult, labels: SchemaStatus) -> str:
        """A met claim, for a reader who is no statistician."""
        return result.detail

    def method_of(self, result: ContractResult) -> str:
        """What this met claim rests on."""
        return self.method

    def finding(self, result: ContractResult) -> str:
        """What a met contract found, for the paragraph in a paper."""
        return result.detail

    def assumptions(self, contract: C) -> Iterable[str]:
        """What its claim assumes beyond what every claim does."""
        return ()

    def anonymous(self, metrics: dict[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
        """A result's metrics with each person's name replaced, for an export."""
        return metrics

    # The release gate

    def awaits_labels(self, result: ContractResult, labels: SchemaStatus) -> bool:
        """Whether a met contract has items that it has yet to test."""
        return False

    def covered_items(self, result: ContractResult) -> int:
        """For kinds that accept labels: how many items the rule covers, the sample included."""
        return 0

    def check_bounds(self, floor: Floor, result: ContractResult) -> Check:
        """For kinds whose record `has_intervals`: whether a met result keeps a floor's bounds."""
        raise NotImplementedError

    # Rechecking an export

    def recheck(self, evidence: Evidence, schema: str, current: int) -> Iterable[Problem]:
        """Redraw this kind's samples and recompute its tests. Entries from index `current` on are of this cascade."""
        return ()

    def redraw_dev(self, state: State, entry: DevDrawn) -> Iterable[Bools]:
        """For each way in which this kind draws dev: which of the entry's items the seed draws that way."""
        return ()

    def as_stated(self, found: ContractResult, stated: ContractResult) -> ContractResult:
        """A recomputed result, with the metrics that only planning could give taken from the certificate."""
        return found

    def earlier_claims(self, state: State, contract: C, result: ContractResult) -> Iterable[str]:
        """How earlier releases worded this result's claim, if they did so otherwise. Their exports must verify."""
        return ()


def kind_of(subject: Contract | ContractResult) -> ContractKind[Any]:
    kind: ContractKind[Any] = record_of(subject).implementation()
    return kind


def record_of(subject: Contract | ContractResult) -> type[Contract]:
    return type(subject) if isinstance(subject, Contract) else kinds(Contract)[subject.kind]


def all_kinds() -> list[ContractKind[Any]]:
    """Those that accept labels come first."""
    records = sorted(kinds(Contract).values(), key=lambda record: (not record.accepts, record.kind))
    return [record.implementation() for record in records]


def by_kind(contracts: Iterable[Contract]) -> dict[ContractKind[Any], list[Contract]]:
    groups: dict[ContractKind[Any], list[Contract]] = {}
    for contract in contracts:
        groups.setdefault(kind_of(contract), []).append(contract)
    return groups


def range_of(outcomes: Floats) -> Range:
    """For a forecast: the mean of equally likely outcomes, and their middle four fifths, widened to hold the mean."""
    (low, high), mean = np.quantile(outcomes, [0.1, 0.9]).tolist(), float(outcomes.mean())
    return Range(mean, min(low, mean), max(high, mean))
