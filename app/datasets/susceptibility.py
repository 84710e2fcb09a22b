"""The level at which a campaign's link lost lock, against the interferer's offset and bandwidth."""

from app.core.context import Context
from app.datasets import service as datasets
from emigauge.schemas.susceptibility import Susceptibility
from ml.link.susceptibility import susceptibility


def get(ctx: Context, dataset_id: str) -> Susceptibility:
    found = susceptibility(datasets.files_of(ctx, dataset_id, "link"))
    return Susceptibility.model_validate(found, from_attributes=True)


def draw(ctx: Context, dataset_id: str) -> bytes:
    from ml.plots.style import to_png
    from ml.plots.susceptibility import susceptibility_figure

    return to_png(susceptibility_figure(susceptibility(datasets.files_of(ctx, dataset_id, "link"))))
