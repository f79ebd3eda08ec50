"""Items that a source kept failing on. Their abstentions are stored in marked blocks, which a retry may replace."""

from struct import unpack

import orjson
from sqlalchemy import BindParameter, bindparam, select

from ..core.definition import Tier
from ..core.records import GivenUp
from .ledger import OF_SOURCE, Ledger, chunks, mine
from .tables import answers, items, predictions

_MARKED = select(predictions.c.schema, predictions.c.source, predictions.c.version).distinct()
_MARKED = _MARKED.where(mine(predictions), predictions.c.given_up.is_not(None))
_BLOCKS = select(*predictions.c["positions", "given_up"], predictions.c.id).where(OF_SOURCE).order_by(predictions.c.id)
_NOTES = select(predictions.c.notes).where(predictions.c.id == bindparam("block"))
_CHOSEN: BindParameter[int] = bindparam("positions", expanding=True)
_LIVE = select(items.c.position, items.c.id).where(mine(items), items.c.position.in_(_CHOSEN), items.c.removed == 0)
_LABELLED = select(answers.c.position).where(
    mine(answers, schema=True), answers.c.position.in_(_CHOSEN), answers.c.value.is_not(None)
)


def list_given_up(ledger: Ledger) -> list[GivenUp]:
    marked = {tuple(row) for row in ledger.run(_MARKED)}
    return [
        item
        for schema, tiers in ledger.definition.tiers.items()
        for index, tier in enumerate(tiers)
        if (schema, tier.name, tier.version) in marked
        for item in _of_tier(ledger, schema, index, tier)
    ]


def _of_tier(ledger: Ledger, schema: str, index: int, tier: Tier) -> list[GivenUp]:
    found = still_given_up(ledger, schema, tier)
    listed = []
    for some in chunks(sorted(found)):
        labelled = set(ledger.run(_LABELLED, in_schema=schema, positions=some).scalars())
        for position, item_id in sorted(map(tuple, ledger.run(_LIVE, positions=some))):
            mark, cause = found[position]
            listed.append(
                GivenUp(
                    item_id=item_id,
                    position=position,
                    schema=schema,
                    tier=index,
                    source=tier.name,
                    cause=cause,
                    rejected=mark == "rejected",
                    labelled=position in labelled,
                )
            )
    return listed


def still_given_up(ledger: Ledger, schema: str, tier: Tier) -> dict[int, tuple[str, str]]:
    """By position, the mark and the cause of each item whose latest block is a marked one."""
    blocks = ledger.run(_BLOCKS, in_schema=schema, source=tier.name, version=tier.version).all()
    found: dict[int, tuple[str, str]] = {}
    for content, mark, block in blocks:
        positions = unpack(f"<{len(content) // 4}i", content)
        if mark:
            notes = ledger.run(_NOTES, block=block).scalar()
            causes = orjson.loads(notes) if notes else [None] * len(positions)
            found |= {position: (mark, cause or "") for position, cause in zip(positions, causes, strict=True)}
        else:
            for position in found.keys() & positions if found else ():
                del found[position]
    return found
