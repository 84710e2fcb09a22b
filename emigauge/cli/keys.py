from typing import Annotated

import typer

from emigauge.cli import options
from emigauge.cli.groups import add, delete, listing
from emigauge.cli.session import Session, remote


@add.command("key")
@remote
def add_key(
    session: Session,
    name: str,
    scopes: Annotated[list[str], typer.Argument(help="Any of read, predict, train and admin.")],
) -> None:
    """Make a key and print it, this once."""
    made = session.client.keys.create(name, scopes)
    session.show(made, made.key)


@delete.command("key")
@remote
def delete_key(session: Session, key_id: str) -> None:
    """Revoke a key."""
    session.client.keys.revoke(key_id)


@listing.command("keys")
@remote
def list_keys(session: Session, limit: options.Limit = 50) -> None:
    """List API keys."""
    columns = ("id", "created_at", "name", "scopes", "revoked_at")
    session.table(session.client.keys.list(), columns, limit)
