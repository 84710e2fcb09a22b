from typing import Annotated

from fastapi import Path, Query, Response
from fastapi.responses import FileResponse

from app.core.http.routing import ANY_FILE, Ctx, accepted, download, job_of, needs, new_router
from app.core.http.uploads import MaybeUploaded
from app.surveys import jobs
from app.surveys import service as surveys
from emigauge.schemas.common import Page
from emigauge.schemas.surveys import (
    ChannelPlans,
    Survey,
    Surveyed,
    SurveyFile,
    SurveyFilter,
    SurveyQuery,
    SurveySpectrum,
    SurveySummary,
)

router = new_router("/v1", "Surveys")


@router.post(
    "/surveys",
    status_code=202,
    responses=job_of(Surveyed),
    openapi_extra=needs("predict", upload="optional"),
)
def start_survey(
    ctx: Ctx, query: Annotated[SurveyQuery, Query()], upload: MaybeUploaded
) -> Response:
    """Survey a band: its noise floor, its emitters, and its channels from the best down.

    It takes an I/Q file of any length, which is stored as a capture, or the CSV of `hackrf_sweep`
    or `rtl_power`. With `reference_id` it also gives what has changed. The job's result holds
    `survey_id`.
    """
    return accepted(surveys.start(ctx, query, upload))


@router.get("/surveys", openapi_extra=needs("read"))
def list_surveys(ctx: Ctx, wanted: Annotated[SurveyFilter, Query()]) -> Page[SurveySummary]:
    """List surveys, newest first."""
    return surveys.find(ctx, wanted)


@router.get("/surveys/{survey_id}", openapi_extra=needs("read"))
def get_survey(ctx: Ctx, survey_id: str) -> Survey:
    """Fetch a survey's channels and emitters, and the change from its reference."""
    return surveys.get(ctx, survey_id)


@router.get(
    "/surveys/{survey_id}/spectrum", response_model=SurveySpectrum, openapi_extra=needs("read")
)
def get_survey_spectrum(ctx: Ctx, survey_id: str) -> Response:
    """Fetch a survey's spectrum, with that of its reference."""
    return FileResponse(
        surveys.file_of(ctx, survey_id, jobs.SPECTRUM), media_type="application/json"
    )


@router.get(
    "/surveys/{survey_id}/files/{name}",
    response_class=Response,
    responses=ANY_FILE,
    openapi_extra=needs("read"),
)
def download_survey_file(
    ctx: Ctx, survey_id: str, name: Annotated[SurveyFile, Path(examples=["plot.png"])]
) -> Response:
    """Download a survey's figure, its bare spectrogram, its channels or its SigMF annotations.

    `emitters.sigmf-meta` describes the `sigmf-data` of the survey's capture.
    """
    return download(surveys.file_of(ctx, survey_id, name), name)


@router.delete("/surveys/{survey_id}", status_code=204, openapi_extra=needs("train"))
def delete_survey(ctx: Ctx, survey_id: str) -> None:
    """Delete a survey. Its capture stays, and so do the surveys that were compared with it."""
    surveys.delete(ctx, survey_id)


@router.get("/channel-plans", openapi_extra=needs("read"))
def list_channel_plans() -> ChannelPlans:
    """List the channel plans that a survey can rank."""
    return ChannelPlans(items=surveys.channel_plans())
