"""The owner's view of the people, and what the owner can do about them."""

from collections.abc import Sequence

from attrs import evolve
from sqlalchemy import select, update

from ..core.definition import Schema
from ..core.errors import NotFoundError
from ..core.records import OutsideLabel, Receipt
from ..core.team import Dispute, Opinion, TeamReport
from ..planning.review import limit, needs, quality, wording
from ..planning.state import State
from .annotators import name_key, names
from .facts import load
from .gold import add_standing_requests
from .items import latest, rows_at
from .ledger import Ledger, mine
from .outside import store_labels
from .requests import view
from .tables import answers, requests


def team_report(ledger: Ledger, schema: Schema) -> TeamReport:
    state = _state(ledger, schema)
    report = wording.team_report(state, is_poor=False) or TeamReport()
    return evolve(report, people=tuple(quality.person_reports(state)), disagreement=limit.disagreement(state))


def disputes(ledger: Ledger, schema: Schema) -> list[Dispute]:
    """Each item's answers are in the order of the names, since their true order hints at the machine's."""
    state = _state(ledger, schema)
    assert state.team is not None
    rows, labels = rows_at(ledger, needs.disputes(state).tolist()), state.team.opinions.labels
    return [
        Dispute(
            item_id=item_id,
            item=view(item_id, row, ledger.definition.fields),
            schema=schema.name,
            opinions=tuple(Opinion(*pair) for pair in sorted(labels[position].opinions, key=lambda pair: pair[0])),
        )
        for position, (item_id, row) in sorted(rows.items())
    ]


def overrule(ledger: Ledger, labels: Sequence[OutsideLabel], gold: bool) -> Receipt:
    found = latest(ledger, [label.item_id for label in labels])
    receipt = store_labels(ledger, labels, found, declared=False, by_owner=True)
    if gold and labels:
        add_standing_requests(ledger, [(label.schema, found[label.item_id].position) for label in labels])
    return receipt


def set_excluded(ledger: Ledger, annotator: str, excluded: bool) -> int:
    """Set a person's answers aside or bring them back, and count them. It counts none if that is so already."""
    people = names(ledger).union(ledger.run(select(answers.c.annotator).where(mine(answers)).distinct()).scalars())
    if (name := next((known for known in people if name_key(known) == name_key(annotator)), None)) is None:
        known = ", ".join(sorted(people)[:20]) or "nobody yet"
        raise NotFoundError(f"there is no annotator {annotator!r:.80}; the study has: {known}")
    if (name in ledger.head.excluded) == excluded:
        return 0
    ledger.head.exclusions.append((name, excluded, ledger.tick()))
    ledger.head.mark_due()
    ledger.run(update(requests).where(mine(requests), requests.c.holder == name), holder=None, held_until=None)
    theirs = select(*answers.c["schema", "position", "request"]).distinct()
    return len(ledger.run(theirs.where(mine(answers), answers.c.annotator == name, answers.c.value.is_not(None))).all())


def _state(ledger: Ledger, schema: Schema) -> State:
    return load(ledger, schema).state
