from typing import Annotated, cast
from urllib.parse import parse_qsl

from fastapi import Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from app.assessments import batches
from app.assessments import service as assessments
from app.core.http.direct import direct_route
from app.core.http.problems import invalid_part
from app.core.http.routing import Ctx, PrefersJob, accepted, job_of, needs, new_router, prefers_job
from app.core.http.uploads import MaybeUploaded, received
from emigauge.schemas.assessments import Assessment, AssessmentQuery, BatchQuery, BatchResult
from emigauge.schemas.jobs import Job

router = new_router("/v1/link", "Link assessments")


async def _read_arguments(request: Request) -> tuple[AssessmentQuery, bool]:
    query = dict(parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True))
    try:
        return AssessmentQuery.model_validate(query), prefers_job(request.headers.get("prefer", ""))
    except ValidationError as error:
        raise invalid_part("query", error) from None


async def assess_link(
    request: Request, query: Annotated[AssessmentQuery, Query()], later: PrefersJob
) -> Response:
    """Name the interference on a link, and say how much margin is left.

    Send a capture, telemetry, or both. The answer is sent once it and its capture are stored.
    A capture of over 4,194,304 samples becomes a job, whose result is the same answer.
    """
    async with received(request, query.filename) as upload:
        answer = await assessments.assess(request.app.state.ctx, query, upload, as_job=later)
    if isinstance(answer, Job):
        return accepted(answer)
    return Response(answer.model_dump_json(), media_type="application/json")


router.add_api_route(
    "/assessments",
    assess_link,
    methods=["POST"],
    response_model=Assessment,
    responses=job_of(Assessment),
    openapi_extra=needs("predict", upload="optional"),
    route_class_override=direct_route(_read_arguments),
)
ASSESS_ROUTE = cast(APIRoute, router.routes[-1])


@router.post(
    "/batches",
    status_code=202,
    responses=job_of(BatchResult),
    openapi_extra=needs("predict", upload="optional"),
)
def assess_batch(
    ctx: Ctx, query: Annotated[BatchQuery, Query()], upload: MaybeUploaded
) -> Response:
    """Assess a zip of captures, a table of telemetry, or a stored dataset.

    A table in the zip can give each capture's telemetry. The job's result counts the findings,
    and its file `results.csv` has a row for each item.
    """
    return accepted(batches.start(ctx, query, upload))
