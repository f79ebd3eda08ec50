"""A certificate in plain words: what is promised, what is not, and a paragraph for a paper."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..contracts.base import kind_of, record_of
from ..core.display import only_estimates
from ..core.status import ContractResult, SchemaStatus
from ..core.words import count, listed
from .parts import SchemaReport

if TYPE_CHECKING:
    from .certificate import Certificate

LOW_RECALL = 0.8
UNMET = {
    "insufficient": "has not been proved, which does not say that it is false",
    "infeasible": "looks out of reach for these sources",
    "violated": "was refuted by audits",
    "stale": "must be tested again after a change",
}


def claims(certificate: Certificate) -> tuple[list[ContractResult], list[ContractResult]]:
    """The contracts that make a promise when they are met: those that are, and those that are not."""
    results = [result for result in certificate.contracts.values() if record_of(result).promises]
    return [r for r in results if r.status == "met"], [r for r in results if r.status != "met"]


def verdict(certificate: Certificate) -> str:
    met, unmet = claims(certificate)
    if not met:
        return "Nothing is certified"
    uncertified = any(report.labels.accepted_uncertified for report in certificate.schemas.values())
    return "Certified in part" if unmet or uncertified else "Certified"


def explain(result: ContractResult, certificate: Certificate) -> str:
    """A met contract's claim, for a reader who is no statistician."""
    return kind_of(result).explain(result, certificate.schemas[result.schema].labels)


def limits(certificate: Certificate) -> Iterator[str]:
    """What a reader might take for promised, and is not."""
    yield from (f"{_why_unmet(result)} {result.claim}" for result in claims(certificate)[1])
    for name, report in certificate.schemas.items():
        yield from _schema_limits(name, report, certificate.results_on(name))
    yield "That every label is right. The machine is measured against people, who can be wrong too."
    yield "Anything about other data, or about another model or prompt."


def _why_unmet(result: ContractResult) -> str:
    return f"The contract \u201c{result.id}\u201d {UNMET[result.status]}."


def _schema_limits(name: str, report: SchemaReport, results: Sequence[ContractResult]) -> Iterator[str]:
    labels, is_gated = report.labels, any(record_of(result).gates for result in results)
    if not report.supported:
        yield f"Anything about {name}: its labels cannot be compared, so it is unsupported."
    if labels.accepted_uncertified:
        yield f"Anything about {count(labels.accepted_uncertified, 'uncertified machine label')} for {name}."
    if only_estimates(results):
        yield f"That any one machine label for {name} is right. The claims are about the items as a whole."
    elif waiting := labels.unlabelled:
        yield f"A label for every item: {count(waiting, 'has', 'have')} none for {name}."
    if report.declared:
        yield f"That the sample for {name} was random: the user, not labelproof, drew it, and declared it so."
    if report.measures and report.measures.recalls and is_gated and labels.accepted:
        rows = report.measures.recalls
        weak = [
            f"{row.label} (about {row.final:.0%})" for row in rows if row.final is not None and row.final < LOW_RECALL
        ]
        if weak:
            yield f"That every class is found. The final labels find only part of {listed(weak)}."
        if unseen := [row.label for row in rows if not row.sampled]:
            yield f"That every class is found. The sample held no item of {listed(unseen)}."


def methods_paragraph(certificate: Certificate) -> str:
    sentences = [f"We used {certificate.software} on {certificate.items:,} items."]
    for name, report in certificate.schemas.items():
        sentences += _how_labelled(name, report)
        if not only_estimates(certificate.results_on(name)):
            sentences.append(_final_labels(name, report.labels))
        for result in certificate.results_on(name):
            if record_of(result).promises:
                sentences += _how_tested(result)
    return " ".join([*sentences, "All errors are measured against the people who labelled the sample."])


def _how_labelled(name: str, report: SchemaReport) -> Iterator[str]:
    given = report.labels.human_labels
    sources = ", then ".join(
        f"{s.name} ({s.details.get('model', s.kind)}, version {s.version})" for s in report.sources
    )
    if sources:
        yield f"Machine labels for {name} came from {sources}."
    if report.declared:
        yield f"We drew a sample of {report.declared:,} items ourselves, and declared it random and labelled blind."
    if drawn := given.get("calibration"):
        yield f"People gave {drawn:,} labels to a random sample, without seeing the machine's answers."


def _final_labels(name: str, labels: SchemaStatus) -> str:
    uncertified = f", {n:,} are uncertified machine labels" if (n := labels.accepted_uncertified) else ""
    pending = f"; {count(n, 'item has', 'items have')} none" if (n := labels.unlabelled) else ""
    return (
        f"Of the final labels for {name}, {labels.accepted:,} are certified machine labels{uncertified} "
        f"and {labels.human:,} are people's{pending}."
    )


def _how_tested(result: ContractResult) -> Iterator[str]:
    if result.status != "met":
        yield _why_unmet(result)
        return
    look = f", at look {result.look} and level {result.level:.3g}" if result.look and result.level else ""
    yield f"{result.claim} This rests on {kind_of(result).method_of(result)}{look}."
    yield kind_of(result).finding(result)
