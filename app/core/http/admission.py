"""What a request may take of its process, and when. The guard puts every route through it."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any

from fastapi import Request
from starlette.types import Message

from app.core import priority
from app.core.errors import StalledError, UnavailableError
from app.core.http.large_json import ItemCount, read_large_json
from app.core.settings import MB, ServiceSettings
from ml.errors import LimitError

LIVE_PREFIX = "/v1/links"
SMALL_UPLOAD_BYTES = 256 * 1024

_SMALL_JSON_BYTES = 32_000
_LIVE_JSON_BYTES = 2 * MB  # twice the longest list of samples
_OPEN_BODY_BYTES = 4096
_BYTES_PER_S = 20 * MB  # about as fast as a body is worked through
_LIGHT_S = 0.02

_places: Counter[tuple[bool, bool]] = Counter()
# A request that waits here has not been read, so it holds no memory.
_holding_huge_json = asyncio.Semaphore(4)
_reading = {True: priority.Rounds(pauses=False), False: priority.Rounds(pauses=True)}
_arriving = priority.Rounds(pauses=True)
_current: ContextVar["Admission"] = ContextVar("admission")

# Since when each live write has been waiting for us, rather than we for its sender.
unanswered: dict[object, float] = {}


class Admission:
    """Live and bulk requests have places of their own, and so have the large ones of each.

    A small one takes its place only when its body is in, so that no slow sender holds it.
    """

    def __init__(
        self, request: Request, settings: ServiceSettings, *, is_open: bool, is_upload: bool
    ) -> None:
        headers = request.headers
        self._source, self._settings, self._is_open = request.receive, settings, is_open
        self._is_live = request.scope["path"].startswith(LIVE_PREFIX)
        self._is_live_write = self._is_live and request.method == "POST"
        self._is_upload = is_upload
        is_json = not (is_upload or headers.get("content-type", "").startswith("multipart/"))
        self._items = ItemCount() if is_json else None
        self._small_bytes = SMALL_UPLOAD_BYTES if is_upload else _SMALL_JSON_BYTES
        self._limit_bytes = (settings.max_upload_mb if is_upload else settings.max_json_mb) * MB
        if is_open:
            self._limit_bytes = _OPEN_BODY_BYTES
        elif self._is_live and not is_upload:
            self._limit_bytes = min(self._limit_bytes, _LIVE_JSON_BYTES)
        self.stated_bytes = int(headers.get("content-length", 0))
        self._received_bytes, self._is_complete = 0, False
        self._place: tuple[bool, bool] | None = None
        self._has_had_turn = self._holds_huge_json = False
        self._releases: list[Callable[[], None]] = []

    def __enter__(self) -> None:
        priority.is_live.set(self._is_live)
        _current.set(self)
        if self._is_live_write:
            unanswered[id(self)] = time.time()

    def __exit__(self, *_: object) -> None:
        unanswered.pop(id(self), None)
        self._leave_place()
        for release in self._releases:
            release()

    def take_place(self) -> None:
        size_bytes = max(self.stated_bytes, self._received_bytes)
        if size_bytes > self._limit_bytes:
            raise LimitError(
                f"The body is over this route's limit of {self._limit_bytes / MB:g} MB. Send less."
            )
        if self._is_open or self._place:  # a stranger must not crowd out the others
            return
        place = self._is_live, size_bytes > self._small_bytes
        if _places[place] >= self._settings.max_requests:
            raise UnavailableError("The service is overloaded. Try again soon.", code="busy")
        _places[place] += 1
        self._place = place

    def _leave_place(self) -> None:
        if self._place:
            _places[self._place] -= 1
            self._place = None

    async def take_turn(self, cost_s: float) -> None:
        if not (self._has_had_turn or self._is_open):
            self._has_had_turn = True
            self._releases.append(await priority.turns[self._is_live].take(cost_s))

    @property
    def is_small(self) -> bool:
        return self._received_bytes <= self._small_bytes

    async def receive(self) -> Message:
        if self._is_complete:
            return await self._source()
        size_bytes = max(self.stated_bytes, self._received_bytes)
        if not self._is_upload and size_bytes > _LIVE_JSON_BYTES and not self._holds_huge_json:
            self._holds_huge_json = await _holding_huge_json.acquire()
            self._releases.append(_holding_huge_json.release)
        if size_bytes <= self._small_bytes:
            self._leave_place()
        else:
            await _reading[self._is_live].wait()
        message = await self._wait_for_sender()
        chunk = message.get("body", b"")
        self._received_bytes += len(chunk)
        self._is_complete = not message.get("more_body")
        self.take_place()
        if self._items:
            self._items.add(chunk)
        if self._is_complete and not self.is_small and message["type"] == "http.request":
            await self.take_turn(self._received_bytes / _BYTES_PER_S)
        return message

    async def _wait_for_sender(self) -> Message:
        since_s, began_s = unanswered.pop(id(self), None), time.time()
        try:
            async with asyncio.timeout(self._settings.stall_s):
                message = await self._source()
        except TimeoutError:
            raise StalledError(
                f"No more of the body came for {self._settings.stall_s:g} s. Send it again."
            ) from None
        if since_s:
            unanswered[id(self)] = since_s + time.time() - began_s
        return message


class AdmittedRequest(Request):
    async def json(self) -> Any:
        body = await self.body()
        if len(body) <= _SMALL_JSON_BYTES:
            return json.loads(body)
        return await priority.in_thread(read_large_json, body, self.scope["endpoint"])


async def arrive_with_large_body(path: str) -> None:
    """Before routing, since hundreds of uploads that begin at once would fill one round."""
    if not path.startswith(LIVE_PREFIX):
        await _arriving.wait()


async def take_turn(cost_s: float) -> None:
    """For an async route that is about to do heavy work. The turn ends with the request."""
    if admission := _current.get(None):
        await admission.take_turn(cost_s)


def scheduled(endpoint: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """Runs a blocking route in a thread, and in turn unless it was light the last time."""
    cost_s = _LIGHT_S

    def measured(arguments: dict[str, Any]) -> Any:
        nonlocal cost_s
        began_s = time.thread_time()
        try:
            return endpoint(**arguments)
        finally:
            if _current.get().is_small:
                cost_s = max(time.thread_time() - began_s, cost_s / 2)

    @wraps(endpoint)
    async def run(**arguments: Any) -> Any:
        if cost_s >= _LIGHT_S:
            await take_turn(cost_s)
        return await priority.in_thread(measured, arguments)

    return run
