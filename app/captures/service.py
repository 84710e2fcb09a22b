"""Storing, showing and deleting captures."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from sqlalchemy import RowMapping, select

from app.captures import store as capture_store
from app.captures.tables import captures
from app.core.context import Context
from app.core.db import receipts, rows
from app.core.files import store as files
from app.core.files.upload import Upload
from app.core.types import Json
from app.jobs import service as jobs
from emigauge.schemas.captures import Capture
from emigauge.schemas.common import CaptureQuery, Page, Paging
from ml.dsp.levels import measure_levels
from ml.readers.iq import CaptureFile, open_recording
from ml.readers.iq.export import sigmf_dataset, sigmf_metadata

_DESCRIPTION = select(*(column for column in captures.c if column.name != "content"))


def create(ctx: Context, query: CaptureQuery, upload: Upload) -> Capture:
    """Every sample is read first, so that a stored capture is known to be readable."""
    options = capture_store.capture_options(query, upload.filename)
    recording = open_recording(upload.source, options)
    details = _measure(recording)
    new = replace(capture_store.prepare(ctx, upload, options, recording, "upload"), details=details)
    # Trust decides whether a capture is stored, and not how it is read.
    reading = {name: value for name, value in vars(options).items() if name != "trust_datatype"}
    with ctx.db.write() as connection:
        earlier_id = receipts.earlier(connection, new.id, ["capture", reading, upload.digest])
        if earlier_id:
            files.abandon(connection, [new.file])
        else:
            capture_store.insert(connection, [new])
    return get(ctx, earlier_id or new.id)


def _measure(recording: CaptureFile) -> Json:
    levels = measure_levels(recording, integers=recording.datatype[1] != "f")
    return asdict(levels) | {
        "format": recording.format,
        "datatype": recording.datatype,
        "sample_rate_source": recording.sample_rate_source,
        "centre_frequency_hz": recording.centre_frequency_hz,
        "notes": [*recording.notes, *levels.notes],
    }


def _describe(row: RowMapping, details: Json) -> Capture:
    derived = {
        "filename": row["options"]["filename"],
        "sha256": row["digest"],
        "duration_s": row["sample_count"] / row["sample_rate_hz"],
    }
    return Capture.model_validate({**row, **details, **derived})


def _fetch(ctx: Context, capture_id: str) -> RowMapping:
    with ctx.db.read() as connection:
        return rows.fetch(connection, captures, capture_id)


def get(ctx: Context, capture_id: str) -> Capture:
    """A capture that came with an assessment is measured now, as that request had no time to."""
    row = _fetch(ctx, capture_id)
    return _describe(row, row["details"] or _measure(capture_store.open_stored(ctx, capture_id)))


def find(ctx: Context, paging: Paging) -> Page[Capture]:
    uploads = _DESCRIPTION.filter_by(origin="upload")
    with ctx.db.read() as connection:
        return rows.page(connection, uploads, paging, lambda row: _describe(row, row["details"]))


def content(ctx: Context, capture_id: str) -> tuple[Path | Iterator[bytes], str]:
    """The file as it was sent, and its name."""
    row = _fetch(ctx, capture_id)
    name = row["options"]["filename"]
    if row["content"]:
        return iter([row["content"]]), name or capture_id
    if row["origin"] == "assessment" and not name and row["options"]["datatype"] == "cf32_le":
        return sigmf_data(ctx, capture_id), f"{capture_id}.cf32"  # it may share a batch's file
    return ctx.files.blobs.path(row["digest"]), name or capture_id


def sigmf_data(ctx: Context, capture_id: str) -> Iterator[bytes]:
    return sigmf_dataset(capture_store.open_stored(ctx, capture_id))


def sigmf_meta(ctx: Context, capture_id: str) -> bytes:
    return sigmf_metadata(capture_store.open_stored(ctx, capture_id), [])


def delete(ctx: Context, capture_id: str) -> None:
    with ctx.db.write() as connection:
        jobs.require_unused(connection, capture_id)
        in_use = "A stored prediction was made from this capture. Delete that prediction first."
        rows.delete(connection, captures, capture_id, in_use=in_use)
