"""Live work has threads, connections and turns of its own, which bulk work cannot take.

Within each of the two, light work runs at once. Heavy work takes turns, since all the threads of
a process share one interpreter. A live sample lets go of it at every system call, and would wait
each time to get it back, so heavy work also pauses while a sample is overdue.
"""

import asyncio
import heapq
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

Result = TypeVar("Result")

is_live: ContextVar[bool] = ContextVar("is_live", default=False)

# Its holder is by then most likely waiting for a disk or a bucket.
_LONGEST_TURN_S = 2.0
_COST_WEIGHT = 100  # work is passed by cheaper work for this many times its own cost
_SWITCH_IN_TURN_S, _SWITCH_S = 0.0002, sys.getswitchinterval()
_SLICE_S, _LONGEST_PAUSE_S = 0.004, 0.05
_USUAL_WAIT_S = 0.006  # of a live sample, for the next commit

_live_threads = CapacityLimiter(16)
_waiting_since_s: dict[object, float] = {}


async def in_thread(function: Callable[..., Result], *arguments: object) -> Result:
    limiter = _live_threads if is_live.get() else None
    return await to_thread.run_sync(function, *arguments, limiter=limiter)


@contextmanager
def live_sample_waits() -> Iterator[None]:
    _waiting_since_s[sample := object()] = time.monotonic()
    try:
        yield
    finally:
        del _waiting_since_s[sample]


def _pause_s() -> float:
    """Heavy work rests for as long as the oldest live sample is overdue."""
    due_s = time.monotonic() - _USUAL_WAIT_S
    return min(due_s - min([due_s, *_waiting_since_s.values()]), _LONGEST_PAUSE_S)


def slices() -> Callable[[], None]:
    """What a long loop calls at each step, to pause for live samples. It must hold no lock."""
    until_s = 0.0

    def give_way() -> None:
        nonlocal until_s
        if time.monotonic() > until_s:
            time.sleep(_pause_s())
            until_s = time.monotonic() + _SLICE_S

    return give_way


class Rounds:
    """Lets one caller through in each round of the event loop, which keeps the rounds short."""

    def __init__(self, *, pauses: bool) -> None:
        self._lock, self._pauses = asyncio.Lock(), pauses

    async def wait(self) -> None:
        async with self._lock:
            await asyncio.sleep(_pause_s() if self._pauses else 0)


class Turns:
    """One at a time, and the cheapest first, unless another has waited long for its size."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._tickets = itertools.count()
        self._holder: asyncio.Future[None] | None = None

    async def take(self, cost_s: float) -> Callable[[], None]:
        """Returns what ends the turn."""
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[None] = loop.create_future()
        due_s = loop.time() + _COST_WEIGHT * cost_s
        heapq.heappush(self._waiting, (due_s, next(self._tickets), turn))
        self._pass_on(None)
        await turn
        await asyncio.sleep(_pause_s())
        return partial(self._pass_on, turn)

    def _pass_on(self, ended: asyncio.Future[None] | None) -> None:
        if self._holder is not ended:
            return
        self._holder = None
        while self._waiting and not self._holder:
            turn = heapq.heappop(self._waiting)[2]
            if not turn.cancelled():
                self._holder = turn
                turn.set_result(None)
                turn.get_loop().call_later(_LONGEST_TURN_S, self._pass_on, turn)
        is_busy = any(each._holder for each in turns.values())
        sys.setswitchinterval(_SWITCH_IN_TURN_S if is_busy else _SWITCH_S)


turns = {True: Turns(), False: Turns()}  # by `is_live`
