"""One attempt at a job. Every write is fenced by the attempt's number, so a stale one is void."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, or_

from app.core.context import Context
from app.core.errors import ServiceError
from app.core.ids import now
from app.core.types import Json
from app.jobs.kinds import MAX_FAILURES
from app.jobs.service import end_job
from app.jobs.tables import jobs
from app.main import JOB_KINDS
from ml.errors import RefusalError

HEARTBEAT_S = 0.5

_MAX_BACKOFF_S = 600


@dataclass(frozen=True)
class Claim:
    id: str
    kind: str
    params: Json
    attempt: int
    failures: int

    @property
    def fence(self) -> ColumnElement[bool]:
        return (
            (jobs.c.id == self.id) & (jobs.c.attempt == self.attempt) & (jobs.c.state == "running")
        )


CLAIM_COLUMNS = (jobs.c.id, jobs.c.kind, jobs.c.params, jobs.c.attempt, jobs.c.failures)


def claim(ctx: Context, job_id: str) -> Claim | None:
    """None where the job has ended, is backing off, or another worker has it."""
    ready = or_(jobs.c.not_before.is_(None), jobs.c.not_before <= now())
    taken = jobs.update().where(jobs.c.id == job_id, jobs.c.state == "queued", ready)
    taken = taken.values(
        state="running",
        attempt=jobs.c.attempt + 1,
        due_at=now(ctx.settings.job_lease_s),
        started_at=now(),
    )
    with ctx.db.write() as connection:
        row = connection.execute(taken.returning(*CLAIM_COLUMNS)).first()
    return Claim(*row) if row else None


def update(connection: Connection, held: Claim, **values: Any) -> bool:
    """False where the job was cancelled or has passed to another attempt."""
    return bool(connection.execute(jobs.update().where(held.fence).values(**values)).rowcount)


def fail(connection: Connection, held: Claim, fault: ServiceError | RefusalError) -> None:
    # It may quote a user's file, and no database holds a NUL or half a surrogate pair.
    error = fault.detail.encode(errors="replace").decode().replace("\0", "?")
    why = {"error": error, "error_code": fault.code, "error_field": fault.field}
    end_job(connection, held.fence, state="failed", **why)


def hand_back(connection: Connection, held: Claim, *, failures: int, after_s: float = 0) -> None:
    due_at = now(after_s)
    fresh: Json = {"state": "queued", "progress": 0.0, "stage": "", "curves": {}}
    update(connection, held, **fresh, failures=failures, due_at=due_at, not_before=due_at)


def retry(connection: Connection, held: Claim, cause: str) -> None:
    failures, kind = held.failures + 1, JOB_KINDS.get(held.kind)
    if failures >= (kind.max_failures if kind else MAX_FAILURES):
        detail = f"Gave up after {failures} attempts. {cause}"
        fail(connection, held, ServiceError(detail, code="gave_up"))
    else:
        after_s = min(3**held.failures, _MAX_BACKOFF_S)
        hand_back(connection, held, failures=failures, after_s=after_s)
