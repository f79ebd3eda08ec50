"""Sending one request until it gets a reply, and turning a refusal back into its exception."""

import re
import secrets
from collections.abc import Mapping
from typing import Any

import httpx
import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_result, wait_exponential, wait_random

from ..core.errors import AccessError, LimitError, RemoteError
from .wire import ERRORS, MAX_BODY_BYTES

RETRY_SECONDS = 60.0
FIRST_CONTACT_ATTEMPTS = 4
"""An address that has never answered is more likely wrong than restarting."""
TIMEOUT = httpx.Timeout(600, connect=10)
WAIT = wait_exponential(0.1, max=5) + wait_random(0, 0.1)
_PASSING = (429, 502, 503, 504)


class Transport:
    def __init__(self, server: str, token: str | None, http: httpx.Client | None = None) -> None:
        if not token:
            raise AccessError(f"{server} needs a token; pass token= or --token, or set LABELPROOF_TOKEN")
        if not re.fullmatch("[!-~]+", token := token.strip()):
            raise AccessError("a token is printable ASCII without spaces; check how it was copied")
        self._server, self._reached = server, False
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._http = http or httpx.Client(timeout=TIMEOUT)

    def send(self, method: str, path: str, *, query: Mapping[str, Any] | None = None, body: bytes = b"") -> Any:
        """The reply's data. Every attempt bears the same key, so that the server acts on it once."""
        if len(body) > MAX_BODY_BYTES:
            raise LimitError(f"one call may send at most {MAX_BODY_BYTES // 2**20} MiB to a server; send it in parts")
        headers = self._headers | {"Idempotency-Key": secrets.token_hex(16)}
        retrying = Retrying(
            retry=retry_if_exception_type(httpx.TransportError) | retry_if_result(lambda r: r.status_code in _PASSING),
            wait=WAIT,
            stop=self._gives_up,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            reply = retrying(
                self._http.request, method, self._server + path, params=query, content=body, headers=headers
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RemoteError(f"{self._server} did not answer: {error or type(error).__name__}") from error
        self._reached = True
        # httpx's reply and its stream refer to each other, which would keep both bodies until a garbage collection.
        reply.stream = httpx.ByteStream(b"")
        return self._read(reply)

    def close(self) -> None:
        self._http.close()

    def _gives_up(self, state: RetryCallState) -> bool:
        if not self._reached and state.outcome and state.outcome.failed:
            return state.attempt_number >= FIRST_CONTACT_ATTEMPTS
        return state.idle_for >= RETRY_SECONDS or (state.attempt_number > 2 and (state.seconds_since_start or 0) > 600)

    def _read(self, reply: httpx.Response) -> Any:
        try:
            data = orjson.loads(reply.content)
            if reply.is_success:
                return data
            refusal = ERRORS[data["error"]](data["message"])
        except (ValueError, LookupError, TypeError):
            cause = f"answered {reply.status_code} {reply.reason_phrase}, and not as a labelproof server does"
            raise RemoteError(f"{self._server} {cause}; check the address, and any proxy in front of it") from None
        raise refusal
