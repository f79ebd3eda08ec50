"""The lower part of the admin page, which takes every fact: mistakes, people's work, and the certificate's figures."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen
from markupsafe import Markup

from ....contracts.base import kind_of
from ....core.blocks import Block, Bullets, Heading, Paragraph, ReportTable
from ....core.definition import Definition
from ....core.records import Mistake
from ....core.words import count, share_text
from ....engine import LocalEngine
from ....reports import content
from ....reports.agreement import SchemaAgreement, agreement
from ....reports.certificate import Certificate
from ....reports.charts import charts
from ....reports.html import render, render_charts
from ....reports.issue import issue, outcomes
from .cells import item_cell, shortened
from .people import dispute_blocks, work_blocks

MOST_MISTAKES = 20
MOST_CHARACTERS = 240


@frozen
class Section:
    id: str
    title: str
    body: Markup
    folded: bool = False


def details(engine: LocalEngine) -> dict[str, Any]:
    """The context of admin_details.html."""
    snapshot = engine.snapshot(reveal=False)
    evidence, definition = snapshot.evidence, snapshot.evidence.definition
    certificate = issue(evidence, snapshot.status, outcomes(evidence))
    agreements = agreement(evidence)
    work = list(work_blocks(evidence, engine.team(), agreements))
    if reasons := engine.skip_reasons():
        work.append(
            ReportTable(("Commonest reasons for a skip", "Times"), [(why, f"{n:,}") for why, n in reasons.items()])
        )
    sections = [
        Section("mistakes", "Mistakes on dev", render(_mistakes(engine.mistakes(), definition))),
        Section("work", "People's work", render(work)),
    ]
    if disputes := engine.disputes():
        sections.insert(0, Section("disputes", "Disputes to settle", render(dispute_blocks(disputes, definition))))
    for number, name in enumerate(certificate.schemas):
        tests, measured = _tests(certificate, name), _agreement(agreements[name])
        sections.append(Section(f"tests-{number}", f"Tests and audits: {name}", render(tests), folded=True))
        sections.append(Section(f"agreement-{number}", f"Agreement: {name}", render(measured), folded=True))
    plots = [
        (name, render_charts(drawn), content.basis(report.measures, certificate.items) if report.measures else "")
        for name, report in certificate.schemas.items()
        if (drawn := charts(certificate, name))
    ]
    return {"tick": snapshot.status.tick, "sections": sections, "plots": plots}


def _mistakes(mistakes: Sequence[Mistake], definition: Definition) -> Iterator[Block]:
    if not mistakes:
        yield Paragraph("No source has differed from a person on a dev item so far.")
        return
    shown = mistakes[:MOST_MISTAKES]
    rest = f" These are the first {len(shown)}; labelproof mistakes lists all." if len(shown) < len(mistakes) else ""
    yield Paragraph(
        f"The sources differ from people on {count(len(mistakes), 'answer')}, the most confident first.{rest} "
        "Reading them, and improving a prompt by them, costs no test."
    )
    rows = []
    for mistake in shown:
        schema = definition.schema(mistake.schema)
        source = mistake.source if len(definition.schemas) == 1 else f"{mistake.source}, on {schema.name}"
        item = item_cell(mistake.item, definition, MOST_CHARACTERS)
        said, label = (shortened(schema.to_text(each), MOST_CHARACTERS) for each in (mistake.predicted, mistake.label))
        rows.append((mistake.item_id, item, source, said, share_text(mistake.confidence), label))
    yield ReportTable(("Item", "Content", "Source", "It said", "Confidence", "People said"), rows)


def _tests(certificate: Certificate, schema: str) -> Iterator[Block]:
    report = certificate.schemas[schema]
    for result in certificate.results_on(schema):
        if result.metrics and (figures := list(kind_of(result).blocks(result))):
            yield Heading(f"Contract {result.id}", 3)
            yield from figures
    yield from content.look_blocks(report)
    yield Heading("Sources and answers", 3)
    yield from content.source_blocks(report)
    yield from content.answer_blocks(report.labels)


def _agreement(report: SchemaAgreement) -> Iterator[Block]:
    if report.alpha is not None:
        yield Paragraph(f"{report.alpha:.3f}", lead="Krippendorff's alpha:")
    pairs = {
        "People with each other": report.people,
        "Machine with people": report.machine,
        "Machine, on the items that people share": report.machine_on_shared,
    }
    rows = [(title, f"{p.items:,}", share_text(p.agreement), f"{p.loss:.3f}") for title, p in pairs.items() if p.items]
    if rows:
        yield ReportTable(("Compared", "Items", "Agree", "Mean loss"), rows)
    yield Bullets(report.notes)
