"""Webhooks. A delivery is a row, written in the transaction of what it tells of."""

import base64
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic_core import to_json
from sqlalchemy import Connection, func, select

from app.core.context import Context
from app.core.db import receipts, rows
from app.core.errors import TooManyError
from app.core.ids import new_id, now
from app.core.types import Json
from app.webhooks.tables import webhook_deliveries as deliveries
from app.webhooks.tables import webhooks
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.webhooks import CreatedWebhook, Delivery, EventType, NewWebhook, Webhook
from ml.errors import InputError

if TYPE_CHECKING:
    import httpx

_MAX_WEBHOOKS = 100


def create(ctx: Context, wanted: NewWebhook) -> CreatedWebhook:
    allowed_url(ctx, wanted.url)
    webhook_id, secret = new_id(), "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with ctx.db.write() as connection:
        if earlier_id := receipts.earlier(connection, webhook_id, wanted.model_dump()):
            return CreatedWebhook.model_validate(rows.fetch(connection, webhooks, earlier_id))
        if (connection.scalar(select(func.count()).select_from(webhooks)) or 0) >= _MAX_WEBHOOKS:
            raise TooManyError(f"There are {_MAX_WEBHOOKS} webhooks already. Delete one first.")
        values = {"id": webhook_id, "secret": secret, "busy_until": now(), **wanted.model_dump()}
        connection.execute(webhooks.insert().values(values))
        return CreatedWebhook.model_validate(rows.fetch(connection, webhooks, webhook_id))


def allowed_url(ctx: Context, address: str) -> "httpx.URL":
    """Checked by the parser that will make the call, and again before every call."""
    import httpx

    try:
        url = httpx.URL(address)
        host = url.raw_host.decode()
    except (httpx.InvalidURL, ValueError) as error:
        raise InputError(f"The URL cannot be read ({error}). Correct it.") from None
    if url.scheme not in ("http", "https") or not host or url.userinfo or (url.port or 1) > 65535:
        raise InputError("The URL must be http(s)://HOST[:PORT]/PATH, with no user or password.")
    port = url.port or (443 if url.scheme == "https" else 80)
    host = f"[{host}]" if ":" in host else host
    if not {host, f"{host}:{port}"} & {entry.lower() for entry in ctx.settings.webhook_hosts}:
        raise InputError(
            f"Webhooks to {host} are not allowed. Add it to EMIGAUGE_WEBHOOK_HOSTS, for the "
            "service and its workers, and restart them.",
            code="host_not_allowed",
        )
    return url


def find(ctx: Context, paging: Paging) -> Page[Webhook]:
    with ctx.db.read() as connection:
        return rows.page(connection, select(webhooks), paging, Webhook.model_validate)


def find_deliveries(ctx: Context, webhook_id: str, paging: Paging) -> Page[Delivery]:
    with ctx.db.read() as connection:
        rows.fetch(connection, webhooks, webhook_id)
        query = select(deliveries).filter_by(webhook_id=webhook_id)
        return rows.page(connection, query, paging, Delivery.model_validate)


def delete(ctx: Context, webhook_id: str) -> None:
    with ctx.db.write() as connection:
        rows.delete(connection, webhooks, webhook_id)


def announce(connection: Connection, type: EventType, items: Sequence[Json]) -> None:
    # The lock keeps a webhook from being deleted under the rows that are about to refer to it.
    known = select(webhooks.c.id, webhooks.c.events).with_for_update(read=True, key_share=True)
    new = [
        {
            "id": new_id(),
            "webhook_id": webhook.id,
            "type": type,
            "body": to_json({"type": type, "timestamp": now(), "data": item}).decode(),
            "due_at": now(),
        }
        for webhook in connection.execute(known).all()
        if type in webhook.events
        for item in items
    ]
    if new:
        connection.execute(deliveries.insert(), new)
