"""What a client needs to train a study's learner, and what comes back."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from ..contracts.driver import learning_goal
from ..core.arrays import Ints
from ..core.definition import Schema, Tier
from ..core.errors import ConflictError, InputError, LimitError
from ..core.learning import MOST_POSITIONS, Fit, Training, learner_index
from ..core.records import Predictions, WorkPage
from ..planning.journal import Round
from ..planning.learning import is_learning, note_fit, training_of
from ..planning.rounds import round_key
from .blocks import answers_to, as_predictions, own_probabilities
from .facts import Loaded, load, save_journal
from .items import rows_at
from .ledger import Ledger
from .planner import budget_left
from .predictions import outdate_learner
from .twins import find_twins


def training(ledger: Ledger, schema: Schema) -> Training:
    state = _load(ledger, schema).state
    return training_of(state, learning_goal(state))


def store_fit(ledger: Ledger, fit: Fit) -> None:
    find_twins(ledger)  # of items added during the fit, whose random keys are about to be cached
    loaded = _load(ledger, ledger.definition.schema(fit.schema))
    state = loaded.state
    planned = state.journal.last(Round)
    if planned and planned.key == round_key(state) and note_fit(state, fit):
        save_journal(ledger, loaded)
        ledger.head.mark_due()
        if not is_learning(state):
            outdate_learner(ledger, fit.schema)


def items_at(ledger: Ledger, positions: Sequence[int]) -> WorkPage:
    rows = rows_at(ledger, _checked(ledger, positions).tolist())
    return WorkPage(list(positions), [rows[at][0] for at in positions], [rows[at][1] for at in positions])


def advice(ledger: Ledger, schema: Schema, positions: Sequence[int]) -> list[Predictions]:
    tiers, wanted = ledger.definition.tiers.get(schema.name, ()), _checked(ledger, positions)
    return [_answers(ledger, schema, tier, wanted) for index, tier in enumerate(tiers) if index != learner_index(tiers)]


def _load(ledger: Ledger, schema: Schema) -> Loaded:
    if learner_index(ledger.definition.tiers.get(schema.name, ())) is None:
        raise ConflictError(f"schema {schema.name!r} has no learner")
    loaded = load(ledger, schema)
    loaded.state.budget_left = budget_left(ledger, schema.name)
    return loaded


def _checked(ledger: Ledger, positions: Sequence[int]) -> Ints:
    if len(positions) > MOST_POSITIONS:
        raise LimitError(f"ask for at most {MOST_POSITIONS:,} items at a time")
    if positions and not 0 <= min(positions) <= max(positions) < ledger.head.positions:
        raise InputError("the study has no item at one of these positions")
    return np.unique(np.array(positions, np.int64))


def _answers(ledger: Ledger, schema: Schema, tier: Tier, positions: Ints) -> Predictions:
    block = answers_to(ledger, schema.name, tier, positions)
    given = as_predictions(schema.name, tier, block)
    shares = dict(own_probabilities(ledger, schema.name, tier, block.positions)) if schema.classes else {}
    return evolve(given, probabilities=list(map(shares.get, given.positions))) if shares else given
