"""Scoring versions on a dataset, side by side."""

from collections.abc import Sequence

from pydantic import BaseModel

from app.core.context import Context
from app.core.types import Json
from app.datasets import service as datasets
from app.jobs import service as jobs
from app.jobs.kinds import Work, job_kind
from app.registry import models, serving
from emigauge.schemas.common import parse_reference
from emigauge.schemas.jobs import Job
from emigauge.schemas.lifecycle import Evaluation, NewEvaluation, Score
from ml.family import Progress, family
from ml.progress import steps


class EvaluationParams(BaseModel):
    dataset_id: str
    version_ids: list[str]


def start(ctx: Context, wanted: NewEvaluation) -> Job:
    kind = datasets.get(ctx, wanted.dataset_id).kind
    version_ids = []
    for reference in wanted.models:
        version = models.get_version(ctx, *parse_reference(reference))
        models.require_kind(reference, version.kind, kind)
        version_ids.append(version.id)
    params = EvaluationParams(dataset_id=wanted.dataset_id, version_ids=version_ids)
    return jobs.submit(ctx, evaluate_versions, params, uses=[wanted.dataset_id, *version_ids])


@job_kind("model.evaluate", EvaluationParams, queue="inference")
def evaluate_versions(work: Work, params: EvaluationParams) -> Json:
    evaluation = evaluate(work.ctx, params.dataset_id, params.version_ids, work.progress)
    return evaluation.model_dump(mode="json")


def evaluate(
    ctx: Context, dataset_id: str, version_ids: Sequence[str], progress: Progress
) -> Evaluation:
    scores = []
    for version_id, step in steps(progress, version_ids):
        served = serving.load(ctx, version_id)
        dataset = datasets.files_of(ctx, dataset_id, served.kind)
        learned_from = models.get_version(ctx, served.name, str(served.version)).dataset_id
        scores.append(
            Score(
                model=served.name,
                version=served.version,
                trained_on_it=learned_from == dataset_id,
                metrics=family(served.kind).evaluate(served.model, dataset, step),
            )
        )
    return Evaluation(dataset_id=dataset_id, scores=scores)
