from typing import Annotated

from fastapi import Path, Query, Response

from app.core.http.routing import ANY_FILE, Ctx, download, needs, new_router
from app.jobs import service as jobs
from emigauge.schemas.common import Page
from emigauge.schemas.jobs import Job, JobFilter, JobSummary

router = new_router("/v1/jobs", "Jobs")

FileName = Annotated[str, Path(description="One of the job's `files`.", examples=["events.csv"])]


@router.get("", openapi_extra=needs("read"))
def list_jobs(ctx: Ctx, wanted: Annotated[JobFilter, Query()]) -> Page[JobSummary]:
    """List jobs, newest first."""
    return jobs.find(ctx, wanted)


@router.get("/{job_id}", openapi_extra=needs("read"))
def get_job(ctx: Ctx, job_id: str) -> Job:
    """Fetch a job's state, progress and result."""
    return jobs.get(ctx, job_id)


@router.get(
    "/{job_id}/files/{name}",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=ANY_FILE,
)
def download_job_file(ctx: Ctx, job_id: str, name: FileName) -> Response:
    """Download one of a job's results."""
    return download(ctx.files.path(jobs.get(ctx, job_id).id, name), name)


@router.post("/{job_id}/cancel", openapi_extra=needs("train"))
def cancel_job(ctx: Ctx, job_id: str) -> Job:
    """Cancel a waiting or running job.

    Nothing of its work is kept.
    """
    return jobs.cancel(ctx, job_id)


@router.delete("/{job_id}", status_code=204, openapi_extra=needs("admin"))
def delete_job(ctx: Ctx, job_id: str) -> None:
    """Delete a job that has ended, with its files.

    The datasets, versions and predictions that it made stay.
    """
    jobs.delete(ctx, job_id)
