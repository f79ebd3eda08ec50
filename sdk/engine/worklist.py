"""One person's work, item by item: what their labelling page asks next, and what they have answered."""

import time
from collections import defaultdict
from collections.abc import Sequence

import orjson
from attrs import frozen
from sqlalchemy import ColumnElement, delete, exists, func, select

from ..core.definition import Value
from ..core.records import Item, Request
from .annotators import name_key
from .ledger import Ledger, mine
from .requests import (
    SHORT_LIST,
    change_requests,
    find_requests,
    items_in_review,
    list_requests,
    request_id,
    requests_on_items,
    view,
)
from .tables import IS_VALID_OR_SKIP, answers, items, open_pages, requests


@frozen
class EarlierAnswer:
    request: str
    schema: str
    value: Value | None
    """None is a skip."""


@frozen
class AnsweredItem:
    item: Item
    answers: list[EarlierAnswer]


@frozen
class AnsweredItems:
    """Part of a person's work, the latest first."""

    items: list[AnsweredItem]
    before: int | None
    """Where the next part starts, if there is one."""
    tick: int


def hold_items(ledger: Ledger, annotator: str, page: str, limit: int) -> list[list[Request]]:
    """Hold this person's requests on the next `limit` items for an open page, grouped by item.

    Blind requests are never grouped with `verify` ones, which show an answer of the machine.
    """
    until = time.time() + ledger.definition.humans.hold_seconds
    _forget_page(ledger, annotator, page)
    ledger.insert(open_pages, "annotator page until", [(annotator, page, until)])
    names = [schema.name for schema in ledger.definition.schemas]
    listed = list_requests(ledger, annotator, min(limit * len(names), SHORT_LIST), None, None, hold=False)
    first_items = list(dict.fromkeys(request.item_id for request in listed))[:limit]
    found = [request for request in listed if request.item_id in first_items]
    rows = find_requests(ledger, [request.id for request in found]).values()
    change_requests(ledger, [row.serial for row in rows if row.purpose != "gold"], holder=annotator, held_until=until)
    if len(names) > 1:
        found += requests_on_items(ledger, annotator, [row.position for row in rows], hold=True)
    groups: dict[tuple[str, bool], dict[str, Request]] = defaultdict(dict)
    for request in found:
        groups[request.item_id, request.purpose == "verify"].setdefault(request.schema, request)
    return [[group[name] for name in names if name in group] for group in groups.values()]


def close_page(ledger: Ledger, annotator: str, page: str, held: Sequence[str]) -> None:
    """Free these requests, unless the person has another page open: all their pages share their holds."""
    _forget_page(ledger, annotator, page)
    if not ledger.run(select(exists().where(mine(open_pages), open_pages.c.annotator == annotator))).scalar():
        serials = [row.serial for row in find_requests(ledger, held).values() if row.holder == annotator]
        change_requests(ledger, serials, holder=None, held_until=None)


def release_holds(ledger: Ledger, annotator: str) -> None:
    """Free all that this person holds, under any spelling of their name."""
    holds = ledger.run(select(requests.c.serial, requests.c.holder).where(_held_now()))
    serials = [serial for serial, holder in holds if name_key(holder) == name_key(annotator)]
    change_requests(ledger, serials, holder=None, held_until=None)


def count_held(ledger: Ledger) -> int:
    """How many requests people are holding."""
    return int(ledger.run(select(func.count()).where(_held_now())).scalar_one())


def answered_items(ledger: Ledger, annotator: str, before: int | None, limit: int) -> AnsweredItems:
    """This person's latest reply on each schema of their items. An item that they are asked again is left out."""
    own = mine(answers) & (answers.c.annotator == annotator) & _is_usable_reply(ledger)
    newest = func.max(answers.c.id)
    query = select(answers.c.position, newest).where(own).group_by(answers.c.position).order_by(newest.desc())
    if before is not None:
        query = query.having(newest < before)
    recent = dict(ledger.run(query.limit(limit)).all())
    positions = list(recent)

    replies = ledger.run(select(answers).where(own, answers.c.position.in_(positions)).order_by(answers.c.id))
    latest = {(reply.position, reply.schema): reply for reply in replies}
    asked_again = {(request.item_id, request.schema) for request in requests_on_items(ledger, annotator, positions)}
    asked_again |= items_in_review(ledger, positions)
    live = select(items).where(mine(items), items.c.position.in_(positions), items.c.removed == 0)
    found = []
    for row in sorted(ledger.run(live), key=lambda row: -recent[row.position]):
        earlier = [
            EarlierAnswer(
                request_id(ledger.seed, reply.request, row.id), schema.name, orjson.loads(reply.value or "null")
            )
            for schema in ledger.definition.schemas
            if (reply := latest.get((row.position, schema.name))) and (row.id, schema.name) not in asked_again
        ]
        if earlier:
            found.append(AnsweredItem(view(row.id, row.row, ledger.definition.fields), earlier))
    return AnsweredItems(found, min(recent.values()) if len(recent) == limit else None, ledger.head.tick)


def _held_now() -> ColumnElement[bool]:
    return mine(requests) & requests.c.queue.is_not(None) & (requests.c.held_until > time.time())


def _is_usable_reply(ledger: Ledger) -> ColumnElement[bool]:
    """A skip of a request, or an answer to one that is valid under its schema as that is now."""
    current = answers.c.schema.in_([schema.name for schema in ledger.definition.schemas])
    return current & answers.c.request.is_not(None) & IS_VALID_OR_SKIP


def _forget_page(ledger: Ledger, annotator: str, page: str) -> None:
    """Drop this page, and any of the person's pages that has been idle for as long as a hold lasts."""
    ended = (open_pages.c.page == page) | (open_pages.c.until <= time.time())
    ledger.run(delete(open_pages).where(mine(open_pages), open_pages.c.annotator == annotator, ended))
