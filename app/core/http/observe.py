"""Gives each request an id, a line in the log, and its place in the metrics."""

import os
import re
import time

import structlog
from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.http.admission import SMALL_UPLOAD_BYTES, arrive_with_large_body

_OWN_ID = re.compile(rb"[\w.-]{1,64}")
_SECONDS = Histogram(
    "emigauge_request_seconds",
    "Time until the response began.",
    ["operation", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10),
)

log = structlog.get_logger()


class Observe:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > SMALL_UPLOAD_BYTES:
            await arrive_with_large_body(scope["path"])
        given = headers.get(b"x-request-id", b"")
        request_id = given.decode() if _OWN_ID.fullmatch(given) else os.urandom(8).hex()
        scope["request_id"] = request_id
        status, seconds = 500, 0.0

        async def send_observed(message: Message) -> None:
            nonlocal status, seconds
            if message["type"] == "http.response.start":
                status, seconds = message["status"], time.perf_counter() - started
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            return await self._app(scope, receive, send_observed)
        finally:
            operation = getattr(scope.get("route"), "name", "unknown")
            _SECONDS.labels(operation, status).observe(seconds)
            # No query and no header: that is where a key could be.
            log.info(
                "request",
                request_id=request_id,
                method=scope["method"],
                path=scope["path"],
                status=status,
                duration_ms=round(seconds * 1000, 2),
                caller=getattr(scope.get("caller"), "name", None),
            )
