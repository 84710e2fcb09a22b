"""Finds the jobs that nobody is seeing to: never published, lost by the broker, or left to die."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, select

from app.core.context import Context
from app.core.ids import now
from app.jobs.service import REPUBLISH_S
from app.jobs.tables import jobs
from workers import claims

_Due = Row[*tuple[Any, ...]]

_MAX_REPUBLISH_S = 60
# Jobs that wait for days are published again and again, which must not fill the broker's memory.
MAX_BACKLOG = 20_000
_DUE = (
    select(jobs.c.id, jobs.c.queue, jobs.c.state, jobs.c.created_at, jobs.c.due_at)
    .where(jobs.c.due_at <= bindparam("now"))
    .order_by(jobs.c.due_at)
    .limit(200)
)


class Sweeper:
    def __init__(self, grace_s: float = 3 * claims.HEARTBEAT_S) -> None:
        """When a database comes back or a laptop wakes, every lease has expired at once.

        A worker that is alive gets `grace_s` to renew its own, and keep an hour's training.
        """
        self._grace_s = grace_s
        self._first_seen_s: dict[_Due, float] = {}

    def sweep(self, ctx: Context) -> None:
        with ctx.db.read() as connection:
            due = connection.execute(_DUE, {"now": now()}).all()
        now_s = time.monotonic()
        self._first_seen_s = {
            job: self._first_seen_s.get(job, now_s) for job in due if job.state == "running"
        }
        for job, seen_s in self._first_seen_s.items():
            if now_s - seen_s >= self._grace_s:
                _take_back(ctx, job)
        _publish(ctx, [job for job in due if job.state == "queued"])


def _is_still_due(job: _Due) -> ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.state == job.state) & (jobs.c.due_at <= now())


def _take_back(ctx: Context, job: _Due) -> None:
    expired = select(*claims.CLAIM_COLUMNS).where(_is_still_due(job))
    with ctx.db.write() as connection:
        if row := connection.execute(expired.with_for_update(skip_locked=True)).first():
            claims.retry(connection, claims.Claim(*row), "Its worker stopped answering.")


def _publish(ctx: Context, waiting: Sequence[_Due]) -> None:
    full = {q for q in {job.queue for job in waiting} if ctx.broker.backlog(q) >= MAX_BACKLOG}
    for job in waiting:
        # The longer a job has waited, the likelier that its message is simply still in line.
        waited_s = (now() - job.created_at).total_seconds()
        again_at = now(min(max(waited_s / 2, REPUBLISH_S), _MAX_REPUBLISH_S))
        with ctx.db.write() as connection:
            put_off = jobs.update().where(_is_still_due(job)).values(due_at=again_at)
            is_ours = connection.execute(put_off).rowcount
        if is_ours and job.queue not in full and not ctx.broker.publish(job.id, job.queue):
            return
