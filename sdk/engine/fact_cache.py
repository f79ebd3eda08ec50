"""One schema's facts, kept in memory between passes of the planner, so that a pass reads only the rows that are new.

Facts are only ever appended, but for a change of the definition, which starts the cache afresh. A cache is never
changed once it is shared: each pass extends a copy, and the ledger shares that when its transaction has committed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from attrs import evolve, field, frozen
from sqlalchemy import bindparam, func, select

from ..core.arrays import Bools, Floats, Ints
from ..core.definition import Schema
from ..core.evidence import AnswerFact, JournalFact
from ..planning.answered import Answered
from ..planning.journal import Journal, from_facts
from ..planning.pins import RetiredSpan, active_pins, retired_spans, source_versions
from ..planning.predicted import Predicted, resized
from ..planning.sharing.entries import Shared
from ..planning.values import NOT_COMPUTED
from .blocks import blocks_after, kept_blocks, merged_in_parts, positions_in, sizes
from .ledger import Ledger, mine
from .predictions import stamp_of
from .tables import IS_VALID_OR_SKIP, answers, definitions, journal
from .twins import load_twins

ANSWERS = select(*answers.c["id", "position", "request", "annotator", "value", "blind", "tick", "role"]).where(
    IS_VALID_OR_SKIP
)
_ENTRIES = select(*journal.c["id", "kind", "body", "tick"])
_DEFINED = select(func.max(definitions.c.tick)).where(mine(definitions))


def _queries(query: Any, table: Any) -> tuple[Any, Any]:
    """For all of a schema's rows, and for those past an id. The sum keeps the second off the schema's whole index."""
    newer = table.c.id > bindparam("after"), table.c.study + 0 == bindparam("in_study")
    return query.where(mine(table, schema=True)), query.where(*newer, table.c.schema == bindparam("in_schema"))


_ANSWERS, _JOURNAL = _queries(ANSWERS, answers), _queries(_ENTRIES, journal)


@frozen(kw_only=True, eq=False)
class FactCache:
    basis: tuple[Any, ...]
    """What must be the same for it to be extended."""
    tick: int = 0
    last_ids: dict[object, int] = field(factory=dict)
    """The newest row read: of `answers`, of `journal`, and of each tier's predictions."""
    predicted: Predicted
    revisions: tuple[int, ...]
    unchecked: Sequence[Bools]
    """By tier: recorded answers that were read before their file or row last changed."""
    answered: Answered = field(factory=Answered.none)
    journal: Journal = field(factory=Journal)
    retired: Sequence[RetiredSpan] = ()
    kept: Predicted | None = None
    losses: Floats = field(factory=lambda: np.zeros((0, 0)))
    """By tier and position, as far as they are computed. Passes fill it in."""
    kept_losses: Floats = field(factory=lambda: np.zeros((0, 0)))
    updates: Ints = field(factory=lambda: np.zeros(0, np.int64))
    """By position: a count that rises with each answer and each prediction."""
    memo: dict[object, Any] = field(factory=dict)


def current_facts(ledger: Ledger, schema: Schema) -> FactCache:
    tiers = ledger.definition.tiers.get(schema.name, ())
    stamps = [stamp_of(ledger, tier) for tier in tiers]
    basis = (ledger.study, ledger.seed, ledger.run(_DEFINED).scalar(), stamps, ledger.head.exclusion_facts)
    cache: FactCache | None = ledger.recall(("facts", schema.name))
    if cache is None or cache.basis != basis or cache.tick > ledger.head.tick:
        nothing = Predicted.of(schema, 0, [()] * len(tiers))
        cache = FactCache(
            basis=basis,
            answered=Answered.none(ledger.head.excluded),
            predicted=nothing,
            revisions=(0,) * len(tiers),
            unchecked=[t.known for t in nothing.tiers],
        )
    cache = evolve(cache, tick=ledger.head.tick, last_ids=dict(cache.last_ids))
    cache, predicted = _with_predictions(ledger, schema, cache, stamps)
    later = answer_facts(_new_rows(ledger, schema, cache, "answers", _ANSWERS))
    rows = _new_rows(ledger, schema, cache, "journal", _JOURNAL)
    size, touched = ledger.head.positions, np.array([answer.position for answer in later], np.int64)
    entries = from_facts(JournalFact(k, orjson.loads(b), t) for _, k, b, t in rows)
    if twins := load_twins(ledger):
        linked = [position for entry in entries.all(Shared) for position in entry.positions]
        touched = np.r_[touched, twins.with_twins_in(touched), np.array(linked, np.int64)]
    cache = evolve(
        cache,
        answered=cache.answered.extended(schema, size, later),
        journal=Journal(cache.journal + entries),
        losses=_forgetting(cache.losses, len(tiers), size, np.r_[touched, predicted]),
        updates=resized(cache.updates, size),
    )
    cache.updates[np.r_[touched, predicted]] += 1
    return keep_facts(ledger, schema, _with_kept(ledger, schema, cache, touched))


def keep_facts(ledger: Ledger, schema: Schema, cache: FactCache) -> FactCache:
    ledger.remember(("facts", schema.name), cache)
    return cache


def answer_facts(rows: Sequence[Any]) -> list[AnswerFact]:
    """From rows of `ANSWERS`, in the order given."""
    return [
        AnswerFact(position, request, annotator, value and orjson.loads(value), blind, tick, role)
        for _, position, request, annotator, value, blind, tick, role in sorted(map(tuple, rows))
    ]


def _new_rows(ledger: Ledger, schema: Schema, cache: FactCache, table: str, queries: tuple[Any, Any]) -> list[Any]:
    after = cache.last_ids.get(table, 0)
    query, more = (queries[1], {"after": after}) if after else (queries[0], {})
    rows = sorted(map(tuple, ledger.run(query, in_schema=schema.name, **more)))
    cache.last_ids[table] = rows[-1][0] if rows else after
    return rows


def _with_predictions(
    ledger: Ledger, schema: Schema, cache: FactCache, stamps: Sequence[str | None]
) -> tuple[FactCache, Ints]:
    """Also returns the positions of the new predictions."""
    size, blocks, revisions, unchecked = ledger.head.positions, [], [], []
    positions = [np.zeros(0, np.int64)]
    for index, tier in enumerate(ledger.definition.tiers.get(schema.name, ())):
        rows = blocks_after(ledger, schema.name, tier, cache.last_ids.get(index, 0))
        blocks.append(merged_in_parts(rows))
        revisions.append(max([cache.revisions[index], *(row.revision for row in rows)]))
        unchecked.append(resized(cache.unchecked[index], size))
        if rows:
            cache.last_ids[index] = rows[-1].id
            outdated = np.array([row.stamp != stamps[index] for row in rows])
            positions.append(positions_in(rows))
            unchecked[-1][positions[-1]] = np.repeat(outdated, sizes(rows))
    predicted = cache.predicted.extended(size, blocks)
    cache = evolve(cache, predicted=predicted, revisions=tuple(revisions), unchecked=unchecked)
    return cache, np.concatenate(positions)


def _with_kept(ledger: Ledger, schema: Schema, cache: FactCache, touched: Ints) -> FactCache:
    size, current = (
        ledger.head.positions,
        source_versions(ledger.definition.tiers.get(schema.name, ()), cache.revisions),
    )
    if not (retired := retired_spans(active_pins(cache.journal), size, current)):
        return evolve(cache, retired=(), kept=None)
    if cache.kept and retired == cache.retired:
        kept, losses = cache.kept.extended(size), cache.kept_losses
    else:
        blocks = [[block for _, block in tier] for tier in kept_blocks(ledger, schema.name, retired)]
        kept, losses = Predicted.of(schema, size, blocks), np.zeros((0, 0))
    return evolve(cache, retired=retired, kept=kept, kept_losses=_forgetting(losses, len(kept.tiers), size, touched))


def _forgetting(losses: Floats, tiers: int, size: int, touched: Ints) -> Floats:
    """A copy for this many positions, without the losses of the items that have new facts."""
    copy = np.full((tiers, size), NOT_COMPUTED)
    copy[: losses.shape[0], : losses.shape[1]] = losses
    copy[:, touched] = NOT_COMPUTED
    return copy
