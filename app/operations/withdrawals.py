"""What a service has withdrawn since a backup was made, which no restore may bring back."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, select

from app.core.keys.tables import api_keys
from app.jobs.service import IS_ACTIVE, end_job
from app.jobs.tables import jobs
from app.registry.tables import models, promotions
from app.webhooks.tables import webhook_deliveries as deliveries
from app.webhooks.tables import webhooks
from emigauge.schemas.names import STARTER

# A service makes the first of these rows at its first start, and never deletes one.
_ANCESTRY = select(promotions.c.id).filter_by(model=STARTER)
_PENDING = select(deliveries.c.id).filter_by(state="pending")


@contextmanager
def upheld(connection: Connection) -> Iterator[list[str]]:
    """Around a replacement of every row. The list then says what an operator must know."""
    revoked_keys = select(api_keys).where(api_keys.c.revoked_at.is_not(None))
    revoked = [dict(row) for row in connection.execute(revoked_keys).mappings()]
    cancelled = set(connection.scalars(select(jobs.c.id).filter_by(state="cancelled")))
    numbered = connection.execute(select(models.c.name, models.c.last_version)).all()
    ancestry, pending = set(connection.scalars(_ANCESTRY)), set(connection.scalars(_PENDING))
    wanted_webhooks = connection.scalars(select(webhooks.c.id)).all()
    notes: list[str] = []
    yield notes

    # Also those that this backup lacks, since the next one to be restored may hold them.
    for key in revoked:
        connection.execute(api_keys.delete().filter_by(id=key["id"]))
        connection.execute(api_keys.insert(), key)
    active = connection.scalars(select(jobs.c.id).where(IS_ACTIVE)).all()
    for job_id in cancelled.intersection(active):
        end_job(connection, jobs.c.id == job_id, state="cancelled")
    for name, last in numbered:  # or a caller's `name@3` would come to mean another model
        behind = models.update().filter_by(name=name).where(models.c.last_version < last)
        connection.execute(behind.values(last_version=last))

    # A deletion leaves no trace, so only a backup of this same service can show one.
    if ancestry.intersection(connection.scalars(_ANCESTRY).all()):
        deleted = webhooks.delete().where(webhooks.c.id.not_in(wanted_webhooks))
        for webhook_id in connection.scalars(deleted.returning(webhooks.c.id)).all():
            notes.append(f"Webhook {webhook_id} was deleted after the backup, and stays deleted.")
        for old_news in set(connection.scalars(_PENDING)) - pending:
            connection.execute(deliveries.delete().filter_by(id=old_news))
    else:
        notes += _admitted(connection)


def _admitted(connection: Connection) -> list[str]:
    admitted = {
        "keys": select(api_keys.c.name).filter_by(revoked_at=None).order_by("name"),
        "webhooks": select(webhooks.c.id).order_by("id"),
    }
    return [
        f"These {kind} of the backup work here: {', '.join(names)}. "
        "Delete any that were withdrawn after it was made."
        for kind, query in admitted.items()
        if (names := connection.scalars(query).all())
    ]
