"""From a study's evidence and status to its certificate."""

from collections.abc import Iterator
from datetime import UTC, datetime

from attrs import evolve, frozen

from .. import __version__
from ..contracts.base import all_kinds, kind_of
from ..contracts.driver import Decision, advance
from ..core.bulk import bulk
from ..core.definition import Tier
from ..core.engine import Engine
from ..core.evidence import Evidence, excluded_by
from ..core.records import OWNER
from ..core.status import ContractResult, LearningStatus, SchemaStatus, Status
from ..planning.facts import state_from
from ..planning.state import State
from ..planning.values import StoredValues
from .certificate import Certificate
from .duplicates import duplicate_assumptions
from .measures import measure
from .parts import SchemaReport
from .team import people_statements

SOFTWARE = f"labelproof {__version__}"


@frozen(eq=False)
class SchemaOutcome:
    """One schema's facts, and what follows from them with nothing planned anew."""

    state: State
    decision: Decision

    @property
    def lacks_losses(self) -> bool:
        """Whether the user's own loss has yet to compare some labels, so that the decision is only a guess."""
        return isinstance(self.state.values, StoredValues) and bool(self.state.values.unknown)


@frozen
class Totals:
    """What a certificate takes from a status."""

    items: int
    contracts: dict[str, ContractResult]
    schemas: dict[str, SchemaStatus]
    model_calls: int
    model_usd: float


def certificate(engine: Engine) -> Certificate:
    """The certificate as the study stands. It spends no look, and does not count as reading the test sample out."""
    evidence, status = read(engine, reveal=False)
    return issue(evidence, status, outcomes(evidence))


def read(engine: Engine, reveal: bool) -> tuple[Evidence, Status]:
    """The evidence and the status of one moment."""
    snapshot = engine.snapshot(reveal)
    return snapshot.evidence, snapshot.status


@bulk()
def outcomes(evidence: Evidence) -> dict[str, SchemaOutcome]:
    states = {name: state_from(evidence, name) for name in evidence.schemas}
    return {name: SchemaOutcome(state, advance(state, "hold")) for name, state in states.items()}


def issue(evidence: Evidence, status: Status | Totals, found: dict[str, SchemaOutcome]) -> Certificate:
    assert evidence.definition.seed is not None
    schemas = {name: _schema_report(evidence, own, status.schemas[name]) for name, own in found.items()}
    return Certificate(
        name=evidence.name,
        title=evidence.definition.title,
        issued=datetime.now(UTC).date().isoformat(),
        software=SOFTWARE,
        seed=evidence.definition.seed,
        items=status.items,
        contracts=status.contracts,
        schemas=schemas,
        model_calls=status.model_calls,
        model_usd=status.model_usd,
        assumptions=(
            *_assumptions(evidence, schemas),
            *(said for own in found.values() for said in people_statements(own.state)),
            *(said for own in found.values() for said in duplicate_assumptions(own.state, own.decision)),
        ),
    )


def _schema_report(evidence: Evidence, outcome: SchemaOutcome, labels: SchemaStatus) -> SchemaReport:
    state, schema = outcome.state, outcome.state.schema
    left_out = excluded_by(evidence.exclusions) | {OWNER}
    return SchemaReport(
        kind=schema.kind,
        description=schema.description,
        supported=True,
        sources=tuple(_sources(outcome)),
        labels=evolve(labels, forecast=None, team=None),
        annotators=len({a.annotator for a in evidence.schemas[schema.name].answers if a.value is not None} - left_out),
        declared=len(state.declared),
        looks=tuple(look for kind in all_kinds() for look in kind.looks(state)),
        measures=None if outcome.lacks_losses else measure(state, outcome.decision),
    )


def _sources(outcome: SchemaOutcome) -> Iterator[Tier]:
    state, phase = outcome.state, outcome.decision.learning
    for index, tier in enumerate(state.definition.tiers.get(state.schema.name, ())):
        trained = {"trained on": _trained_on(phase.status)} if phase and phase.tier == index else {}
        yield evolve(tier, examples=(), stamp=None, details=tier.details | trained)


def _trained_on(learning: LearningStatus) -> str:
    taught = f" and {learning.machine_labels:,} answers of other sources" if learning.machine_labels else ""
    ending = "none of them from the sample that tests it" if learning.frozen else "and still learning"
    return f"{learning.labels:,} labels from people{taught}, {ending}"


def _assumptions(evidence: Evidence, schemas: dict[str, SchemaReport]) -> Iterator[str]:
    yield (
        "Machines are measured against the people who labelled the sample. Where those people are mistaken, so is "
        "the measure. No contract says that labels are free of errors."
    )
    yield (
        "A confidence holds for each contract on its own, over all of its tests: at 90%, a false claim is reported "
        "as met at most 10% of the time. Among many claims, the chance that one is false is larger."
    )
    yield "The claims are about these items and these versions of the sources, and not about other data."
    yield "People labelled the sample without seeing the machine's answers."
    yield (
        "This is the only study of these labels: no attempt with another seed or database was made and discarded. "
        "Attempts within the study are all counted, as looks."
    )
    yield "The moment of an explicit certify was not chosen by counting errors."
    for name, report in schemas.items():
        if report.declared:
            yield (
                f"The user, not labelproof, drew the sample of {report.declared:,} items for {name}, and declared it "
                "uniformly random and labelled blind. The only check was that its predictions resemble the rest's."
            )
    for contract in evidence.definition.contracts:
        yield from kind_of(contract).assumptions(contract)
