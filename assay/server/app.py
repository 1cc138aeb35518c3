"""The HTTP routes around a `Decider`, as an ASGI application."""

import asyncio
import hmac
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from assay.core.errors import AssayError
from assay.server import openapi
from assay.server.decider import Decider
from assay.server.messages import BadRequest, Decision, DecisionRequest, OutcomeRequest, Receipt, read_message
from assay.server.metrics import Metrics

_ENOUGH_AT_ONCE = 32
_TURNS_TO_ARRIVE = 2
"""Of the event loop: one reads a request from its socket, and the next starts its handler."""


def create_app(decider: Decider, token: str | None = None) -> Router:
    """It closes the decider when it stops. With a `token`, every route but /health needs it.

    `Starlette` would only add layers for errors, which `_Guarded` and the ASGI server answer already.
    """

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        with decider:
            yield

    api = _Api(decider, token)
    routes = [
        Route(path, _Guarded(handler, token, api.figures.observer(path)), methods=[method])
        for method, path, handler in (
            ("POST", "/decide", api.decide),
            ("POST", "/outcome", api.outcome),
            ("GET", "/metrics", api.metrics),
            ("GET", "/docs", api.docs),
            ("GET", "/openapi.json", api.docs),
        )
    ]
    return Router([*routes, Route("/health", api.health)], lifespan=lifespan)


@dataclass(frozen=True)
class _Guarded:
    """An endpoint that admits a request, turns refusals into statuses, and counts the answer."""

    handler: Callable[[Request], Awaitable[Response]]
    token: str | None
    observe: Callable[[int, float], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        try:
            self._admit(dict(scope["headers"]))
            response = await self.handler(Request(scope, receive))
        except BadRequest as error:
            response = _json({"error": str(error), "field": error.field}, 422)
        except AssayError as error:
            response = _json({"error": str(error)}, 503, {"Retry-After": "1"})
        except HTTPException as error:
            response = _json({"error": error.detail}, error.status_code, dict(error.headers or {}))
        self.observe(response.status_code, time.perf_counter() - began)
        await response(scope, receive, send)

    def _admit(self, headers: dict[bytes, bytes]) -> None:
        if self.token is not None:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given, self.token.encode()):
                raise HTTPException(401, "Authorization: send `Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
        elif b"origin" in headers:  # any page in a browser on this machine can post to loopback
            raise HTTPException(403, "Origin: a server without a token takes no requests from web pages.")


class _Api:
    def __init__(self, decider: Decider, token: str | None) -> None:
        self._decider, self.figures, self._token = decider, Metrics(decider), token
        self._waiting: list[tuple[DecisionRequest, asyncio.Future[Decision | Exception]]] = []

    async def decide(self, request: Request) -> Response:
        """Requests that arrive together are decided together: a version takes little longer for many than for one."""
        message, loop = read_message(DecisionRequest, await self._body(request)), asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, 0, 0)
        self._waiting.append((message, future := loop.create_future()))
        if isinstance(result := await future, Exception):
            raise result
        return _json(result)

    async def outcome(self, request: Request) -> Response:
        message = read_message(OutcomeRequest, await self._body(request))
        return _json(Receipt(outcome_id=self._decider.store_outcome(message)))

    async def health(self, request: Request) -> Response:
        health = self._decider.health()
        return _json(health, 200 if health.ready else 503)

    async def metrics(self, request: Request) -> Response:
        return Response(self.figures.text(), media_type=CONTENT_TYPE_LATEST)

    async def docs(self, request: Request) -> Response:
        document = openapi.document(self._decider.options.max_request_bytes, self._token is not None)
        is_browser = request.url.path.endswith("/docs") and "text/html" in request.headers.get("accept", "")
        return HTMLResponse(openapi.page(document)) if is_browser else _json(document)

    def _gather(self, count: int, idle_turns: int) -> None:
        """Go round the event loop while that brings more. No timer is set, so a lone request waits microseconds."""
        idle_turns = idle_turns + 1 if len(self._waiting) == count else 0
        if idle_turns < _TURNS_TO_ARRIVE and len(self._waiting) < _ENOUGH_AT_ONCE:
            asyncio.get_running_loop().call_soon(self._gather, len(self._waiting), idle_turns)
        else:
            self._decide_waiting()

    def _decide_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        results: list[Decision | Exception]
        try:
            results = [*self._decider.decide_all([message for message, _ in waiting])]
        except Exception as error:  # it must reach the requests, which would otherwise wait for ever
            results = [error] * len(waiting)
        for (_, future), result in zip(waiting, results, strict=True):
            if not future.cancelled():
                future.set_result(result)

    async def _body(self, request: Request) -> bytearray:
        body, limit = bytearray(), self._decider.options.max_request_bytes
        while (message := await request.receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > limit:
                raise HTTPException(413, f"body: it has more than {limit:,} bytes, which is serve.max_request_bytes.")
            if not message.get("more_body"):
                return body
        raise HTTPException(400, "body: it was cut off.")


def _json(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")
