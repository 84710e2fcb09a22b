"""Starting, showing and deleting surveys."""

from dataclasses import asdict
from pathlib import Path

from sqlalchemy import select

from app.captures import service as captures
from app.core.context import Context
from app.core.db import rows
from app.core.errors import NotFoundError
from app.core.files.upload import Upload
from app.jobs import service as jobs
from app.surveys.jobs import ANNOTATIONS, survey_band
from app.surveys.tables import surveys
from emigauge.schemas.common import CaptureQuery, Page
from emigauge.schemas.jobs import Job
from emigauge.schemas.surveys import ChannelPlan, Survey, SurveyFilter, SurveyQuery, SurveySummary
from ml.errors import InputError
from ml.readers.iq import CaptureFile, open_band
from ml.readers.span import Span
from ml.survey import plans


def start(ctx: Context, query: SurveyQuery, upload: Upload | None) -> Job:
    """Refuses at once whatever needs no pass over the samples."""
    if (upload is None) == (query.capture_id is None):
        raise InputError(
            "Send an I/Q file or a sweep CSV as the upload, or else give `capture_id`."
        )
    if query.plan is not None and query.channel_width_hz:
        raise InputError("Give either `plan` or `channel_width_hz`, and not both.")
    if query.plan is not None:
        plans.named(query.plan)
    if query.reference_id is not None:
        earlier = get(ctx, query.reference_id).options
        if not query.plan and not query.channel_width_hz:
            query = query.model_copy(
                update=earlier.model_dump(include={"plan", "channel_width_hz"})
            )
    reading = query.model_dump(exclude_defaults=True).keys() & CaptureQuery.model_fields.keys()
    reading -= {"filename"}
    centre_hz = query.centre_frequency_hz
    if upload is None:
        _refuse(reading, "A stored capture is read with the options it was stored with")
        opened: CaptureFile | Span = captures.open_stored(ctx, str(query.capture_id))
    else:
        opened = open_band(upload.source, captures.options_of(query, upload))
    if isinstance(opened, Span):
        reading -= {"variable"}  # which picks a file of an archive
        _refuse(
            reading | {"centre_frequency_hz"} if centre_hz else reading,
            "Sweeps state their frequencies",
        )
    elif query.plan and not (centre_hz or opened.centre_frequency_hz):
        raise InputError(
            "A plan's channels lie at radio frequencies, and the file does not say where it was "
            "tuned. Give `centre_frequency_hz`, or `channel_width_hz` in place of the plan."
        )
    params = query.model_copy(update={"filename": upload and upload.filename})
    uses = query.capture_id, query.reference_id
    return jobs.submit(ctx, survey_band, params, upload=upload, uses=uses)


def _refuse(options: set[str], reason: str) -> None:
    if options:
        raise InputError(f"{reason}. Leave out `{'`, `'.join(sorted(options))}`.")


def get(ctx: Context, survey_id: str) -> Survey:
    with ctx.db.read() as connection:
        row = rows.fetch(connection, surveys, survey_id)
    return Survey.model_validate({**row["details"], **row})


def file_of(ctx: Context, survey_id: str, name: str) -> Path:
    if get(ctx, survey_id).source == "sweeps" and name == ANNOTATIONS:
        raise NotFoundError(
            "Sweeps hold no samples to annotate. The survey's JSON lists its emitters."
        )
    return ctx.files.path(survey_id, name)


def find(ctx: Context, wanted: SurveyFilter) -> Page[SurveySummary]:
    query = select(*(surveys.c[name] for name in SurveySummary.model_fields))
    query = query.where(*rows.matching(surveys, capture_id=wanted.capture_id))
    with ctx.db.read() as connection:
        return rows.page(connection, query, wanted, SurveySummary.model_validate)


def delete(ctx: Context, survey_id: str) -> None:
    with ctx.db.write() as connection:
        jobs.require_unused(connection, survey_id)
        rows.delete(connection, surveys, survey_id)


def channel_plans() -> list[ChannelPlan]:
    return [ChannelPlan(**asdict(plan)) for plan in plans.plans().values()]
