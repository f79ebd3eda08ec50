"""The agreement report: people against each other and the machine against them, in totals."""

from collections.abc import Iterable
from typing import Any

from attrs import asdict, frozen

from ..contracts.driver import advance
from ..core.definition import Schema, Value
from ..core.digest import canonical
from ..core.evidence import Evidence, excluded_by
from ..core.words import count
from ..planning.facts import state_from
from ..planning.journal import Round
from ..planning.state import State
from ..schemas import Custom
from ..stats.inputs import Votes
from ..stats.losses import Loss
from ..stats.raters import Agreement, compare, krippendorff_alpha
from .sample import tested_sample


@frozen(kw_only=True)
class SchemaAgreement(Agreement):
    tolerance: float
    withheld: int
    """Labelled items of the test sample that are left out until they have been tested."""
    notes: tuple[str, ...]


def agreement(evidence: Evidence, given: Iterable[Schema] = ()) -> dict[str, SchemaAgreement]:
    """A report for each schema that has a loss. `given` supplies the user's own losses, which are never stored."""
    stored = evidence.definition.schemas
    own = {schema.name: schema for schema in given if schema in stored}
    return {schema.name: _report(evidence, own.get(schema.name, schema)) for schema in stored}


def _report(evidence: Evidence, schema: Schema) -> SchemaAgreement:
    state = state_from(evidence, schema.name)
    delivered = advance(state, "hold").delivered
    votes = _votes(evidence, state)
    withheld = votes.keys() & _untested(evidence, state)
    positions = sorted(votes.keys() - withheld)
    rows: Votes = [votes[position] for position in positions]
    machine = {
        row: state.values.machine(int(delivered.tier[position]), position)
        for row, position in enumerate(positions)
        if state.tiers and (delivered.tier[position] >= 0 or delivered.wants[position] < 0)
    }
    notes = []
    if isinstance(schema, Custom) and schema.function is None:
        rows = [{person: label} for row in rows for person, label in row.items()]
        machine = {}
        notes.append("Its loss is your own code: ask for this report from the study that defines it.")
    elif not any(len(row) > 1 for row in rows):
        notes.append("No item has labels from two people. Set humans.overlap to compare people with each other.")
    if withheld:
        items_are = count(len(withheld), "labelled item is", "labelled items are")
        notes.append(f"Of the test sample, {items_are} left out until they have been tested.")
    loss, tolerance = _remembering(schema), schema.default_tolerance
    alpha = (
        krippendorff_alpha(rows, loss=loss) if schema.client_loss or not schema.span else _alpha_of_scores(rows, schema)
    )
    figures = asdict(compare(rows, machine, loss, tolerance, alpha), recurse=False)
    return SchemaAgreement(**figures, tolerance=tolerance, withheld=len(withheld), notes=tuple(notes))


def _votes(evidence: Evidence, state: State) -> dict[int, dict[Any, Value]]:
    """Each person's last label of each live item, but for those given with the machine's answer in view.

    Second opinions are mostly of disagreements, so they are left out, as are gold answers, rulings and excluded people.
    """
    votes: dict[int, dict[Any, Value]] = {}
    excluded, answers = excluded_by(evidence.exclusions), evidence.schemas[state.schema.name].answers
    for answer in (answer for answer in answers if answer.role is None and answer.annotator not in excluded):
        if answer.value is not None and (answer.blind or answer.request is None) and state.corpus.live[answer.position]:
            votes.setdefault(answer.position, {})[answer.annotator] = answer.value
    return votes


def _untested(evidence: Evidence, state: State) -> set[int]:
    """The labelled items that a test of this cascade may yet read. Its score on them would give the result away."""
    facts = evidence.schemas[state.schema.name]
    if not state.definition.contracts_on(state.schema.name):
        return set()
    began = max((entry.tick for entry in facts.journal if entry.kind == Round.kind), default=0)
    current = len(state.journal.all(Round)) == sum(entry.kind == Round.kind for entry in facts.journal)
    later = {r.serial for r in facts.requests if r.purpose != "calibration" and current and r.tick >= began}
    sampled = {answer.position for answer in facts.answers if answer.blind and answer.request not in later}
    sampled -= {position for entry in state.journal.round for position in entry.tested_items}
    readable = state.dev | (tested_sample(state, state.contracts).probability > 0)
    return {position for position in sampled if not readable[position]}


def _alpha_of_scores(rows: Votes, schema: Schema) -> float | None:
    """On a scale, alpha takes the square of the loss: the interval metric."""
    place = schema.classes.index if schema.classes else schema.score
    return krippendorff_alpha([[place(label) for label in row.values()] for row in rows], loss="interval")


def _remembering(schema: Schema) -> Loss:
    """Matching shapes is slow, and alpha asks for each pair again."""
    known: dict[str, float | None] = {}

    def loss(a: Value, b: Value) -> float | None:
        if (key := canonical([a, b])) not in known:
            known[key] = schema.loss(a, b)
        return known[key]

    return loss
