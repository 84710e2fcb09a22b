from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Path, Query, Response

from app.core.http.routing import (
    ANY_FILE,
    Ctx,
    WhoCalls,
    accepted,
    download,
    job_of,
    media,
    needs,
    new_router,
)
from app.core.http.uploads import Uploaded
from app.registry import bundles, evaluations, models, promotions, training
from emigauge.schemas.common import NAME_PATTERN, FileQuery, Page, Paging
from emigauge.schemas.lifecycle import Evaluation, NewEvaluation, NewPromotion, Promotion, Rollback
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
lifecycle_router = new_router("/v1", "Model lifecycle")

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
    return accepted(training.start_search(ctx, name, wanted))


@lifecycle_router.post(
    "/evaluations", status_code=202, responses=job_of(Evaluation), openapi_extra=needs("train")
)
def evaluate_models(ctx: Ctx, wanted: NewEvaluation) -> Response:
    """Evaluate a version on a dataset, or compare several on it.

    The job's result holds `scores`, with each version's metrics on every row.
    """
    return accepted(evaluations.start(ctx, wanted))


@lifecycle_router.post(
    "/models/{name}/promotions",
    status_code=202,
    responses=job_of(Promotion),
    openapi_extra=needs("admin"),
)
def promote_version(ctx: Ctx, caller: WhoCalls, name: Name, wanted: NewPromotion) -> Response:
    """Move an alias to a version.

    The job fails with the code `promotion_refused` where the candidate misses more lock losses,
    or severe effects, than the version that has the alias now, or where it loses to a constant
    guess.
    """
    return accepted(promotions.start(ctx, name, wanted, caller.name))


@lifecycle_router.get("/models/{name}/promotions", openapi_extra=needs("read"))
def list_promotions(ctx: Ctx, name: Name, paging: Annotated[Paging, Query()]) -> Page[Promotion]:
    """List the moves of a model's aliases, newest first."""
    return promotions.find(ctx, name, paging)


@lifecycle_router.post("/models/{name}/rollback", openapi_extra=needs("admin"))
def roll_back_alias(
    ctx: Ctx, caller: WhoCalls, name: Name, wanted: Annotated[Rollback, Query()]
) -> Promotion:
    """Move an alias back to the version that it had before."""
    return promotions.roll_back(ctx, name, wanted, caller.name)


def _scratch_folder(ctx: Ctx) -> Iterator[str]:
    """It goes once the response has ended, however it ends."""
    with ctx.scratch.folder() as folder:
        yield folder


@lifecycle_router.get(
    "/models/{name}/versions/{version}/export",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media("application/octet-stream"),
)
def export_version(
    ctx: Ctx, name: Name, version: Version, folder: Annotated[str, Depends(_scratch_folder)]
) -> Response:
    """Download a version as one file, to import elsewhere."""
    return download(*bundles.export(ctx, name, version, folder))


@lifecycle_router.post(
    "/models/{name}/imports",
    status_code=202,
    responses=job_of(NewVersion),
    openapi_extra=needs("train", upload="required"),
)
def import_version(
    ctx: Ctx, name: Name, _: Annotated[FileQuery, Query()], upload: Uploaded
) -> Response:
    """Add an exported version to a model.

    No code from the file is run. The job's result holds `model`, `version` and `metrics`.
    """
    return accepted(bundles.start_import(ctx, name, upload))
