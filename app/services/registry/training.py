"""Training a new version of a model."""

from app.services import jobs
from app.services.context import Context
from app.services.job_kinds import Finish, Work, job_kind
from app.services.registry import datasets, models
from emigauge.schemas.jobs import Job
from emigauge.schemas.models import Training
from ml.family import Progress, family


def check(ctx: Context, name: str, wanted: Training) -> None:
    models.require_own_name(name)
    kind = datasets.get(ctx, wanted.dataset_id).kind
    with ctx.db.read() as connection:
        models.require_free_for(connection, name, kind)
    family(kind).check(wanted.architecture, wanted.settings)


def start(ctx: Context, name: str, wanted: Training) -> Job:
    check(ctx, name, wanted)
    return jobs.submit(ctx, _train, {"model": name, **wanted.model_dump()})


@job_kind("model.train", queue="training", max_failures=3)
def _train(work: Work) -> Finish:
    params = dict(work.params)
    return train(work, params.pop("model"), Training(**params), work.progress)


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
