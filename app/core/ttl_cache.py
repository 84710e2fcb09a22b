"""Spares the hot path a query, without any process answering from an outdated row.

A lookup is remembered for a moment. Whoever changes such a row waits that moment out before
answering, so once a promotion or a revocation has been answered, every process knows of it.
"""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

from app.core.context import Context
from app.core.ids import now
from app.core.priority import in_thread, is_live

Value = TypeVar("Value")

_TTL_S = 0.25
_IDLE_S = 60


class TtlCache(Generic[Value]):
    def __init__(self, look_up: Callable[[Context, str], Value]) -> None:
        self._look_up = look_up
        self._entries: dict[tuple[Context, str], tuple[float, Value]] = {}
        self._swept_at = time.monotonic()
        self._under_way: dict[tuple[Context, str, bool], asyncio.Future[None]] = {}

    def __call__(self, ctx: Context, key: str) -> Value:
        if (value := self.peek(ctx, key)) is None:
            # Timed from before the lookup, whose row may change while it runs.
            expires_at = time.monotonic() + _TTL_S
            value = self._look_up(ctx, key)
            if expires_at > self._swept_at + _IDLE_S:
                recent = self._entries.copy().items()
                self._entries = {k: entry for k, entry in recent if entry[0] > self._swept_at}
                self._swept_at = expires_at
            self._entries[ctx, key] = expires_at, value
        return value

    async def in_thread(self, ctx: Context, key: str) -> Value:
        """A crowd of requests waits for one lookup, rather than each taking a thread."""
        crowd = ctx, key, is_live.get()
        if first := self._under_way.get(crowd):
            await asyncio.wait([first], timeout=_TTL_S)
            return self.peek(ctx, key) or await in_thread(self, ctx, key)
        self._under_way[crowd] = asyncio.Future()
        try:
            return await in_thread(self, ctx, key)
        finally:
            self._under_way.pop(crowd).set_result(None)

    def peek(self, ctx: Context, key: str) -> Value | None:
        """Never blocks, so the event loop may call it."""
        expires_at, value = self._entries.get((ctx, key), (0, None))
        return value if time.monotonic() < expires_at else None


def settle(changed_at: datetime | None = None) -> None:
    passed_s = (now() - changed_at).total_seconds() if changed_at else 0
    time.sleep(_TTL_S - min(max(passed_s, 0), _TTL_S))
