"""Training a new version of a model, with given settings or with the best that a search finds."""

from dataclasses import replace

from app.core.context import Context
from app.datasets import service as datasets
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import models
from emigauge.schemas.jobs import Job
from emigauge.schemas.models import Training
from emigauge.schemas.tuning import Search
from ml.family import Kind, family
from ml.link.campaign import load_campaign
from ml.progress import part

_SEARCHED = "mimt-cnn"


class TrainingParams(Training, models.NamedModel):
    pass


class SearchParams(Search, models.NamedModel):
    pass


def start(ctx: Context, name: str, wanted: Training) -> Job:
    kind = _check_name(ctx, name, wanted.dataset_id)
    family(kind).check(wanted.architecture, wanted.settings)
    params = TrainingParams(model=name, **wanted.model_dump())
    return jobs.submit(ctx, train_version, params, uses=[wanted.dataset_id])


def start_search(ctx: Context, name: str, wanted: Search) -> Job:
    family(_check_name(ctx, name, wanted.dataset_id, "link")).check(_SEARCHED, wanted.settings)
    params = SearchParams(model=name, **wanted.model_dump())
    return jobs.submit(ctx, search_hyperparameters, params, uses=[wanted.dataset_id])


def _check_name(ctx: Context, name: str, dataset_id: str, needed: Kind | None = None) -> Kind:
    """The dataset's kind, which the model must be able to have."""
    models.require_own_name(name)
    kind = datasets.get(ctx, dataset_id, needed).kind
    with ctx.db.read() as connection:
        models.require_free_for(connection, name, kind)
    return kind


def _train(work: Work, params: TrainingParams) -> Finish:
    kind = datasets.get(work.ctx, params.dataset_id).kind
    dataset = work.ctx.files.paths(params.dataset_id, verify=True)
    trained = family(kind).train(
        dataset, params.architecture, params.settings, params.seed, work.scratch, work.progress
    )
    stored = work.ctx.files.put_folder(work.scratch)
    return lambda connection: models.add_version(
        connection, params.model, kind, trained, stored, params.dataset_id, params.seed
    )


train_version = job_kind("model.train", TrainingParams, queue="training", max_failures=3)(_train)


@job_kind("model.search", SearchParams, queue="training", max_failures=3)
def search_hyperparameters(work: Work, params: SearchParams) -> Finish:
    from ml.link.mimt.search import search
    from ml.link.mimt.settings import MimtSettings

    searching = params.trials / (params.trials + 1)
    found = search(
        load_campaign(datasets.files_of(work.ctx, params.dataset_id)),
        MimtSettings(**params.settings),
        params.seed,
        params.trials,
        params.minutes and params.minutes * 60,
        work.scratch,
        part(work.progress, 0, searching),
    )
    same = params.model_dump(include={"model", "dataset_id", "seed"})
    best = TrainingParams(**same, architecture=_SEARCHED, settings=found.settings)
    finish = _train(replace(work, progress=part(work.progress, searching, 1)), best)
    return lambda connection: finish(connection) | vars(found)
