"""Looking after a service: its status, jobs, keys and webhooks."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.session import Session
from emigauge.options import JobFilters

if TYPE_CHECKING:
    from emigauge.schemas.health import Storage


def status(
    session: Session,
    metrics: Annotated[bool, typer.Option("--metrics", help="Print its metrics instead.")] = False,
) -> None:
    """Tell whether the service is up, and how much space is left."""
    from emigauge.client import ApiError

    service = session.client.service
    if metrics:
        text = service.metrics()
        session.show({"metrics": text}, text.rstrip())
        return
    health, readiness = service.health(), service.readiness()
    parts = ", ".join(f"{part} {state}" for part, state in readiness.parts.items())
    where = session.client.http.url
    found, text = dict(health) | dict(readiness), f"emigauge {health.version} at {where}: {parts}"
    if readiness.parts["database"] == "up":
        with suppress(ApiError):  # only this part needs a key
            storage = service.storage()
            found, text = found | {"storage": dict(storage)}, f"{text}\n{_space_left(storage)}"
    session.show(found, text)
    if "down" in readiness.parts.values():
        raise typer.Exit(3)


def _space_left(storage: "Storage") -> str:
    from rich.filesize import decimal

    if not storage.left_bytes:
        return (
            f"The disk is full. Live links have the last {decimal(storage.free_bytes)}. For "
            f"other work, free over {decimal(storage.reserve_bytes - storage.free_bytes)}."
        )
    left = f"{decimal(storage.left_bytes)} of space is left"
    if storage.lasts_s is None:
        return f"{left}, and it is not shrinking."
    hours = storage.lasts_s / 3600
    span = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
    return f"{left}, which lasts about {span} at the last hour's rate."


def list_jobs(session: Session, filters: JobFilters, limit: options.Limit = 50) -> None:
    """List jobs."""
    found = session.client.jobs.list(**filters)
    session.table(found, ("id", "created_at", "kind", "state", "progress", "error"), limit)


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


def cancel(session: Session, job_id: str) -> None:
    """Cancel a waiting or running job."""
    session.show(session.client.jobs.cancel(job_id), "Cancelled.")


def add_key(
    session: Session,
    name: str,
    scopes: Annotated[list[str], typer.Argument(help="Any of read, predict, train and admin.")],
) -> None:
    """Make a key and print it, this once."""
    made = session.client.keys.create(name, scopes)
    session.show(made, made.key)


def list_keys(session: Session, limit: options.Limit = 50) -> None:
    """List API keys."""
    columns = ("id", "created_at", "name", "scopes", "revoked_at")
    session.table(session.client.keys.list(), columns, limit)


def add_webhook(
    session: Session,
    address: Annotated[str, typer.Argument(help="The URL to call.")],
    events: Annotated[
        list[str] | None,
        typer.Option("--event", help="link.threat_changed or job.finished. Both by default."),
    ] = None,
) -> None:
    """Have a URL called when a threat changes or a job ends."""
    made = session.client.webhooks.create(address, events)
    session.show(made, f"Webhook {made.id}\nIts secret, shown only this once: {made.secret}")


def list_webhooks(session: Session, limit: options.Limit = 50) -> None:
    """List webhooks."""
    session.table(session.client.webhooks.list(), ("id", "created_at", "url", "events"), limit)


def show_webhook(session: Session, webhook_id: str, limit: options.Limit = 50) -> None:
    """Show a webhook's latest deliveries."""
    columns = ("created_at", "type", "state", "attempts", "error")
    session.table(session.client.webhooks.deliveries(webhook_id), columns, limit)
