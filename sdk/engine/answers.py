"""People's answers and skips. A batch is checked whole before any of it is stored."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from attrs import define, evolve
from sqlalchemy import bindparam, func, select

from ..core.errors import ConflictError, InputError, LabelproofError, NotFoundError
from ..core.evidence import AnswerRole
from ..core.records import Answer, Receipt
from ..schemas import check_fit
from .annotators import Roster, credit
from .ledger import Ledger, chunks, dumps, mine
from .requests import change_requests, find_requests
from .shared_labels import shared_label_numbers
from .summary import Counts, load_counts, read_cells, save_counts
from .tables import IS_VALID_OR_SKIP, answers, requests

MOST_PROBLEMS = 20
MOST_REASON = 2000
UNNAMED_CHANGE = (
    "it differs from a stored label, and neither names its annotator. If someone else gave it, name them with "
    "--annotator; if it is a correction, give --annotator anonymous"
)

_COLUMNS = "schema position request annotator role given value reason blind tick at"
_REPLIES = (
    select(*answers.c["position", "request", "annotator", "value", "blind", "tick", "role", "id"])
    .where(mine(answers, schema=True), answers.c.position.in_(bindparam("positions", expanding=True)))
    .where(IS_VALID_OR_SKIP)
)
_SIBLINGS = select(requests).where(mine(requests, schema=True), requests.c.position == bindparam("at"))


@define
class Reply:
    request: int | None
    annotator: str
    value: str | None
    blind: bool
    tick: int
    role: AnswerRole | None = None


class AnswerBatch:
    """Answers on their way in, with the tallies that they change."""

    def __init__(self, ledger: Ledger, targets: Iterable[tuple[str, int]]) -> None:
        self.ledger, self.tally, self.problems = ledger, Counter[str](), list[LabelproofError]()
        self.replies: dict[tuple[str, int], list[Reply]] = defaultdict(list)
        self.counts: dict[str, Counts] = {}
        self.states: dict[int, str] = {}
        self._rows: list[tuple[Any, ...]] = []
        self._labelled: dict[str, list[int]] = defaultdict(list)
        self.credits, self._excluded = Counter[str](), ledger.head.excluded
        by_schema = defaultdict(list)
        for schema, position in sorted(set(targets)):
            by_schema[schema].append(position)
        for schema, positions in by_schema.items():
            self.counts[schema] = load_counts(ledger, schema)
            found = (ledger.run_plainly(_REPLIES, in_schema=schema, positions=some) for some in chunks(positions))
            for position, *reply, _ in sorted((row for rows in found for row in rows), key=lambda row: row.id):
                self.replies[schema, position].append(Reply(*reply))

    def add(self, schema: str, position: int, reply: Reply, live: bool, reason: str = "") -> None:
        earlier = self.replies[schema, position]
        is_first = all(other.value is None or other.annotator in self._excluded for other in earlier)
        if reply.value is not None and live and is_first and reply.role != "gold":
            self._labelled[schema].append(position)
        earlier.append(reply)
        who = (schema, position, reply.request, reply.annotator, reply.role)
        self._rows.append((*who, reply.value, reply.value, reason or None, reply.blind, reply.tick, time.time()))

    def count(self, schema: str, purpose: str) -> None:
        answered = self.counts[schema].answered
        answered[purpose] = answered.get(purpose, 0) + 1
        self.tally["new"] += 1

    def store(self) -> Receipt:
        if self.problems:
            lines = [str(problem) for problem in self.problems[:MOST_PROBLEMS]]
            lines += [f"and {len(self.problems) - MOST_PROBLEMS:,} more"] * (len(self.problems) > MOST_PROBLEMS)
            raise type(self.problems[0])("\n".join(lines))
        ledger = self.ledger
        if self._rows:
            ledger.insert(answers, _COLUMNS, self._rows)
            for state, values in (("answered", {"queue": None}), ("skipped", {}), ("open", {})):
                serials = [serial for serial, now in self.states.items() if now == state]
                change_requests(ledger, serials, state=state, holder=None, held_until=None, **values)
            for schema, counts in self.counts.items():
                numbers = shared_label_numbers(ledger, schema, counts, self._labelled[schema])
                first = [at for at, number in zip(self._labelled[schema], numbers, strict=True) if not number]
                for code in read_cells(ledger, schema, "resolution", first):
                    counts.codes[code] -= 1
                    counts.human += 1
                save_counts(ledger, schema, counts)
            credit(ledger, self.credits)
            ledger.head.mark_answers()
        return Receipt(**self.tally)

    def refuse(self, place: str, error: LabelproofError) -> None:
        self.problems.append(type(error)(f"{place}: {error}"))


def store_answers(ledger: Ledger, groups: Sequence[Sequence[Answer]], private: bool = False) -> list[Receipt]:
    """A receipt for each group. If `private`, no receipt or error tells anything of another person's label."""
    given, receipts = [answer for group in groups for answer in group], []
    found = find_requests(ledger, [answer.request for answer in given])
    batch = AnswerBatch(ledger, ((row.schema, row.position) for row in found.values()))
    roster = Roster(ledger)
    for name in dict.fromkeys(answer.annotator for answer in given):
        roster.name(name)
    people = roster.everyone() - ledger.head.excluded
    for group in groups:
        for answer in group:
            try:
                if (name := roster.name(answer.annotator)) != answer.annotator:
                    answer = evolve(answer, annotator=name)
                if name not in people:
                    raise ConflictError(f"the owner has excluded {name}, whose answers the study no longer takes")
                if (request := found.get(answer.request)) is None:
                    raise NotFoundError(f"this study has no request {answer.request!r}")
                if answer.value is None:
                    _skip(batch, request, answer, people)
                else:
                    _answer(batch, request, answer, parse_label(ledger, request.schema, answer.value, request), private)
            except LabelproofError as error:
                batch.refuse(answer.place or f"request {answer.request[:80]}", error)
        receipts.append(Receipt(**batch.tally))
        batch.tally.clear()
    batch.store()
    return receipts


def parse_label(ledger: Ledger, name: str, raw: object, item: Any) -> str:
    """A label as it is stored, if it is valid for its schema and its item."""
    schema = ledger.definition.schema(name)
    value = schema.parse(raw)
    if not schema.classes:
        check_fit(schema, value, orjson.loads(item.row), ledger.definition.fields)
    return dumps(value)


def _role(request: Any) -> AnswerRole | None:
    return "gold" if request.purpose == "gold" else "review" if request.is_review else None


def _correct(batch: AnswerBatch, request: Any, answer: Answer, value: str, own: Sequence[Reply]) -> None:
    """A person answers again what they have answered."""
    if own[-1].value == value:
        batch.tally["unchanged"] += 1
        return
    if not answer.may_correct:
        raise ConflictError(UNNAMED_CHANGE)
    if answer.seen is not None and own[-1].tick > answer.seen:
        raise ConflictError("it was answered in another tab or browser meanwhile, and that answer stands")
    ledger = batch.ledger
    blind = own[-1].blind and request.purpose != "verify" and own[0].tick > ledger.head.revealed
    edit = Reply(own[0].request, answer.annotator, value, blind, ledger.tick(), own[0].role)
    batch.add(request.schema, request.position, edit, not request.removed)
    batch.tally["edited"] += 1
    ledger.head.mark_due()


def _own_replies(replies: Sequence[Reply], request: Any, annotator: str, is_open: bool) -> list[Reply]:
    """What an answer to this request would correct. A person gives one vote, and may be asked for an opinion again."""
    own = [reply for reply in replies if reply.annotator == annotator]
    if to_this := [reply for reply in own if reply.request == request.serial]:
        return to_this
    if _role(request):
        return []
    votes = [reply for reply in own if reply.role is None]
    if votes and is_open:
        raise ConflictError(f"{annotator} has labelled this item already; this request is for someone else")
    return votes or ([] if is_open else [reply for reply in own if reply.request == own[-1].request])


def _answer(batch: AnswerBatch, request: Any, answer: Answer, value: str, private: bool) -> None:
    ledger, state = batch.ledger, batch.states.get(request.serial, request.state)
    replies = [reply for reply in batch.replies[request.schema, request.position] if reply.request and reply.value]
    if own := _own_replies(replies, request, answer.annotator, state in ("open", "skipped")):
        return _correct(batch, request, answer, value, own)
    live = not request.removed
    if state in ("answered", "withdrawn") and (sibling := _open_sibling(batch, request)):
        request, state = sibling, "open"
    elif state == "answered":
        theirs = [reply for reply in replies if reply.request == request.serial]
        if theirs and private:
            raise ConflictError("someone else has answered it meanwhile")
        if theirs and theirs[-1].value == value:
            batch.tally["unchanged"] += 1
            return
        if theirs:
            raise ConflictError(f"{theirs[-1].annotator} has answered it already, and only they can change that answer")
    reply = Reply(request.serial, answer.annotator, value, request.purpose != "verify", ledger.tick(), _role(request))
    batch.add(request.schema, request.position, reply, live)
    batch.count(request.schema, request.purpose)
    batch.credits[answer.annotator] += 1
    # After a skip, this may have been the last person who could take the item's other requests.
    ledger.head.mark_due(any(other.value is None for other in batch.replies[request.schema, request.position]))
    _move(batch, request, state, "answered")


def _skip(batch: AnswerBatch, request: Any, answer: Answer, people: set[str]) -> None:
    if len(answer.reason) > MOST_REASON or "\0" in answer.reason:
        raise InputError(f"the reason for a skip is text of at most {MOST_REASON:,} characters")
    state, role = batch.states.get(request.serial, request.state), _role(request)
    replies = [r for r in batch.replies[request.schema, request.position] if r.request and (role or not r.role)]
    own = [r for r in replies if r.annotator == answer.annotator and (not role or r.request == request.serial)]
    if state in ("answered", "standing") and any(reply.value for reply in own):
        raise ConflictError(f"{answer.annotator} has answered it; an answer can be changed, but not taken back")
    now = "skipped" if people <= {reply.annotator for reply in replies} | {answer.annotator} else state
    if state in ("answered", "withdrawn") or (own and (now == state or state == "standing")):
        batch.tally["unchanged"] += 1
        return
    skip = Reply(request.serial, answer.annotator, None, False, batch.ledger.tick(), role)
    batch.add(request.schema, request.position, skip, not request.removed, answer.reason)
    batch.tally["skipped"] += 1
    batch.credits[answer.annotator] += 0
    _move(batch, request, state, now)


def _open_sibling(batch: AnswerBatch, request: Any) -> Any:
    """An open request for the same label, which a late answer to this one serves as well."""
    siblings = batch.ledger.run(_SIBLINGS, in_schema=request.schema, at=request.position).all()
    alike = (row for row in siblings if (row.purpose == "verify") == (request.purpose == "verify"))
    return next((row for row in alike if batch.states.get(row.serial, row.state) == "open"), None)


def _move(batch: AnswerBatch, request: Any, before: str, after: str) -> None:
    counts, purpose = batch.counts[request.schema], request.purpose
    if before == "standing":
        return batch.ledger.head.mark_due()
    batch.states[request.serial] = after
    if before == after:  # a skip, after which only skipped requests may be left
        return batch.ledger.head.mark_due()
    counts.skipped += (after == "skipped") - (before == "skipped")
    if before == "open":
        counts.open[purpose] -= 1
    milestone = purpose == "calibration" and counts.answered.get(purpose, 0) >= counts.milestone
    is_nearly_done = counts.open.get(purpose, 0) <= counts.with_skips
    batch.ledger.head.mark_due(before != "open" or purpose == "audit" or milestone or is_nearly_done)


def count_skip_reasons(ledger: Ledger, limit: int) -> dict[str, int]:
    reason = answers.c.reason
    query = select(reason, func.count()).where(mine(answers), reason.is_not(None)).group_by(reason)
    return dict(ledger.run(query.order_by(func.count().desc(), reason).limit(limit)).all())
