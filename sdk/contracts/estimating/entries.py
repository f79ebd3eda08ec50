"""What the estimating contracts write in the journal."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from ...core.codec import kinds
from ...core.definition import Contract
from ...core.digest import digest
from ...core.identity import identity, terms_of
from ...core.status import ContractStatus
from ...planning.journal import Entry, Journal, Round
from ...planning.ranking import Ranking
from ...planning.state import State
from .record import SampledContract

FIRST_RULES, RULES = 1, 2
"""Findings of release 0.1.0 were made by the first rules. They stand, under a claim that those rules support."""


@frozen(kw_only=True)
class Population:
    """The items that an estimate speaks of: the live ones before position `end`, and those `kept`."""

    end: int
    kept: tuple[int, ...] = ()
    """Removed after they were drawn for a test. They keep their outcome, so that removing them cannot flatter."""


@frozen(kw_only=True)
class Finding:
    """What a sample says."""

    status: ContractStatus
    detail: str
    advice: str = ""
    """What to do, if it is not to answer requests."""
    notes: tuple[str, ...] = ()
    metrics: dict[str, Any] = field(factory=dict)
    look: int | None = None
    """The look that it spent, if it is a test."""
    items_needed: int | None = None
    """About how many items the whole sample needs."""
    grow_to: dict[str, int] = field(factory=dict)
    """The next size of each group's sample, once this one is complete."""
    rules: int = FIRST_RULES
    """Set when it is stored."""

    @property
    def is_met_by_first_rules(self) -> bool:
        return self.status == "met" and self.rules == FIRST_RULES

    @property
    def lacks_answers(self) -> bool:
        """Whether some sampled items were counted at their worst case."""
        return bool(self.metrics.get("missing"))


@frozen(kw_only=True)
class ContractEntry(Entry):
    terms: str
    """A digest of the contract but for its name."""
    setting: str
    """A digest of the cascade, the schema, the test sample's stream and how many people label an item."""


@frozen(kw_only=True)
class Sampled(ContractEntry):
    """The first `sizes` items of each group's order are asked for."""

    kind: ClassVar[str] = "sampled"

    sizes: dict[str, int]
    end: int
    removed: int
    """How many items had been removed by then."""
    new: tuple[int, ...]
    """Those that still lack labels and that no earlier entry names, in the drawn order."""
    probabilities: tuple[float, ...]
    people: tuple[int, ...]


@frozen(kw_only=True)
class Estimated(ContractEntry):
    """A finding on the first `sizes` items of each group's order."""

    kind: ClassVar[str] = "estimated"

    contract: str
    """The contract's kind, by which looks are counted."""
    ranking: Ranking
    population: Population
    scope: str
    """A digest of the population's items and their groups."""
    sizes: dict[str, int]
    final: bool
    """Whether the sample was complete, or the user asked for its test."""
    labels: int
    data: str
    """A digest of the items and the labels that it read."""
    finding: Finding

    @classmethod
    def anonymous(cls, body: dict[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
        if not (metrics := body["finding"]["metrics"]):
            return body
        kind = kinds(Contract)[body["contract"]].implementation()
        return body | {"finding": body["finding"] | {"metrics": kind.anonymous(metrics, aliases)}}


@frozen(kw_only=True)
class Projected(ContractEntry):
    kind: ClassVar[str] = "projected"

    labels: int
    data: str
    finding: Finding


def setting_of(state: State, contract: Contract) -> str:
    epoch, humans = state.journal.all(Round)[-1].epoch, state.definition.humans
    people = contract.panel_size(humans) if isinstance(contract, SampledContract) else None
    overlap = humans.overlap if people else None
    return digest(state.cascade, identity(state.schema), state.definition.fields, epoch, people, overlap)


def scope_of(state: State, contract: Contract, population: Population) -> str:
    gone = np.setdiff1d(np.flatnonzero(~state.corpus.live[: population.end]), population.kept).tolist()
    groups = [state.corpus.groups[column][: population.end] for column in contract.columns]
    return digest(population.end, gone, *groups) if groups else digest(population.end, gone, None)


def history(state: State, contract: Contract) -> tuple[Journal, Journal]:
    """A contract's entries, and those since its setting last changed. An earlier setting's never come back."""
    terms, setting = terms_of(contract), setting_of(state, contract)
    own = Journal(entry for entry in state.journal.all(ContractEntry) if entry.terms == terms)
    return own, own.since(next((e for e in reversed(own.all(ContractEntry)) if e.setting != setting), None))


def next_look(journal: Journal, kind: str) -> int:
    """Looks count by schema and kind, whatever a contract's name, target or cascade."""
    return 1 + max((entry.finding.look or 0 for entry in journal.all(Estimated) if entry.contract == kind), default=0)
