"""Registering live links and reading them. `intake` moves their state on."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import Connection, RowMapping, String, bindparam, cast, func, select

from app.core.context import Context
from app.core.db import rows
from app.core.db.database import lock
from app.core.errors import ConflictError, NotFoundError
from app.core.ids import new_id
from app.core.types import Json
from app.live_links import watermark
from app.live_links.receiver import shown_state
from app.live_links.sender_clock import SenderClock
from app.live_links.tables import link_events, link_samples, links
from app.radios import service as radios
from app.registry import models, serving
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.live_links import (
    EventFilter,
    Link,
    LinkEvent,
    LinkSettings,
    LinkState,
    SampleFilter,
    StoredSample,
)

SAME_STAMP_S = 0.01  # samples that share a stamp are stored within this much after it

_CHUNK = 5000  # rows per transaction, so that live samples wait little
_EVENT_PAGE = 500
_BY_NAME = select(links).where(links.c.name == bindparam("name"))
# In one row: SQLite's driver gives the GIL up at each, and waits for it behind every request.
_EVENT_COUNTS = select(
    func.aggregate_strings(links.c.id + " " + cast(links.c.event_count, String), " ")
)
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


def is_silent(row: Mapping[Any, Any], now_s: float, delay_s: float = 0) -> bool:
    """A link that was last heard in the future is too: our own clock has gone back."""
    due_s = row["stale_at_s"]
    latest_s = now_s + row["settings"]["stale_after_s"] + 1
    return due_s is not None and not now_s - delay_s <= due_s <= latest_s


def clock_of(row: Mapping[Any, Any]) -> SenderClock:
    stamp_s = row["last_time_s"]
    kept = row["state"].get("clock", {"highest_s": stamp_s})
    return SenderClock(stamp_s, row["last_received_s"], **kept)


def register(ctx: Context, name: str, settings: LinkSettings, *, replace: bool) -> Link:
    """Registering a link again with the same settings changes nothing."""
    with ctx.db.read() as connection:
        before = connection.scalar(select(links.c.settings).filter_by(name=name)) or {}
    # A fault of the model that a link has must not keep its other settings from changing.
    if new_model := None if settings.model == before.get("model") else settings.model:
        serving.resolve(ctx, new_model, "link")
    wanted = settings.model_dump(include=set(LinkSettings.model_fields))
    with ctx.db.write() as connection:
        models.hold(connection, new_model, "link")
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
        return _link(ctx, _row(connection, name))


def _row(connection: Connection, name: str) -> RowMapping:
    row = connection.execute(_BY_NAME, {"name": name}).mappings().first()
    if row is None:
        raise missing(name)
    return row


def current_state(ctx: Context, row: RowMapping) -> Json:
    """Silence shows at once, whether or not a worker has recorded it yet.

    While samples may be waiting for the service, a warning stands, and anything else is unknown.
    """
    state, now_s = row["state"], time.time()
    if not is_silent(row, now_s):
        return state
    stale = stale_state(state, row["settings"]["stale_after_s"])
    if is_silent(row, now_s, watermark.delay_s(ctx)):
        return stale
    return stale | {"threat": "unknown"} if state["threat"] in ("stable", "minor") else state


def _link(ctx: Context, row: RowMapping) -> Link:
    state = shown_state(current_state(ctx, row), row, time.time())
    return Link.model_validate({**row, "state": state, "clock_set_s": clock_of(row).set_at_s})


def get(ctx: Context, name: str) -> Link:
    with ctx.db.read() as connection:
        return _link(ctx, _row(connection, name))


def find(ctx: Context, paging: Paging) -> Page[Link]:
    with ctx.db.read() as connection:
        return rows.page(connection, select(links), paging, partial(_link, ctx))


def delete(ctx: Context, name: str) -> None:
    link_id = get(ctx, name).id
    _forget(ctx, link_id, link_samples.c.time_s)
    with ctx.db.write() as connection:
        connection.execute(links.delete().filter_by(id=link_id))


def samples(ctx: Context, name: str, wanted: SampleFilter) -> list[StoredSample]:
    with ctx.db.read() as connection:
        link = _row(connection, name)
        query = select(link_samples).filter_by(link_id=link["id"]).limit(wanted.limit)
        if wanted.current_clock:
            clock = clock_of(link)
            query = query.where(
                link_samples.c.time_s <= (clock.stamp_s or 0) + SAME_STAMP_S,
                link_samples.c.received_s >= clock.set_at_s,
            )
        found = _span(connection, query, link_samples.c.time_s, wanted.after_s)
    return [StoredSample.model_validate(row) for row in found]


def events(ctx: Context, name: str, wanted: EventFilter) -> list[LinkEvent]:
    with ctx.db.read() as connection:
        query = select(link_events).filter_by(link_id=_row(connection, name)["id"])
        found = _span(connection, query.limit(wanted.limit), link_events.c.number, wanted.after)
    return [LinkEvent.model_validate(row["event"]) for row in found]


def _span(connection: Connection, query: Any, order: Any, after: float | None) -> list[RowMapping]:
    """Oldest first: the first rows after `after`, or else the latest ones."""
    if after is None:
        return list(connection.execute(query.order_by(order.desc())).mappings())[::-1]
    return list(connection.execute(query.where(order > after).order_by(order)).mappings())


def by_id(ctx: Context, connection: Connection, ids: list[str] | None) -> dict[str, Link]:
    """None stands for every link, here and below."""
    found = connection.execute(_among(select(links), ids)).mappings()
    return {row["id"]: _link(ctx, row) for row in found}


def event_counts(connection: Connection, ids: list[str] | None) -> dict[str, int]:
    words = (connection.scalar(_among(_EVENT_COUNTS, ids)) or "").split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


def _among(query: Any, ids: list[str] | None) -> Any:
    return query if ids is None else query.where(links.c.id.in_(ids))


def events_between(connection: Connection, link_id: str, first: int, last: int) -> list[LinkEvent]:
    """The first page of them."""
    found = connection.scalars(_EVENTS_BETWEEN, {"id": link_id, "first": first, "last": last})
    return list(map(LinkEvent.model_validate, found))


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
