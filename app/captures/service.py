"""Keeping captures as they were sent, and opening, showing and deleting them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, RowMapping, select

from app.captures.tables import captures
from app.core.context import Context
from app.core.db import driver, receipts, rows
from app.core.files import store as files
from app.core.files.store import StoredFile
from app.core.files.upload import Upload
from app.core.ids import new_id, time_of
from app.core.priority import is_live
from app.core.types import Json
from app.jobs import service as jobs
from emigauge.schemas.captures import Capture
from emigauge.schemas.common import CaptureQuery, Page, Paging
from ml.capture import CaptureOptions
from ml.dsp.levels import measure_levels
from ml.errors import InputError
from ml.readers.iq import CaptureFile, open_recording
from ml.readers.iq.export import sigmf_dataset
from ml.readers.span import Span, in_memory, on_disk
from ml.readers.sweeps import holds_sweeps

_DESCRIPTION = select(*(column for column in captures.c if column.name != "content"))
_READING_OPTIONS = CaptureQuery.model_fields.keys() - {"filename"}

Origin = Literal["upload", "assessment"]  # one that came with an assessment is deleted with it


@dataclass(frozen=True)
class NewCapture:
    origin: Origin
    file: StoredFile
    content: bytes | None  # of a small file, which then is not in the file store
    options: CaptureOptions
    sample_count: int
    sample_rate_hz: float
    first_sample: int = 0
    details: Json = field(default_factory=dict)
    id: str = field(default_factory=new_id)


def span_of(upload: Upload) -> Span:
    return in_memory(upload.source) if isinstance(upload.source, bytes) else on_disk(upload.source)


def options_of(query: CaptureQuery, upload: Upload) -> CaptureOptions:
    given = {name: getattr(query, name) for name in _READING_OPTIONS}
    return CaptureOptions(upload.filename, **given)


def new_capture(
    ctx: Context, query: CaptureQuery, upload: Upload, recording: CaptureFile, origin: Origin
) -> NewCapture:
    """Unless the upload is in memory, `keep` it before the transaction that inserts it."""
    if is_live.get():  # what is kept stops first, which leaves room to receive and judge more
        ctx.require_space(upload.size_bytes, live_share=0.5)
    content = upload.source if isinstance(upload.source, bytes) else None
    file = StoredFile(upload.digest, upload.size_bytes)
    options, rate_hz = options_of(query, upload), recording.sample_rate_hz
    return NewCapture(origin, file, content, options, recording.sample_count, rate_hz)


def keep(ctx: Context, new: NewCapture, upload: Upload) -> NewCapture:
    """Moves the upload into the file store, so call it after the last read of its samples."""
    return new if new.content is not None else replace(new, file=upload.keep(ctx))


def prepare(
    ctx: Context, query: CaptureQuery, upload: Upload, recording: CaptureFile, origin: Origin
) -> NewCapture:
    return keep(ctx, new_capture(ctx, query, upload, recording, origin), upload)


def insert_captures(connection: Connection, new: Sequence[NewCapture]) -> None:
    values = [
        vars(c) | vars(c.file) | {"options": vars(c.options), "created_at": time_of(c.id)}
        for c in new
    ]
    driver.insert(connection, captures, values)
    files.attach(connection, {c.id: {"content": c.file} for c in new if c.content is None})


def open_stored(ctx: Context, capture_id: str) -> CaptureFile:
    row = fetch(ctx, capture_id)
    source: bytes | Path = row["content"] or ctx.files.blobs.path(row["digest"])
    # What was accepted once always opens. Any doubt about its datatype becomes a note.
    whole = open_recording(source, CaptureOptions(**row["options"] | {"trust_datatype": True}))
    first, length = row["first_sample"], row["sample_count"]
    if length == whole.sample_count:
        return whole
    return replace(
        whole,
        sample_count=length,
        dataset=None,
        read=lambda start, count: whole.read(first + start, min(count, length - start)),
    )


def create(ctx: Context, query: CaptureQuery, upload: Upload) -> Capture:
    """Every sample is read first, so that a stored capture is known to be readable."""
    if holds_sweeps(span_of(upload)):
        raise InputError("The file holds sweeps, and no samples to store or scan. Survey it.")
    options = options_of(query, upload)
    recording = open_recording(upload.source, options)
    details = measure(recording)
    new = replace(prepare(ctx, query, upload, recording, "upload"), details=details)
    # Trust decides whether a capture is stored, and not how it is read.
    reading = {name: value for name, value in vars(options).items() if name != "trust_datatype"}
    with ctx.db.write() as connection:
        earlier_id = receipts.earlier(connection, new.id, ["capture", reading, upload.digest])
        if earlier_id:
            files.abandon(connection, [new.file])
        else:
            insert_captures(connection, [new])
    return get(ctx, earlier_id or new.id)


def measure(recording: CaptureFile) -> Json:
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


def fetch(ctx: Context, capture_id: str) -> RowMapping:
    with ctx.db.read() as connection:
        return rows.fetch(connection, captures, capture_id)


def get(ctx: Context, capture_id: str) -> Capture:
    """A capture that came with an assessment is measured now, as that request had no time to."""
    row = fetch(ctx, capture_id)
    return _describe(row, row["details"] or measure(open_stored(ctx, capture_id)))


def find(ctx: Context, paging: Paging) -> Page[Capture]:
    uploads = _DESCRIPTION.filter_by(origin="upload")
    with ctx.db.read() as connection:
        return rows.page(connection, uploads, paging, lambda row: _describe(row, row["details"]))


def content(ctx: Context, capture_id: str) -> tuple[Path | Iterator[bytes], str]:
    """The file as it was sent, and its name."""
    row = fetch(ctx, capture_id)
    name = row["options"]["filename"]
    if row["content"]:
        return iter([row["content"]]), name or capture_id
    if row["origin"] == "assessment" and not name and row["options"]["datatype"] == "cf32_le":
        # It may share a batch's file.
        return sigmf_dataset(open_stored(ctx, capture_id)), f"{capture_id}.cf32"
    return ctx.files.blobs.path(row["digest"]), name or capture_id


def delete(ctx: Context, capture_id: str) -> None:
    with ctx.db.write() as connection:
        jobs.require_unused(connection, capture_id)
        in_use = "A stored prediction was made from this capture. Delete that prediction first."
        rows.delete(connection, captures, capture_id, in_use=in_use)
