"""People on the admin page: their work and its quality, their disputes, and what the owner can do about both."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import orjson
from attrs import frozen
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ....core.blocks import Block, Paragraph, ReportTable
from ....core.definition import Definition
from ....core.errors import InputError
from ....core.evidence import Evidence
from ....core.records import OWNER, OutsideLabel
from ....core.team import Dispute, PersonReport, TeamReport
from ....core.words import count, share_text
from ..session import call_with, engine_of, service_of, signed_in
from .cells import button, item_cell, lines

if TYPE_CHECKING:  # a server starts without the statistics
    from ....reports.agreement import SchemaAgreement
    from ....stats import Comparison

MOST_DISPUTES = 20
MOST_CHARACTERS = 4000


@frozen
class Ruling:
    schema: str
    item: str
    label: str
    """As in a spreadsheet's cell."""


@frozen
class ExclusionForm:
    name: str
    excluded: bool


@call_with(Ruling)
def settle(request: Request, sent: Ruling) -> Response:
    signed_in(request, "owner")
    if not sent.label.strip():
        raise InputError("give the label that is to stand")
    engine_of(request).overrule([OutsideLabel(sent.item, sent.schema, OWNER, sent.label)])
    service_of(request).planner.wake()
    return JSONResponse({"text": f"The label of item {sent.item} is now {sent.label:.200}."})


@call_with(ExclusionForm)
def exclude(request: Request, sent: ExclusionForm) -> Response:
    signed_in(request, "owner")
    answers = count(engine_of(request).exclude_annotator(sent.name, sent.excluded), "answer")
    service_of(request).planner.wake()
    return JSONResponse({"text": f"{'Set aside' if sent.excluded else 'Brought back'}: {answers} of {sent.name}."})


def dispute_blocks(disputes: Sequence[Dispute], definition: Definition) -> Iterator[Block]:
    shown = disputes[:MOST_DISPUTES]
    rest = f" These are the first {len(shown)}." if len(shown) < len(disputes) else ""
    yield Paragraph(f"No two people agree on {count(len(disputes), 'item')}.{rest} The machine's answer is not shown.")
    rows = []
    for dispute in shown:
        schema = definition.schema(dispute.schema)
        said = [(opinion.annotator, schema.to_text(opinion.value)) for opinion in dispute.opinions]
        choices = schema.classes or list(dict.fromkeys(label for _, label in said))
        subject = {"schema": schema.name, "item": dispute.item_id}
        choose = button("Settle\u2026", "settling", subject, dispute.item_id, choices=orjson.dumps(choices).decode())
        content = item_cell(dispute.item, definition, MOST_CHARACTERS)
        rows.append((dispute.item_id, content, schema.name, lines(f"{who}: {label}" for who, label in said), choose))
    yield ReportTable(("Item", "Content", "Question", "Answers", "Action"), rows)


def work_blocks(
    evidence: Evidence, teams: Mapping[str, TeamReport], agreements: Mapping[str, SchemaAgreement]
) -> Iterator[Block]:
    done = _count_work(evidence)
    reports = [person for team in teams.values() for person in team.people]
    compared = [row for report in agreements.values() for row in report.annotators]
    rows = []
    invited = {person.name for person in evidence.annotators}
    for name in sorted(invited | {name for name, _ in done} | {report.name for report in reports}):
        own = [report for report in reports if report.name == name]
        is_excluded = any(report.excluded for report in own)
        standing = " (excluded)" if is_excluded else " (doubted)" if any(report.doubted for report in own) else ""
        rows.append(
            (
                name + standing,
                *(f"{done[name, what]:,}" for what in ("answer", "import", "skip")),
                _found_wrong(own),
                _agrees(row.with_people for row in compared if row.person == name),
                _agrees(row.with_machine for row in compared if row.person == name),
                "" if name == OWNER and not own else _exclusion_button(name, is_excluded),
            )
        )
    if not rows:
        yield Paragraph("Nobody has answered yet.")
        return
    header = ("Answers", "Imported labels", "Skips", "Found wrong", "Agrees with others", "With the machine")
    yield ReportTable(("Person", *header, "Action"), rows)
    yield Paragraph(
        "Answers include second opinions and gold items. The last three columns count only what can be compared, so "
        "their totals are smaller. An answer is found wrong if it differs from the label that review settled, or from "
        "a gold label. Agreement counts first answers, on items that someone else or the machine has answered too."
    )


def _count_work(evidence: Evidence) -> Counter[tuple[str, str]]:
    """A correction replaces an answer, so each person counts once for a request."""
    latest = {
        (fact.annotator, schema, fact.position, fact.request): fact
        for schema, facts in evidence.schemas.items()
        for fact in facts.answers
    }
    return Counter(
        (fact.annotator, "skip" if fact.value is None else "import" if fact.request is None else "answer")
        for fact in latest.values()
    )


def _found_wrong(reports: Sequence[PersonReport]) -> str:
    checked = sum(report.checked + report.gold for report in reports)
    wrong = sum(report.wrong + report.gold_wrong for report in reports)
    return f"{wrong:,} of {checked:,}" if checked else "not measured"


def _agrees(comparisons: Iterable[Comparison]) -> str:
    measured = [each for each in comparisons if each.items]
    if not measured:
        return "not measured"
    items = sum(each.items for each in measured)
    agreed = sum((each.agreement or 0.0) * each.items for each in measured)
    return f"{share_text(agreed / items)} of {items:,}"


def _exclusion_button(name: str, is_excluded: bool) -> str:
    text, dialog = ("Bring back\u2026", "including") if is_excluded else ("Exclude\u2026", "excluding")
    return button(text, dialog, {"name": name, "excluded": not is_excluded}, name)
