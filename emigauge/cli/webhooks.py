from typing import Annotated

import typer

from emigauge.cli import options
from emigauge.cli.groups import add, delete, listing, show
from emigauge.cli.session import Session, remote


@add.command("webhook")
@remote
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


@listing.command("webhooks")
@remote
def list_webhooks(session: Session, limit: options.Limit = 50) -> None:
    """List webhooks."""
    session.table(session.client.webhooks.list(), ("id", "created_at", "url", "events"), limit)


@show.command("webhook")
@remote
def show_webhook(session: Session, webhook_id: str, limit: options.Limit = 50) -> None:
    """Show a webhook's latest deliveries."""
    columns = ("created_at", "type", "state", "attempts", "error")
    session.table(session.client.webhooks.deliveries(webhook_id), columns, limit)


@delete.command("webhook")
@remote
def delete_webhook(session: Session, webhook_id: str) -> None:
    """Delete a webhook."""
    session.client.webhooks.delete(webhook_id)
