from typing import Annotated

from fastapi import Query, Response
from pydantic_core import to_json

from app.core.http.routing import Ctx, PrefersJob, accepted, job_of, needs, new_router
from app.core.http.uploads import Uploaded
from app.core.types import Json
from app.records import comparisons
from app.records import service as records
from emigauge.schemas.jobs import Job
from emigauge.schemas.records import (
    BulkQuery,
    BulkResult,
    ComparisonRequest,
    LearnerComparison,
    LidarPredictions,
    LidarRecords,
    ModelQuery,
    Stored,
    TablePredictions,
    TableRecords,
)

router = new_router("/v1", "LiDAR and tables")

Asked = Annotated[ModelQuery, Query()]
Bulk = Annotated[BulkQuery, Query()]

_PREDICT = needs("predict")
_PREDICT_UPLOAD = needs("predict", upload="required")


def answer_or_job(done: Stored | Json | Job) -> Response:
    if isinstance(done, Job):
        return accepted(done)
    return Response(to_json(done), media_type="application/json")


@router.post(
    "/lidar/predictions",
    response_model=LidarPredictions,
    responses=job_of(LidarPredictions),
    openapi_extra=_PREDICT,
)
def predict_lidar(ctx: Ctx, query: Asked, body: LidarRecords, later: PrefersJob) -> Response:
    """Predict how badly a field disturbs the LiDAR.

    Over 5,000 records become a job, whose result is the same answer.
    """
    rows = [vars(record) for record in body.records]
    return answer_or_job(records.predict(ctx, "lidar", query.model, rows, later=later))


@router.post(
    "/table/predictions",
    response_model=TablePredictions,
    responses=job_of(TablePredictions),
    openapi_extra=_PREDICT,
)
def predict_table(ctx: Ctx, query: Asked, body: TableRecords, later: PrefersJob) -> Response:
    """Predict the label of table rows.

    Over 5,000 records become a job, whose result is the same answer.
    """
    return answer_or_job(records.predict(ctx, "table", query.model, body.records, later=later))


@router.post(
    "/lidar/batches", status_code=202, responses=job_of(BulkResult), openapi_extra=_PREDICT_UPLOAD
)
def predict_lidar_batch(ctx: Ctx, query: Bulk, upload: Uploaded) -> Response:
    """Predict the effect for every record of a CSV, TSV or XLSX table.

    The job's result counts the effects, and its file `results.csv` has a row for each record.
    """
    return accepted(records.start_bulk(ctx, "lidar", query, upload))


@router.post(
    "/table/batches", status_code=202, responses=job_of(BulkResult), openapi_extra=_PREDICT_UPLOAD
)
def predict_table_batch(ctx: Ctx, query: Bulk, upload: Uploaded) -> Response:
    """Predict the label for every row of a CSV, TSV or XLSX table.

    The job's result counts the labels, and its file `results.csv` has a row for each row.
    """
    return accepted(records.start_bulk(ctx, "table", query, upload))


@router.post(
    "/lidar/comparisons",
    status_code=202,
    responses=job_of(LearnerComparison),
    openapi_extra=needs("train"),
)
def compare_lidar_learners(ctx: Ctx, wanted: ComparisonRequest) -> Response:
    """Compare seven learners, the stack and the smooth model on one split of LiDAR records.

    The job's result holds the scores, and its files hold them as a table and as figures.
    """
    return accepted(comparisons.start(ctx, "lidar", wanted))


@router.post(
    "/table/comparisons",
    status_code=202,
    responses=job_of(LearnerComparison),
    openapi_extra=needs("train"),
)
def compare_table_learners(ctx: Ctx, wanted: ComparisonRequest) -> Response:
    """Compare seven learners and the stack on one split of a table.

    The job's result holds the scores, and its files hold them as a table and as figures.
    """
    return accepted(comparisons.start(ctx, "table", wanted))
