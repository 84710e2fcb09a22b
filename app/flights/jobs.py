"""Reviewing flight logs, one or an archive of them, and reviewing a kept log again."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import to_json
from sqlalchemy import Connection

from app.core.context import Context
from app.core.db import rows
from app.core.files import store as files
from app.core.files.store import StoredFile
from app.core.files.upload import Upload
from app.core.ids import new_id
from app.flights import service
from app.flights.tables import flights
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.radios import service as radios
from emigauge.schemas.flights import FlightTrack, FlightUpload, ReviewOptions, Timeline
from emigauge.schemas.jobs import Job
from ml.csv_export import write_csv
from ml.errors import InputError, LimitError
from ml.family import Json
from ml.flight.radios import Radio

if TYPE_CHECKING:
    from ml.flight.diagnosis import Diagnosis

MAX_LOGS = 1000

_WORST_FIRST = ("lost", "losing_lock", "risky", "minor", "stale", "unknown", "stable")


class ReviewAgain(ReviewOptions):
    flight_id: str


class _Reviewed(NamedTuple):
    row: Json
    stored: dict[str, StoredFile]


def start_review(ctx: Context, wanted: FlightUpload, upload: Upload) -> Job:
    with ctx.db.read() as connection:
        radios.require(connection, wanted.radio)
    params = wanted.model_copy(update={"filename": upload.filename})
    return jobs.submit(ctx, review_flight, params, upload=upload)


def start_review_again(ctx: Context, flight_id: str, options: ReviewOptions) -> Job:
    service.file_of(ctx, service.get(ctx, flight_id), service.LOG)
    with ctx.db.read() as connection:
        radios.require(connection, options.radio)
    return jobs.submit(ctx, review_flight_again, ReviewAgain(**dict(options), flight_id=flight_id))


@job_kind("flight.review", FlightUpload, queue="inference")
def review_flight(work: Work, wanted: FlightUpload) -> Finish:
    skipped: list[Json] = []
    if _holds_logs(work.upload):
        reviewed = _review_archive(work, wanted, skipped)
    else:
        reviewed = [_review(work, work.upload, wanted.filename, wanted)]
        reviewed[0].stored[service.LOG] = work.as_upload(None).keep(work.ctx)

    def finish(connection: Connection) -> Json:
        ids, tags = [new_id() for _ in reviewed], {"site": wanted.site, "airframe": wanted.airframe}
        for flight_id, (row, stored) in zip(ids, reviewed, strict=True):
            connection.execute(flights.insert().values(id=flight_id, **tags, **row))
            files.attach(connection, {flight_id: stored})
        return {"flight_id": ids[0], "flight_ids": ids, "skipped": skipped}

    return finish


@job_kind("flight.review_again", ReviewAgain, queue="inference")
def review_flight_again(work: Work, wanted: ReviewAgain) -> Finish:
    flight = service.get(work.ctx, flight_id := wanted.flight_id)
    row, stored = _review(work, service.file_of(work.ctx, flight, service.LOG), flight.name, wanted)

    def finish(connection: Connection) -> Json:
        if not connection.execute(flights.update().filter_by(id=flight_id).values(row)).rowcount:
            raise rows.not_found(flights, flight_id)
        log = files.owned_by(connection, flight_id)[service.LOG]
        files.release(connection, [flight_id])
        files.attach(connection, {flight_id: stored | {service.LOG: log}})
        return {"flight_id": flight_id, "flight_ids": [flight_id], "skipped": []}

    return finish


def _holds_logs(path: Path) -> bool:
    from ml.readers.archive import is_archive
    from ml.readers.span import on_disk
    from ml.readers.table.formats import is_workbook

    return is_archive(path) and not is_workbook(on_disk(path))


def _review_archive(work: Work, wanted: FlightUpload, skipped: list[Json]) -> list[_Reviewed]:
    """A file that is no log spoils nothing, unless none is one."""
    from ml.readers.archive import unpack

    members = unpack(work.upload, work.scratch / "unpacked")
    if len(members) > MAX_LOGS:
        raise LimitError(f"The archive holds over {MAX_LOGS:,} files. Send it in parts.")
    reviewed, path = [], work.scratch / "member"
    failure = InputError("The archive holds no file. Put the flight logs in it.")
    for done, name in enumerate(sorted(members)):
        work.progress(done / len(members), "reviewing")
        path.unlink(missing_ok=True)
        with path.open("wb") as file:
            file.writelines(members[name].blocks())
        try:
            if _holds_logs(path):
                raise InputError("It is an archive itself. Unpack it, or send it on its own.")
            reviewed.append(_review(work, path, name, wanted))
            reviewed[-1].stored[service.LOG] = work.ctx.files.put(path)
        except (InputError, LimitError) as error:
            skipped.append({"name": name, "reason": str(error)})
            failure = InputError(f"No log could be reviewed. {name}: {error}", code=error.code)
    if not reviewed:
        raise failure
    return reviewed


def _review(work: Work, path: Path, name: str | None, wanted: ReviewOptions) -> _Reviewed:
    from ml.flight.diagnosis import diagnose
    from ml.flight.findings import gnss_summary
    from ml.flight.fleet import FlightOverview
    from ml.flight.review import seconds_by_threat
    from ml.readers.flights import read_flight

    known = radios.find(work.ctx)
    log = read_flight(path, wanted.radio, known, dict(pair.split("=", 1) for pair in wanted.column))
    log = replace(log, local_end=wanted.local_end or log.local_end)
    free_space = wanted.model_dump(include={"tx_power_dbm", "frequency_hz"})
    radio = known.get(log.radio, Radio()).model_copy(update=free_space)
    diagnosis, name = diagnose(log, radio, wanted.stale_after_s), name or log.format
    review, folder = diagnosis.review, work.scratch / new_id()
    _write_files(diagnosis, folder)
    stored = work.ctx.files.put_folder(folder)
    seconds = seconds_by_threat(review.timeline, review.end_s)
    row = {
        "name": name,
        "format": log.format,
        "radio": log.radio,
        "sample_count": len(log.samples),
        "duration_s": round(review.end_s, 3),
        "loss_count": len(review.losses),
        "worst_threat": min(seconds, key=_WORST_FIRST.index),
        "overview": asdict(FlightOverview.of(diagnosis)),
        "details": {
            "started_at": log.started_at and log.started_at.isoformat(timespec="milliseconds"),
            "findings": list(map(asdict, diagnosis.findings)),
            "events": list(map(asdict, diagnosis.events)),
            "losses": [_rounded(asdict(loss)) for loss in review.losses],
            "seconds_by_threat": {threat: round(s, 3) for threat, s in seconds.items()},
            "range_m": diagnosis.budget.range_m(radio),
            "gnss": gnss_summary(log.aircraft),
            "local_end": log.local_end,
            "cuts_db": radio.cuts_db,
            "options": wanted.model_dump(include=set(ReviewOptions.model_fields)),
            "has_positions": service.GEOJSON in stored,
            "notes": log.notes,
        },
    }
    return _Reviewed(row, stored)


def _rounded(values: Json) -> Json:
    return {k: round(v, 3) if isinstance(v, float) else v for k, v in values.items()}


def _write_files(diagnosis: "Diagnosis", folder: Path) -> None:
    import numpy as np

    from ml.flight.diagnosis import listed
    from ml.flight.geojson import events_geojson

    folder.mkdir()
    every = diagnosis.timeline()
    timeline = {name: every[name] for name in Timeline.model_fields}
    (folder / service.TIMELINE_JSON).write_bytes(to_json(timeline))
    write_csv(folder / service.TIMELINE_CSV, list(timeline), zip(*timeline.values(), strict=True))
    track = diagnosis.track()
    columns = {
        n: listed(track[n], 7 if n.endswith("_deg") else 2) for n in FlightTrack.model_fields
    }
    (folder / service.TRACK).write_bytes(to_json(columns))
    if np.isfinite(diagnosis.history.track["latitude_deg"]).any():
        features = events_geojson(diagnosis.events, diagnosis.history.track)
        (folder / service.GEOJSON).write_bytes(to_json(features))
