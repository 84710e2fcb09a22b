"""Comparing the paper's learners on one dataset."""

from app.services import jobs
from app.services.context import Context
from app.services.job_kinds import Work, job_kind
from app.services.registry import datasets
from emigauge.schemas.jobs import Job
from emigauge.schemas.records import ComparisonRequest
from ml.errors import InputError
from ml.family import Json, Kind, family
from ml.lidar.settings import LidarSettings, StackSettings, parse


def start(ctx: Context, kind: Kind, wanted: ComparisonRequest) -> Job:
    datasets.get(ctx, wanted.dataset_id, kind)
    family(kind).check(None, wanted.settings)
    if kind == "table" and wanted.split == "exposure":
        raise InputError("A table has no exposures. Leave `split` out.")
    return jobs.submit(ctx, _compare, wanted.model_dump())


@job_kind("learners.compare", queue="training", max_failures=3)
def _compare(work: Work) -> Json:
    from ml.lidar.comparison import compare

    wanted = ComparisonRequest(**work.params)
    is_lidar = datasets.get(work.ctx, wanted.dataset_id).kind == "lidar"
    settings = parse(LidarSettings if is_lidar else StackSettings, wanted.settings)
    dataset = datasets.files_of(work.ctx, wanted.dataset_id)
    report = compare(dataset, settings, wanted.split, wanted.seed, work.outputs, work.progress)
    return {"job_id": work.job_id, **report}
