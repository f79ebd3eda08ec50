"""A stream's claim in words, beside that of the items before it."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from ....core import actions
from ....core.codec import to_data
from ....core.status import ContractResult, ContractStatus
from ....core.words import count, listed, percent, share_text
from ....planning.state import State
from ..claim import bound_text, target_claim
from ..metrics import ClassFigures, StreamFigures, metrics_of
from ..record import SelectiveRisk
from .figures import stream_figures
from .procedure import StreamResult


def with_stream(
    first: ContractResult, result: StreamResult, risk: SelectiveRisk, contract: int, is_open: bool
) -> ContractResult:
    """Add the stream to the first corpus's result. `is_open` says that the first corpus's test is yet to finish."""
    state, stream = result.stream.state, stream_figures(result, contract)
    earlier = int(state.corpus.live[: stream.start].sum())
    status = _status(first, stream, is_open and bool(earlier))
    first_counts = bool(earlier) and (first.status == "met" or is_open)
    notes = [*(first.notes if earlier else ()), *_notes(state, stream)]
    if earlier and not first_counts:
        notes.append(f"No machine label of the first {earlier:,} items is certified. {first.detail}")
    stands = f"{first.claim} " * (first.status == "met" and status != "met")
    details = [f"First {earlier:,} items: {stands}{first.detail}"] * first_counts
    if stream.items or not details:
        details.insert(0 if stream.drift else len(details), _detail(state, risk, stream, status))
    metrics = metrics_of(first)
    covered = state.count_labels(result.tiers)
    covered |= {name: covered.get(name, 0) + number for name, number in metrics.accepted_by_tier.items() if number}
    coverage = sum(covered.values()) / max(1, int(state.corpus.live.sum()))
    cohorts = metrics.cohorts if earlier else []
    first_goes_on = is_open and earlier and not stream.drift
    return evolve(
        first,
        status=status,
        claim=_claim(state, risk, first, stream, earlier) if status == "met" else target_claim(state, risk),
        detail=" ".join(details),
        next_step=first.next_step if first_goes_on else _next_step(state, result, stream, status),
        labels_needed=(first.labels_needed or 0) * first_counts + result.labels_needed or None,
        notes=tuple(notes),
        metrics=to_data(evolve(metrics, accepted_by_tier=covered, coverage=coverage, cohorts=cohorts, stream=stream)),
    )


def _status(first: ContractResult, stream: StreamFigures, first_is_open: bool) -> ContractStatus:
    if stream.drift:
        return "violated"
    if first.status == "met" or first_is_open:
        return first.status
    if stream.certified:
        return "met"
    return "infeasible" if first.status == "infeasible" and not stream.uncertified else "insufficient"


def _claim(state: State, risk: SelectiveRisk, first: ContractResult, stream: StreamFigures, earlier: int) -> str:
    own = running_claim(state, risk, stream)
    if first.status != "met" or not earlier:
        return own
    if not stream.certified:
        return f"Of the first {earlier:,} items: {_lower(first.claim)}" if stream.items else first.claim
    return (
        f"Of the first {earlier:,} items: {_lower(first.claim)} The stream after them has a claim of its own, and each "
        f"claim holds on its own. {own}"
    )


def running_claim(state: State, risk: SelectiveRisk, stream: StreamFigures) -> str:
    labels = stream.certified + stream.removed
    subject = f"the {labels:,} machine labels certified from the stream so far"
    if risk.over == "dataset":
        subject = f"the stream's final labels so far, which are people's and {labels:,} certified machine labels,"
    bound = bound_text(state, risk, subject)
    if stream.classes:
        names = [part.label or "" for part in stream.classes if part.certified]
        bound += f", within each of {len(names)} of the {len(state.schema.classes)} predicted classes ({listed(names)})"
    return f"With {percent(risk.confidence)} confidence, at every moment at once, {bound}.{_dilution(risk, stream)}"


def _dilution(risk: SelectiveRisk, stream: StreamFigures) -> str:
    """The labels that were taken out may all have been right ones."""
    parts: Sequence[ClassFigures | StreamFigures] = stream.classes or (stream,)
    worst = max((part.most_wrong / part.certified for part in parts if part.certified and part.removed), default=0.0)
    if worst <= risk.error or (risk.over == "dataset" and stream.removed < 0.01 * stream.certified):
        return ""
    return (
        f" Of those machine labels, {stream.removed:,} have since been removed or edited: of the {stream.certified:,} "
        f"left, up to {share_text(min(1.0, worst))} may be wrong{' within a class' if stream.classes else ''}."
    )


def _detail(state: State, risk: SelectiveRisk, stream: StreamFigures, status: ContractStatus) -> str:
    if drift := stream.drift:
        assert stream.recent_error
        day = f", which people audited on {drift.day}" if drift.day else ""
        detail = (
            f"The stream has drifted, so acceptance stopped. It began at about its item {drift.item:,}{day}. "
            f"Since then {drift.errors:,} of {drift.audits:,} audits were wrong: "
            f"the recent error is {_estimate(stream)}."
        )
    elif stream.phase == "learning":
        detail = "The stream's items wait for a rule, which needs people's labels and the cascade's answers to them."
    elif stream.phase == "paused":
        detail = "People's latest labels show no rule that keeps the target, so the stream's items go to people."
    else:
        done = stream.audits - stream.audits_open
        found = f"The stream's audits, mostly of doubtful labels, found {stream.audits_wrong:,} of {done:,} wrong."
        detail = found if done else "None of the stream's audits has been answered yet."
        detail += f" The recent error of its machine labels is {_estimate(stream)}." if stream.recent_error else ""
        detail += _budget(stream)
    stands = status != "met" and stream.certified
    return f"{detail} What was certified stands. {running_claim(state, risk, stream)}" if stands else detail


def _budget(stream: StreamFigures) -> str:
    whose = "The least error budget of a class" if stream.classes else "Its error budget"
    if not stream.history:
        return ""
    return f" {whose} is {count(abs(stream.budget), 'error')} {'in hand' if stream.budget >= 0 else 'short'}."


def _estimate(stream: StreamFigures) -> str:
    assert stream.recent_error
    share, low, high = map(share_text, stream.recent_error)
    return f"about {share} (90% interval {low} to {high})"


def _notes(state: State, stream: StreamFigures) -> Iterator[str]:
    if stream.uncertified:
        yield f"The stream has delivered {count(stream.uncertified, 'machine label')} that it has not yet certified."
    if stream.audits_unanswered:
        audits_were = count(stream.audits_unanswered, "audit was", "audits were")
        yield f"{audits_were} skipped or removed. Each counts as an error."
    if state.budget_left is not None and stream.audits_open > state.budget_left:
        yield "The budget of human labels does not cover the stream's audits, so no more of it can be certified."


def _next_step(state: State, result: StreamResult, stream: StreamFigures, status: ContractStatus) -> str:
    if stream.drift or stream.phase == "paused":
        return (
            "Have people label what arrives, and improve a source if the errors last. The stream resumes by itself "
            "once people's labels show a rule that keeps the target."
        )
    if result.labels_needed:
        return f"Answer the stream's {count(result.labels_needed, 'open request')}, then run the study."
    if stream.phase == "learning" and stream.items:
        return actions.next_step("run")
    if stream.uncertified:
        return "Keep the stream going, which earns error budget, or certify to have people make up the difference now."
    if status == "insufficient":
        return "Keep the stream going: its next items are the first that can be certified."
    return ""


def _lower(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
