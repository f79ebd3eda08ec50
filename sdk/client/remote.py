"""The `Engine` protocol over HTTP."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast
from urllib.parse import urlsplit

import httpx
from attrs import asdict, evolve

from ..core.access import check_study_name
from ..core.engine import Engine
from ..core.errors import InputError, RemoteError
from ..core.records import Added, ItemBatch, Request, Results
from .protocol import OPERATIONS, PAGE, PREFIX, Operation, ServerCalls
from .transport import Transport
from .wire import MAX_BODY_BYTES, decode, encode

P = ParamSpec("P")
R = TypeVar("R")

BATCH_CHARACTERS = 2**22


def _sent(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate["RemoteEngine", P], R]:
    """A protocol's method as one request to its route, with the same signature."""
    operation = OPERATIONS[method.__name__]

    @wraps(method)
    def call(self: "RemoteEngine", /, *args: P.args, **options: P.kwargs) -> R:
        given = operation.signature.bind(*args, **options).arguments
        if operation.route.verb == "GET":
            query = {name: value for name, value in given.items() if value is not None}
            return cast(R, self._send(operation, query=query))
        return cast(R, self._send(operation, body=encode(operation.arguments(**given))))

    return call


class RemoteEngine:
    """A study on a server. It has every call of `Engine` and `ServerCalls`."""

    definition = _sent(Engine.definition)
    define = _sent(Engine.define)
    training = _sent(Engine.training)
    record_fit = _sent(Engine.record_fit)
    items_at = _sent(Engine.items_at)
    advice = _sent(Engine.advice)
    imports = _sent(Engine.imports)
    remove_items = _sent(Engine.remove_items)
    advance = _sent(Engine.advance)
    certify = _sent(Engine.certify)
    decide = _sent(Engine.decide)
    rules = _sent(Engine.rules)
    lease = _sent(Engine.lease)
    items = _sent(Engine.items)
    work = _sent(Engine.work)
    replies = _sent(Engine.replies)
    calls = _sent(Engine.calls)
    given_up = _sent(Engine.given_up)
    batch_jobs = _sent(Engine.batch_jobs)
    missing_media = _sent(Engine.missing_media)
    media = _sent(Engine.media)
    answer = _sent(Engine.answer)
    add_labels = _sent(Engine.add_labels)
    overrule = _sent(Engine.overrule)
    exclude_annotator = _sent(Engine.exclude_annotator)
    team = _sent(Engine.team)
    disputes = _sent(Engine.disputes)
    annotators = _sent(Engine.annotators)
    status = _sent(Engine.status)
    mistakes = _sent(Engine.mistakes)
    dev = _sent(Engine.dev)
    stored_answers = _sent(Engine.stored_answers)
    examples = _sent(Engine.examples)
    labels = _sent(Engine.labels)
    labels_of = _sent(Engine.labels_of)
    evidence = _sent(Engine.evidence)
    snapshot = _sent(Engine.snapshot)
    _request_page = _sent(Engine.requests)

    upload_items = _sent(ServerCalls.upload_items)
    commit_items = _sent(ServerCalls.commit_items)
    certificate = _sent(ServerCalls.certificate)
    create_token = _sent(ServerCalls.create_token)
    tokens = _sent(ServerCalls.tokens)
    revoke_token = _sent(ServerCalls.revoke_token)

    def __init__(
        self, url: str, token: str | None, *, name: str | None = None, http: httpx.Client | None = None
    ) -> None:
        server, self.name = _split(url, name)
        self.url = f"{server}/studies/{self.name}"
        self._transport = Transport(server, token, http)

    def add_items(self, batches: Iterable[ItemBatch], set_aside: bool = False) -> Added:
        upload, parts, last = secrets.token_hex(16), 0, None
        for batch in (piece for whole in batches for piece in whole.pieces(BATCH_CHARACTERS)):
            if last:
                self.upload_items(upload, parts, last)
                parts += 1
            last = batch
        return self.commit_items(last or ItemBatch([], []), upload, parts, set_aside)

    def requests(
        self,
        annotator: str | None = None,
        limit: int | None = None,
        schema: str | None = None,
        after: str | None = None,
        hold: bool = False,
    ) -> list[Request]:
        found: list[Request] = []
        while True:
            size = PAGE if limit is None else min(PAGE, limit - len(found))
            page = self._request_page(annotator, size, schema, found[-1].id if found else after, hold)
            found += page
            if len(page) < size or len(found) == limit:
                return found

    def record(self, results: Results) -> None:
        """Results too large for one request go in halves, which is safe since storing them again changes nothing."""
        body = encode({"results": results})
        if len(body) > MAX_BODY_BYTES and results not in (halves := _halves(results)):
            for half in halves:
                self.record(half)
        else:
            self._send(OPERATIONS["record"], body=body)

    def close(self) -> None:
        self._transport.close()

    def _send(self, operation: Operation, **request: Any) -> Any:
        path = f"{PREFIX}/studies/{self.name}/{operation.route.path}"
        data = self._transport.send(operation.route.verb, path, **request)
        try:
            return operation.result and decode(data, operation.result, reply=True)
        except InputError as error:
            advice = "client and server may be of different releases"
            raise RemoteError(f"the reply of {self.url} cannot be read; {advice}: {error}") from error


if TYPE_CHECKING:  # mypy names any call that the client lacks
    _complete: tuple[type[Engine], type[ServerCalls]] = (RemoteEngine, RemoteEngine)


def _split(url: str, name: str | None) -> tuple[str, str]:
    """The server's address and the study's name. No message repeats the URL, which might hold a secret."""
    form = "a remote study's URL is https://HOST/studies/NAME"
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InputError(f"this URL is malformed; {form}") from None
    if not parts.hostname or "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"{form}, and nothing more; give the token with token=, --token or LABELPROOF_TOKEN")
    base, found, named = parts.path.rstrip("/").rpartition("/studies/")
    if not found and not name:
        raise InputError(f"the URL names no study; {form}")
    if found and name not in (None, named):
        raise InputError(f"the URL names the study {named!r}, and the name given is {name!r}")
    check_study_name(name or named)
    return f"{parts.scheme}://{parts.netloc}{base if found else named}", name or named


def _halves(results: Results) -> Sequence[Results]:
    if len(results.predictions) != 1:
        return _halved(results)
    whole, rest = results.predictions[0], _halved(evolve(results, predictions=[]))
    shares = [evolve(p, usd=whole.usd * (len(p.positions) / len(whole.positions))) for p in _halved(whole)]
    return [evolve(other, predictions=[p] if p.positions else []) for other, p in zip(rest, shares, strict=True)]


def _halved(record: Any) -> list[Any]:
    """Two records, with the first and the second half of each of its lists."""
    lists = {name: value for name, value in asdict(record, recurse=False).items() if isinstance(value, list)}
    first = {name: column[: len(column) // 2] for name, column in lists.items()}
    second = {name: column[len(column) // 2 :] for name, column in lists.items()}
    return [evolve(record, **first), evolve(record, **second)]
