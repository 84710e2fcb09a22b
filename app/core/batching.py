"""Turns many callers' single items into batches for one thread. A lone caller never waits."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from sqlalchemy.exc import OperationalError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_BATCH = 64
_MOST_PATIENCE_S = 0.004


class Batcher(Generic[Item, Result]):
    """`process` must undo its effects when it raises: the items are then tried one at a time."""

    def __init__(
        self,
        process: Callable[[list[Item]], Sequence[Result | Exception]],
        min_interval_s: float = 0,
    ) -> None:
        """With `min_interval_s`, a busy thread paces its batches rather than wait for callers."""
        self._process, self._min_interval_s = process, min_interval_s

    def submit(self, item: Item) -> Future[Result]:
        future: Future[Result] = Future()
        self._waiting.put((item, future))
        return future

    @cached_property
    def _waiting(self) -> SimpleQueue[tuple[Item, Future[Result]]]:
        waiting: SimpleQueue[tuple[Item, Future[Result]]] = SimpleQueue()
        threading.Thread(target=self._serve, args=(waiting,), name="batcher", daemon=True).start()
        return waiting

    def _serve(self, waiting: SimpleQueue[tuple[Item, Future[Result]]]) -> None:
        callers, took_s = 0, 0.0
        while True:
            patience_s = 0 if self._min_interval_s else min(took_s / 2, _MOST_PATIENCE_S)
            batch = _gather(waiting, callers, patience_s)
            began = time.monotonic()
            if wanted := [entry for entry in batch if entry[1].set_running_or_notify_cancel()]:
                self._settle(wanted)
            callers, took_s = len(batch) + waiting.qsize(), time.monotonic() - began
            if len(batch) > 1 and took_s < self._min_interval_s:
                time.sleep(self._min_interval_s - took_s)

    def _settle(self, batch: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._process([item for item, _ in batch])
        except Exception as error:
            # When the database is what failed, each item would wait for it all over again.
            if len(batch) > 1 and not isinstance(error, OperationalError):
                for entry in batch:
                    self._settle([entry])
                return
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)


def _gather(waiting: SimpleQueue[Item], expected: int, patience_s: float) -> list[Item]:
    """All that wait, and as many as were just answered if they keep coming.

    Busy callers ask again at once. Taken as they trickle in, they would make small batches.
    """
    batch = [waiting.get()]
    with suppress(Empty):
        while len(batch) < _MAX_BATCH:
            batch.append(waiting.get(len(batch) < expected, patience_s))
    return batch
