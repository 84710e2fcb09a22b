"""Reviewed flights: reading, tagging and comparing them."""

import json
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import RowMapping, select

from app.core.context import Context
from app.core.db import rows
from app.core.errors import NotFoundError
from app.flights.tables import flights
from emigauge.schemas.common import Page
from emigauge.schemas.flights import (
    Flight,
    FlightComparison,
    FlightQuery,
    FlightSummary,
    FlightTags,
)
from ml.family import Json
from ml.flight.track import Floats

LOG, PLOT, GEOJSON, TRACK = "log", "plot.png", "events.geojson", "track.json"
TIMELINE_JSON, TIMELINE_CSV = "timeline.json", "timeline.csv"

_SUMMARIES = select(*(column for column in flights.c if column.name != "details"))


def get(ctx: Context, flight_id: str) -> Flight:
    with ctx.db.read() as connection:
        row = rows.fetch(connection, flights, flight_id)
    return Flight.model_validate(_summary(row) | row["details"])


def _summary(row: RowMapping) -> Json:
    return {**(row["overview"] or {}), **row}


def file_of(ctx: Context, flight: Flight, name: str) -> Path:
    if name == GEOJSON:
        _require_positions(flight)
    if name in (LOG, TRACK) and not flight.options:
        raise NotFoundError(
            "An earlier release reviewed this flight, and kept no log. Upload the log again.",
            code="no_log",
        )
    return ctx.files.path(flight.id, name)


def _require_positions(flight: Flight) -> None:
    if not flight.has_positions:
        raise NotFoundError(
            "This log has no positions, so it cannot be mapped. Log GPS with the link.",
            code="no_positions",
        )


def draw_plot(ctx: Context, flight: Flight) -> bytes:
    """On request, since drawing takes longer than the review itself."""
    from ml.plots.flight import flight_figure
    from ml.plots.style import to_png

    if not flight.options:  # an earlier release stored it, and no track
        return ctx.files.path(flight.id, PLOT).read_bytes()
    timeline, track = (_numbers(file_of(ctx, flight, name)) for name in (TIMELINE_JSON, TRACK))
    return to_png(flight_figure(flight.model_dump(), timeline, track))


def draw_track(ctx: Context, flight: Flight) -> bytes:
    from ml.plots.flight_track import track_figure
    from ml.plots.style import to_png

    _require_positions(flight)
    return to_png(track_figure(_numbers(file_of(ctx, flight, TRACK)), flight.cuts_db or ()))


def _numbers(path: Path) -> dict[str, Floats]:
    columns = json.loads(path.read_bytes())
    return {n: np.array(own, float) for n, own in columns.items() if n not in ("threat", "cause")}


def find(ctx: Context, wanted: FlightQuery) -> Page[FlightSummary]:
    query = _SUMMARIES.where(*rows.matching(flights, site=wanted.site, airframe=wanted.airframe))
    with ctx.db.read() as connection:
        return rows.page(connection, query, wanted, lambda row: FlightSummary(**_summary(row)))


def compare(ctx: Context, tags: FlightTags) -> FlightComparison:
    from ml.flight import fleet

    query = _SUMMARIES.where(*rows.matching(flights, **tags.model_dump())).order_by(flights.c.id)
    with ctx.db.read() as connection:
        found = [
            {**row, "overview": row["overview"] or {}}
            for row in connection.execute(query).mappings()
        ]
    flown = TypeAdapter(list[fleet.FleetFlight]).validate_python(found)
    return FlightComparison.model_validate(fleet.compare(flown))


def tag(ctx: Context, flight_id: str, tags: FlightTags) -> Flight:
    with ctx.db.write() as connection:
        update = flights.update().filter_by(id=flight_id)
        connection.execute(update.values(site=tags.site, airframe=tags.airframe))
    return get(ctx, flight_id)


def delete(ctx: Context, flight_id: str) -> None:
    with ctx.db.write() as connection:
        rows.delete(connection, flights, flight_id)
