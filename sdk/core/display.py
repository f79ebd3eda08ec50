"""A status in words, as a terminal, a notebook and the admin page show it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING

from attrs import frozen

from .codec import kinds
from .definition import Contract
from .words import count

if TYPE_CHECKING:
    from .status import ContractResult, Forecast, LearningStatus, SchemaStatus, Status
    from .team import TeamReport

STATUS_WORDS = {
    "met": "met",
    "insufficient": "not proved yet",
    "infeasible": "cannot be met",
    "violated": "broken in audits",
    "stale": "must be tested again",
}
_PURPOSES = {
    "calibration": "for the random sample",
    "fill_in": "for items left to people",
    "verify": "to check a model's answer",
    "audit": "to audit accepted labels",
}
_COLOURS = {"met": "#135c3d", "infeasible": "#962018", "violated": "#962018"}
_CELL = 'style="text-align: left; vertical-align: top; padding: .3em .8em"'


@frozen
class LabelShare:
    """Some of a schema's items, by the kind of final label that they have. The shares add up to the study's items."""

    key: str
    count: int
    heading: str
    meaning: str
    """What follows the count in a sentence."""


def label_shares(schema: SchemaStatus, results: Sequence[ContractResult]) -> list[LabelShare]:
    """Without the rarer kinds that no item has. `results` are those of the schema's contracts."""
    shared = f", {schema.shared:,} of them through a duplicate" if schema.shared else ""
    human = LabelShare("human", schema.human, "Human", f"labelled by people{shared}")
    if only_estimates(results):
        meaning = "not labelled, as an estimate needs only a sample"
        return [human, LabelShare("unneeded", schema.unlabelled, "No label needed", meaning)]
    shares = [
        LabelShare("certified", schema.accepted, "Machine, certified", "machine labels accepted and certified"),
        LabelShare(
            "uncertified",
            schema.accepted_uncertified,
            "Machine, uncertified",
            "machine labels accepted without a certificate",
        ),
        human,
        LabelShare(
            "retest",
            schema.pending_recert,
            "Pending a new test",
            "machine labels that wait for a new test (pending_recert)",
        ),
        LabelShare("pending", schema.pending, "Pending", "without a label yet (pending)"),
    ]
    return [share for share in shares if share.count or share.key not in ("uncertified", "retest")]


def only_estimates(results: Sequence[ContractResult]) -> bool:
    """Whether a schema's contracts measure something from a sample, and none is meant to label every item."""
    records = kinds(Contract)
    return bool(results) and not any(records[result.kind].accepts for result in results)


def plain_status(status: str) -> str:
    """In words, followed by the code that programs and the docs use."""
    return status if STATUS_WORDS[status] == status else f"{STATUS_WORDS[status]} ({status})"


def status_text(status: Status, width: int = 120) -> str:
    """All but the next step, which the command line follows with its commands."""
    if not status.items:
        return f"{status.name}: no items yet"
    spent = f"{count(status.model_calls, 'model call')}, " if status.model_calls else ""
    spent += f"${status.model_usd:,.4f} on models, " if status.model_usd else ""
    lines = [f"{status.name}: {count(status.items, 'item')}, {spent}{count(status.human_labels, 'answer')} from people"]
    for name, schema in status.schemas.items():
        shares = label_shares(schema, status.results_on(name))
        lines += [f"\nSchema {name}", *_indented(_share_lines(shares, status.items), width)]
        lines += _indented(schema_lines(schema, status.items), width)
    for result in status.contracts.values():
        lines += [f"\nContract {result.id}: {plain_status(result.status)}"]
        lines += _indented(contract_lines(result, status), width)
    return "\n".join(lines) + "\n"


def contract_detail(result: ContractResult, status: Status) -> str:
    return "A pilot tests no contract." if status.pilot and result.status == "insufficient" else result.detail


def status_html(status: Status) -> str:
    contracts = [
        (escape(r.id), _badge(r.status), f"<b>{escape(r.claim)}</b><br>{escape(' '.join([r.detail, *r.notes]))}")
        for r in status.contracts.values()
    ]
    labels = [
        (escape(name), share.heading, f"{share.count:,}")
        for name, schema in status.schemas.items()
        for share in label_shares(schema, status.results_on(name))
    ]
    return (
        f"<div><p><b>{escape(status.name)}</b>: {count(status.items, 'item')}, "
        f"{count(status.human_labels, 'human label')}, {count(status.open_requests, 'open request')}, "
        f"${status.model_usd:,.2f} on models</p>"
        + _table(("Contract", "Status", "Claim"), contracts)
        + _table(("Schema", "Final labels", "Items"), labels)
        + f"<p><b>Next:</b> {escape(status.next_step)}</p></div>"
    )


def _share_lines(shares: Sequence[LabelShare], items: int) -> Iterator[str]:
    digits = len(f"{items:,}")
    for share in shares:
        yield f"{share.count:>{digits},}  {share.count / items:>6.1%}  {share.meaning}"


def schema_lines(schema: SchemaStatus, items: int) -> Iterator[str]:
    """What there is to say of a schema beside the counts of its labels."""
    if len(schema.accepted_by_source) > 1 and any(schema.accepted_by_source.values()):
        yield "Machine labels accepted, by source: " + ", ".join(
            f"{name} {number:,}" for name, number in schema.accepted_by_source.items()
        )
    purposes = _PURPOSES
    if learning := schema.learning:
        yield _learning(learning)
        purposes = _PURPOSES if learning.frozen else _PURPOSES | {"calibration": f"for {learning.source} to learn from"}
    if schema.open_requests:
        yield "Open requests: " + ", ".join(f"{n:,} {purposes.get(p, p)}" for p, n in schema.open_requests.items())
    if schema.skipped:
        yield f"Skipped by everyone: {schema.skipped:,}"
    if schema.team:
        yield from team_lines(schema.team)
    if schema.blocked_by and schema.human < items:
        withheld = "certified" if schema.accepted_uncertified else "accepted"
        yield f"No machine label is {withheld} until this is met: {', '.join(schema.blocked_by)}"
    if schema.forecast and schema.unlabelled:
        yield _forecast(schema.forecast)


def _learning(learning: LearningStatus) -> str:
    if not (learning.labels or learning.frozen):
        return f"Learning: {learning.source} has not been trained yet."
    taught = f" and {count(learning.machine_labels, 'answer')} of other sources" if learning.machine_labels else ""
    so_far = f"Learning: {learning.source} has learned from {count(learning.labels, 'label')}{taught}"
    if learning.frozen:
        return f"{so_far}, and is frozen."
    share = learning.accepted_share
    return f"{so_far}." if share is None else f"{so_far}. About {share:.0%} of the items could be accepted now."


def team_lines(team: TeamReport) -> Iterator[str]:
    if team.review != "none":
        which = "Answers" if team.review == "all" else "Outside the sample, answers"
        asked = count(team.second_opinions, "second opinion")
        yield f"Review is on. {which} that differ from the machine's are asked again: {asked} so far."
    for person in team.people:
        if person.excluded:
            yield f"{person.name} is excluded, and their {count(person.answers, 'answer is', 'answers are')} set aside."
        elif person.doubted:
            yield (
                f"{person.finding}, far more than is usual. With review, none of their answers stands alone. "
                "Go through the instructions with them, or set their answers aside with exclude-annotator."
            )
    if team.disagreement:
        yield team.disagreement.finding
    if team.disputes:
        yield f"No two people agree on {count(team.disputes, 'item')}. See disputes, and settle with overrule."
    if team.passed_on:
        yield (
            f"{count(team.passed_on, 'skipped request waits', 'skipped requests wait')} for someone else. If nobody "
            "is coming, certify goes on without them, as a run does after a day."
        )


def _forecast(forecast: Forecast) -> str:
    labels, share = forecast.labels, forecast.accepted_share
    if forecast.hopeless:
        nearest = f" An error of {forecast.nearest_error:.1%} is within reach." if forecast.nearest_error else ""
        return f"Forecast: the target looks out of reach; people would label {labels.expected:,.0f} more.{nearest}"
    return (
        f"Forecast, not a promise: about {labels.expected:,.0f} more labels from people ({labels.low:,.0f} to "
        f"{labels.high:,.0f}), and {share.expected:.0%} of the items accepted ({share.low:.0%} to {share.high:.0%})."
    )


def contract_lines(result: ContractResult, status: Status) -> Iterator[str]:
    yield from filter(None, (result.claim, contract_detail(result, status)))
    yield from (f"Note: {note}" for note in result.notes)
    if result.status != "met" and result.next_step and not status.pilot:
        yield result.next_step


def _indented(lines: Iterable[str], width: int) -> Iterator[str]:
    for line in "\n".join(lines).splitlines():
        yield textwrap.fill(line, width, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)


def _badge(status: str) -> str:
    colour, words = _COLOURS.get(status, "#7d4300"), plain_status(status)
    return f'<b style="background: {colour}; color: white; padding: .1em .7em; border-radius: 1em">{words}</b>'


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["".join(f"<th {_CELL}>{name}</th>" for name in header)]
    lines += ["".join(f"<td {_CELL}>{cell}</td>" for cell in row) for row in rows]
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>" if rows else ""
