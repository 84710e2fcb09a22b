from typing import Annotated

from fastapi import File, Query, Response, UploadFile

from app.core.http.routing import Ctx, PrefersJob, job_of, media, needs, new_router
from app.lidar import flight_paths
from app.lidar import service as lidar
from app.records.routes import Asked, answer_or_job
from emigauge.schemas.lidar import (
    AssessedRoute,
    MapQuery,
    Route,
    SafeFieldQuery,
    SafeFields,
    ScanQuery,
    ScanRecords,
    SusceptibilityMap,
)

router = new_router("/v1/lidar", "LiDAR and tables")

_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "png": "image/png"}
_OR_FILE = media("text/csv", "image/png")


@router.get(
    "/susceptibility",
    response_model=SusceptibilityMap,
    responses=_OR_FILE,
    openapi_extra=needs("read"),
)
def get_susceptibility_map(ctx: Ctx, query: Annotated[MapQuery, Query()]) -> Response:
    """Map the effect by frequency and field strength, at the worst angle."""
    return Response(lidar.susceptibility_map(ctx, query), media_type=_MEDIA_TYPES[query.format])


@router.get(
    "/safe-fields", response_model=SafeFields, responses=_OR_FILE, openapi_extra=needs("read")
)
def get_safe_fields(ctx: Ctx, query: Annotated[SafeFieldQuery, Query()]) -> Response:
    """Find, for each frequency, the highest field that stays under a class at every angle."""
    return Response(lidar.safe_fields(ctx, query), media_type=_MEDIA_TYPES[query.format])


@router.post(
    "/routes",
    response_model=AssessedRoute,
    responses=job_of(AssessedRoute),
    openapi_extra=needs("predict"),
)
def assess_route(ctx: Ctx, query: Asked, route: Route, later: PrefersJob) -> Response:
    """Return a GeoJSON route with the predicted effect at each point.

    Over 200 points become a job, whose result is the same answer.
    """
    return answer_or_job(flight_paths.assess(ctx, query.model, route, later=later))


@router.post(
    "/scan-records", response_model=ScanRecords, responses=_OR_FILE, openapi_extra=needs("predict")
)
def derive_scan_records(
    ctx: Ctx,
    query: Annotated[ScanQuery, Query()],
    reference: Annotated[UploadFile, File(description="The quiet scan.")],
    exposed: Annotated[UploadFile, File(description="The same scene under exposure.")],
) -> Response:
    """Derive records from a quiet scan and a scan under exposure.

    Each is a recording of up to 16 MiB, in any format that a campaign of scans takes. As `csv`, the
    answer can be imported as a dataset. As `png`, it shows one over the other. Nothing is stored.
    """
    content = lidar.records_from_scans(ctx, query, reference.file, exposed.file)
    return Response(content, media_type=_MEDIA_TYPES[query.format])
