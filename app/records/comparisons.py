"""Comparing the paper's learners on one dataset."""

from app.core.context import Context
from app.core.types import Json
from app.datasets import service as datasets
from app.jobs import service as jobs
from app.jobs.kinds import Work, job_kind
from emigauge.schemas.jobs import Job
from emigauge.schemas.records import ComparisonRequest
from ml.errors import InputError
from ml.family import Kind
from ml.records.family import record_family


def start(ctx: Context, kind: Kind, wanted: ComparisonRequest) -> Job:
    datasets.get(ctx, wanted.dataset_id, kind)
    family = record_family(kind)
    family.check(None, wanted.settings)
    if wanted.split == "exposure" and not family.has_exposures:
        raise InputError("A table has no exposures. Leave `split` out.")
    return jobs.submit(ctx, compare_learners, wanted, uses=[wanted.dataset_id])


@job_kind("learners.compare", ComparisonRequest, queue="training", max_failures=3)
def compare_learners(work: Work, wanted: ComparisonRequest) -> Json:
    family = record_family(datasets.get(work.ctx, wanted.dataset_id).kind)
    dataset = datasets.files_of(work.ctx, wanted.dataset_id)
    report = family.compare(
        dataset, wanted.split, wanted.settings, wanted.seed, work.outputs, work.progress
    )
    return {"job_id": work.job_id, "split": wanted.split, **report}
