"""Deciding on items as they arrive, by the rule that the planner left in force. It costs the same at any size.

The planner's next pass comes to the same decisions from the journal, so none of them is a fact of its own.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from attrs import evolve, frozen
from sqlalchemy import bindparam, select

from ..core.arrays import Floats, Ints, Keys
from ..core.codec import from_json
from ..core.definition import Schema
from ..core.errors import ConflictError, InputError
from ..core.records import Decisions, ItemBatch, ItemWork, LabelColumns, LabelPage, Predictions, Purpose
from ..planning.predicted import Predicted, PredictionBlock
from ..planning.random_keys import id_hashes, random_keys, renew_hashes
from ..planning.ranking import Placement
from ..planning.standing_rule import RuleInForce, StandingRule
from .blocks import answers_to
from .edits import Edits
from .items import add_if_new, add_items, versions_of
from .labels import label_columns, reveals
from .ledger import Ledger, chunks, dumps, mine
from .predictions import checked_block, insert_block, tier_of
from .requests import queue_of
from .summary import FIRST_ACCEPTED, RULE, Counts, load_counts, read_note, save_counts, spare_budget, write_cells
from .tables import requests

OUTGROWN = 2000
"""A rule is planned anew once it has decided this many items, and a quarter as many as came before."""

_ASKED = select(requests.c.position).where(
    mine(requests, schema=True),
    requests.c.position.in_(bindparam("positions", expanding=True)),
    requests.c.state != "withdrawn",
)


@frozen(kw_only=True, eq=False)
class Arrival:
    """A client's batch as it is stored. Its items stand in rows, by rising position."""

    page: LabelPage
    hashes: Keys
    index: Ints
    """For each row, the item's index in the batch."""
    is_new: bool
    """Whether all were stored just now, and so have no prediction, request or label."""

    @classmethod
    def of(cls, ledger: Ledger, batch: ItemBatch, is_new: bool) -> "Arrival":
        count, end = len(batch.ids), ledger.head.positions
        if is_new:
            page = LabelPage(positions=list(range(end - count, end)), ids=batch.ids, rows=batch.rows, labels={}, tick=0)
            return cls(page=page, hashes=id_hashes(batch.ids), index=np.arange(count), is_new=True)
        versions = _versions(ledger, batch)
        index = np.argsort([own[-1].position for own in versions])
        items = [versions[row][-1] for row in index.tolist()]
        ids, rows = [item.id for item in items], [item.row for item in items]
        page = LabelPage(positions=[item.position for item in items], ids=ids, rows=rows, labels={}, tick=0)
        hashes = id_hashes(ids).copy()
        for row, own in enumerate(versions[row] for row in index.tolist()):
            if len(own) > 1:
                hashes[row] = renew_hashes(np.repeat(hashes[row], len(own)), np.arange(len(own)) - 1)[-1]
        return cls(page=page, hashes=hashes, index=index, is_new=False)


def decide(
    ledger: Ledger,
    batch: ItemBatch,
    versions: Mapping[str, Sequence[str]],
    offered: Sequence[Predictions],
    plan: Callable[[Literal["hold", "auto"]], object],
) -> Decisions:
    """It first has the planner take in new audits, which may stop acceptance, and renew a rule that is outgrown."""
    head = ledger.head
    _check_versions(ledger, versions)
    if head.pilot is not None:
        raise ConflictError("a pilot decides on nothing; run the study without a pilot first")
    if head.wants_pass or head.positions - head.planned_positions >= max(OUTGROWN, head.planned_positions // 4):
        plan("auto")
    is_new = add_if_new(ledger, batch)
    if not is_new and ((added := add_items(ledger, [batch], from_sheet=False)).edited or added.restored):
        plan("hold")
    arrival = Arrival.of(ledger, batch, is_new)
    labels, work, needs_run = {}, [], bool(head.todo.get("losses"))
    for schema in ledger.definition.schemas:
        decider = SchemaDecider(ledger, schema, arrival)
        labels[schema.name], own = decider.decide([given for given in offered if given.schema == schema.name])
        work += own
        needs_run |= decider.needs_run(labels[schema.name])
    page = evolve(arrival.page, labels=labels, tick=head.tick)
    if not arrival.is_new and reveals(ledger, page):
        head.revealed = head.tick
    return Decisions(page=page, rows=np.argsort(arrival.index).tolist(), work=work, needs_run=needs_run)


def _check_versions(ledger: Ledger, versions: Mapping[str, Sequence[str]]) -> None:
    if ledger.definition.source_versions != {schema: list(own) for schema, own in versions.items()}:
        raise ConflictError("the study's cascade has changed since this process opened it; restart with the new one")


def rule_in_force(ledger: Ledger, schema: str, counts: Counts) -> RuleInForce | None:
    if not (mark := counts.notes.get(RULE)):
        return None
    cached = ledger.cache.get((RULE, schema))
    if cached is None or cached[0] != mark:
        cached = ledger.cache[RULE, schema] = mark, from_json(read_note(ledger, schema, RULE), RuleInForce)
    rule: RuleInForce = cached[1]
    return rule


class SchemaDecider:
    def __init__(self, ledger: Ledger, schema: Schema, arrival: Arrival) -> None:
        self.ledger, self.schema, self.arrival = ledger, schema, arrival
        self.tiers = ledger.definition.tiers.get(schema.name, ())
        self.counts = load_counts(ledger, schema.name)
        self.in_force = rule_in_force(ledger, schema.name, self.counts)
        self._positions = np.array(arrival.page.positions, np.int64)

    def decide(self, offered: Sequence[Predictions]) -> tuple[LabelColumns, list[ItemWork]]:
        """The items' labels, and the answers that some of them still lack."""
        labels = self._labels()
        if not (self.in_force and self.in_force.rule.delivers and len(rows := self._undecided(labels, self.in_force))):
            return labels, []
        predicted, placement = self._route(self.in_force.rule, rows, offered)
        self._resolve(self.in_force.rule, rows, predicted, placement, labels)
        save_counts(self.ledger, self.schema.name, self.counts)
        tiers = sorted(set(placement.wants.tolist()) - {-1})
        return labels, [ItemWork(self.schema.name, tier, rows[placement.wants == tier].tolist()) for tier in tiers]

    def needs_run(self, labels: LabelColumns) -> bool:
        """Whether a run may bring a rule for the pending items. While it waits for people, runs get ever rarer."""
        head, contracts = self.ledger.head, self.ledger.definition.contracts_on(self.schema.name)
        if self.in_force or all(labels.origins) or not any(contract.accepts for contract in contracts):
            return False
        has_grown = 10 * (head.positions - head.planned_positions) >= head.positions
        is_stuck = not self.counts.open.get("calibration") and not head.is_planned and head.is_pass_cheap
        return any(head.todo.values()) or head.due or has_grown or is_stuck

    def _labels(self) -> LabelColumns:
        if not self.arrival.is_new:
            return label_columns(self.ledger, self.schema, self.arrival.page.positions)
        empty: list[Any] = [None] * len(self._positions)
        return LabelColumns(empty[:], ["pending"] * len(empty), empty[:], empty[:], empty[:], empty[:])

    def _undecided(self, labels: LabelColumns, in_force: RuleInForce) -> Ints:
        """The rows of the items that the rule governs, and that have neither a label nor a request."""
        positions = self.arrival.page.positions
        if self.arrival.is_new:
            return np.arange(len(positions))
        pending = {at for at, status in zip(positions, labels.statuses, strict=True) if status.startswith("pending")}
        for some in chunks(sorted(pending)):
            pending -= set(self.ledger.run(_ASKED, in_schema=self.schema.name, positions=some).scalars())
        return np.flatnonzero([at in pending and in_force.governs(at) for at in positions])

    def _route(self, rule: StandingRule, rows: Ints, offered: Sequence[Predictions]) -> tuple[Predicted, Placement]:
        """Take the items through the tiers, storing those of the offered answers that they reach.

        Both results run over `rows`.
        """
        ties, count = self._keys(rows, "tie"), len(self.tiers)
        by_tier = {self.tiers.index(tier_of(self.ledger, given)): given for given in offered}
        predicted = Predicted.of(self.schema, len(rows), [self._stored(tier, rows) for tier in range(count)])
        for tier, given in sorted(by_tier.items()):
            lacks = rule.ranking.place(predicted.tiers, ties).wants == tier if tier else ~predicted.tiers[0].known
            if len(reached := np.flatnonzero(lacks)):
                block = evolve(self._store(tier, given, rows[reached]), positions=reached)
                predicted = predicted.extended(len(rows), [[block] * (other == tier) for other in range(count)])
        return predicted, rule.ranking.place(predicted.tiers, ties)

    def _stored(self, tier: int, rows: Ints) -> list[PredictionBlock]:
        if self.arrival.is_new:
            return []
        block = answers_to(self.ledger, self.schema.name, self.tiers[tier], self._positions[rows])
        return [evolve(block, positions=np.searchsorted(self._positions[rows], block.positions))]

    def _store(self, tier: int, given: Predictions, rows: Ints) -> PredictionBlock:
        size, index = len(self._positions), self.arrival.index[rows]
        if given.positions != list(range(size)):
            raise InputError(f"source {given.source!r}: answers that come with a batch must cover it, in its order")
        block = evolve(checked_block(self.schema, given, size).take(index), positions=self._positions[rows])
        insert_block(self.ledger, self.tiers[tier], given, block, index.tolist(), revision=0)
        self.counts.reached[tier] += len(rows)
        return block

    def _resolve(
        self, rule: StandingRule, rows: Ints, predicted: Predicted, placement: Placement, labels: LabelColumns
    ) -> None:
        rates, humans = rule.band(placement).rate, self.ledger.definition.humans
        audited = self._keys(rows, rule.keys) < rates
        probed = self._keys(rows, "probe") < rule.probe_rate if rule.probe_rate else np.zeros(len(rows), bool)
        codes, asked = {}, list[tuple[int, Purpose, float | None, Any]]()
        for index in np.flatnonzero(placement.wants < 0).tolist():
            row, tier, rate = int(rows[index]), int(placement.tier[index]), float(rates[index])
            position, value = self.arrival.page.positions[row], predicted.value(tier, index)
            if rate < 1 and audited[index]:
                asked.append((position, "audit", rate if rule.withholds_audits else None, None))
            if rate < 1 and not (audited[index] and rule.withholds_audits):
                codes[position] = FIRST_ACCEPTED + 2 * tier + 1
                self._deliver(labels, row, tier, value, float(predicted.tiers[tier].confidence[index]))
            elif rate == 1 and probed[index]:
                asked.append((position, "calibration", rule.probe_rate, None))
            elif rate == 1 and humans.fill_in:
                is_shown = humans.verify and tier >= 0
                asked.append(
                    (position, "verify", None, dumps(value)) if is_shown else (position, "fill_in", None, None)
                )
        write_cells(self.ledger, self.schema.name, "resolution", codes)
        self._ask(asked)

    def _deliver(self, labels: LabelColumns, row: int, tier: int, value: Any, confidence: float) -> None:
        self.counts.codes[FIRST_ACCEPTED + 2 * tier + 1] += 1
        labels.values[row], labels.confidences[row] = value, confidence
        labels.statuses[row], labels.origins[row] = "accepted_uncertified", "machine"
        labels.sources[row], labels.versions[row] = self.tiers[tier].name, self.tiers[tier].version

    def _ask(self, asked: list[tuple[int, Purpose, float | None, Any]]) -> None:
        """Open requests as far as the budget goes, the first in line first."""
        ledger, rows = self.ledger, []
        if asked and (left := spare_budget(ledger)) is not None:
            asked = sorted(asked, key=lambda request: queue_of(*request[1:3]))[:left]
        for position, purpose, chance, suggestion in asked:
            ledger.head.requests += 1
            what = (ledger.head.requests, self.schema.name, position, purpose, "open", queue_of(purpose, chance))
            rows.append((*what, chance, suggestion, ledger.tick()))
            self.counts.open[purpose] = self.counts.open.get(purpose, 0) + 1
        ledger.insert(requests, "serial schema position purpose state queue probability suggestion tick", rows)

    def _keys(self, rows: Ints, stream: str) -> Floats:
        name = self.ledger.definition.draw_name(self.schema.name)
        return random_keys(self.arrival.hashes[rows], self.ledger.seed, name, stream)


def _versions(ledger: Ledger, batch: ItemBatch) -> list[list[Any]]:
    """Each item's stored versions. An id that is a digest of the content may be stored with other line ends."""
    edits, found = Edits(ledger.definition.fields), versions_of(ledger, batch.ids)
    return [
        found.get(item_id) or next(iter(versions_of(ledger, edits.other_ids(item_id, row)).values()))
        for item_id, row in zip(batch.ids, batch.rows, strict=True)
    ]
