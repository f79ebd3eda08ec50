"""Rechecking a stream. Its labels and its bound are recomputed from its rules; this checks the rules themselves.

Whoever could choose a rule after seeing which items it would audit could keep errors out of sight.
"""

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from ....core.arrays import Ints
from ....core.evidence import CodedPredictions, Evidence, SchemaEvidence
from ....core.verification import Problem
from ....planning.facts import state_from
from ....planning.standing_rule import from_spans
from ....planning.state import State
from ..stream_entries import Reviewed, StreamRule, stream_entries
from .first_corpus import as_it_was
from .stream import Stream, stream_number

NEVER = 2**62


def check_stream(evidence: Evidence, schema: str) -> Iterator[Problem]:
    state, facts, ids = state_from(evidence, schema), evidence.schemas[schema], evidence.items.ids
    first = len(state.journal) - len(stream_entries(state.journal))
    rules = [
        (entry, i, facts.journal[i].tick)
        for i, entry in enumerate(state.journal)
        if i >= first and isinstance(entry, StreamRule)
    ]
    if not rules:
        return
    audited = _audit_ticks(state, facts)
    labelled = _first_ticks(len(state), [(a.position, a.tick) for a in facts.answers if a.value is not None])
    added, removed = np.array(evidence.items.added), np.array(evidence.items.removed)
    ended = np.minimum(labelled, np.where(removed > 0, removed, NEVER))
    for number, (rule, index, tick) in enumerate(rules, 1):
        name, taken, dropped = f"rule {number} of the stream", from_spans(rule.spans), from_spans(rule.dropped)
        # Items may follow a rule within its tick, as when one call both plans and decides.
        earliest, latest = np.searchsorted(added, tick, "left"), np.searchsorted(added, tick, "right")
        if rule.rule and not earliest <= rule.start <= latest:
            yield Problem("rule", f"{name} is made to cover other items than those that arrived after it")
        if rule.rule and rule.rule.keys != f"stream {stream_number(state)}":
            yield Problem("sample", f"{name} draws its audits with other random keys than the stream's")
        for position in np.r_[taken, dropped][audited[np.r_[taken, dropped]] < tick].tolist():
            yield Problem("rule", f"{name} takes item {ids[position]!r} back, after it was drawn for an audit")
        causeless = dropped[ended[dropped] > tick]
        if state.sharing and len(causeless):  # they may have had a twin's label
            causeless = causeless[~state_from(evidence, schema, before=index).people.labelled[causeless]]
        for position in causeless.tolist():
            yield Problem("sample", f"item {ids[position]!r} was left out of the stream without cause")
    yield from _check_audits(state, audited, ids)


def kept_evidence(evidence: Evidence, schema: str) -> tuple[Evidence, int] | None:
    """The evidence of a first corpus that keeps an earlier cascade's labels, and the index where its round begins."""
    view = as_it_was(state_from(evidence, schema))
    if view is None:
        return None
    facts, predictions = evidence.schemas[schema], []
    for index, source in enumerate(view.source_versions):
        known = np.flatnonzero(view.tiers[index].known)
        answers = view.tiers[index].take(known)
        predictions.append(
            CodedPredictions(
                source=source.name,
                version=source.version,
                positions=known.tolist(),
                codes=answers.label.tolist(),
                confidences=answers.confidence.tolist(),
            )
        )
    then = evolve(
        facts,
        predictions=predictions,
        revisions=list(view.revisions),
        journal=facts.journal[: len(view.journal)],
        kept=[],
    )
    journal = view.journal
    return evolve(evidence, definition=view.definition, schemas={schema: then}), len(journal) - len(journal.round)


def _check_audits(state: State, audited: Ints, ids: list[str]) -> Iterator[Problem]:
    """An item that people were asked to audit must still be an audit, or a review, under the rules as recorded."""
    stream, due = Stream(state), np.zeros(len(state), bool)
    due[stream.accepted.positions[stream.audits]] = True
    due[[position for entry in stream.entries.all(Reviewed) for position in entry.positions]] = True
    if stream_number(state) == 1:  # an earlier stream may have audited the same items
        for position in (stream.start + np.flatnonzero(((audited < NEVER) & ~due)[stream.start :])).tolist():
            yield Problem("sample", f"item {ids[position]!r} was audited, but the stream's rules do not draw it")


def _audit_ticks(state: State, facts: SchemaEvidence) -> Ints:
    """When each item was asked for as an audit. One that people had replied on only got a further opinion."""
    audited = _first_ticks(
        len(state), [(r.position, r.tick) for r in facts.requests if r.purpose == "audit" and r.probability]
    )
    replied = _first_ticks(len(state), [(answer.position, answer.tick) for answer in facts.answers])
    audited[replied <= audited] = NEVER
    return audited


def _first_ticks(size: int, events: list[tuple[int, int]]) -> Ints:
    ticks = np.full(size, NEVER)
    np.minimum.at(ticks, *np.array(events, np.int64).reshape(-1, 2).T)
    return ticks
