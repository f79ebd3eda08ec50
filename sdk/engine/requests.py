"""Requests: their ids, the line that they stand in, and who may take which."""

import time
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Double, Text, and_, bindparam, exists, func, or_, select, tuple_, update

from ..core.digest import digest
from ..core.errors import InputError, NotFoundError
from ..core.records import Item, Purpose, Request
from ..core.source import visible
from . import gold
from .ledger import Ledger, chunks, mine
from .repeats import repeats
from .tables import IS_VALID_OR_SKIP, answers, items, requests

_QUEUES: Mapping[Purpose, int] = {"calibration": 0, "fill_in": 1, "verify": 1, "audit": 2, "gold": gold.QUEUE}
SHORT_LIST = 100
"""A longer list keeps the order of the line, since it may be read in pages."""
MORE_REPEATS = 500
"""How many requests beyond the limit are looked at for one that a person may take again."""

_WITH_ITEM = requests.join(items, (items.c.study == requests.c.study) & (items.c.position == requests.c.position))
_SERIALS = mine(requests) & requests.c.serial.in_(bindparam("serials", expanding=True))
_BY_SERIAL = select(requests, items.c.id, items.c.removed, items.c.row).select_from(_WITH_ITEM).where(_SERIALS)
_CHANGE = update(requests).where(_SERIALS)
_LISTED = (
    select(*requests.c["serial", "schema", "purpose", "suggestion", "position"], items.c.id, items.c.row)
    .select_from(_WITH_ITEM)
    .where(mine(requests))
)
_LINE = _LISTED.where(requests.c.queue.is_not(None)).order_by(requests.c.queue, requests.c.serial)


def _may_take(again: bool = False) -> ColumnElement[bool]:
    """The annotator `who` has not replied on the item, and of its requests this is theirs or the first free one.

    With `again`, it is a request for a second opinion on an item that they have replied on.
    """
    who, now, other = bindparam("who", type_=Text), bindparam("now", type_=Double), requests.alias("other")

    def same_item(table: Any) -> ColumnElement[bool]:
        return tuple_(*table.c["study", "schema", "position"]) == tuple_(*requests.c["study", "schema", "position"])

    def free(table: Any) -> ColumnElement[bool]:
        return func.coalesce(table.c.held_until, 0) <= now

    def theirs(table: Any) -> ColumnElement[bool]:
        return and_(~free(table), table.c.holder == who)

    counts = answers.c.request.is_not(None) & IS_VALID_OR_SKIP
    # A second opinion or a gold answer is no vote, so it keeps nobody from giving one.
    bars = answers.c.role.is_(None) | requests.c.is_review.is_not(None)
    replied = exists().where(same_item(answers), answers.c.annotator == who, counts, bars)
    ahead = theirs(other) | (free(other) & (other.c.serial < requests.c.serial))
    rival = exists().where(same_item(other), other.c.queue + 0 < gold.QUEUE, ahead)
    is_theirs_to_answer = replied & requests.c.is_review.is_not(None) if again else ~replied
    return is_theirs_to_answer & (requests.c.state != "standing") & or_(theirs(requests), free(requests) & ~rival)


_FOR_ANYONE, _FOR_ONE = _LINE.where(requests.c.state == "open"), _LINE.where(_may_take())
_REPEATS = _LINE.where(requests.c.state == "open", _may_take(again=True))
_FIRST_REVIEWS = _FOR_ONE.where(requests.c.queue == 0, requests.c.is_review.is_not(None))
_STANDING = _LISTED.where(gold.IS_STANDING)
# Adding 0 keeps SQLite from walking the whole line's index to find a few items.
_FOR_ONE_BY_ITEM = _LISTED.where(requests.c.queue + 0 >= 0, _may_take())


def view(item_id: str, row: str, fields: Mapping[str, str]) -> Item:
    """An item as models and people see it."""
    return visible(item_id, orjson.loads(row), fields)


def queue_of(purpose: Purpose, probability: float | None) -> int:
    """A request that a claim waits for has the probability of its draw, and comes first in line."""
    return 0 if probability is not None else _QUEUES[purpose]


def request_id(seed: int, serial: int, item_id: str) -> str:
    """No spreadsheet takes it for a number or a date, and its check digits catch a request of another study."""
    return f"req-{serial}-{blake2b(f'{seed} {serial} {item_id}'.encode(), digest_size=3).hexdigest()}"


def find_requests(ledger: Ledger, ids: Sequence[str]) -> dict[str, Any]:
    """The rows of those of these requests that exist."""
    tidy = {given: given.strip().lower() for given in ids}
    parts = (text.split("-") for text in tidy.values())
    serials = sorted({int(p[1]) for p in parts if len(p) == 3 and p[1].isdecimal() and len(p[1]) < 10})
    rows = (row for some in chunks(serials) for row in ledger.run_plainly(_BY_SERIAL, serials=some).fetchall())
    found = {request_id(ledger.seed, row.serial, row.id): row for row in rows}
    return {given: found[text] for given, text in tidy.items() if text in found}


def find_request(ledger: Ledger, request: str) -> Any:
    if (row := find_requests(ledger, [request]).get(request)) is None:
        raise NotFoundError(f"there is no request {request!r}")
    return row


def list_requests(
    ledger: Ledger, annotator: str | None, limit: int | None, schema: str | None, after: str | None, hold: bool
) -> list[Request]:
    if limit is not None and limit < 0:
        raise InputError(f"limit must not be negative, and is {limit}")
    if annotator in ledger.head.excluded:
        return []
    conditions = []
    if schema is not None:
        conditions.append(requests.c.schema + "" == ledger.definition.schema(schema).name)
    if after is not None:
        last = find_request(ledger, after)
        place = queue_of(last.purpose, last.probability), last.serial
        conditions.append(tuple_(requests.c.queue, requests.c.serial) > place)

    def find(query: Any, most: int | None) -> list[Any]:
        return list(ledger.run(query.where(*conditions).limit(most), who=annotator, now=time.time()))

    ledger.avoid_sorting()
    rows = find(_FOR_ANYONE if annotator is None else _FOR_ONE, limit)
    if annotator is not None and after is None and limit is not None and len(rows) == limit <= SHORT_LIST:
        rows = _with_reviews(rows, find(_FIRST_REVIEWS, (limit + 2) // 3))
    if annotator is not None and not rows and (known := find(_REPEATS, limit and limit + MORE_REPEATS)):
        rows = repeats(ledger, annotator, known)[:limit]
    if annotator is not None and rows and after is None and ledger.head.has_gold:
        rows = gold.mixed_in(ledger, annotator, rows, find(_STANDING, None), limit)
    return _hand_out(ledger, rows, annotator if hold else None)


def _with_reviews(rows: list[Any], reviews: Sequence[Any]) -> list[Any]:
    """Second opinions go in among a person's next requests, so that none stands out or waits for the whole batch."""
    mixed, listed = list(rows), {row.serial for row in rows}
    for row in (row for row in reviews if row.serial not in listed):
        mixed.insert(int(digest(row.serial), 16) % len(rows), row)
    return mixed[: len(rows)]


def items_in_review(ledger: Ledger, positions: Sequence[int]) -> set[tuple[str, str]]:
    """The id and schema of each of these items that has an open request for a second opinion."""
    schemas = [schema.name for schema in ledger.definition.schemas]
    query = _LISTED.where(requests.c.schema.in_(schemas), requests.c.position.in_(positions))
    rows = ledger.run(query.where(requests.c.state == "open", requests.c.is_review.is_not(None)))
    return {(row.id, row.schema) for row in rows}


def requests_on_items(ledger: Ledger, annotator: str, positions: Sequence[int], hold: bool = False) -> list[Request]:
    """The requests of any schema that this person may take on these items."""
    schemas = [schema.name for schema in ledger.definition.schemas]
    query = _FOR_ONE_BY_ITEM.where(requests.c.schema.in_(schemas), requests.c.position.in_(positions))
    rows = ledger.run(query, who=annotator, now=time.time()).all()
    return _hand_out(ledger, rows, annotator if hold else None)


def _hand_out(ledger: Ledger, rows: Sequence[Any], holder: str | None) -> list[Request]:
    if holder:
        until = time.time() + ledger.definition.humans.hold_seconds
        change_requests(ledger, [row.serial for row in rows if row.purpose != "gold"], holder=holder, held_until=until)
    seed, fields = ledger.seed, ledger.definition.fields
    return [
        Request(
            id=request_id(seed, serial, item_id),
            item_id=item_id,
            item=view(item_id, row, fields),
            schema=name,
            purpose=purpose,
            suggestion=suggestion and orjson.loads(suggestion),
        )
        for serial, name, purpose, suggestion, _, item_id, row in rows
    ]


def change_requests(ledger: Ledger, serials: Sequence[int], **values: Any) -> None:
    for some in chunks(serials):
        ledger.run_plainly(_CHANGE, serials=some, **values)


def close_requests(ledger: Ledger, positions: Sequence[int]) -> None:
    """Take removed items out of the line. A sampled one stays in its test, as a missing answer."""
    schemas = [schema.name for schema in ledger.definition.schemas]
    theirs = update(requests).where(mine(requests), requests.c.schema.in_(schemas), requests.c.position.in_(positions))
    opened = theirs.where(requests.c.state == "open")
    ledger.run(opened.where(requests.c.purpose == "calibration"), state="skipped")
    ledger.run(opened, state="withdrawn")
    ledger.run(theirs, queue=None)
