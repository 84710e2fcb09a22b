"""What the job of each route results in."""

from app.core.types import Json
from emigauge.schemas.assessments import Assessment, BatchResult
from emigauge.schemas.captures import Scan
from emigauge.schemas.common import Schema
from emigauge.schemas.datasets import Imported
from emigauge.schemas.flights import Reviewed
from emigauge.schemas.lidar import AssessedRoute
from emigauge.schemas.lifecycle import Evaluation, Promotion
from emigauge.schemas.models import NewVersion
from emigauge.schemas.records import (
    BulkResult,
    LearnerComparison,
    LidarPredictions,
    TablePredictions,
)
from emigauge.schemas.tuning import Tuned

RESULTS: dict[str, type[Schema]] = {
    "assess_link": Assessment,
    "assess_batch": BatchResult,
    "scan_capture": Scan,
    "review_flight": Reviewed,
    "predict_lidar": LidarPredictions,
    "predict_table": TablePredictions,
    "assess_route": AssessedRoute,
    "predict_lidar_batch": BulkResult,
    "predict_table_batch": BulkResult,
    "compare_lidar_learners": LearnerComparison,
    "compare_table_learners": LearnerComparison,
    "import_dataset": Imported,
    "train_model": NewVersion,
    "import_version": NewVersion,
    "search_hyperparameters": Tuned,
    "evaluate_models": Evaluation,
    "promote_version": Promotion,
}


def typed_jobs(job: Json) -> Json:
    """A copy of the schema `Job` for each kind of result, named like `ScanJob`."""

    def typed(name: str) -> Json:
        result = {
            "anyOf": [{"$ref": f"#/components/schemas/{name}"}, {"type": "null"}],
            "description": "Set once it has succeeded.",
        }
        return job | {"title": f"{name}Job", "properties": job["properties"] | {"result": result}}

    return {f"{result.__name__}Job": typed(result.__name__) for result in RESULTS.values()}


def response(operation_id: str) -> Json:
    name = RESULTS[operation_id].__name__
    return {
        "description": f"A job. Once it has succeeded, its `result` has the schema `{name}`.",
        "headers": {"Location": {"description": "Where to poll.", "schema": {"type": "string"}}},
        "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}Job"}}},
        "links": {
            "poll": {"operationId": "get_job", "parameters": {"job_id": "$response.body#/id"}}
        },
    }
