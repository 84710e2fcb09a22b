import asyncio
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import to_json

from app.api.guard import GuardedRoute, Handler
from app.api.routing import OR_JOB, Ctx, PrefersJob, accepted, needs, new_router, prefers_job
from app.api.uploads import MaybeUploaded, received
from app.services import assessments
from app.services.link import batches
from emigauge.schemas.jobs import Job
from emigauge.schemas.link import Assessment, AssessmentQuery, BatchQuery

router = new_router("/v1/link", "Link assessments")


class _DirectRoute(GuardedRoute):
    """Finds `assess_link`'s arguments itself. FastAPI takes as long over that as the model does."""

    def unguarded_handler(self) -> Handler:
        async def handle(request: Request) -> Response:
            try:
                query = AssessmentQuery.model_validate(dict(request.query_params))
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from error
            later = prefers_job(request.headers.get("prefer", ""))
            return await assess_link(request.app.state.ctx, request, query, later)

        return handle


async def assess_link(
    ctx: Ctx, request: Request, query: Annotated[AssessmentQuery, Query()], later: PrefersJob
) -> Response:
    """Name the interference on a link, and say how much margin is left.

    Send a capture, telemetry, or both. The answer is sent once it and its capture are stored.
    A capture of over 4,194,304 samples becomes a job, whose result is the same answer.
    """
    async with received(request) as upload:
        if not later and (pending := assessments.assess_quickly(ctx, query, upload)):
            answer = await asyncio.wrap_future(pending)
        else:
            done = await run_in_threadpool(assessments.assess, ctx, query, upload, later=later)
            if isinstance(done, Job):
                return accepted(done)
            answer = done
    return Response(to_json(answer), media_type="application/json")


router.add_api_route(
    "/assessments",
    assess_link,
    methods=["POST"],
    response_model=Assessment,
    responses=OR_JOB,
    openapi_extra=needs("predict", upload="optional"),
    route_class_override=_DirectRoute,
)


@router.post(
    "/batches",
    status_code=202,
    response_model=Job,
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
