from typing import Annotated

from fastapi import Query, Response

from app.core.http.routing import Ctx, accepted, job_of, media, needs, new_router
from app.core.http.uploads import Uploaded
from app.datasets import service as datasets
from emigauge.schemas.common import Page
from emigauge.schemas.datasets import Dataset, DatasetFilter, DatasetImport, Imported
from emigauge.schemas.susceptibility import Susceptibility

router = new_router("/v1/datasets", "Datasets")


@router.post(
    "", status_code=202, responses=job_of(Imported), openapi_extra=needs("train", upload="required")
)
def import_dataset(
    ctx: Ctx, wanted: Annotated[DatasetImport, Query()], upload: Uploaded
) -> Response:
    """Import a dataset.

    A link dataset is a zip of captures with a label table, or a table of telemetry and labels.
    The other kinds are tables. The job's result holds `dataset_id`, `row_count` and `findings`.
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
def get_susceptibility(ctx: Ctx, dataset_id: str) -> Susceptibility:
    """Fetch a link campaign's lock-loss JSR against frequency offset and bandwidth."""
    return datasets.get_susceptibility(ctx, dataset_id)


@router.get(
    "/{dataset_id}/susceptibility.png",
    response_class=Response,
    responses=media("image/png"),
    openapi_extra=needs("read"),
)
def draw_susceptibility(ctx: Ctx, dataset_id: str) -> Response:
    """Draw a link campaign's lock-loss JSR against frequency offset and bandwidth."""
    return Response(datasets.draw_susceptibility(ctx, dataset_id), media_type="image/png")
