"""When testing starts over, and whether the old test labels may serve again."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..core.arrays import Bools, Ints
from ..core.digest import digest
from ..core.identity import accepting_terms, identity
from .journal import DevDrawn, Round, SetAside
from .pins import Pinned, Unpinned, active_pins, pin_indices
from .sharing.entries import NOT_SHARED, Shared, basis_of, has_lost_basis
from .state import State, lowest


def round_key(state: State) -> str:
    """Changes with all that a test depends on. A contract's name is not among that."""
    terms = accepting_terms(state.contracts)
    return digest(state.cascade, identity(state.schema), state.definition.fields, terms)


def task_key(state: State) -> str:
    """Changes with what a label means. The schema's description may be reworded, as a part of the prompt."""
    return digest(identity(state.schema) | {"description": ""}, state.definition.fields)


def pinned_items(state: State) -> Bools:
    """The items that are labelled for good, so that a changed cascade need not answer them."""
    pins = active_pins(state.journal)
    return np.array([*(bool(pin.sources) for pin in pins), False])[pin_indices(pins, len(state))]


def keep_current(state: State) -> None:
    """Start a round if the definition has changed, and set aside labels that came before any sample."""
    last = state.journal.last(Round)
    if last is None:
        state.journal.append(Round(key=round_key(state), cause="start", epoch=0, draw=_fresh_draw(state)))
    elif has_lost_basis(state.journal, basis_of(state.definition, state.schema.name)):
        state.journal.append(Shared(basis=NOT_SHARED, positions=()))
        state.journal.extend([Unpinned()] * bool(active_pins(state.journal)))
        start_epoch(state, "change")
    elif _pins_are_void(state):
        state.journal.append(Unpinned())
        if last.key != round_key(state) or last.cause == "kept":
            start_epoch(state, "change")
    elif last.key != round_key(state):
        if _needs_no_test(state):
            state.journal.append(Round(key=round_key(state), cause="kept", epoch=last.epoch + 1))
        elif last.cause == "kept" or _is_spoiled(state):
            start_epoch(state, "change")
        else:
            draw = "" if _has_test_sample(state, waiting=False) else _fresh_draw(state)
            state.journal.append(Round(key=round_key(state), cause="change", epoch=last.epoch, draw=draw))
    if not _has_test_sample(state, waiting=True):
        _set_aside(state, ~state.dev & ~state.aside & state.people.labelled)


def set_aside_unblind(state: State, span: slice) -> None:
    """Keep the items there whose only labels are not blind out of a sample that is yet to be drawn."""
    items = np.zeros(len(state), bool)
    items[span] = (state.people.labelled & (state.people.given == 0) & ~state.dev & ~state.aside)[span]
    _set_aside(state, items)


def restart(state: State, fresh: bool = False) -> None:
    """Start a round because people's labels have changed. The test sample serves again, if it can."""
    last = state.journal.all(Round)[-1]
    if fresh or last.cause == "kept" or _is_spoiled(state):
        start_epoch(state, "people")
    else:
        state.journal.append(Round(key=round_key(state), cause="people", epoch=last.epoch))


def start_epoch(
    state: State, cause: Literal["change", "violation", "declared", "retry", "people"], declared: Sequence[int] = ()
) -> None:
    """Start a round with a fresh test sample. The blind labels so far become dev, but for those `declared`."""
    last, people, before = state.journal.last(Round), state.people, state.journal.epoch.all(DevDrawn)
    reused = people.given > 0
    reused[list(declared)] = state.dev[list(declared)]
    state.journal.append(
        Round(
            key=round_key(state),
            cause=cause,
            epoch=last.epoch + 1 if last else 0,
            declared=tuple(declared),
            population=len(state) if len(declared) else 0,
            removed=int((~state.corpus.live).sum()) if len(declared) else 0,
            draw=_fresh_draw(state),
        )
    )
    for entry in before:
        kept = [(p, chance) for p, chance in zip(entry.positions, entry.probabilities, strict=True) if reused[p]]
        if kept and entry.cause != "reuse":
            positions, chances = zip(*kept, strict=True)
            state.journal.append(DevDrawn(positions=positions, probabilities=chances, cause="pilot"))
            reused[list(positions)] = False
    _add_dev(state, np.flatnonzero(reused), 1.0, "reuse")
    _set_aside(state, (people.given == 0) & (people.labelled | (~state.corpus.live & (people.skipped > 0))))


def declare_sample(state: State, positions: Sequence[int]) -> None:
    """Take labelled items as the calibration sample, on the user's word that they were drawn uniformly at random."""
    start_epoch(state, "declared", positions)
    humans = state.definition.humans
    count = max((contract.declared_dev(len(positions), humans) for contract in state.contracts), default=0)
    fresh = np.array(positions)[~state.dev[list(positions)]]
    chosen = fresh[lowest(state.random_keys("dev")[fresh], count - (len(positions) - len(fresh)))]
    _add_dev(state, chosen, count / state.corpus.live.sum(), "pilot")


def _has_test_sample(state: State, *, waiting: bool) -> bool:
    """Whether people have replied on an item that a test may read or, with `waiting`, are asked to."""
    people = state.people
    return bool((~state.dev & ~state.aside & (people.given + people.skipped + people.open * waiting > 0)).any())


def _fresh_draw(state: State) -> str:
    """Schemas test on the same items. Once labels have been read, a source may have been written to suit those.

    So a later sample is drawn anew for the sources as they are then, which schemas that start together have in common.
    """
    definition = state.definition
    is_alone = [schema.name for schema in definition.schemas] == [definition.draws]
    if definition.draws is None or is_alone or not state.is_revealed:
        return ""
    versions = sorted((schema, tier.version) for schema, tiers in definition.tiers.items() for tier in tiers)
    return digest(versions, sum(state.revisions))


def _pins_are_void(state: State) -> bool:
    last = state.journal.since(state.journal.last(Unpinned)).last(Pinned)
    return last is not None and (last.task != task_key(state) or not any(c.pins_labels for c in state.contracts))


def _needs_no_test(state: State) -> bool:
    """Whether every item keeps its label, and no contract is about the cascade as it is now."""
    only_accepts = all(contract.accepts for contract in state.contracts)
    return only_accepts and bool(active_pins(state.journal)) and bool(pinned_items(state)[state.corpus.live].all())


def _is_spoiled(state: State) -> bool:
    """Whether the test sample can no longer pass for a blind, uniform draw."""
    people, outside = state.people, ~state.dev & ~state.aside
    not_blind = people.labelled & (people.given == 0)
    removed = ~state.corpus.live & (people.given + people.skipped > 0)
    return bool((outside & (people.read | not_blind | removed)).any())


def _add_dev(state: State, positions: Ints, probability: float, cause: Literal["pilot", "reuse"]) -> None:
    if len(positions):
        chances = (float(probability),) * len(positions)
        state.journal.append(DevDrawn(positions=tuple(positions.tolist()), probabilities=chances, cause=cause))


def _set_aside(state: State, items: Bools) -> None:
    if items.any():
        state.journal.append(SetAside(positions=tuple(np.flatnonzero(items).tolist())))
