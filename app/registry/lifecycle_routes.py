from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query, Response

from app.core.http.routing import (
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
from app.registry import bundles, evaluations, promotions
from app.registry.routes import Name, Version
from emigauge.schemas.common import FileQuery, Page, Paging
from emigauge.schemas.lifecycle import Evaluation, NewEvaluation, NewPromotion, Promotion, Rollback
from emigauge.schemas.models import NewVersion

router = new_router("/v1", "Model lifecycle")


@router.post(
    "/evaluations", status_code=202, responses=job_of(Evaluation), openapi_extra=needs("train")
)
def evaluate_models(ctx: Ctx, wanted: NewEvaluation) -> Response:
    """Evaluate a version on a dataset, or compare several on it.

    The job's result holds `scores`, with each version's metrics on every row.
    """
    return accepted(evaluations.start(ctx, wanted))


@router.post(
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


@router.get("/models/{name}/promotions", openapi_extra=needs("read"))
def list_promotions(ctx: Ctx, name: Name, paging: Annotated[Paging, Query()]) -> Page[Promotion]:
    """List the moves of a model's aliases, newest first."""
    return promotions.find(ctx, name, paging)


@router.post("/models/{name}/rollback", openapi_extra=needs("admin"))
def roll_back_alias(
    ctx: Ctx, caller: WhoCalls, name: Name, wanted: Annotated[Rollback, Query()]
) -> Promotion:
    """Move an alias back to the version that it had before."""
    return promotions.roll_back(ctx, name, wanted, caller.name)


def _exported(ctx: Ctx, name: Name, version: Version) -> Iterator[tuple[Path, str]]:
    """The file goes once the response has ended, however it ends."""
    path, filename = bundles.export(ctx, name, version)
    try:
        yield path, filename
    finally:
        path.unlink(missing_ok=True)


@router.get(
    "/models/{name}/versions/{version}/export",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media("application/octet-stream"),
)
def export_version(exported: Annotated[tuple[Path, str], Depends(_exported)]) -> Response:
    """Download a version as one file, to import elsewhere."""
    return download(*exported)


@router.post(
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
