"""Adaptive batching: many callers' single items become batches for one thread."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from sqlalchemy.exc import OperationalError

from app.core.context import Context
from app.core.priority import is_live

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_BATCH = 64
_MAX_LINGER_S = 0.004


class Batcher(Generic[Item, Result]):
    """Wraps a function of many items, for callers that have one. A lone caller never waits.

    `process` must undo its effects when it raises: the items are then tried one at a time.
    With `min_interval_s`, a busy thread paces its batches rather than wait for callers.
    Live callers have a thread of their own.
    """

    def __init__(
        self,
        process: Callable[[Context, list[Item]], Sequence[Result | Exception]],
        min_interval_s: float = 0,
    ) -> None:
        self._process, self._min_interval_s = process, min_interval_s
        self._queue_of = cache(self._start)

    def submit(self, ctx: Context, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        self._queue_of(ctx, is_live.get()).put((item, future))
        return future

    def run_alone(self, ctx: Context, item: Item) -> Result:
        """In the caller's thread, for an item that would hold the others up."""
        (result,) = self._process(ctx, [item])
        if isinstance(result, Exception):
            raise result
        return result

    def _start(self, ctx: Context, live: bool) -> SimpleQueue[tuple[Item, Future[Result]]]:
        waiting: SimpleQueue[tuple[Item, Future[Result]]] = SimpleQueue()
        threading.Thread(None, self._serve, "batcher", (ctx, live, waiting), daemon=True).start()
        return waiting

    def _serve(
        self, ctx: Context, live: bool, waiting: SimpleQueue[tuple[Item, Future[Result]]]
    ) -> None:
        is_live.set(live)
        callers, took_s = 0, 0.0
        while True:
            linger_s = 0 if self._min_interval_s else min(took_s / 2, _MAX_LINGER_S)
            batch = _gather(waiting, callers, linger_s)
            began = time.monotonic()
            if wanted := [entry for entry in batch if entry[1].set_running_or_notify_cancel()]:
                self._settle(ctx, wanted)
            callers, took_s = len(batch) + waiting.qsize(), time.monotonic() - began
            if len(batch) > 1 and took_s < self._min_interval_s:
                time.sleep(self._min_interval_s - took_s)

    def _settle(self, ctx: Context, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._process(ctx, [item for item, _ in batch])
        except Exception as error:
            # When the database is what failed, each item would wait for it all over again.
            if len(batch) > 1 and not isinstance(error, OperationalError):
                for entry in batch:
                    self._settle(ctx, [entry])
                return
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)


def _gather(waiting: SimpleQueue[Item], expected: int, linger_s: float) -> list[Item]:
    """All that wait, and as many as were just answered if they keep coming.

    Busy callers ask again at once. Taken as they trickle in, they would make small batches.
    """
    batch = [waiting.get()]
    with suppress(Empty):
        while len(batch) < _MAX_BATCH:
            batch.append(waiting.get(len(batch) < expected, linger_s))
    return batch
