"""The space that is left, and how long it will last."""

import time
from collections import defaultdict, deque

from app.core.context import Context
from app.core.settings import MB
from emigauge.schemas.health import Storage

_WINDOW_S = 3600
_LEAST_SPAN_S = 600  # or one upload would be taken for a steady rate

_history: dict[Context, deque[tuple[float, int]]] = defaultdict(deque)


def note_free_space(ctx: Context) -> None:
    history, now_s = _history[ctx], time.monotonic()
    history.append((now_s, ctx.free_bytes()))
    while history[0][0] < now_s - _WINDOW_S:
        history.popleft()


def storage(ctx: Context) -> Storage:
    """The rate is taken since the disk was at its emptiest, so a clear-out does not hide it."""
    now_s, free_bytes = time.monotonic(), ctx.free_bytes()
    reserve_bytes = ctx.settings.min_free_mb * MB
    left_bytes = max(free_bytes - reserve_bytes, 0)
    then_s, most_bytes = max(_history[ctx].copy(), key=lambda entry: entry[1], default=(0, 0))
    used_bytes, span_s = most_bytes - free_bytes, max(now_s - then_s, _LEAST_SPAN_S)
    return Storage(
        free_bytes=free_bytes,
        reserve_bytes=reserve_bytes,
        left_bytes=left_bytes,
        lasts_s=round(left_bytes * span_s / used_bytes) if used_bytes > 0 else None,
    )
