"""Keeping captures as they were sent, and opening them again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from app.captures.tables import captures
from app.core.context import Context
from app.core.db import driver, rows
from app.core.files import store as files
from app.core.files.store import Stored
from app.core.files.upload import Upload
from app.core.ids import new_id, time_of
from app.core.types import Json
from emigauge.schemas.common import CaptureQuery
from ml.capture import CaptureOptions
from ml.readers.iq import CaptureFile, open_recording

CONTENT_FILE = "content"


@dataclass(frozen=True)
class NewCapture:
    # A capture that came with an assessment is deleted with it.
    origin: Literal["upload", "assessment"]
    file: Stored
    content: bytes | None  # of a small file, which then is not in the file store
    options: CaptureOptions
    sample_count: int
    sample_rate_hz: float
    first_sample: int = 0
    details: Json = field(default_factory=dict)
    id: str = field(default_factory=new_id)


def capture_options(query: CaptureQuery, filename: str | None) -> CaptureOptions:
    return CaptureOptions(
        filename,
        query.datatype,
        query.sample_rate_hz,
        query.swap_iq,
        query.variable,
        query.channel,
        query.trust_datatype,
    )


def prepare(
    ctx: Context,
    upload: Upload,
    options: CaptureOptions,
    recording: CaptureFile,
    origin: Literal["upload", "assessment"],
) -> NewCapture:
    """Call it after the last read of `recording`, and before the transaction that inserts it."""
    content = upload.source if isinstance(upload.source, bytes) else None
    file = upload.keep(ctx) if content is None else Stored(upload.digest, upload.size_bytes)
    return NewCapture(
        origin, file, content, options, recording.sample_count, recording.sample_rate_hz
    )


def insert(connection: Connection, new: Sequence[NewCapture]) -> None:
    values = [
        {
            "id": capture.id,
            "origin": capture.origin,
            "digest": capture.file.digest,
            "size_bytes": capture.file.size_bytes,
            "options": vars(capture.options),
            "first_sample": capture.first_sample,
            "sample_count": capture.sample_count,
            "sample_rate_hz": capture.sample_rate_hz,
            "details": capture.details,
            "created_at": time_of(capture.id),
            "content": capture.content,
        }
        for capture in new
    ]
    driver.insert(connection, captures, values)
    files.attach(connection, {c.id: {CONTENT_FILE: c.file} for c in new if c.content is None})


def open_stored(ctx: Context, capture_id: str) -> CaptureFile:
    with ctx.db.read() as connection:
        row = rows.fetch(connection, captures, capture_id)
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
