"""Registering live links and reading them. `link_intake` moves their state on."""

import time
from typing import Any

from sqlalchemy import Connection, RowMapping, String, bindparam, cast, func, select

from app.errors import ConflictError, NotFoundError
from app.services import serving
from app.services.chores import chore
from app.services.context import Context
from app.services.monitor import radios
from app.services.registry import models
from app.store import rows
from app.store.database import lock
from app.store.ids import new_id
from app.store.tables.links import link_events, link_samples, links
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.links import (
    EventFilter,
    Link,
    LinkEvent,
    LinkSettings,
    LinkState,
    SampleFilter,
    StoredSample,
)
from ml.family import Json

_CHUNK = 5000  # rows per transaction, so that live samples wait little
_EVENT_PAGE = 500
_BY_NAME = select(links).where(links.c.name == bindparam("name"))
_AMONG_IDS = links.c.id.in_(bindparam("ids", expanding=True))
_BY_ID = select(links).where(_AMONG_IDS)
# In one row: SQLite's driver gives the GIL up at each, and waits for it behind every request.
_EVENT_COUNTS = select(
    func.aggregate_strings(links.c.id + " " + cast(links.c.event_count, String), " ")
).where(_AMONG_IDS)
_EVENTS_BETWEEN = (
    select(link_events.c.event)
    .where(link_events.c.link_id == bindparam("id"))
    .where(link_events.c.number.between(bindparam("first"), bindparam("last")))
    .order_by(link_events.c.number)
    .limit(_EVENT_PAGE)
)


def missing(name: str) -> NotFoundError:
    return NotFoundError(f"No link is called {name!r}. Register it with POST /v1/links.")


def stale_state(state: Json, stale_after_s: float) -> Json:
    """What is left of a state after silence: none of its readings."""
    return {"time_s": state["time_s"] + stale_after_s, "threat": "stale", "cause": "unknown"}


def register(ctx: Context, name: str, settings: LinkSettings, *, replace: bool) -> Link:
    """Registering a link again with the same settings changes nothing."""
    if settings.model:
        serving.resolve(ctx, settings.model, "link")
    wanted = settings.model_dump(include=set(LinkSettings.model_fields))
    with ctx.db.write() as connection:
        models.hold(connection, settings.model, "link")
        lock(connection, "radios")
        radios.require(connection, settings.radio)
        old = connection.execute(select(links).filter_by(name=name).with_for_update()).first()
        fresh: Json = {"settings": wanted, "radio": settings.radio, "memory": "{}"}
        if old is None:
            state = LinkState().model_dump()
            connection.execute(links.insert().values(id=new_id(), name=name, state=state, **fresh))
        elif LinkSettings(**old.settings).model_dump() != wanted:
            if not replace:
                raise ConflictError(
                    f"A link called {name!r} exists, with other settings. Choose another name, or "
                    f"change them with PUT /v1/links/{name}."
                )
            # What the monitor has learned holds for as long as the radio is the same.
            same_radio = settings.radio in (old.radio, old.settings["radio"])
            changes = {"settings": wanted} if same_radio else fresh
            connection.execute(links.update().filter_by(id=old.id).values(**changes))
        return _link(_row(connection, name))


def _row(connection: Connection, name: str) -> RowMapping:
    row = connection.execute(_BY_NAME, {"name": name}).mappings().first()
    if row is None:
        raise missing(name)
    return row


def _link(row: RowMapping) -> Link:
    """Silence shows at once, whether or not a worker has recorded it yet."""
    state = row["state"]
    if row["stale_at_s"] is not None and row["stale_at_s"] < time.time():
        state = stale_state(state, row["settings"]["stale_after_s"])
    return Link.model_validate({**row, "state": state})


def get(ctx: Context, name: str) -> Link:
    with ctx.db.read() as connection:
        return _link(_row(connection, name))


def find(ctx: Context, paging: Paging) -> Page[Link]:
    with ctx.db.read() as connection:
        return rows.page(connection, select(links), paging, _link)


def delete(ctx: Context, name: str) -> None:
    link_id = get(ctx, name).id
    _forget(ctx, link_id, link_samples.c.time_s)
    with ctx.db.write() as connection:
        connection.execute(links.delete().filter_by(id=link_id))


def samples(ctx: Context, name: str, wanted: SampleFilter) -> list[StoredSample]:
    found = _span(ctx, name, link_samples.c.time_s, wanted.after_s, wanted.limit)
    return [StoredSample.model_validate(row) for row in found]


def events(ctx: Context, name: str, wanted: EventFilter) -> list[LinkEvent]:
    found = _span(ctx, name, link_events.c.number, wanted.after, wanted.limit)
    return [LinkEvent.model_validate(row["event"]) for row in found]


def _span(ctx: Context, name: str, order: Any, after: float | None, limit: int) -> list[RowMapping]:
    """Oldest first: the first rows after `after`, or else the latest ones."""
    with ctx.db.read() as connection:
        query = select(order.table).filter_by(link_id=_row(connection, name)["id"]).limit(limit)
        if after is None:
            return list(connection.execute(query.order_by(order.desc())).mappings())[::-1]
        return list(connection.execute(query.where(order > after).order_by(order)).mappings())


def by_id(connection: Connection, ids: list[str]) -> dict[str, Link]:
    return {row["id"]: _link(row) for row in connection.execute(_BY_ID, {"ids": ids}).mappings()}


def event_counts(connection: Connection, ids: list[str]) -> dict[str, int]:
    words = (connection.scalar(_EVENT_COUNTS, {"ids": ids}) or "").split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def events_between(connection: Connection, link_id: str, first: int, last: int) -> list[LinkEvent]:
    """The first page of them."""
    found = connection.scalars(_EVENTS_BETWEEN, {"id": link_id, "first": first, "last": last})
    return list(map(LinkEvent.model_validate, found))


@chore(every_s=60)
def apply_link_retention(ctx: Context) -> None:
    if ctx.settings.retention_days is None:
        return
    oldest_s = time.time() - ctx.settings.retention_days * 86400
    with ctx.db.read() as connection:
        link_ids = connection.scalars(select(links.c.id)).all()
    for link_id in link_ids:
        is_old = (link_samples.c.time_s < oldest_s) & (link_samples.c.received_s < oldest_s)
        _forget(ctx, link_id, link_samples.c.time_s, is_old)
        _forget(ctx, link_id, link_events.c.number, link_events.c.received_s < oldest_s)


def _forget(ctx: Context, link_id: str, key: Any, *conditions: Any) -> None:
    """The rows are looked for outside the write lock."""
    own = key.table.c.link_id == link_id
    while True:
        with ctx.db.read() as connection:
            keys = connection.scalars(select(key).where(own, *conditions).limit(_CHUNK)).all()
        if not keys:
            return
        with ctx.db.write() as connection:
            connection.execute(key.table.delete().where(own, key.in_(keys)))
