"""Reviewing flight logs. The review is kept, and the log itself is not."""

from dataclasses import asdict
from pathlib import Path

from pydantic_core import to_json
from sqlalchemy import Connection, select

from app.core.context import Context
from app.core.db import rows
from app.core.errors import NotFoundError
from app.core.files import store as files
from app.core.files.upload import Upload
from app.core.ids import new_id
from app.core.types import Json
from app.flights.tables import flights
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.radios import service as radios
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.flights import Flight, FlightSummary, FlightUpload, Timeline
from emigauge.schemas.jobs import Job
from ml.csv_export import write_csv
from ml.flight.geojson import events_geojson
from ml.flight.review import Review, review, seconds_by_threat
from ml.flight.types import Verdict

PLOT, GEOJSON = "plot.png", "events.geojson"
TIMELINE_JSON, TIMELINE_CSV = "timeline.json", "timeline.csv"

_WORST_FIRST = ("lost", "losing_lock", "risky", "minor", "stale", "unknown", "stable")


def start_review(ctx: Context, wanted: FlightUpload, upload: Upload) -> Job:
    with ctx.db.read() as connection:
        radios.require(connection, wanted.radio)
    params = wanted.model_copy(update={"filename": upload.filename})
    return jobs.submit(ctx, review_flight, params, upload=upload)


@job_kind("flight.review", FlightUpload, queue="inference")
def review_flight(work: Work, wanted: FlightUpload) -> Finish:
    from ml.plots.flight import flight_figure
    from ml.plots.style import to_png
    from ml.readers.flights import read_flight

    known = radios.find(work.ctx)
    log = read_flight(work.upload, wanted.radio, known)
    work.progress(0.3, "replaying")
    result = review(log.samples, known[log.radio], wanted.stale_after_s)
    work.progress(0.6, "drawing")
    name = wanted.filename or log.format
    figure = flight_figure(log.samples, result, known[log.radio], f"{name} ({log.radio})")
    (work.scratch / PLOT).write_bytes(to_png(figure))
    _write_timeline(result, work.scratch)
    if any(log.positions):
        features = events_geojson(result.events, log.samples, log.positions)
        (work.scratch / GEOJSON).write_bytes(to_json(features))
    stored = work.ctx.files.put_folder(work.scratch)

    seconds = seconds_by_threat(result.timeline, log.samples[-1].time_s)
    row = {
        "name": name,
        "format": log.format,
        "radio": log.radio,
        "sample_count": len(log.samples),
        "duration_s": round(log.samples[-1].time_s, 3),
        "loss_count": len(result.losses),
        "worst_threat": min(seconds, key=_WORST_FIRST.index),
        "details": {
            "started_at": log.started_at and log.started_at.isoformat(timespec="milliseconds"),
            "events": [_rounded(asdict(event)) for event in result.events],
            "losses": [_rounded(asdict(loss)) for loss in result.losses],
            "seconds_by_threat": {threat: round(s, 3) for threat, s in seconds.items()},
            "has_positions": GEOJSON in stored,
            "notes": log.notes,
        },
    }

    def finish(connection: Connection) -> Json:
        flight_id = new_id()
        connection.execute(flights.insert().values(id=flight_id, **row))
        files.attach(connection, {flight_id: stored})
        return {"flight_id": flight_id}

    return finish


def _rounded(values: Json) -> Json:
    return {k: round(v, 3) if isinstance(v, float) else v for k, v in values.items()}


def _write_timeline(result: Review, folder: Path) -> None:
    columns = {
        name: [round(1e3 * v) / 1e3 if type(v) is float else v for v in column]
        for name, column in zip(Verdict._fields, zip(*result.timeline, strict=True), strict=True)
        if name in Timeline.model_fields
    }
    (folder / TIMELINE_JSON).write_bytes(to_json(columns))
    write_csv(folder / TIMELINE_CSV, list(columns), zip(*columns.values(), strict=True))


def get(ctx: Context, flight_id: str) -> Flight:
    with ctx.db.read() as connection:
        row = rows.fetch(connection, flights, flight_id)
    return Flight.model_validate({**row, **row["details"]})


def file_of(ctx: Context, flight_id: str, name: str) -> Path:
    if not get(ctx, flight_id).has_positions and name == GEOJSON:
        raise NotFoundError(
            "This log has no positions, so its events cannot be mapped. Log GPS with the link.",
            code="no_positions",
        )
    return ctx.files.path(flight_id, name)


def find(ctx: Context, paging: Paging) -> Page[FlightSummary]:
    query = select(*(flights.c[name] for name in FlightSummary.model_fields))
    with ctx.db.read() as connection:
        return rows.page(connection, query, paging, FlightSummary.model_validate)


def delete(ctx: Context, flight_id: str) -> None:
    with ctx.db.write() as connection:
        rows.delete(connection, flights, flight_id)
