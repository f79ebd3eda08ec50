"""Loading one schema's facts, and the planner's State from them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import orjson
from attrs import evolve, frozen
from sqlalchemy import bindparam, func, select, text

from ..core.codec import from_json, to_json
from ..core.definition import Schema
from ..core.digest import digest
from ..core.errors import InputError
from ..core.evidence import JournalFact, RequestFact
from ..core.identity import identity
from ..core.records import LossPair
from ..planning.facts import SchemaFacts, build_state
from ..planning.journal import Entry, Round, to_fact
from ..planning.rounds import round_key
from ..planning.state import Corpus, State
from ..planning.values import StoredValues
from .annotators import list_annotators
from .blocks import stored_probabilities
from .fact_cache import FactCache, current_facts, keep_facts
from .items import load_corpus, rows_at
from .ledger import Ledger, dumps, mine
from .requests import view
from .tables import answers, item_keys, journal, losses, requests

_REQUESTS = select(*requests.c["serial", "position", "purpose", "state", "probability", "tick", "is_review"]).where(
    mine(requests, schema=True)
)
_UNANSWERED = _REQUESTS.where(text("state IN ('open', 'skipped')"))
_BATCHES = select(item_keys.c.first).where(mine(item_keys), item_keys.c.first >= bindparam("start")).limit(10)
_LOSSES = select(losses.c.pair).where(mine(losses, schema=True)).order_by(losses.c.key)


@frozen(eq=False)
class Loaded:
    state: State
    values: StoredValues
    facts: SchemaFacts
    cache: FactCache

    @property
    def new_entries(self) -> list[Entry]:
        """What the planner has appended to the journal."""
        return self.state.journal[len(self.facts.journal) :]


def load(ledger: Ledger, schema: Schema, corpus: Corpus | None = None) -> Loaded:
    """A caller that loads several schemas gives the `corpus`, so that it is read once."""
    corpus = load_corpus(ledger) if corpus is None else corpus
    cache = current_facts(ledger, schema)
    facts = SchemaFacts(
        predicted=cache.predicted,
        probabilities=stored_probabilities(ledger, schema.name),
        revisions=cache.revisions,
        retired=cache.retired,
        kept=cache.kept,
        answered=cache.answered,
        unanswered=load_requests(ledger, schema.name, unanswered=True),
        journal=cache.journal,
        losses=load_losses(ledger, schema),
        revealed=ledger.head.revealed,
        exclusions=ledger.head.exclusion_facts,
    )
    state, values = build_state(ledger.definition, schema, corpus, facts, list_annotators(ledger))
    values.computed = cache.losses
    if state.kept and isinstance(state.kept.values, StoredValues):
        state.kept.values.computed = cache.kept_losses
    state.memo, state.updates = dict(cache.memo), cache.updates
    state.batches_since = partial(_batches_since, ledger)
    state.labelled_on = partial(_labelled_on, ledger, schema.name)
    if (last := state.journal.last(Round)) and last.key != round_key(state):
        _mark_examples(ledger, state)
    return Loaded(state, values, facts, cache)


def load_requests(ledger: Ledger, schema: str, unanswered: bool = False) -> list[RequestFact]:
    rows = ledger.run(_UNANSWERED if unanswered else _REQUESTS, in_schema=schema)
    found: list[tuple[Any, ...]] = sorted((*row[:-1], bool(row.is_review)) for row in rows)
    return [RequestFact(*row) for row in found]


def load_journal(ledger: Ledger, schema: str) -> list[JournalFact]:
    query = select(*journal.c["kind", "body", "tick"]).where(mine(journal, schema=True)).order_by(journal.c.id)
    return [JournalFact(kind, orjson.loads(body), tick) for kind, body, tick in ledger.run(query, in_schema=schema)]


def load_losses(ledger: Ledger, schema: Schema) -> list[LossPair]:
    pairs = ledger.run(_LOSSES, in_schema=_version(schema)).scalars() if schema.client_loss else ()
    return [from_json(pair, LossPair) for pair in pairs]


def save_journal(ledger: Ledger, loaded: Loaded) -> None:
    """Store the new entries. Only then may later passes rely on what this one worked out."""
    facts = [to_fact(entry, ledger.tick()) for entry in loaded.new_entries]
    rows = [(loaded.state.schema.name, fact.kind, dumps(fact.body), fact.tick) for fact in facts]
    ledger.insert(journal, "schema kind body tick", rows)
    keep_facts(ledger, loaded.state.schema, evolve(loaded.cache, memo=dict(loaded.state.memo)))


def store_losses(ledger: Ledger, pairs: Sequence[LossPair]) -> None:
    for pair in pairs:
        if pair.loss is not None and not 0 <= pair.loss <= 1:
            raise InputError(f"schema {pair.schema!r}: its loss must be from 0 to 1, and is {pair.loss!r}")
        version, key = _version(ledger.definition.schema(pair.schema)), digest(pair.a, pair.b)
        query = select(losses.c.key).where(mine(losses, schema=True), losses.c.key == key)
        if not ledger.run(query, in_schema=version).first():
            ledger.insert(losses, "schema key pair", [(version, key, to_json(pair))])
            ledger.tick()


def _version(schema: Schema) -> str:
    """Losses are kept for each version of a schema."""
    return digest(identity(schema))


def _batches_since(ledger: Ledger, position: int) -> int:
    return len(ledger.run(_BATCHES, start=position).all())


def _labelled_on(ledger: Ledger, schema: str, position: int) -> str:
    query = select(func.min(answers.c.at)).where(mine(answers, schema=True), answers.c.position == position)
    at = ledger.run(query, in_schema=schema).scalar()
    return datetime.fromtimestamp(at, UTC).date().isoformat() if at else ""


def _mark_examples(ledger: Ledger, state: State) -> None:
    """A tested item that turns up as an example in a prompt has been read, so the cascade needs a fresh sample."""
    examples = {text for tier in ledger.definition.tiers.get(state.schema.name, ()) for text in tier.examples}
    if not examples:
        return
    rows, dev = rows_at(ledger, np.flatnonzero(state.people.given).tolist()), state.dev
    shown = {
        position: {value for value in view(*row, ledger.definition.fields).values() if isinstance(value, str)}
        for position, row in rows.items()
    }
    examples -= {text for position, texts in shown.items() if dev[position] for text in texts}
    state.people.read[[position for position, texts in shown.items() if texts & examples]] = True
