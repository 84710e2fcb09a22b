from typing import Annotated

from fastapi import Query, Response

from app.core.http.routing import Ctx, accepted, job_of, media, needs, new_router
from app.core.http.uploads import Uploaded
from app.core.types import Json
from app.datasets import service as datasets
from app.datasets import susceptibility
from emigauge.schemas.common import Page
from emigauge.schemas.datasets import Dataset, DatasetFilter, DatasetImport, Imported
from emigauge.schemas.immunity import Immunity, ImmunityQuery
from emigauge.schemas.susceptibility import Susceptibility

router = new_router("/v1/datasets", "Datasets")

Judged = Annotated[ImmunityQuery, Query()]


def _file(kind: str) -> Json:
    return {"response_class": Response, "responses": media(kind), "openapi_extra": needs("read")}


@router.post(
    "", status_code=202, responses=job_of(Imported), openapi_extra=needs("train", upload="required")
)
def import_dataset(
    ctx: Ctx, wanted: Annotated[DatasetImport, Query()], upload: Uploaded
) -> Response:
    """Import a dataset.

    A link dataset is a zip of captures with a label table, or a table of telemetry and labels.
    A LiDAR dataset is a zip of scans with their log, or a table of records. The job's result holds
    `dataset_id`, `row_count` and `findings`.
    With any bad row, nothing is imported.
    """
    return accepted(datasets.start_import(ctx, wanted, upload))


@router.get("", openapi_extra=needs("read"))
def list_datasets(ctx: Ctx, wanted: Annotated[DatasetFilter, Query()]) -> Page[Dataset]:
    """List datasets, newest first."""
    return datasets.find(ctx, wanted)


@router.get("/{dataset_id}", openapi_extra=needs("read"))
def get_dataset(ctx: Ctx, dataset_id: str) -> Dataset:
    """Fetch a dataset's description and findings."""
    return datasets.get(ctx, dataset_id)


@router.delete("/{dataset_id}", status_code=204, openapi_extra=needs("train"))
def delete_dataset(ctx: Ctx, dataset_id: str) -> None:
    """Delete a dataset that no version or job depends on."""
    datasets.delete(ctx, dataset_id)


@router.get("/{dataset_id}/susceptibility", openapi_extra=needs("read"))
def get_susceptibility(ctx: Ctx, dataset_id: str, query: Judged) -> Susceptibility | Immunity:
    """Fetch what a campaign measured.

    For a link, that is the lock-loss JSR against frequency offset and bandwidth. For a LiDAR, it is
    each step's effect, the threshold at each frequency, and the verdict against a required field.
    """
    return susceptibility.get(ctx, dataset_id, query)


@router.get("/{dataset_id}/susceptibility.png", **_file("image/png"))
def draw_susceptibility(ctx: Ctx, dataset_id: str, query: Judged) -> Response:
    """Draw a link's lock-loss JSR, or a LiDAR's steps and threshold curve."""
    return Response(susceptibility.draw(ctx, dataset_id, query), media_type="image/png")


@router.get("/{dataset_id}/steps.csv", **_file("text/csv"))
def export_steps(ctx: Ctx, dataset_id: str, query: Judged) -> Response:
    """Export a LiDAR campaign's steps with their measured effects."""
    return Response(susceptibility.steps_csv(ctx, dataset_id, query), media_type="text/csv")


@router.get("/{dataset_id}/scene.png", **_file("image/png"))
def draw_scene(ctx: Ctx, dataset_id: str) -> Response:
    """Draw the worst step of a campaign of LiDAR scans over its quiet reference."""
    return Response(susceptibility.draw_scene(ctx, dataset_id), media_type="image/png")
