"""Reading labels out: dev mistakes, stored answers and training examples."""

from typing import Literal

import numpy as np

from ..core.definition import Schema, Value
from ..core.errors import InputError
from ..core.records import DevSet, Example, Mistake, StoredAnswers
from ..planning.journal import DevDrawn
from ..planning.learning import is_learning, learner_of
from ..planning.state import lowest
from ..stats.exact import is_wrong
from .facts import Loaded, load, load_requests
from .items import rows_at
from .ledger import Ledger, dumps
from .requests import view
from .summary import FIRST_ACCEPTED, read_column

ExampleOrigin = Literal["dev", "fill_in", "verify", "outside", "machine"]
MOST_STORED_ANSWERS = 1000


def mistakes(ledger: Ledger, schema: Schema) -> list[Mistake]:
    loaded = load(ledger, schema)
    state, values, found = loaded.state, loaded.values, []
    tolerance = ledger.definition.tolerance(schema)
    positions = state.one_of_each(np.flatnonzero(state.dev & state.corpus.live & state.people.labelled)).tolist()
    rows = rows_at(ledger, positions)
    for position in positions:
        label = values.final(position)
        for index, tier in enumerate(ledger.definition.tiers.get(schema.name, ())):
            values.unknown.clear()
            if (predicted := values.machine(index, position)) is None:
                continue
            if is_wrong(loss := values.loss(predicted, label) or 0.0, tolerance) and not values.unknown:
                mistake = Mistake(
                    item_id=rows[position][0],
                    item=view(*rows[position], ledger.definition.fields),
                    schema=schema.name,
                    source=tier.name,
                    predicted=predicted,
                    confidence=float(state.tiers[index].confidence[position]),
                    label=label,
                    loss=loss,
                )
                found.append(mistake)
    return found


def dev_set(ledger: Ledger, schema: Schema) -> DevSet:
    loaded = load(ledger, schema)
    state, values, tiers = loaded.state, loaded.values, ledger.definition.tiers.get(schema.name, ())
    learner = learner_of(state) if is_learning(state) else None
    answered = np.all([tier.known for index, tier in enumerate(state.tiers) if index != learner], axis=0)
    positions = np.flatnonzero(state.dev & state.corpus.live & state.people.labelled & answered).tolist()
    rows, chances = rows_at(ledger, positions), state.dev_probability[positions].tolist()
    draws = enumerate(state.journal.epoch.all(DevDrawn))
    draw_of = {position: number for number, entry in draws for position in entry.positions}
    # An item that a learner chose for its doubt stands for no other.
    is_chosen = any(entry.cause == "learning" for entry in state.journal.all(DevDrawn))
    undrawn = 1.0 if is_chosen else ledger.head.items / max(len(positions), 1)
    return DevSet(
        ids=[rows[position][0] for position in positions],
        rows=[rows[position][1] for position in positions],
        labels=[values.final(position) for position in positions],
        weights=[1 / chance if chance < 1 else undrawn for chance in chances],
        draws=[draw_of[position] for position in positions],
        answers={tier.name: [values.machine(index, at) for at in positions] for index, tier in enumerate(tiers)},
    )


def stored_answers(ledger: Ledger, schema: Schema, tier: int, limit: int, dev_only: bool) -> StoredAnswers:
    state = load(ledger, schema).state
    if not 0 <= tier < len(state.tiers):
        raise InputError(f"schema {schema.name!r} has no tier {tier}")
    answers = state.tiers[tier]
    pool = np.flatnonzero(answers.known & state.corpus.live & (state.dev if dev_only else True))
    positions = pool[lowest(state.random_keys("asked again")[pool], min(limit, MOST_STORED_ANSWERS))].tolist()
    rows = rows_at(ledger, positions)
    return StoredAnswers(
        ids=[rows[position][0] for position in positions],
        rows=[dumps(dict(view(*rows[position], ledger.definition.fields))) for position in positions],
        values=[state.values.machine(tier, position) for position in positions],
        confidences=answers.confidence[positions].tolist(),
        usd=state.prices[tier],
    )


def examples(ledger: Ledger, schema: Schema, dev_only: bool, machine: bool) -> list[Example]:
    loaded = load(ledger, schema)
    state, tested = loaded.state, _tested(ledger, loaded)
    dev, found = state.dev, dict[int, tuple[Value, ExampleOrigin]]()
    for position, labels in loaded.values.labels.items():
        origin: ExampleOrigin = "fill_in" if labels.blind else "verify" if labels.latest else "outside"
        if state.corpus.live[position] and (dev[position] or not (dev_only or position in tested)):
            found[position] = loaded.values.final(position), "dev" if dev[position] else origin
    if machine:
        codes = np.frombuffer(read_column(ledger, schema.name, "resolution", 0, len(state)), "u1")
        certified = (codes >= FIRST_ACCEPTED) & (codes % 2 == 0) & state.corpus.live & ~state.people.labelled
        for position in set(np.flatnonzero(certified).tolist()) - tested:
            found[position] = state.machine_label(int(codes[position]) // 2 - 1, position).value, "machine"
    dev_first = np.array(sorted(found, key=lambda at: not dev[at]), np.int64)
    found = {at: found[at] for at in state.one_of_each(dev_first).tolist()}
    rows, fields, ties = rows_at(ledger, list(found)), ledger.definition.fields, state.random_keys("tie")
    return [
        Example(item_id=rows[at][0], item=view(*rows[at], fields), schema=schema.name, value=value, origin=origin)
        for at, (value, origin) in sorted(found.items(), key=lambda pair: ties[pair[0]])
    ]


def _tested(ledger: Ledger, loaded: Loaded) -> set[int]:
    """The items that were drawn for a test or for an audit, or whose label has served in a test, and their twins."""
    requests = load_requests(ledger, loaded.state.schema.name)
    drawn = {r.position for r in requests if r.purpose in ("calibration", "audit") and r.state != "withdrawn"}
    declared = np.flatnonzero(loaded.facts.answered.first_blind == 0).tolist()
    tested = drawn.union(declared, *(entry.tested_items for entry in loaded.state.journal.epoch))
    if sharing := loaded.state.sharing:
        tested.update(sharing.twins.with_twins_in(np.fromiter(tested, np.int64)).tolist())
    return tested
