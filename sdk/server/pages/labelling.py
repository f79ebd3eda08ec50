"""The labelling page and its calls."""

import secrets
from collections.abc import Sequence
from typing import Any, Literal

import orjson
from attrs import field, frozen
from starlette.requests import Request
from starlette.responses import Response

from ...core.access import Grant
from ...core.definition import Definition, Question, Value
from ...core.digest import digest
from ...core.errors import AccessError, ConflictError, InputError, LimitError, NotFoundError
from ...core.media import media_type
from ...core.records import Annotator, Answer, MediaFile
from ..annotator_view import AnnotatorView
from .cards import CardWriter, card_id
from .progress import job_progress, why_idle
from .rendering import HEADERS, POLICY, render
from .session import call_with, engine_of, is_local, local_server_of, page_for, service_of, signed_in

HELD_ITEMS = 5
"""Enough that the next item is always loaded, and few so that a person who leaves blocks little."""
EARLIER_ITEMS = 20
MOST_REPLIES = 100
MEDIA_TYPES = ("image/jpeg", "image/png", "image/apng", "image/gif", "image/webp", "audio/", "video/")


@frozen
class PageCall:
    annotator: str
    """Whom the page takes itself to be for. Another invitation may have been opened in this browser since."""


@frozen
class PageReply:
    request: str
    value: Value | None
    reason: str = ""
    seen: int = 0
    """The study's tick when the page was shown the request, or its own last answer to it was stored."""


@frozen
class Sync(PageCall):
    page: str = ""
    """Tells this page from the person's other tabs."""
    answers: list[PageReply] = field(factory=list)
    have: list[str] = field(factory=list)
    """The cards that the page has loaded already or, if it is closing, those that it gives up."""
    state: Literal["open", "hidden", "closing"] = "open"
    """Only an open page gets a reply."""


@frozen
class Earlier(PageCall):
    before: int | None = None


@frozen
class ValueCheck(PageCall):
    schema: str
    text: str


@frozen
class Profile(PageCall):
    profile: dict[str, str]


@page_for("annotator")
def page(request: Request, grant: Grant) -> Response:
    view = service_of(request).annotator_view(grant)
    status, definition = engine_of(request).status(), _definition(request)
    context = {"role": "annotator", "study": definition.title or status.name, "annotator": view.name}
    if questions := _unanswered(definition, view.annotators()[0]):
        return render("questions.html", questions=questions, **context)
    nonce = secrets.token_urlsafe()
    setup = _setup(definition) | {"study": grant.study, "annotator": view.name, "nonce": nonce}
    response = render("label.html", setup=orjson.dumps(setup).decode(), **context)
    # The waveform brings a style sheet of its own, and plays what the page has fetched.
    policy = POLICY.replace("style-src 'self'", f"style-src 'self' 'nonce-{nonce}'")
    response.headers["Content-Security-Policy"] = f"{policy}; media-src blob:"
    return response


@call_with(Sync)
def sync(request: Request, sent: Sync) -> Response:
    """Store the page's answers, and hold and return the cards that come next."""
    view = _view(request, sent)
    if len(sent.answers) > MOST_REPLIES:
        raise LimitError(f"a page sends at most {MOST_REPLIES} answers at a time")
    answers = [Answer(r.request, view.name, r.value, r.reason, "this answer", r.seen) for r in sent.answers]
    refused = _store(view, answers)
    page_key = digest(sent.page)
    if sent.state == "closing":
        view.close_page(page_key, " ".join(sent.have).split()[:MOST_REPLIES])
    if sent.state != "open":
        return Response(status_code=204)

    engine, definition, person = engine_of(request), _definition(request), view.annotators()[0]
    status = engine.status()
    groups = [] if _unanswered(definition, person) else view.hold_items(page_key, HELD_ITEMS)
    is_new_batch = groups and not status.open_requests  # it opened after the status was read
    writer = CardWriter(definition)
    cards = [writer.open_card(group, card_id([r.id for r in group]) not in sent.have) for group in groups]
    return _json(
        refused=refused,
        cards=cards,
        tick=status.tick,
        progress=job_progress(engine.status() if is_new_batch else status, definition, person),
        rest=None if cards else why_idle(status, person, engine.count_held(), local_server_of(request)),
        version=_setup(definition)["version"],
    )


@call_with(Earlier)
def earlier(request: Request, sent: Earlier) -> Response:
    """The person's own answers, the latest first."""
    if not 0 <= (sent.before or 0) < 2**63:
        raise InputError("`before` must be one that this call has given")
    answered = _view(request, sent).answered_items(sent.before, EARLIER_ITEMS)
    cards = list(map(CardWriter(_definition(request)).earlier_card, answered.items))
    return _json(cards=cards, before=answered.before, tick=answered.tick)


@call_with(ValueCheck)
def check(request: Request, sent: ValueCheck) -> Response:
    """Say what is wrong with a typed answer while its item is still on the screen. It stores nothing."""
    _view(request, sent).definition().schema(sent.schema).parse(sent.text)
    return Response(status_code=204)


@call_with(Profile)
def profile(request: Request, sent: Profile) -> Response:
    view = _view(request, sent)
    asked = _unanswered(view.definition(), view.annotators()[0])
    replies = {question.name: sent.profile.get(question.name, "").strip() for question in asked}
    if missing := [question.text or question.name for question in asked if not replies[question.name]]:
        raise InputError(f"Please answer: {missing[0]}")
    view.annotators(Annotator(view.name, replies))
    return Response(status_code=204)


def media(request: Request) -> Response:
    view = service_of(request).annotator_view(signed_in(request, "annotator"))
    fields = view.definition().fields
    name = dict(enumerate(fields)).get(request.path_params["field"], "")
    file = view.media(request.path_params["request"], name)
    return media_response(request, file, fields[name])


def media_response(request: Request, file: MediaFile, kind: str) -> Response:
    """An upload or, on the owner's own machine, a file of the study's folder."""
    content = file.content
    if not content and (local_server := local_server_of(request)):
        content = local_server.read_media(file.path, kind)
    if not media_type(content).startswith(MEDIA_TYPES):
        raise NotFoundError("this file is not available; running the study uploads what is missing")
    return Response(content, headers=HEADERS, media_type=media_type(content))


def _view(request: Request, sent: PageCall) -> AnnotatorView:
    try:
        grant = signed_in(request, "annotator")
    except AccessError as error:
        advice = "Open your link again, or ask for a new one if it has been revoked."
        if is_local(request):
            advice = "`labelproof label` makes a new link at each start: open the one that it printed last."
        raise type(error)(f"You are no longer signed in. {advice}") from error
    if grant.name != sent.annotator:
        raise AccessError("Someone else has signed in on this browser. Open your own link again.")
    return service_of(request).annotator_view(grant)


def _definition(request: Request) -> Definition:
    if (definition := engine_of(request).definition()) is None:
        raise NotFoundError("this study has not been started yet")
    return definition


def _json(**content: Any) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")


def _setup(definition: Definition) -> dict[str, Any]:
    """What the page's script needs. A page whose `version` is out of date loads itself again."""
    humans = definition.humans
    setup = {"schemas": CardWriter(definition).schemas(), "instructions": humans.instructions.strip()}
    version = digest(setup, list(definition.fields.items()), [question.name for question in humans.questions])
    return setup | {"hold_seconds": humans.hold_seconds, "version": version}


def _unanswered(definition: Definition, person: Annotator) -> list[Question]:
    return [question for question in definition.humans.questions if question.name not in person.profile]


def _store(view: AnnotatorView, answers: Sequence[Answer]) -> dict[str, str]:
    """Store the good answers, and give the cause for each of the others."""
    try:
        if answers:
            view.answer(answers)
    except (InputError, NotFoundError, ConflictError) as error:
        if len(answers) > 1:
            return {request: cause for answer in answers for request, cause in _store(view, [answer]).items()}
        return {answers[0].request: str(error).partition(": ")[2]}
    return {}
