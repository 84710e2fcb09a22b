"""Calling webhooks' receivers.

Each receiver has a thread of its own in one worker at a time, so a dead one delays only itself.
"""

import threading
from typing import TYPE_CHECKING, Any

import structlog
from sqlalchemy import Row, bindparam, select

from app.core.context import Context
from app.core.ids import id_at, now
from app.core.types import Json
from app.webhooks.service import allowed_url
from app.webhooks.tables import webhook_deliveries as deliveries
from app.webhooks.tables import webhooks
from ml.errors import InputError

if TYPE_CHECKING:
    import httpx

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

_senders: dict[str, threading.Thread] = {}
log = structlog.get_logger()


def dispatch_webhooks(ctx: Context) -> None:
    with ctx.db.read() as connection:
        waiting = connection.execute(_WAITING, {"now": now()}).all()
    for id in [id for id, sender in _senders.items() if not sender.is_alive()]:
        del _senders[id]
    for webhook in waiting:
        if webhook.id not in _senders:
            sender = threading.Thread(target=_send_due, args=(ctx, webhook), daemon=True)
            _senders[webhook.id] = sender
            sender.start()


def _send_due(ctx: Context, webhook: Row[Any]) -> None:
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
        log.warning("could not call a webhook", webhook_id=webhook.id, cause=str(fault))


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
        url = allowed_url(ctx, webhook.url)
        with http.stream("POST", url, content=delivery.body, headers=headers) as answer:
            return None if answer.is_success else f"The receiver answered {answer.status_code}."
    except InputError as error:
        return error.detail
    except httpx.ConnectError as error:  # which tells a closed port from a bad certificate
        return f"The receiver did not answer (ConnectError: {error})."
    except httpx.HTTPError as error:
        return f"The receiver did not answer ({type(error).__name__})."


def _outcome(attempts: int, error: str | None) -> Json:
    done: Json = {"attempts": attempts, "error": error, "due_at": None}
    if error is None:
        return done | {"state": "delivered"}
    if attempts >= _MAX_ATTEMPTS:
        return done | {"state": "failed"}
    return done | {"due_at": now(min(3 ** (attempts - 1), _MAX_BACKOFF_S))}


def forget_old_deliveries(ctx: Context) -> None:
    with ctx.db.write() as connection:
        connection.execute(deliveries.delete().where(deliveries.c.id < id_at(now(-7 * _DAY_S))))
