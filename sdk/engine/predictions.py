"""Storing predictions, and listing the items that a tier has yet to answer."""

import numpy as np
from attrs import evolve
from sqlalchemy import func, select

from ..core.definition import Schema, Tier
from ..core.digest import canonical, digest
from ..core.errors import ConflictError, InputError
from ..core.learning import LEARNER
from ..core.records import Predictions, Results, WorkPage
from ..planning.predicted import PredictionBlock
from .blocks import answers_to, blocks_between
from .given_up import still_given_up
from .items import live_page, page_at
from .ledger import OF_SOURCE, Ledger, dumps
from .summary import read_column
from .tables import predictions


def store_predictions(ledger: Ledger, given: Predictions, results: Results) -> bool:
    """Store the new answers among some of the results' predictions. Returns whether a stored answer has changed."""
    schema, tier = ledger.definition.schema(given.schema), tier_of(ledger, given)
    if not given.positions:
        return False
    block = checked_block(schema, given, ledger.head.positions)
    start, end, stamp = int(block.positions.min()), int(block.positions.max()) + 1, stamp_of(ledger, tier)
    settled, reread = np.zeros(end - start, bool), False
    for row in blocks_between(ledger, schema.name, tier, start, end):
        positions = np.frombuffer(row.positions, "<i4")
        settled[positions[(start <= positions) & (positions < end)] - start] = row.stamp == stamp
        reread |= row.stamp != stamp
    if results.retried:
        replaceable = np.fromiter(still_given_up(ledger, schema.name, tier), int)
        settled[replaceable[(start <= replaceable) & (replaceable < end)] - start] = False
        reread = True
    # The first answer stands: a second one could swap a label that has been tested.
    new = np.flatnonzero(~settled[block.positions - start])
    if not len(new):
        return False
    block = block.take(new)
    changed = reread and _differs(answers_to(ledger, schema.name, tier, np.unique(block.positions)), block)
    revision = _next_revision(ledger, schema, tier) if changed else 0
    insert_block(ledger, tier, given, block, new.tolist(), revision, results.given_up)
    if changed and tier.kind != LEARNER:
        outdate_learner(ledger, schema.name)
    return changed


def outdate_learner(ledger: Ledger, schema: str) -> None:
    """Have the schema's learner answer every item again, since its training or what it reads has changed."""
    for tier in ledger.definition.tiers.get(schema, ()):
        if tier.kind == LEARNER:
            ledger.head.learner_ticks[tier.version] = ledger.tick()


def insert_block(
    ledger: Ledger,
    tier: Tier,
    given: Predictions,
    block: PredictionBlock,
    rows: list[int],
    revision: int,
    given_up: str | None = None,
) -> None:
    """Store a block that holds these rows of the given predictions."""
    span = int(block.positions.min()), int(block.positions.max())
    place = (given.schema, tier.name, tier.version, revision, ledger.tick(), *span, stamp_of(ledger, tier))
    content = (block.positions.astype("<i4").tobytes(), block.codes.astype("<i4").tobytes(), dumps(block.values))
    rest = (block.confidences.astype("<f8").tobytes(), given.usd * len(rows) / len(given.positions))
    extras = [dumps([column[row] for row in rows]) if column else None for column in (given.probabilities, given.notes)]
    ledger.insert(
        predictions,
        "schema source version revision tick first last stamp positions codes labels confidences "
        "usd probabilities notes given_up",
        [(*place, *content, *rest, *extras, given_up)],
    )


def tier_of(ledger: Ledger, given: Predictions) -> Tier:
    for tier in ledger.definition.tiers.get(given.schema, ()):
        if (tier.name, tier.version) == (given.source, given.version):
            return tier
    raise ConflictError(f"source {given.source!r} has changed in the study since this run began; run it again")


def work_page(ledger: Ledger, schema: str, tier: int, after: int, limit: int) -> WorkPage:
    wanted = np.frombuffer(read_column(ledger, schema, f"wanted {tier}", after + 1, ledger.head.positions), "u1")
    positions = (np.flatnonzero(wanted)[:limit] + after + 1).tolist()
    if positions and positions[-1] - positions[0] < len(positions):
        page = live_page(ledger, positions[0] - 1, limit, positions[-1])
        if page[0]:
            return WorkPage(*page)
    return WorkPage(*page_at(ledger, positions))


def stamp_of(ledger: Ledger, tier: Tier) -> str | None:
    """A recorded answer, or a learner's, that was stored under another stamp is asked for again."""
    if tier.kind == LEARNER:
        return str(ledger.head.learner_ticks.get(tier.version, 0))
    return None if tier.stamp is None else digest(tier.stamp, ledger.head.row_updates)


def checked_block(schema: Schema, given: Predictions, items: int) -> PredictionBlock:
    """The predictions in canonical form, if they are valid answers to so many items."""
    columns = (given.values, given.confidences, given.probabilities or given.values, given.notes or given.values)
    if any(len(column) != len(given.positions) for column in columns):
        raise InputError(f"source {given.source!r}: its columns of predictions differ in length")
    if not 0 <= min(given.positions) <= max(given.positions) < items:
        raise InputError(f"source {given.source!r}: it answered an item that the study does not have")
    block = PredictionBlock.of(given)
    if not ((block.confidences >= 0) & (block.confidences <= 1)).all() or not 0 <= given.usd < np.inf:
        raise InputError(f"source {given.source!r}: a confidence lies outside 0 to 1, or a cost is negative")
    return evolve(block, values=[None if value is None else schema.parse(value) for value in block.values])


def _next_revision(ledger: Ledger, schema: Schema, tier: Tier) -> int:
    query = select(func.max(predictions.c.revision)).where(OF_SOURCE)
    return 1 + int(ledger.run(query, in_schema=schema.name, source=tier.name, version=tier.version).scalar_one())


def _differs(old: PredictionBlock, new: PredictionBlock) -> bool:
    """Whether any item that both answer has another answer in the new block."""
    _, before, after = np.intersect1d(old.positions, new.positions, return_indices=True)
    texts = [np.array([canonical(value) for value in block.values], object) for block in (old, new)]
    labels_differ = texts[0][old.codes[before]] != texts[1][new.codes[after]]
    return bool((labels_differ | (old.confidences[before] != new.confidences[after])).any())
