"""A pass of the planner over twins: each set goes once to a source and to people, and the others take the answer."""

import numpy as np
from attrs import evolve

from ..contracts.driver import Decision
from ..core.arrays import Bools, Ints
from ..core.definition import Tier
from ..core.packed import values_of
from ..core.records import Predictions
from ..core.status import Forecast, Range
from ..planning.predicted import PredictionBlock
from ..planning.ranking import ABSTAINED
from ..planning.sharing.entries import Shared, basis_of
from ..planning.sharing.requests import ask_once
from ..planning.state import State
from ..planning.twins import Twins
from .facts import Loaded
from .given_up import still_given_up
from .ledger import Ledger
from .predictions import insert_block, stamp_of


def share(ledger: Ledger, loaded: Loaded, decision: Decision) -> tuple[Decision, bool]:
    """The decision with one request for each set, and whether items have gained answers that it has yet to take in."""
    state, has_news = loaded.state, False
    if (twins := state.corpus.twins) is None:
        return decision, False
    wanted = decision.wanted.copy()
    for index, tier in enumerate(ledger.definition.tiers.get(state.schema.name, ())):
        if stamp_of(ledger, tier) is None:  # a recorded answer comes from the whole row, which twins need not share
            has_news |= _share_predictions(ledger, loaded, twins, index, wanted[index])
    decision = evolve(decision, wanted=wanted)
    if state.sharing is None:
        return decision, has_news
    opened = np.array([request.position for request in loaded.facts.unanswered if request.state == "open"], np.int64)
    once = ask_once(state, decision.sample, decision.fill_in, decision.audits, decision.for_people, opened)
    if len(once.linked):
        basis = basis_of(state.definition, state.schema.name)
        state.journal.append(Shared(basis=basis, positions=tuple(once.linked.tolist())))
    forecast = decision.forecast and _at_most_one_each(state, decision, decision.forecast)
    decision = evolve(decision, sample=once.sample, fill_in=once.fill_in, audits=once.audits, forecast=forecast)
    return decision, has_news or once.has_news


def _share_predictions(ledger: Ledger, loaded: Loaded, twins: Twins, index: int, wanted: Bools) -> bool:
    """Copy a twin's answer to each wanted item that has one, and leave one of each other set in `wanted`."""
    positions = twins.where(wanted)
    if not len(positions):
        return False
    sources = twins.first_of_each(twins.where(loaded.state.tiers[index].known))[twins.set_of[positions]]
    wanted[positions] = False
    wanted[twins.one_of_each(positions[sources < 0])] = True
    positions, sources = positions[sources >= 0], sources[sources >= 0]
    schema = loaded.state.schema.name
    tier, has_abstained = ledger.definition.tiers[schema][index], loaded.state.tiers[index].label[sources] == ABSTAINED
    given_up = still_given_up(ledger, schema, tier) if has_abstained.any() else {}
    answered = ~np.isin(sources, list(given_up))
    _copy(ledger, loaded, index, positions[answered], sources[answered])
    for source in np.unique(sources[~answered]).tolist():
        _copy(ledger, loaded, index, positions[sources == source], sources[sources == source], given_up[source])
    return bool(len(positions))


def _copy(
    ledger: Ledger, loaded: Loaded, index: int, positions: Ints, sources: Ints, given_up: tuple[str, str] | None = None
) -> None:
    """A copy is priced like any answer, as one from the cache is, so that the cascade's routing stays the same."""
    if not len(positions):
        return
    state, (mark, cause) = loaded.state, given_up or (None, None)
    tier: Tier = ledger.definition.tiers[state.schema.name][index]
    answers, usd = state.tiers[index].take(sources), state.prices[index] * len(positions)
    distinct, codes = np.unique(answers.label, return_inverse=True)
    values = values_of(loaded.facts.predicted.values, distinct.tolist())
    block = PredictionBlock(positions, codes, values, answers.confidence, usd)
    copies = Predictions(
        schema=state.schema.name,
        source=tier.name,
        version=tier.version,
        positions=positions.tolist(),
        values=[],
        confidences=[],
        notes=[cause] * len(positions) if cause else None,
        usd=usd,
    )
    insert_block(ledger, tier, copies, block, list(range(len(positions))), 0, mark)


def _at_most_one_each(state: State, decision: Decision, forecast: Forecast) -> Forecast:
    """The forecast counts items, and people are asked for no more than the distinct ones without a label."""
    if state.definition.humans.overlap:
        return forecast
    most = float(len(state.one_of_each(np.flatnonzero(state.corpus.live & ~decision.human))))
    labels = forecast.labels
    return evolve(forecast, labels=Range(min(labels.expected, most), min(labels.low, most), min(labels.high, most)))
