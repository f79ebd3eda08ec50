"""What the certificate says, block by block."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..contracts.base import kind_of, record_of
from ..core.blocks import Block, Bullets, Heading, Paragraph, ReportTable
from ..core.display import LabelShare, label_shares, only_estimates
from ..core.status import ContractResult, SchemaStatus
from ..core.words import count, share_text
from .parts import DESCRIBED_AT, ClassRecall, Measures, SchemaReport
from .summary import methods_paragraph

if TYPE_CHECKING:
    from .certificate import Certificate

MOST_CLASSES = 15
"""Beyond this many, a confusion matrix is shown as a list of its largest entries."""
PURPOSES = {
    "calibration": "The random samples: dev and test",
    "declared": "A sample that the user drew",
    "fill_in": "Items that the rule does not accept",
    "verify": "Checks with the machine's answer in view (they certify nothing)",
    "audit": "Audits of accepted labels",
    "outside": "Imported, outside any request (they certify nothing)",
}


def certificate_blocks(certificate: Certificate) -> Iterator[Block]:
    yield Heading(f"Label certificate: {certificate.title or certificate.name}", 1)
    yield Paragraph(f"{certificate.items:,} items. Issued on {certificate.issued} by {certificate.software}.")
    yield from contract_section(certificate)
    for name, report in certificate.schemas.items():
        yield from label_blocks(certificate, name)
        yield from measure_blocks(certificate, name)
        yield from look_blocks(report)
    yield from closing_blocks(certificate)


def contract_section(certificate: Certificate) -> Iterator[Block]:
    yield Heading("Contracts", 2)
    if not certificate.contracts:
        yield Paragraph("The study has no contract, so nothing is claimed.")
    for result in certificate.contracts.values():
        yield from contract_blocks(result)


def contract_blocks(result: ContractResult) -> Iterator[Block]:
    record = record_of(result)
    uncertified = record.accepts and not record.promises
    yield Heading(
        f"Contract {result.id} ({result.kind}, on {result.schema})", 3, "uncertified" if uncertified else result.status
    )
    yield Paragraph("", lead=result.claim)
    look = f"Look {result.look}, at level {result.level:.4g}." if result.look and result.level else ""
    yield Paragraph(" ".join(filter(None, [result.detail, look, result.next_step * (result.status != "met")])))
    yield Bullets(result.notes)
    if result.metrics:
        yield from kind_of(result).blocks(result)


def label_blocks(certificate: Certificate, name: str) -> Iterator[Block]:
    report = certificate.schemas[name]
    labels = report.labels
    yield Heading(f"Labels: {name} ({report.kind})", 2)
    yield Paragraph(report.description)
    if not report.supported:
        yield Paragraph("Its labels have no loss to compare them by, so nothing is claimed.", lead="Unsupported.")
    if labels.blocked_by:
        blocked = f"No machine label is accepted until these contracts are met: {', '.join(labels.blocked_by)}."
        yield Paragraph(blocked, lead="Acceptance is blocked.")
    rows = [(share.heading, f"{share.count:,}") for share in final_shares(certificate, name)]
    yield ReportTable(("Final labels", "Items"), [*rows, ("All items", f"{certificate.items:,}")], total=True)
    yield from source_blocks(report)
    yield from answer_blocks(labels)
    if report.declared:
        drew = f"The user, not labelproof, drew these {report.declared:,} sampled items and declared them random."
        yield Paragraph(drew, lead="Declared sample.")


def final_shares(certificate: Certificate, name: str) -> list[LabelShare]:
    """The study's items by the kind of final label that they have for a schema."""
    shares = label_shares(certificate.schemas[name].labels, certificate.results_on(name))
    return [share for share in shares if share.count or share.key != "pending"]


def source_blocks(report: SchemaReport) -> Iterator[Block]:
    labels = report.labels
    accepted = ", ".join(f"{source} {number:,}" for source, number in labels.accepted_by_source.items()) or "none"
    uncertified = f" ({labels.accepted_uncertified:,} of them uncertified)" if labels.accepted_uncertified else ""
    yield Paragraph(f"Machine labels accepted, by source: {accepted}{uncertified}")
    rows = [
        (
            source.name,
            "; ".join([source.kind, *(f"{key}: {value}" for key, value in source.details.items())]),
            source.version,
            f"{labels.reached.get(source.name, 0):,}",
            f"{labels.accepted_by_source.get(source.name, 0):,}",
        )
        for source in report.sources
    ]
    if rows:
        yield ReportTable(("Source", "Kind", "Version", "Items answered", "Final labels"), rows)


def answer_blocks(labels: SchemaStatus) -> Iterator[Block]:
    given = sum(labels.human_labels.values())
    rows = [(PURPOSES.get(purpose, purpose), f"{n:,}") for purpose, n in sorted(labels.human_labels.items())]
    if rows:
        yield ReportTable(("People's answers were for", "Answers"), [*rows, ("All answers", f"{given:,}")], total=True)
    if given > (own := labels.human - labels.shared):
        yield Paragraph(
            f"The {given:,} answers make {count(own, 'final label')}. The other {given - own:,} "
            "are further answers on the same items, or were set aside, as when their item was edited or removed."
        )
    if labels.shared:
        yield Paragraph(f"Duplicates of the answered items take the same labels, which gives {labels.shared:,} more.")
    if labels.skipped:
        skipped = count(labels.skipped, "request")
        yield Paragraph(f"Everyone skipped {skipped}. In a test, each counts as a machine error.")


def measure_blocks(certificate: Certificate, name: str) -> Iterator[Block]:
    measures = certificate.schemas[name].measures
    if measures is None or not measures.recalls:
        return
    delivers = not only_estimates(certificate.results_on(name))
    sentences = [
        "A low overall error can hide a rare class that the machine misses.",
        "Recall is the share of the items that people give a class on which the machine agrees.",
        "In the final labels, people's own count as right, and an item that is pending counts as not found.",
        "People's labels are counted, and the other items are estimated.",
        basis(measures, certificate.items),
    ]
    header = ["Class", "Sampled", "Machine's recall", f"{DESCRIBED_AT:.0%} interval", "In the final labels"]
    if not delivers:
        del sentences[2], header[-1]
    yield Heading("Recall for each class", 3)
    yield Paragraph(" ".join(sentences))
    yield ReportTable(header, [_recall_row(row)[: len(header)] for row in measures.recalls])
    yield Heading("Confusion matrix", 3)
    yield from _confusion(measures)


def _recall_row(row: ClassRecall) -> tuple[str, ...]:
    interval = f"{share_text(row.low)} to {share_text(row.high)}" if row.sampled else "not measured"
    return row.label, f"{row.sampled:,}", share_text(row.recall), interval, share_text(row.final)


def basis(measures: Measures, items: int) -> str:
    """What the descriptive figures rest on."""
    whom = "all items" if measures.represented >= items else f"{measures.represented:,} of the {items:,} items"
    return (
        f"These are estimates, not guarantees. They rest on {measures.dev:,} dev and {measures.cert:,} tested "
        f"items, weighted by their chances of being drawn so as to stand for {whom}."
    )


def _confusion(measures: Measures) -> Iterator[Block]:
    classes, rows = [row.label for row in measures.recalls], measures.recalls
    matrix = [[*(row.answered.get(label, 0.0) for label in classes), row.abstained] for row in rows]
    answers = [*classes, "no answer"][: len(classes) + any(row.abstained for row in rows)]
    if len(classes) > MOST_CLASSES:
        wrong = [(n, i, j) for i, counts in enumerate(matrix) for j, n in enumerate(counts) if n and i != j]
        largest = [(classes[i], answers[j], f"{n:,.0f}") for n, i, j in sorted(wrong, reverse=True)[:MOST_CLASSES]]
        yield Paragraph("Its largest errors, in estimated items. The whole matrix is in certificate.json.")
        yield ReportTable(("People's label", "Machine's answer", "Items"), largest)
        return
    yield Paragraph("Estimated items, by people's label (rows) and the machine's answer, accepted or not (columns).")
    matrix = [counts[: len(answers)] for counts in matrix]
    yield ReportTable(
        ("People \u2193 machine \u2192", *answers),
        [(label, *(f"{n:,.0f}" for n in counts)) for label, counts in zip(classes, matrix, strict=True)],
        [(0.0, *(n / (sum(counts) or 1) for n in counts)) for counts in matrix],
    )


def look_blocks(report: SchemaReport) -> Iterator[Block]:
    if not report.looks:
        return
    yield Heading("Every look", 3)
    yield Paragraph(
        "Each test is a look and spends part of the allowed risk, its level, whether it passes or not. Looks can "
        "share sampled items, so the rows do not add up. A new round begins when a source or a "
        "contract changes, or audits refute a result; the looks go on counting."
    )
    yield ReportTable(
        ("Look", "Contract kind", "Round", "Cohort", "Level", "Sampled", "Errors", "Made", "Result"),
        [
            (
                str(look.number),
                look.kind,
                str(look.round),
                str(look.cohort),
                ", ".join(f"{level:.4g}" for level in look.levels),
                f"{look.sampled:,}",
                "" if look.errors is None else f"{look.errors:,}",
                {True: "by certify", False: "by the plan", None: ""}[look.explicit],
                {True: "passed", False: "failed", None: "drawn"}[look.passed] + ", superseded" * (not look.stands),
            )
            for look in report.looks
        ],
    )


def closing_blocks(certificate: Certificate) -> Iterator[Block]:
    yield Heading("For a methods section", 2)
    yield Paragraph(methods_paragraph(certificate), quoted=True)
    yield Heading("What this certificate assumes", 2)
    yield Bullets(certificate.assumptions)
    yield Heading("Recheck it", 2)
    spend = f"{certificate.model_calls:,} paid model calls, ${certificate.model_usd:,.2f}"
    yield Paragraph(
        "The command \u201clabelproof verify FOLDER\u201d redraws an export's samples from the seed and recomputes "
        f"every test. It needs no database, model or network. Seed {certificate.seed}; {spend}."
    )
    if certificate.fingerprint:
        yield Paragraph(certificate.fingerprint, lead="Fingerprint of the export:")
