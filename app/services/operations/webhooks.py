"""Webhooks. A delivery is a row, written in the transaction of what it tells of.

Each receiver has a lane of its own in one worker at a time, so a dead one delays only itself.
"""

import base64
import secrets
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import structlog
from pydantic_core import to_json
from sqlalchemy import Connection, Row, bindparam, func, select

from app.errors import TooManyError
from app.services.chores import chore
from app.services.context import Context
from app.store import receipts, rows
from app.store.ids import id_at, new_id, now
from app.store.tables.webhooks import webhook_deliveries as deliveries
from app.store.tables.webhooks import webhooks
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.webhooks import CreatedWebhook, Delivery, EventType, NewWebhook, Webhook
from ml.errors import InputError
from ml.family import Json

if TYPE_CHECKING:
    import httpx

_MAX_WEBHOOKS = 100
_TIMEOUT_S = 10
_LEASE_S = 45
_MAX_ATTEMPTS = 12
_MAX_BACKOFF_S = 600
_DAY_S = 86400
_WAITING = select(webhooks).where(
    webhooks.c.busy_until <= bindparam("now"),
    webhooks.c.id.in_(
        select(deliveries.c.webhook_id).where(deliveries.c.due_at <= bindparam("now"))
    ),
)

_lanes: dict[str, threading.Thread] = {}
log = structlog.get_logger()


def create(ctx: Context, wanted: NewWebhook) -> CreatedWebhook:
    _allowed(ctx, wanted.url)
    webhook_id, secret = new_id(), "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with ctx.db.write() as connection:
        if earlier_id := receipts.earlier(connection, webhook_id, wanted.model_dump()):
            return CreatedWebhook.model_validate(rows.fetch(connection, webhooks, earlier_id))
        if (connection.scalar(select(func.count()).select_from(webhooks)) or 0) >= _MAX_WEBHOOKS:
            raise TooManyError(f"There are {_MAX_WEBHOOKS} webhooks already. Delete one first.")
        values = {"id": webhook_id, "secret": secret, "busy_until": now(), **wanted.model_dump()}
        connection.execute(webhooks.insert().values(values))
        return CreatedWebhook.model_validate(rows.fetch(connection, webhooks, webhook_id))


def _allowed(ctx: Context, address: str) -> "httpx.URL":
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


@chore(every_s=0.1)
def dispatch_webhooks(ctx: Context) -> None:
    with ctx.db.read() as connection:
        waiting = connection.execute(_WAITING, {"now": now()}).all()
    for id in [id for id, lane in _lanes.items() if not lane.is_alive()]:
        del _lanes[id]
    for webhook in waiting:
        if webhook.id not in _lanes:
            lane = threading.Thread(target=_run_lane, args=(ctx, webhook), daemon=True)
            _lanes[webhook.id] = lane
            lane.start()


def _run_lane(ctx: Context, webhook: Row[Any]) -> None:
    """Send what is due, oldest first, until nothing is or the receiver fails."""
    import httpx

    own = webhooks.update().filter_by(id=webhook.id)
    due = select(deliveries).filter_by(webhook_id=webhook.id).order_by(deliveries.c.id).limit(1)
    try:
        with ctx.db.write() as connection:
            free = own.where(webhooks.c.busy_until <= now())
            if not connection.execute(free.values(busy_until=now(_LEASE_S))).rowcount:
                return
        error = None
        with httpx.Client(
            timeout=_TIMEOUT_S, verify=webhook.url.lower().startswith("https")
        ) as http:
            while error is None:
                with ctx.db.read() as connection:
                    delivery = connection.execute(due.where(deliveries.c.due_at <= now())).first()
                if delivery is None:
                    break
                error = _send(ctx, http, webhook, delivery)
                with ctx.db.write() as connection:
                    connection.execute(own.values(busy_until=now(_LEASE_S)))
                    outcome = _outcome(delivery.attempts + 1, error)
                    connection.execute(
                        deliveries.update().filter_by(id=delivery.id).values(outcome)
                    )
        with ctx.db.write() as connection:
            connection.execute(own.values(busy_until=now(1 if error else 0)))
    except Exception as fault:  # the lease runs out, and a worker tries again
        log.warning("a webhook lane failed", webhook_id=webhook.id, cause=str(fault))


def _send(ctx: Context, http: "httpx.Client", webhook: Row[Any], delivery: Row[Any]) -> str | None:
    """Why it failed, if it did. A redirect is a failure, and the answer's body is never read."""
    import httpx
    from standardwebhooks import Webhook as Signer

    sent_at = now()
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": Signer(webhook.secret).sign(delivery.id, sent_at, delivery.body),
    }
    try:
        url = _allowed(ctx, webhook.url)
        with http.stream("POST", url, content=delivery.body, headers=headers) as answer:
            return None if answer.is_success else f"The receiver answered {answer.status_code}."
    except InputError as error:
        return error.detail
    except httpx.HTTPError as error:
        return f"The receiver did not answer ({type(error).__name__})."


def _outcome(attempts: int, error: str | None) -> Json:
    done: Json = {"attempts": attempts, "error": error, "due_at": None}
    if error is None:
        return done | {"state": "delivered"}
    if attempts >= _MAX_ATTEMPTS:
        return done | {"state": "failed"}
    return done | {"due_at": now(min(3 ** (attempts - 1), _MAX_BACKOFF_S))}


@chore(every_s=600)
def forget_old_deliveries(ctx: Context) -> None:
    with ctx.db.write() as connection:
        connection.execute(deliveries.delete().where(deliveries.c.id < id_at(now(-7 * _DAY_S))))
