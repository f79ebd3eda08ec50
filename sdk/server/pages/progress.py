"""What the labelling page says of the whole job: how far it is, and why there is nothing to do."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypedDict

from ...core.actions import CALLING_SOURCES, Action
from ...core.definition import Definition
from ...core.records import Annotator
from ...core.status import SchemaStatus, Status
from ...core.words import count

if TYPE_CHECKING:
    from .local_server import LocalServer

GOES_ON = "This page goes on by itself when there is more."
FINISHED: tuple[Action, ...] = ("export", "export_estimates")
CAUSES: Mapping[Action, str] = {
    "read_mistakes": "The pilot is complete",
    "raise_budget": "The budget for labels is spent",
    "answer_skipped": "Only skipped items are left",
    "turn_on_fill_in": "The remaining items are not set to go to people",
    "certify_late_items": "New items wait until there are enough to test",
    "meet_contract": "The study's target is not met yet",
    "unblock_labels": "The study's target is not met yet",
}


class JobProgress(TypedDict):
    done: int
    """Everyone's answers."""
    own: int
    left: int
    qualifier: Literal["", "about", "at least"]
    """How sure `left` is."""
    total: int
    """The answers that a full bar stands for."""
    notice: str


class Idle(TypedDict):
    state: Literal["working", "waiting", "done"]
    title: str
    text: str


def job_progress(status: Status, definition: Definition, person: Annotator) -> JobProgress:
    schemas = status.schemas if status.pilot is None else {}
    budget = definition.budgets.human_labels
    budget_left = math.inf if budget is None else budget - status.human_labels

    def whole_job(answers: int) -> int:
        return max(status.open_requests, int(min(answers, budget_left)))

    left = whole_job(sum(map(_expected_answers, schemas.values())))
    scale = whole_job(sum(_answers_to_allow_for(schema, definition, name) for name, schema in schemas.items()))
    is_sampling = any("calibration" in schema.open_requests for schema in schemas.values())
    return JobProgress(
        done=status.human_labels,
        own=person.labels,
        left=left,
        qualifier="about" if left > status.open_requests else "at least" if is_sampling else "",
        total=status.human_labels + scale,
        notice=_by_hand_notice(status),
    )


def why_idle(status: Status, person: Annotator, held: int, local_server: "LocalServer | None") -> Idle:
    """Why this person has no card. `held` is the number of requests that people hold.

    On the owner's own machine it also gives the study's next step.
    """
    if _is_excluded(status, person):
        return _waiting("This study takes no more answers from you", "Its owner can tell you why.")
    if local_server and local_server.stalled:
        return _waiting("The next batch could not be prepared", "Your answers are saved. The terminal says why.")
    if status.open_requests and not (local_server and status.needs_run):
        return _waiting("Nothing for you right now", f"{_why_not_theirs(status, held)} {GOES_ON}")
    if not local_server and status.action in CALLING_SOURCES:
        return _waiting("The next batch needs the models' answers", f"The study's owner has to run it. {GOES_ON}")
    if status.needs_run:
        return Idle(state="working", title="Waiting for the next batch", text=f"Your answers are saved. {GOES_ON}")
    if status.action in FINISHED:
        text = status.next_step if local_server else "Thank you. You can close this page."
        return Idle(state="done", title="All done", text=text)
    text = status.next_step if local_server else f"What comes next is up to the study's owner. {GOES_ON}"
    return _waiting(CAUSES.get(status.action, "The study waits for its owner"), text)


def _waiting(title: str, text: str) -> Idle:
    return Idle(state="waiting", title=title, text=text)


def _is_excluded(status: Status, person: Annotator) -> bool:
    teams = (schema.team for schema in status.schemas.values() if schema.team)
    return any(member.excluded and member.name == person.name for team in teams for member in team.people)


def _expected_answers(schema: SchemaStatus) -> int:
    opened = sum(schema.open_requests.values())
    if schema.forecast and schema.unlabelled:
        return max(opened, round(schema.forecast.labels.expected))
    return opened


def _answers_to_allow_for(schema: SchemaStatus, definition: Definition, name: str) -> int:
    """Until there is a forecast, any item without a label may still come to people."""
    fills_in = definition.humans.fill_in and any(contract.accepts for contract in definition.contracts_on(name))
    if fills_in and not schema.forecast and "calibration" in schema.open_requests:
        return max(_expected_answers(schema), schema.unlabelled)
    return _expected_answers(schema)


def _by_hand_notice(status: Status) -> str:
    def is_by_hand(schema: SchemaStatus) -> bool:
        fills_in = "fill_in" in schema.open_requests or "verify" in schema.open_requests
        return fills_in and not schema.accepted + schema.accepted_uncertified

    names = [name for name, schema in status.schemas.items() if is_by_hand(schema)]
    if not names:
        return ""
    which = f" for {', '.join(names)}" if len(status.schemas) > 1 else ""
    return f"No machine label could be accepted{which}, so people are now labelling every item by hand."


def _why_not_theirs(status: Status, held: int) -> str:
    requests = count(status.open_requests, "open request")
    if held >= status.open_requests:
        return f"Other people are working on the {requests}."
    return f"Someone else is needed for the {requests}: you have answered or skipped those items, or others hold them."
