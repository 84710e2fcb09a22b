"""What monitoring asks: which part of the service is down, if any, and its metrics."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from types import SimpleNamespace
from typing import Literal, get_args

import structlog
from prometheus_client import CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select, union_all

from app.core.broker import Queue
from app.core.context import Context
from app.core.ids import now
from app.jobs.service import IS_ACTIVE
from app.jobs.tables import jobs
from app.live_links.metrics import link_gauges
from app.operations.storage import storage
from emigauge.schemas.health import Readiness

_State = Literal["up", "down"]

_ANSWER_S = 3
_ENDED_WITHIN_S = 3600

_asking = threading.Lock()
_latest: dict[tuple[Context, str], Future[_State]] = {}

log = structlog.get_logger()


def readiness(ctx: Context) -> Readiness:
    """A part that does not answer in time is down. A frozen one never answers."""

    def query() -> None:
        with ctx.db.read() as connection:
            connection.execute(select(jobs.c.id).limit(1))

    needed = {
        "database": query,
        "files": ctx.files.blobs.check,
        "disk": ctx.require_space,
        "broker": ctx.broker.check,
    }
    # Workers start and scale apart from the API, which accepts their jobs meanwhile.
    workers = {
        f"{queue}_workers": partial(ctx.broker.check_workers, queue) for queue in get_args(Queue)
    }
    asked = {part: _ask(ctx, part, check) for part, check in (needed | workers).items()}
    wait(asked.values(), _ANSWER_S)
    parts: dict[str, _State] = {
        part: state.result() if state.done() else "down" for part, state in asked.items()
    }
    return Readiness(ready=all(parts[part] == "up" for part in needed), parts=parts)


def _ask(ctx: Context, part: str, check: Callable[[], None]) -> Future[_State]:
    """Callers share a check that is under way, so a frozen part holds one thread."""
    with _asking:
        if (state := _latest.get((ctx, part))) is None or state.done():
            state = _latest[ctx, part] = Future()
            threading.Thread(
                target=lambda: state.set_result(_state(part, check)), daemon=True
            ).start()
        return state


def _state(part: str, check: Callable[[], None]) -> _State:
    try:
        check()
    except Exception as error:
        log.warning("a part is down", part=part, cause=str(error))
        return "down"
    return "up"


def job_counts(ctx: Context) -> list[tuple[str, str, int]]:
    """Queue, state and count, of the jobs that are active or ended within the last hour."""
    listed = select(jobs.c.queue, jobs.c.state)
    lately = jobs.c.finished_at.between(now(-_ENDED_WITHIN_S), now(_ENDED_WITHIN_S))
    current = union_all(listed.where(IS_ACTIVE), listed.where(lately)).subquery()
    counted = select(current, func.count()).group_by(*current.c)
    with ctx.db.read() as connection:
        return [(queue, state, count) for queue, state, count in connection.execute(counted)]


def render_metrics(ctx: Context) -> bytes:
    """Requests are summed over this machine's API processes. The rest is read as it is now."""
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    gauge = GaugeMetricFamily("emigauge_jobs", "Stored jobs.", labels=["queue", "state"])
    for queue, state, count in job_counts(ctx):
        gauge.add_metric([queue, state], count)
    left = GaugeMetricFamily(
        "emigauge_disk_left_bytes", "Until bulk writes are refused.", storage(ctx).left_bytes
    )
    gauges = [gauge, left, *link_gauges(ctx)]
    return generate_latest(registry) + generate_latest(SimpleNamespace(collect=lambda: gauges))
