"""Server-sent events of a link. They come from SQL, so any process serves any subscriber."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import structlog
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from app.errors import UnavailableError
from app.services.context import Context
from app.services.monitor import link_intake, links
from emigauge.schemas.links import Link, LinkState
from ml.errors import DomainError

_POLL_S = 0.015
_RECHECK_EVERY_S = 5.0
_RETRY_MS = 1000
_MAX_SUBSCRIBERS = 500

log = structlog.get_logger()


@dataclass(eq=False)
class _Subscriber:
    link_id: str
    seen: int
    shown: LinkState | None = None
    state_second: int | None = None  # when its state was last looked up
    outbox: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)

    def catch_up(self, connection: Connection, event_count: int, link: Link | None) -> bytes:
        """A state is sent just after the events that led to it, or not at all."""
        parts = []
        if self.seen < event_count:
            events = links.events_between(connection, self.link_id, self.seen + 1, event_count)
            self.seen = events[-1].number if events else event_count
            parts = [_message(event, event.kind, event.number) for event in events]
        if link and self.seen == event_count and link.state != self.shown:
            self.shown = link.state
            parts.append(_message(link.state, "state", self.seen))
        return b"".join(parts)


def _message(data: LinkState, kind: str, number: int) -> bytes:
    return format_sse_event(data_str=data.model_dump_json(), event=kind, id=str(number))


class _Watcher:
    """Reads for all of a process's subscribers at once, for as long as it has any."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.subscribers: set[_Subscriber] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, subscriber: _Subscriber) -> None:
        self.subscribers.add(subscriber)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while self.subscribers:
            # A slow reader gets nothing more until it has taken what it has.
            if ready := [one for one in self.subscribers if one.outbox.empty()]:
                try:
                    news = await run_in_threadpool(self._read, ready)
                except Exception as fault:  # clients reconnect, and are then told why
                    log.warning("link streams were ended", cause=str(fault))
                    news = dict.fromkeys(ready)
                for subscriber, chunk in news.items():
                    if chunk != b"":
                        subscriber.outbox.put_nowait(chunk)
            await asyncio.sleep(_POLL_S)

    def _read(self, ready: list[_Subscriber]) -> dict[_Subscriber, bytes | None]:
        """What to send to each, or None if its link is gone. States are read once a second."""
        second = int(time.monotonic())
        due = list({one.link_id for one in ready if one.state_second != second})
        if due:
            link_intake.record_silence(self._ctx)  # in case no worker runs
        with self._ctx.db.read() as connection:
            counts = links.event_counts(connection, list({one.link_id for one in ready}))
            current = links.by_id(connection, due) if due else {}
            counts |= {id: link.event_count for id, link in current.items()}
            news: dict[_Subscriber, bytes | None] = dict.fromkeys(ready)
            for one in ready:
                one.state_second = second
                if one.link_id in counts:
                    news[one] = one.catch_up(
                        connection, counts[one.link_id], current.get(one.link_id)
                    )
        return news


_watcher = cache(_Watcher)


def require_room(ctx: Context) -> None:
    if len(_watcher(ctx).subscribers) >= _MAX_SUBSCRIBERS:
        raise UnavailableError(
            f"This process has {_MAX_SUBSCRIBERS} open streams. Close some, or add API processes.",
            code="busy",
        )


def _is_shutting_down() -> bool:
    """uvicorn waits for open responses before it tells the application, so ask it."""
    server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    return getattr(server, "should_exit", False)


async def stream(
    ctx: Context, link: Link, after: int | None, recheck_key: Callable[[], Awaitable[None]]
) -> AsyncIterator[bytes]:
    """It ends when the link is deleted, the key is revoked, or the process stops."""
    seen = link.event_count if after is None else after
    # A later id than the link has is from a link of the same name that was deleted.
    me = _Subscriber(link.id, 0 if seen > link.event_count else seen)
    _watcher(ctx).add(me)
    recheck_due_s = time.monotonic() + _RECHECK_EVERY_S
    try:
        yield format_sse_event(retry=_RETRY_MS)
        while not _is_shutting_down():
            chunk: bytes | None = b""
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    chunk = await me.outbox.get()
            if chunk is None:
                return
            if time.monotonic() >= recheck_due_s:
                await recheck_key()
                recheck_due_s = time.monotonic() + _RECHECK_EVERY_S
                chunk += KEEPALIVE_COMMENT
            if chunk:
                yield chunk
    except (DomainError, SQLAlchemyError):
        return  # the client reconnects, and is then told why
    finally:
        _watcher(ctx).subscribers.discard(me)
