"""Scanning a stored recording for interference events, as a job."""

from pydantic import BaseModel

from app.captures import service as captures
from app.core.context import Context
from app.core.db import rows
from app.core.types import Json
from app.jobs import service as jobs
from app.jobs.kinds import Work, job_kind
from app.jobs.tables import jobs as jobs_table
from app.registry import serving
from app.registry.serving import Served
from emigauge.schemas.captures import Scan, ScanEvent, ScanQuery
from emigauge.schemas.common import Page, Paging
from emigauge.schemas.jobs import Job, JobSummary
from ml.csv_export import write_csv
from ml.link.types import LinkModel, Telemetry
from ml.readers.iq.export import sigmf_metadata


class ScanParams(BaseModel):
    capture_id: str
    version_id: str
    query: ScanQuery


def start(ctx: Context, capture_id: str, query: ScanQuery) -> Job:
    captures.fetch(ctx, capture_id)
    served = serving.resolve(ctx, query.model, "link")
    params = ScanParams(capture_id=capture_id, version_id=served.version_id, query=query)
    uses = capture_id, served.version_id
    return jobs.submit(ctx, scan_capture, params, uses=uses, model_name=served.name)


def find(ctx: Context, capture_id: str, paging: Paging) -> Page[JobSummary]:
    captures.fetch(ctx, capture_id)
    query = jobs.SUMMARIES.where(
        jobs_table.c.kind == scan_capture.name,
        jobs_table.c.params["capture_id"].as_string() == capture_id,
    )
    with ctx.db.read() as connection:
        return rows.page(connection, query, paging, JobSummary.model_validate)


@job_kind("capture.scan", ScanParams, queue="inference")
def scan_capture(work: Work, params: ScanParams) -> Json:
    from ml.plots.scan import overview_figure
    from ml.plots.style import to_png
    from ml.scan import scan
    from ml.scan.export import annotation, describe

    query, capture_id = params.query, params.capture_id
    served: Served[LinkModel] = serving.load(work.ctx, params.version_id)
    recording = captures.open_stored(work.ctx, capture_id)
    link = Telemetry(baseline_snr_db=query.baseline_snr_db, lock_loss_snr_db=query.lock_loss_snr_db)
    timeline = scan(recording, served.model, link, query.merge_gap_s, work.progress)

    events = [ScanEvent(**describe(event, recording)) for event in timeline.events]
    cells = (list(event.model_dump().values()) for event in events)
    write_csv(work.outputs / "events.csv", list(ScanEvent.model_fields), cells)
    generator = f"emigauge {served.name}@{served.version}"
    annotations = [annotation(event, recording, generator) for event in timeline.events]
    (work.outputs / "events.sigmf-meta").write_bytes(sigmf_metadata(recording, annotations))
    (work.outputs / "overview.png").write_bytes(to_png(overview_figure(timeline, recording)))
    notes = [*recording.notes, *timeline.notes]
    if query.lock_loss_snr_db is None and any(event.worst_margin_db is None for event in events):
        notes.append("For margins, give `lock_loss_snr_db`: the SNR at which this link loses lock.")
    return Scan(
        job_id=work.job_id,
        capture_id=capture_id,
        model=served.name,
        version=served.version,
        duration_s=recording.sample_count / recording.sample_rate_hz,
        events=events,
        notes=notes,
    ).model_dump()
