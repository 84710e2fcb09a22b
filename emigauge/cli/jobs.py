from pathlib import Path
from typing import Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.groups import delete, listing, root, show
from emigauge.cli.session import Session, remote


@listing.command("jobs")
@remote
def list_jobs(
    session: Session,
    kind: Annotated[str | None, typer.Option(help="Such as model.train.")] = None,
    state: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None,
        typer.Option(help="Only in this state."),
    ] = None,
    limit: options.Limit = 50,
) -> None:
    """List jobs."""
    found = session.client.jobs.list(kind=kind, state=state)
    session.table(found, ("id", "created_at", "kind", "state", "progress", "error"), limit)


@show.command("job")
@remote
def show_job(
    session: Session,
    job_id: str,
    wait: Annotated[bool, typer.Option("--wait", help="Until it has ended.")] = False,
    out: options.OutFolder = None,
) -> None:
    """Show a job and its result."""
    jobs = session.client.jobs
    job = jobs.wait(job_id) if wait else jobs.get(job_id)
    if out:
        for name in job.files:
            jobs.download(job_id, name, out / Path(name).name)
    session.show(job)


@root.command()
@remote
def cancel(session: Session, job_id: str) -> None:
    """Cancel a waiting or running job."""
    session.show(session.client.jobs.cancel(job_id), "Cancelled.")


@delete.command("job")
@remote
def delete_job(session: Session, job_id: str) -> None:
    """Delete a job that has ended."""
    session.client.jobs.delete(job_id)
