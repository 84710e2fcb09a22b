from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from app.captures import pictures, scans
from app.captures import service as captures
from app.core.http.routing import (
    ANY_FILE,
    Ctx,
    accepted,
    download,
    job_of,
    media,
    needs,
    new_router,
)
from app.core.http.uploads import MaybeUploaded, Uploaded
from emigauge.schemas.captures import Capture, Scan, ScanQuery, SpectrogramQuery
from emigauge.schemas.common import CaptureQuery, Page, Paging
from emigauge.schemas.jobs import JobSummary
from ml.errors import InputError
from ml.readers.iq.export import sigmf_dataset, sigmf_metadata

router = new_router("/v1/captures", "Captures")

_BINARY = "application/octet-stream"


@router.post("", status_code=201, openapi_extra=needs("predict", upload="required"))
def store_capture(
    ctx: Ctx, query: Annotated[CaptureQuery, Query()], upload: Uploaded, response: Response
) -> Capture:
    """Store an I/Q file, and measure its length, level, clipping and DC.

    It takes SigMF (an archive, or a zip of the pair), raw samples, WAV, RF64, `.iq.tar`, MATLAB,
    `.npy` and CSV. A stored capture can be scanned, or assessed by `capture_id`.
    """
    capture = captures.create(ctx, query, upload)
    response.headers["Location"] = f"{router.prefix}/{capture.id}"
    return capture


@router.get("", openapi_extra=needs("read"))
def list_captures(ctx: Ctx, paging: Annotated[Paging, Query()]) -> Page[Capture]:
    """List stored captures, newest first.

    Those that came with an assessment are found through its `capture_id`.
    """
    return captures.find(ctx, paging)


@router.get("/{capture_id}", openapi_extra=needs("read"))
def get_capture(ctx: Ctx, capture_id: str) -> Capture:
    """Fetch a capture's description."""
    return captures.get(ctx, capture_id)


@router.get(
    "/{capture_id}/content",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=ANY_FILE,
)
def download_capture(ctx: Ctx, capture_id: str) -> Response:
    """Download the file as it was sent."""
    source, name = captures.content(ctx, capture_id)
    return download(source, name) if isinstance(source, Path) else _attached(source, name)


@router.get(
    "/{capture_id}/sigmf-data",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media(_BINARY),
)
def download_capture_as_sigmf_data(ctx: Ctx, capture_id: str) -> Response:
    """Download the samples of any format as a SigMF data file.

    The capture's `sigmf-meta` describes it, and so does the `events.sigmf-meta` of each scan.
    """
    samples = sigmf_dataset(captures.open_stored(ctx, capture_id))
    return _attached(samples, f"{capture_id}.sigmf-data")


@router.get(
    "/{capture_id}/sigmf-meta",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media(_BINARY),
)
def download_capture_as_sigmf_meta(ctx: Ctx, capture_id: str) -> Response:
    """Download the SigMF metadata that goes with the capture's `sigmf-data`."""
    metadata = sigmf_metadata(captures.open_stored(ctx, capture_id), [])
    return _attached(iter([metadata]), f"{capture_id}.sigmf-meta")


@router.get(
    "/{capture_id}/spectrogram.png",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media("image/png"),
)
def draw_capture_spectrogram(
    ctx: Ctx, capture_id: str, wanted: Annotated[SpectrogramQuery, Query()]
) -> Response:
    """Draw a stretch of the capture as a spectrogram without axes.

    Time runs across, and the whole band upward, which for real samples begins at 0 Hz. Of a stretch
    over 8 million samples, it shows an evenly spread part.
    """
    return Response(pictures.draw_spectrogram(ctx, capture_id, wanted), media_type="image/png")


@router.delete("/{capture_id}", status_code=204, openapi_extra=needs("train"))
def delete_capture(ctx: Ctx, capture_id: str) -> None:
    """Delete a capture that no prediction or running job depends on.

    The results of its scans and surveys stay.
    """
    captures.delete(ctx, capture_id)


@router.post(
    "/{capture_id}/scans", status_code=202, responses=job_of(Scan), openapi_extra=needs("predict")
)
def scan_capture(
    ctx: Ctx, capture_id: str, query: Annotated[ScanQuery, Query()], body: MaybeUploaded
) -> Response:
    """Scan a recording of any length for interference.

    The job's result holds `events`, each with its start, end, type, band, power and worst margin.
    Its files are `events.csv`, `events.sigmf-meta` and `overview.png`.
    """
    if body and body.source not in (b"{}", b"null"):
        raise InputError("A scan takes no body. Put its options in the query, as in `?model=NAME`.")
    return accepted(scans.start(ctx, capture_id, query))


@router.get("/{capture_id}/scans", openapi_extra=needs("read"))
def list_scans(ctx: Ctx, capture_id: str, paging: Annotated[Paging, Query()]) -> Page[JobSummary]:
    """List the jobs that scanned a capture, newest first."""
    return scans.find(ctx, capture_id, paging)


def _attached(blocks: Iterator[bytes], name: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
    return StreamingResponse(blocks, media_type=_BINARY, headers=headers)
