"""The items before a stream. They are tested as in any study, and then keep their labels when the cascade changes."""

import math
from collections.abc import Sequence
from copy import copy

from attrs import evolve

from ....core.definition import Definition, Tier
from ....core.digest import digest
from ....core.identity import accepting_terms
from ....planning.journal import DevDrawn, Journal, Round
from ....planning.pins import Sources
from ....planning.requests import RequestPlan
from ....planning.rounds import start_epoch, task_key
from ....planning.state import State
from ..acceptance import CohortResult, advance_cohorts
from ..entries import Opened, Restored, Violated
from ..stream_entries import CorpusKept, stream_entries
from .rules import strictest_target

FEWEST_ERRORS = 15
"""A first batch in which the target allows fewer errors is not worth a test of its own, and starts the stream."""


def where_stream_begins(state: State) -> int | None:
    """After the last cohort whose sample is drawn, or at the first item. None while that is still open."""
    if opened := state.journal.round.last(Opened):
        return opened.end
    items = int(state.corpus.live.sum())
    has_begun = any(entry.cause != "pilot" for entry in state.journal.epoch.all(DevDrawn))
    has_begun |= bool(state.declared)
    is_small = 0 < items < math.ceil(FEWEST_ERRORS / strictest_target(state).error)
    return 0 if is_small and not has_begun else None


def keep(state: State, cohorts: Sequence[CohortResult], end: int) -> None:
    """Pin the first corpus once it is finished. One that no rule covers may still gain from a better cascade."""
    if not end or _pin(state.journal) or not is_finished(cohorts):
        return
    if any(each.met for each in cohorts) or not (state.corpus.live & ~state.people.labelled)[:end].any():
        state.journal.append(_pin_to(state, state.source_versions, end))


def kept_part(journal: Journal) -> tuple[CorpusKept, int] | None:
    """If the first corpus is of an earlier round: its pin, and the index at which that round ended."""
    if (pin := _pin(journal)) is None:
        return None
    later = journal.since(pin)
    ended = next((index for index, entry in enumerate(later) if isinstance(entry, Round)), None)
    return None if ended is None else (pin, len(journal) - len(later) + ended)


def as_it_was(state: State) -> State | None:
    """The state with the cascade and the journal of the first corpus's round, if that is over."""
    if (found := kept_part(state.journal)) is None:
        return None
    pin, ended = found
    view = copy(state.pinned_to(pin.sources))
    view.definition = with_sources(state.definition, state.schema.name, pin.sources)
    view.revisions = tuple(source.revision for source in pin.sources)
    view.prices, view.kept, view.updates = (0.0,) * len(pin.sources), None, None
    view.journal = Journal(state.journal[:ended])
    return view


def with_sources(definition: Definition, schema: str, sources: Sources) -> Definition:
    tiers = tuple(Tier(name=source.name, kind="", version=source.version) for source in sources)
    return evolve(definition, tiers=definition.tiers | {schema: tiers})


def advance_kept(state: State, view: State) -> list[CohortResult] | None:
    """The kept cohorts' results. If they no longer stand as they are, they go back to the study's cascade."""
    pin, written, own = _pin(state.journal), len(view.journal), RequestPlan(view)
    assert pin is not None
    causes = {entry.cause for entry in state.journal.since(pin).all(Round)}
    cohorts = advance_cohorts(view, own, "hold") if causes <= {"kept", "change"} and pin.terms == _terms(state) else []
    refuted = next((each for each in cohorts if each.audit and each.audit.alarm), None)
    is_unchanged = all(isinstance(entry, Restored) for entry in view.journal[written:])
    if cohorts and is_finished(cohorts) and is_unchanged and not refuted:
        return cohorts
    state.journal.append(_pin_to(state, (), pin.spans[0][1]))
    if refuted and (audit := refuted.audit):
        state.journal.append(Violated(start=refuted.cohort.start, audits=audit.done, errors=max(audit.errors)))
        start_epoch(state, "violation")
    elif state.journal.all(Round)[-1].cause == "kept":
        start_epoch(state, "change")
    return None


def _pin(journal: Journal) -> CorpusKept | None:
    pin = stream_entries(journal).last(CorpusKept)
    return pin if pin and pin.sources else None


def _pin_to(state: State, sources: Sources, end: int) -> CorpusKept:
    return CorpusKept(sources=sources, spans=((0, end),), task=task_key(state), terms=_terms(state))


def is_finished(cohorts: Sequence[CohortResult]) -> bool:
    return all(each.progress.settled and not each.owed for each in cohorts if each.cohort.size)


def _terms(state: State) -> str:
    return digest(accepting_terms(state.contracts))
