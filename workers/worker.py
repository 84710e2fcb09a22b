"""A process's Celery consumers and its periodic chores."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import structlog
from celery.exceptions import WorkerShutdown

from app.core.broker import RUN_JOB, Queue
from app.core.context import Context
from app.core.ids import new_id
from app.core.process import keep_freed_memory, keep_imports_uncollected, share_one_heap
from app.main import CHORES
from workers.runner import Runner
from workers.sweeper import Sweeper

log = structlog.get_logger()


@contextmanager
def working(ctx: Context, queues: Sequence[Queue]) -> Iterator[None]:
    """Runs jobs in background threads during the block, and drains them after it."""
    keep_freed_memory()
    share_one_heap()
    runner, settings, stop = Runner(ctx), ctx.settings, threading.Event()
    slots = {"training": settings.training_slots, "inference": settings.inference_slots}
    keep_imports_uncollected()
    # One solo consumer per slot, so that a busy slot holds no message that a free one could take.
    for queue in queues:
        for _ in range(slots[queue]):
            _start(queue, partial(_consume, ctx, runner, queue, stop))

    def report_alive(ctx: Context) -> None:
        ctx.broker.report_workers(queues)

    # Without a shared broker, the sweep is how a new job reaches this process.
    sweep = Sweeper().sweep, 0.25 if ctx.broker.is_shared else 0.03
    for chore, interval_s in [sweep, (report_alive, 1), *CHORES]:
        _start(chore.__name__, partial(_repeat, ctx, chore, interval_s, stop))
    try:
        yield
    finally:
        stop.set()
        runner.drain()


def _consume(ctx: Context, runner: Runner, queue: Queue, stop: threading.Event) -> None:
    celery = ctx.broker.new_celery()
    celery.set_current()

    @celery.task(name=RUN_JOB, shared=False)
    def run_job(job_id: str) -> None:
        if stop.is_set():  # pass the message on to another worker, and take no more
            ctx.broker.publish(job_id, queue)
            raise WorkerShutdown
        runner.run(job_id)

    # A consumer gives up on errors that it does not know. Nothing else would replace it.
    while not stop.is_set():
        celery.WorkController(
            hostname=f"{queue}@{new_id()}",
            queues=[queue],
            pool_cls="solo",
            concurrency=1,
            use_eventloop=False,  # a process has one event loop, and consumers cannot share it
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
        stop.wait(1)


def _start(name: str, target: Callable[[], None]) -> None:
    threading.Thread(target=target, name=name, daemon=True).start()


def _repeat(
    ctx: Context, chore: Callable[[Context], None], interval_s: float, stop: threading.Event
) -> None:
    while not stop.wait(interval_s):
        try:
            chore(ctx)
        except Exception as error:
            log.warning("a chore failed", chore=chore.__name__, cause=str(error))
            stop.wait(1)
