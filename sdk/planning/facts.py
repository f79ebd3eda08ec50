"""From a study's stored facts to the planner's State."""

from collections.abc import Iterable, Iterator, Sequence
from weakref import finalize

import numpy as np
from attrs import evolve, frozen

from ..core.arrays import Ints
from ..core.definition import Definition, Schema
from ..core.digest import digest
from ..core.errors import InputError
from ..core.evidence import (
    AnswerFact,
    CodedPredictions,
    Evidence,
    Exclusion,
    ItemHistory,
    RequestFact,
    SchemaEvidence,
    excluded_by,
)
from ..core.records import Annotator, LossPair
from .answered import Answered
from .journal import Journal, from_facts
from .opinions import Opinions, PairLosses
from .pins import RetiredSpan, active_pins, retired_spans, source_versions
from .predicted import ItemProbabilities, Predicted, PredictionBlock, Probabilities
from .random_keys import item_hashes
from .ranking import ABSTAINED
from .review.needs import in_review
from .review.policy import read_journal
from .shared_answers import share_answers
from .sharing.entries import basis_of, linked_items
from .sharing.requests import with_twins_requests
from .state import Corpus, Kept, People, State, Team
from .twins import Twins
from .value_table import ValueTable
from .values import StoredValues


@frozen(kw_only=True, eq=False)
class SchemaFacts:
    """One schema's facts, in the forms that the planner reads."""

    predicted: Predicted
    probabilities: Probabilities
    revisions: Sequence[int]
    retired: Sequence[RetiredSpan]
    kept: Predicted | None
    """The answers of earlier cascades to the items in `retired`."""
    answered: Answered
    unanswered: Sequence[RequestFact]
    """The requests that are open, or that everyone skipped."""
    journal: Journal
    losses: Sequence[LossPair]
    revealed: int
    exclusions: Sequence[Exclusion] = ()


def build_state(
    definition: Definition, schema: Schema, corpus: Corpus, facts: SchemaFacts, annotators: Iterable[Annotator]
) -> tuple[State, StoredValues]:
    assert definition.seed is not None
    answered, sharing = facts.answered, None
    if corpus.twins and (basis := basis_of(definition, schema.name)):
        linked = linked_items(facts.journal, basis, len(corpus.live))
        answered, sharing = share_answers(schema, answered, corpus.twins, linked)
    opinions = Opinions(answered.labels, PairLosses(schema, facts.losses), definition.tolerance(schema))
    values = StoredValues(facts.predicted, answered, opinions, facts.probabilities)
    team = Team(answered=answered, opinions=opinions, exclusions=facts.exclusions, waiting=np.zeros_like(corpus.live))
    skipped = [request.position for request in facts.unanswered if request.state == "skipped"]
    opened = [r.position for r in facts.unanswered if r.state == "open" and r.purpose == "calibration"]
    people = People(
        given=answered.given,
        skipped=np.bincount(np.array(skipped, np.int64), minlength=len(corpus.live)),
        open=np.bincount(np.array(opened, np.int64), minlength=len(corpus.live)),
        tied=answered.tied,
        labelled=answered.labelled,
        read=(answered.first_blind <= facts.revealed) | (answered.ruled & (answered.given > 0)),
        shared=np.zeros_like(corpus.live),
        skipped_requests=len(skipped),
    )
    tiers = definition.tiers.get(schema.name, ())
    state = State(
        definition=definition,
        schema=schema,
        seed=definition.seed,
        corpus=corpus,
        tiers=facts.predicted.tiers,
        prices=facts.predicted.prices,
        cascade=digest([(tier.name, tier.version) for tier in tiers], list(facts.revisions)),
        revisions=tuple(facts.revisions),
        people=with_twins_requests(people, sharing, corpus.live) if sharing else people,
        sharing=sharing,
        is_revealed=facts.revealed > 0,
        values=values,
        team=team,
        journal=Journal(facts.journal),
        profiles={person.name: person.profile for person in annotators},
    )
    if facts.kept:
        earlier = StoredValues(facts.kept, answered, opinions)
        state.kept = Kept.of(facts.retired, len(state), facts.kept.tiers, earlier)
    read_journal(state)
    return state, values


def state_from(evidence: Evidence, schema: str, before: int | None = None) -> State:
    """A schema's State now or, given an index into its journal, just before that entry was made."""
    if id(evidence) not in _HISTORIES:
        _HISTORIES[id(evidence)] = _Items(evidence.items), {}
        finalize(evidence, _HISTORIES.pop, id(evidence))
    items, histories = _HISTORIES[id(evidence)]
    if schema not in histories:
        histories[schema] = _History(evidence, schema, items)
    return histories[schema].state(evidence, before)


class _Items:
    """The items' history as arrays, which all schemas share."""

    def __init__(self, items: ItemHistory) -> None:
        self.hashes, self.groups = item_hashes(items.ids, items.previous), items.groups
        self.added, self.removed, self.previous = (
            np.asarray(column, np.int64) for column in (items.added, items.removed, items.previous)
        )
        self.copies, self.originals = np.array(items.copies, np.int64), np.array(items.originals, np.int64)

    def corpus_at(self, tick: int) -> Corpus:
        size = int(np.searchsorted(self.added, tick, side="right"))
        removed = self.removed[:size]
        groups: dict[str, Sequence[str]] = {name: column[:size] for name, column in self.groups.items()}
        twins = Twins.of(self.copies, self.originals, size)
        return Corpus(self.hashes[:size], (removed == 0) | (removed > tick), self.previous[:size], groups, twins)


class _History:
    """What all of one schema's earlier states share, since `verify` asks for many of them."""

    def __init__(self, evidence: Evidence, schema: str, items: _Items) -> None:
        facts, size = evidence.schemas[schema], len(evidence.items.ids)
        self.schema, self.items = evidence.definition.schema(schema), items
        table = ValueTable(facts.values)
        self.predicted = Predicted(table, size, [[_block(facts, given)] for given in facts.predictions])
        self.journal = from_facts(facts.journal)
        current = source_versions(evidence.definition.tiers.get(schema, ()), facts.revisions)
        self.retired = retired_spans(active_pins(self.journal), size, current)
        self.kept = Predicted(table, size, [[_block(facts, given) for given in tier] for tier in facts.kept])
        self.unanswered = [request for request in facts.requests if request.state in ("open", "skipped")]
        self.closed = _closing_ticks(self.unanswered, facts.answers, evidence.items.removed)
        self.answer_ticks = np.array([answer.tick for answer in facts.answers], np.int64)
        self._answered = (-1, Answered.none())

    def state(self, evidence: Evidence, before: int | None) -> State:
        facts = evidence.schemas[self.schema.name]
        tick = evidence.tick if before is None else facts.journal[before].tick
        corpus = self.items.corpus_at(tick)
        size = len(corpus.live)
        then = SchemaFacts(
            predicted=self.predicted.extended(size),
            probabilities=lambda tier, positions: _probabilities(facts.predictions[tier], positions),
            revisions=facts.revisions,
            retired=self.retired,
            kept=self.kept.extended(size) if self.retired else None,
            answered=self._answered_at(evidence, tick, size),
            unanswered=[self._request_at(request, tick) for request in self.unanswered if request.tick <= tick],
            journal=Journal(self.journal[:before]),
            losses=facts.losses,
            revealed=facts.revealed,
            exclusions=[each for each in evidence.exclusions if each.tick <= tick],
        )
        state = build_state(evidence.definition, self.schema, corpus, then, evidence.annotators)[0]
        assert state.team is not None
        state.team.waiting = in_review(state)
        return state

    def _request_at(self, request: RequestFact, tick: int) -> RequestFact:
        """One that was skipped or removed later was still open."""
        return evolve(request, state="open") if self.closed[request.serial] > tick else request

    def _answered_at(self, evidence: Evidence, tick: int, size: int) -> Answered:
        """States are mostly asked for in order, so it goes on from the last one if it can."""
        last, answered = self._answered
        excluded = excluded_by(each for each in evidence.exclusions if each.tick <= tick)
        if last > tick or answered.excluded != excluded:
            last, answered = -1, Answered.none(excluded)
        answers = evidence.schemas[self.schema.name].answers
        later = np.flatnonzero((last < self.answer_ticks) & (self.answer_ticks <= tick)).tolist()
        self._answered = tick, answered.extended(self.schema, size, [answers[index] for index in later])
        return self._answered[1]


def _block(facts: SchemaEvidence, given: CodedPredictions) -> PredictionBlock:
    positions, codes = np.asarray(given.positions, np.int64), np.asarray(given.codes, np.int64)
    if len(codes) and not ABSTAINED <= codes.min() <= codes.max() < len(facts.values):
        raise InputError(f"an answer of {given.source} is none of the evidence's values")
    return PredictionBlock(positions, codes, facts.values, np.asarray(given.confidences, float), given.usd)


def _probabilities(given: CodedPredictions, positions: Ints) -> Iterator[ItemProbabilities]:
    if column := given.probabilities:
        for row in np.flatnonzero(np.isin(given.positions[: len(column)], positions)).tolist():
            if (shares := column[row]) is not None:
                yield given.positions[row], shares


def _closing_ticks(
    requests: Sequence[RequestFact], answers: Sequence[AnswerFact], removed: Sequence[int]
) -> dict[int, int]:
    """By serial: when a request was last skipped or, if nobody replied on its item, when that was removed."""
    skips = {answer.request: answer.tick for answer in answers if answer.value is None}
    replied = {answer.position for answer in answers}
    return {r.serial: skips.get(r.serial, 0) if r.position in replied else removed[r.position] for r in requests}


_HISTORIES: dict[int, tuple[_Items, dict[str, _History]]] = {}
