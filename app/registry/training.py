"""Training a new version of a model."""

from app.core.context import Context
from app.datasets import service as datasets
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import models
from emigauge.schemas.jobs import Job
from emigauge.schemas.models import Training
from ml.family import Progress, family


class TrainingParams(Training, models.NamedModel):
    pass


def check(ctx: Context, name: str, wanted: Training) -> None:
    models.require_own_name(name)
    kind = datasets.get(ctx, wanted.dataset_id).kind
    with ctx.db.read() as connection:
        models.require_free_for(connection, name, kind)
    family(kind).check(wanted.architecture, wanted.settings)


def start(ctx: Context, name: str, wanted: Training) -> Job:
    check(ctx, name, wanted)
    params = TrainingParams(model=name, **wanted.model_dump())
    return jobs.submit(ctx, train_version, params, uses=[wanted.dataset_id])


@job_kind("model.train", TrainingParams, queue="training", max_failures=3)
def train_version(work: Work, params: TrainingParams) -> Finish:
    return train(work, params.model, params, work.progress)


def train(work: Work, name: str, wanted: Training, progress: Progress) -> Finish:
    kind = datasets.get(work.ctx, wanted.dataset_id).kind
    dataset = work.ctx.files.paths(wanted.dataset_id, verify=True)
    trained = family(kind).train(
        dataset, wanted.architecture, wanted.settings, wanted.seed, work.scratch, progress
    )
    stored = work.ctx.files.put_folder(work.scratch)
    return lambda connection: models.add_version(
        connection, name, kind, trained, stored, dataset_id=wanted.dataset_id, seed=wanted.seed
    )
