from typing import Annotated

from fastapi import Path, Query, Response

from app.core.http.routing import ANY_FILE, Ctx, accepted, download, job_of, needs, new_router
from app.registry import models, training, tuning
from emigauge.schemas.common import NAME_PATTERN, Page
from emigauge.schemas.models import (
    Model,
    ModelFilter,
    ModelVersion,
    NewVersion,
    Training,
    VersionFilter,
)
from emigauge.schemas.tuning import Search, Tuned

router = new_router("/v1/models", "Models")

Name = Annotated[
    str,
    Path(
        pattern=NAME_PATTERN, description="Letters, digits, `.`, `_` and `-`.", examples=["bench"]
    ),
]
Version = Annotated[str, Path(description="A number or an alias.", examples=["production"])]
SpareVersion = Annotated[str, Path(description="A number or an alias.", examples=["2"])]
FileName = Annotated[str, Path(description="One of its `files`.", examples=["model.json"])]


@router.get("", openapi_extra=needs("read"))
def list_models(ctx: Ctx, wanted: Annotated[ModelFilter, Query()]) -> Page[Model]:
    """List models by name."""
    return models.find(ctx, wanted)


@router.get("/{name}", openapi_extra=needs("read"))
def get_model(ctx: Ctx, name: Name) -> Model:
    """Fetch a model's version numbers and aliases."""
    return models.get(ctx, name)


@router.delete("/{name}", status_code=204, openapi_extra=needs("admin"))
def delete_model(ctx: Ctx, name: Name) -> None:
    """Delete a model with all its versions, if no prediction, job or live link depends on any."""
    models.delete(ctx, name)


@router.post(
    "/{name}/versions", status_code=202, responses=job_of(NewVersion), openapi_extra=needs("train")
)
def train_model(ctx: Ctx, name: Name, wanted: Training) -> Response:
    """Train a new version of a model.

    The job's result holds `model`, `version` and `metrics`. The first version that beats a
    constant guess receives the alias `production`, which afterwards moves only by promotion.
    """
    return accepted(training.start(ctx, name, wanted))


@router.get("/{name}/versions", openapi_extra=needs("read"))
def list_versions(
    ctx: Ctx, name: Name, wanted: Annotated[VersionFilter, Query()]
) -> Page[ModelVersion]:
    """List a model's versions, newest first."""
    return models.find_versions(ctx, name, wanted)


@router.get("/{name}/versions/{version}", openapi_extra=needs("read"))
def get_version(ctx: Ctx, name: Name, version: Version) -> ModelVersion:
    """Fetch a version's dataset, split, settings, seed, preprocessing and metrics."""
    return models.get_version(ctx, name, version)


@router.get(
    "/{name}/versions/{version}/files/{file}",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=ANY_FILE,
)
def download_version_file(ctx: Ctx, name: Name, version: Version, file: FileName) -> Response:
    """Download one of a version's files, such as a figure of its report."""
    return download(ctx.files.path(models.get_version(ctx, name, version).id, file), file)


@router.delete("/{name}/versions/{version}", status_code=204, openapi_extra=needs("train"))
def delete_version(ctx: Ctx, name: Name, version: SpareVersion) -> None:
    """Delete a version that no prediction, job, live link or alias depends on."""
    models.delete_version(ctx, name, version)


@router.post(
    "/{name}/searches", status_code=202, responses=job_of(Tuned), openapi_extra=needs("train")
)
def search_hyperparameters(ctx: Ctx, name: Name, wanted: Search) -> Response:
    """Tune MIMT-CNN by Bayesian optimisation, and train a new version with the best settings.

    The search minimises RMSE over accuracy on the validation runs. The job's result holds `model`,
    `version`, `metrics` (on the test runs, which no trial saw), `settings` and `trials`.
    """
    return accepted(tuning.start(ctx, name, wanted))
