"""The job of a survey. Uploaded samples are kept as a capture. Sweeps are not kept."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic_core import to_json
from sqlalchemy import Connection

from app.captures import service as captures
from app.core.db import rows
from app.core.files import store as files
from app.core.ids import new_id
from app.core.process import return_freed_memory
from app.core.types import Json
from app.jobs.kinds import Finish, Work, job_kind
from app.surveys.tables import surveys
from emigauge.schemas.surveys import SurveyChannel, SurveyQuery
from ml.csv_export import write_csv
from ml.progress import part
from ml.readers.iq import CaptureFile, open_band
from ml.readers.iq.export import sigmf_metadata
from ml.readers.span import Span
from ml.readers.sweeps import read_sweeps
from ml.survey import plans

if TYPE_CHECKING:
    from ml.survey.site import Site

PLOT, SPECTROGRAM, SPECTRUM = "plot.png", "spectrogram.png", "spectrum.json"
CHANNELS, ANNOTATIONS = "channels.csv", "emitters.sigmf-meta"

_TRACE = "trace.npz"
_BESIDE_PLAN = 0.15  # of a plan's span: how much of the sweeps is surveyed on each side


@job_kind("survey.run", SurveyQuery, queue="inference")
def survey_band(work: Work, query: SurveyQuery) -> Finish:
    ctx, recording, new_capture = work.ctx, None, None
    if query.capture_id:
        capture = captures.get(ctx, query.capture_id)
        name, notes = capture.filename or capture.id, capture.notes
        site, recording, row = _of_samples(work, query, captures.open_stored(ctx, capture.id))
    else:
        upload = work.as_upload(query.filename)
        opened = open_band(upload.source, captures.options_of(query, upload))
        if isinstance(opened, Span):
            name, notes = query.filename or "sweeps", []
            site, row = _of_sweeps(query, opened)
        else:
            site, recording, row = _of_samples(work, query, opened)
            levels = captures.measure(opened)
            new_capture = replace(
                captures.prepare(ctx, query, upload, opened, "upload"), details=levels
            )
            name, notes = query.filename or "samples", levels["notes"]
    work.progress(0.9, "ranking channels")
    details = _conclude(work, query, site, recording, row)
    details["notes"] = [*notes, *details["notes"]]
    stored = ctx.files.put_folder(work.scratch)

    def finish(connection: Connection) -> Json:
        survey_id, capture_id = new_id(), new_capture.id if new_capture else query.capture_id
        captures.insert_captures(connection, [new_capture] if new_capture else [])
        listed = {key: value for key, value in details.items() if key in surveys.c}
        values = {"id": survey_id, "name": name, "capture_id": capture_id, "details": details}
        connection.execute(surveys.insert().values(listed | values))
        files.attach(connection, {survey_id: stored})
        return {"survey_id": survey_id}

    return finish


def _of_samples(
    work: Work, query: SurveyQuery, file: CaptureFile
) -> tuple["Site", CaptureFile, Json]:
    from ml.survey import recordings

    tuned_hz = file.centre_frequency_hz
    retuned = next((at for at, hz in file.retunes if hz != tuned_hz), file.sample_count)
    file = replace(file, centre_frequency_hz=query.centre_frequency_hz or tuned_hz)
    if query.centre_frequency_hz:
        file = replace(file, retunes=tuple(r for r in file.retunes if r[0] >= retuned))
    first = replace(file, sample_count=retuned)
    is_real, centre_hz = file.datatype.startswith("r"), file.centre_frequency_hz or 0.0
    recording = recordings.positive_half(first) if is_real else first
    half_hz = recording.sample_rate_hz / 2
    middle_hz = centre_hz + half_hz * is_real
    site = recordings.measure(recording, middle_hz, bool(centre_hz), part(work.progress, 0, 0.9))
    return_freed_memory()
    if retuned < file.sample_count:
        site.notes.append(
            f"The receiver was retuned after {site.span:.6g} s, where the survey ends."
        )
    band = {"low_hz": middle_hz - half_hz, "high_hz": middle_hz + half_hz}
    times = {"duration_s": site.span, "sweep_count": None}
    return site, file, band | times | {"source": "samples", "level_unit": "dBFS"}


def _of_sweeps(query: SurveyQuery, text: Span) -> tuple["Site", Json]:
    from ml.survey.sweeps import measure

    sweeps, band_hz = read_sweeps(text), (0.0, np.inf)
    if query.plan:
        plan = plans.named(query.plan)
        beside_hz = plan.width_hz / 2 + _BESIDE_PLAN * (plan.centres_hz[-1] - plan.centres_hz[0])
        band_hz = plan.centres_hz[0] - beside_hz, plan.centres_hz[-1] + beside_hz
    site = measure(sweeps, *band_hz)
    band = {"low_hz": site.mean.low_hz, "high_hz": site.mean.high_hz}
    times = {"duration_s": sweeps.duration_s, "sweep_count": sweeps.sweep_count}
    return site, band | times | {"source": "sweeps", "level_unit": "dB"}


def _conclude(
    work: Work, query: SurveyQuery, site: "Site", recording: CaptureFile | None, row: Json
) -> Json:
    """The survey's details. Its files are left in the scratch folder."""
    from ml.plots.style import to_png
    from ml.plots.survey import survey_figure
    from ml.plots.waterfall import bare_png
    from ml.survey import summary
    from ml.survey.change import compare
    from ml.survey.channels import rank_channels
    from ml.survey.site import Trace

    if query.plan:
        plan = plans.named(query.plan)
    elif query.channel_width_hz:
        plan = plans.tiling(row["low_hz"], row["high_hz"], query.channel_width_hz)
    else:
        plan = plans.usual(row["low_hz"], row["high_hz"])
    channels, reference, change = rank_channels(site, plan), None, None
    if query.reference_id:
        reference = Trace.load(work.ctx.files.path(query.reference_id, _TRACE))
        centres_hz = np.array([channel.centre_hz for channel in channels])
        with work.ctx.db.read() as connection:
            earlier = rows.fetch(connection, surveys, query.reference_id)["details"]["options"]
        gain_db = _stated_gain_db(query, SurveyQuery(**earlier))
        change = compare(site.trace, reference, centres_hz, plan.width_hz, gain_db)
    offset_db = query.dbm_offset_db or 0.0
    details = row | summary.summarise(site, plan, channels, change, offset_db)
    details["options"] = query.model_dump()
    if query.dbm_offset_db is not None:
        details["level_unit"] = "dBm"
    if change:
        details["change"]["reference_id"] = query.reference_id

    folder = work.scratch
    site.trace.save(folder / _TRACE)
    spectrum = summary.spectrum(site, reference, change.gain_db if change else 0, offset_db)
    (folder / SPECTRUM).write_bytes(to_json(spectrum))
    (folder / SPECTROGRAM).write_bytes(bare_png(site.waterfall))
    (folder / PLOT).write_bytes(to_png(survey_figure(site, details, spectrum)))
    columns = list(SurveyChannel.model_fields)
    write_csv(folder / CHANNELS, columns, ([*map(row.get, columns)] for row in details["channels"]))
    if recording:
        marked = summary.annotations(site, recording, offset_db, details["level_unit"])
        (folder / ANNOTATIONS).write_bytes(sigmf_metadata(recording, marked))
    return details


def _stated_gain_db(now: SurveyQuery, then: SurveyQuery) -> float | None:
    if now.gain_db is not None and then.gain_db is not None:
        return now.gain_db - then.gain_db
    if now.dbm_offset_db is not None and then.dbm_offset_db is not None:
        return then.dbm_offset_db - now.dbm_offset_db
    return None
