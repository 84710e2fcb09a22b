"""Spares the hot path a query, without any process answering from an outdated row.

A lookup is remembered for a moment. Whoever changes such a row waits that moment out before
answering, so once a promotion or a revocation has been answered, every process knows of it.
"""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Generic, TypeVar

from app.core.context import Context
from app.core.ids import now

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_REMEMBER_S = 0.25
_MAX_ENTRIES = 1024

_renewals = ThreadPoolExecutor(1, "renewals")


class Recent(Generic[Key, Value]):
    def __init__(self, look_up: Callable[[Context, Key], Value]) -> None:
        self._look_up = look_up
        self._known: dict[tuple[Context, Key], tuple[float, Value, bool]] = {}

    def __call__(self, ctx: Context, key: Key) -> Value:
        value = self.peek(ctx, key)
        return self._renew(ctx, key) if value is None else value

    def peek(self, ctx: Context, key: Key) -> Value | None:
        """Never blocks. What is in use is renewed early, so that no crowd finds it expired."""
        expires_at, value, renewing = self._known.get((ctx, key), (0, None, False))
        left_s = expires_at - time.monotonic()
        if value is None or left_s <= 0:
            return None
        if left_s < _REMEMBER_S / 3 and not renewing:
            self._known[ctx, key] = expires_at, value, True
            _renewals.submit(self._renew, ctx, key)  # if that fails, the entry just expires
        return value

    def _renew(self, ctx: Context, key: Key) -> Value:
        expires_at = time.monotonic() + _REMEMBER_S
        value = self._look_up(ctx, key)
        if len(self._known) >= _MAX_ENTRIES:
            self._known.clear()
        self._known[ctx, key] = expires_at, value, False
        return value


def settle(changed_at: datetime | None = None) -> None:
    passed_s = (now() - changed_at).total_seconds() if changed_at else 0
    time.sleep(_REMEMBER_S - min(max(passed_s, 0), _REMEMBER_S))
