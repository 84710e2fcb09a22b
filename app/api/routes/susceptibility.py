from fastapi import Response

from app.api.routing import Ctx, media, needs, new_router
from app.services.link import susceptibility
from emigauge.schemas.susceptibility import Susceptibility

router = new_router("/v1/datasets/{dataset_id}", "Datasets")


@router.get("/susceptibility", openapi_extra=needs("read"))
def get_susceptibility(ctx: Ctx, dataset_id: str) -> Susceptibility:
    """Fetch a link campaign's lock-loss JSR against frequency offset and bandwidth."""
    return susceptibility.get(ctx, dataset_id)


@router.get(
    "/susceptibility.png",
    response_class=Response,
    responses=media("image/png"),
    openapi_extra=needs("read"),
)
def draw_susceptibility(ctx: Ctx, dataset_id: str) -> Response:
    """Draw a link campaign's lock-loss JSR against frequency offset and bandwidth."""
    return Response(susceptibility.draw(ctx, dataset_id), media_type="image/png")
