"""Accepting, showing and cancelling jobs. `workers` runs them."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from app.core.context import Context
from app.core.db import receipts, rows
from app.core.errors import ConflictError, TooManyError
from app.core.files import store as files
from app.core.files.upload import Upload
from app.core.ids import new_id, now
from app.core.ttl_cache import settle
from app.jobs.kinds import JobKind, Params, input_owner
from app.jobs.tables import job_resources, jobs
from app.webhooks import service as webhooks
from emigauge.schemas.common import Page
from emigauge.schemas.jobs import Job, JobFilter, JobSummary

REPUBLISH_S = 5
IS_ACTIVE = jobs.c.state.in_(["queued", "running"])
SUMMARIES = select(*(jobs.c[name] for name in JobSummary.model_fields))


def submit(
    ctx: Context,
    kind: JobKind[Params],
    params: Params,
    *,
    upload: Upload | None = None,
    uses: Iterable[str | None] = (),
    model_name: str | None = None,
) -> Job:
    """Queue a job. `uses` are the ids of what must not be deleted until it ends.

    Give `model_name` where `params` pin a `version_id`. An alias may move between a request and
    its retry, which is still the same request, so the receipt holds the name instead.
    """
    with ctx.db.read() as connection:
        waiting = select(func.count()).where(jobs.c.state == "queued", jobs.c.queue == kind.queue)
        if (connection.scalar(waiting) or 0) >= ctx.settings.max_waiting_jobs:
            raise TooManyError(
                f"{ctx.settings.max_waiting_jobs} jobs are waiting on the {kind.queue} queue. "
                "Try again later, or start more workers."
            )
    inputs = {"upload": upload.keep(ctx)} if upload else {}
    job_id, given = new_id(), params.model_dump()
    asked = given | {"version_id": model_name} if model_name else given
    with ctx.files.abandoned_on_error(inputs.get("upload")), ctx.db.write() as connection:
        request = [kind.name, asked, upload and upload.digest]
        if earlier_id := receipts.earlier(connection, job_id, request):
            files.abandon(connection, inputs.values())
            return read(connection, earlier_id)
        # A sweep publishes it then, in case the broker does not get it now.
        due_at = now(REPUBLISH_S if ctx.broker.is_shared else 0)
        row = {"id": job_id, "kind": kind.name, "queue": kind.queue, "params": given}
        connection.execute(
            jobs.insert().values(**row, due_at=due_at, outdates_cache=kind.outdates_cache)
        )
        for used in set(filter(None, uses)):
            connection.execute(job_resources.insert().values(job_id=job_id, resource_id=used))
        files.attach(connection, {input_owner(job_id): inputs})
        job = read(connection, job_id)
    if ctx.broker.is_shared:
        ctx.broker.publish(job_id, kind.queue)
    return job


def end_job(connection: Connection, which: ColumnElement[bool], **outcome: Any) -> None:
    """Put the job into a final state, unless `which` has stopped matching it."""
    ended = jobs.update().where(which).values(finished_at=now(), due_at=None, **outcome)
    job_id = connection.scalar(ended.returning(jobs.c.id))
    if job_id is None:
        return
    connection.execute(job_resources.delete().filter_by(job_id=job_id))
    files.release(connection, [input_owner(job_id)])
    about = read(connection, job_id).model_dump(mode="json", exclude={"params", "curves"})
    webhooks.announce(connection, "job.finished", [about])


def read(connection: Connection, job_id: str) -> Job:
    row = rows.fetch(connection, jobs, job_id)
    outputs = files.owned_by(connection, job_id) if row["state"] == "succeeded" else {}
    return Job.model_validate({**row, "files": list(outputs)})


def get(ctx: Context, job_id: str) -> Job:
    with ctx.db.read() as connection:
        job = read(connection, job_id)
        outdates_cache = connection.scalar(select(jobs.c.outdates_cache).filter_by(id=job_id))
    if outdates_cache and job.state == "succeeded":  # every process must know of it by now
        settle(job.finished_at)
    return job


def find(ctx: Context, wanted: JobFilter) -> Page[JobSummary]:
    query = SUMMARIES.where(*rows.matching(jobs, kind=wanted.kind, state=wanted.state))
    with ctx.db.read() as connection:
        return rows.page(connection, query, wanted, JobSummary.model_validate)


def cancel(ctx: Context, job_id: str) -> Job:
    with ctx.db.write() as connection:
        end_job(connection, (jobs.c.id == job_id) & IS_ACTIVE, state="cancelled")
        job = read(connection, job_id)
    if job.state != "cancelled":
        raise ConflictError(f"The job has already {job.state}, so there is nothing to cancel.")
    return job


def delete(ctx: Context, job_id: str) -> None:
    with ctx.db.write() as connection:
        if not read(connection, job_id).is_finished:
            raise ConflictError("The job has not ended. Cancel it first.", code="in_use")
        rows.delete(connection, jobs, job_id)


def require_unused(connection: Connection, resource_id: str) -> None:
    """Refuse to delete what a waiting or running job was given."""
    if job_id := connection.scalar(users_of(resource_id).limit(1)):
        raise ConflictError(f"Job {job_id} is using it. Wait for it, or cancel it.", code="in_use")


def users_of(resource_id: ColumnElement[str] | str) -> Select[str]:
    """The ids of the waiting and running jobs that were given it."""
    using = select(jobs.c.id).join(job_resources)
    return using.where(job_resources.c.resource_id == resource_id, IS_ACTIVE)
