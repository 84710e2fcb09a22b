from typing import Annotated

from fastapi import Query, Response

from app.api.routing import Ctx, media, needs, new_router
from app.services.link import pictures
from emigauge.schemas.pictures import PictureQuery, View

router = new_router("/v1/predictions", "Predictions")


@router.get(
    "/{prediction_id}/pictures/{view}.png",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media("image/png"),
)
def draw_prediction(
    ctx: Ctx, prediction_id: str, view: View, wanted: Annotated[PictureQuery, Query()]
) -> Response:
    """Draw the spectrogram, constellation or spectrum of an assessment's capture.

    The interferer is marked where the model measured one.
    """
    png = pictures.draw(ctx, prediction_id, view, wanted)
    return Response(png, headers={"Cache-Control": "private, max-age=3600"}, media_type="image/png")
