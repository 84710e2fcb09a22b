"""Searching MIMT-CNN's hyperparameters, and keeping the best as a new version."""

from app.core.context import Context
from app.core.types import Json
from app.datasets import service as datasets
from app.jobs import service as jobs
from app.jobs.kinds import Finish, Work, job_kind
from app.registry import models, training
from emigauge.schemas.jobs import Job
from emigauge.schemas.models import Training
from emigauge.schemas.tuning import Search
from ml.link.campaign import load_campaign
from ml.progress import part


class SearchParams(Search, models.NamedModel):
    pass


def start(ctx: Context, name: str, wanted: Search) -> Job:
    datasets.get(ctx, wanted.dataset_id, "link")
    training.check(ctx, name, _training(wanted, wanted.settings))
    params = SearchParams(model=name, **wanted.model_dump())
    return jobs.submit(ctx, search_hyperparameters, params, uses=[wanted.dataset_id])


def _training(wanted: Search, settings: Json) -> Training:
    return Training(
        dataset_id=wanted.dataset_id, architecture="mimt-cnn", seed=wanted.seed, settings=settings
    )


@job_kind("model.search", SearchParams, queue="training", max_failures=3)
def search_hyperparameters(work: Work, wanted: SearchParams) -> Finish:
    from ml.link.mimt.search import search
    from ml.link.mimt.settings import MimtSettings

    searching = wanted.trials / (wanted.trials + 1)
    found = search(
        load_campaign(datasets.files_of(work.ctx, wanted.dataset_id)),
        MimtSettings(**wanted.settings),
        wanted.seed,
        wanted.trials,
        wanted.minutes and wanted.minutes * 60,
        work.scratch,
        part(work.progress, 0, searching),
    )
    add_version = training.train(
        work, wanted.model, _training(wanted, found.settings), part(work.progress, searching, 1)
    )
    return lambda connection: add_version(connection) | vars(found)
