"""Removing what has expired, or has lost its owner."""

import time

from sqlalchemy import Select, exists, select

from app.captures.tables import captures
from app.core.context import Context
from app.core.db.receipts import receipts
from app.core.files import store as files
from app.core.ids import id_at, now
from app.core.keys.tables import sessions
from app.history.tables import predictions
from app.jobs.service import users_of
from app.jobs.tables import jobs

_DAY_S = 24 * 3600
_CHUNK = 500
_PAUSE_S = 0.01


def remove_unowned_files(ctx: Context) -> None:
    ctx.files.collect_garbage()


def forget_expired(ctx: Context) -> None:
    with ctx.db.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires_at < now()))
    _delete_all(ctx, select(receipts.c.key).where(receipts.c.resource_id < id_at(now(-_DAY_S))))


def apply_retention(ctx: Context) -> None:
    if ctx.settings.retention_days is None:
        return
    moment = now(-ctx.settings.retention_days * _DAY_S)
    _delete_all(ctx, select(predictions.c.id).where(predictions.c.id < id_at(moment)))
    unused = select(captures.c.id).where(
        ~exists().where(predictions.c.capture_id == captures.c.id),
        ~users_of(captures.c.id).exists(),
    )
    _delete_all(ctx, unused.where(captures.c.id < id_at(moment)))
    # The jobs of this queue hold predictions too, in their results and files.
    ended = select(jobs.c.id).where(jobs.c.finished_at < moment)
    _delete_all(ctx, ended.where(jobs.c.queue == "inference"))


def _delete_all(ctx: Context, keys: Select[str]) -> None:
    """With their files, a few at a time, so that live requests wait little."""
    (key,) = keys.selected_columns
    while True:
        with ctx.db.write() as connection:
            some = connection.scalars(keys.limit(_CHUNK)).all()
            connection.execute(key.table.delete().where(key.in_(some)))
            files.release(connection, some)
        if len(some) < _CHUNK:
            return
        time.sleep(_PAUSE_S)
