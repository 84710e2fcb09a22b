"""Server-sent events of links. They come from SQL, so any process serves any subscriber."""

import asyncio
import signal
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from types import FrameType
from typing import Any

import structlog
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from pydantic_core import to_json
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from app.core.context import Context
from app.core.errors import EXPECTED_ERRORS, UnavailableError
from app.core.priority import in_thread
from app.live_links import intake
from app.live_links import service as links
from emigauge.schemas.live_links import Link, LinkEvent, LinkState

_POLL_S = 0.015
_RECHECK_EVERY_S = 5.0
_RETRY_MS = 1000
_MAX_SUBSCRIBERS = 500

log = structlog.get_logger()
_stopping = threading.Event()


@dataclass(eq=False)
class Subscriber:
    """Follows every link. `seen` holds the number of each one's last event, by the link's id."""

    seen: dict[str, int] = field(default_factory=dict)
    state_second: int | None = None  # when states were last looked up
    outbox: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)

    def catch_up(
        self, connection: Connection, counts: dict[str, int], current: dict[str, Link] | None
    ) -> bytes | None:
        """What to send, or None to end the stream. States follow the events that led to them."""
        unseen = counts if self.state_second is None else {}
        self.seen = {id: self.seen.get(id, unseen.get(id, 0)) for id in counts}
        events = [e for id, count in counts.items() for e in self._events(connection, id, count)]
        parts = [_message(event, event.kind) for event in events]
        if current is not None:
            parts.append(_message(list(current.values()), "links"))
        return b"".join(parts)

    def _events(self, connection: Connection, link_id: str, count: int) -> list[LinkEvent]:
        """A restored backup can take the count back."""
        seen = self.seen[link_id]
        events = links.events_between(connection, link_id, seen + 1, count) if seen < count else []
        self.seen[link_id] = events[-1].number if events else count
        return events


class LinkSubscriber(Subscriber):
    """Follows one link."""

    def __init__(self, link: Link, after: int | None) -> None:
        seen = link.event_count if after is None else after
        # A later id than the link has is from before a restore, or from a link that was deleted.
        super().__init__({link.id: 0 if seen > link.event_count else seen})
        self.link_id = link.id
        self._shown: tuple[LinkState, int] | None = None

    def catch_up(
        self, connection: Connection, counts: dict[str, int], current: dict[str, Link] | None
    ) -> bytes | None:
        if (count := counts.get(self.link_id)) is None:
            return None
        events = self._events(connection, self.link_id, count)
        parts = [_message(event, event.kind, event.number) for event in events]
        link = (current or {}).get(self.link_id)
        if link and self.seen[link.id] == count and (link.state, count) != self._shown:
            self._shown = link.state, count
            parts.append(_message(link.state, "state", count))
        return b"".join(parts)


def _message(data: LinkState | list[Link], kind: str, number: int | None = None) -> bytes:
    id = None if number is None else str(number)
    return format_sse_event(data_str=to_json(data).decode(), event=kind, id=id)


def _link_ids(subscribers: list[Subscriber]) -> list[str] | None:
    """None for all."""
    ids = [one.link_id for one in subscribers if isinstance(one, LinkSubscriber)]
    return ids if len(ids) == len(subscribers) else None


class _Watcher:
    """Reads for all of a process's subscribers at once, for as long as it has any."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.subscribers: set[Subscriber] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, subscriber: Subscriber) -> None:
        self.subscribers.add(subscriber)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while self.subscribers:
            # A slow reader gets nothing more until it has taken what it has.
            if ready := [one for one in self.subscribers if one.outbox.empty()]:
                try:
                    news = await in_thread(self._read, ready)
                except Exception as fault:  # clients reconnect, and are then told why
                    log.warning("link streams were ended", cause=str(fault))
                    news = dict.fromkeys(ready)
                for subscriber, chunk in news.items():
                    if chunk != b"":
                        subscriber.outbox.put_nowait(chunk)
            await asyncio.sleep(_POLL_S)

    def _read(self, ready: list[Subscriber]) -> dict[Subscriber, bytes | None]:
        """What to send to each. States are read once a second."""
        second, news = int(time.monotonic()), {}
        if due := [one for one in ready if one.state_second != second]:
            with suppress(SQLAlchemyError):  # states show silence even where it cannot be written
                intake.record_silence(self._ctx)  # in case no worker runs
        with self._ctx.db.read() as connection:
            counts = links.event_counts(connection, _link_ids(ready))
            current = links.by_id(self._ctx, connection, _link_ids(due)) if due else {}
            counts |= {id: link.event_count for id, link in current.items()}
            for one in ready:
                is_due = one.state_second != second
                news[one] = one.catch_up(connection, counts, current if is_due else None)
                one.state_second = second
        return news


_watcher = cache(_Watcher)


def require_room(ctx: Context) -> None:
    if len(_watcher(ctx).subscribers) >= _MAX_SUBSCRIBERS:
        raise UnavailableError(
            f"This process has {_MAX_SUBSCRIBERS} open streams. Close some, or add API processes.",
            code="busy",
        )


def end_streams_on_stop() -> None:
    """A server waits for its open responses before it tells the application that it is stopping."""

    def stop(previous: Any, number: int, frame: FrameType | None) -> None:
        _stopping.set()
        previous(number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(previous := signal.getsignal(number)):
            signal.signal(number, partial(stop, previous))


async def follow(
    ctx: Context, me: Subscriber, recheck_key: Callable[[], Awaitable[None]]
) -> AsyncIterator[bytes]:
    """It ends when its one link is deleted, the key is revoked, or the process stops."""
    _watcher(ctx).add(me)
    recheck_due_s = time.monotonic() + _RECHECK_EVERY_S
    try:
        yield format_sse_event(retry=_RETRY_MS)
        while not _stopping.is_set():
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
    except (*EXPECTED_ERRORS, SQLAlchemyError):
        return  # the client reconnects, and is then told why
    finally:
        _watcher(ctx).subscribers.discard(me)
