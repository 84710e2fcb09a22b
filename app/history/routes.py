from typing import Annotated

from fastapi import Path, Query, Response
from fastapi.responses import StreamingResponse

from app.core.http.routing import ANY_FILE, Ctx, download, media, needs, new_router
from app.history import pictures, predictions
from app.history import service as history
from emigauge.schemas.common import Page
from emigauge.schemas.pictures import PictureQuery, View
from emigauge.schemas.predictions import Prediction, PredictionFilter, PredictionSummary

router = new_router("/v1/predictions", "Predictions")

FileName = Annotated[str, Path(description="One of its `files`.", examples=["results.csv"])]
Shown = Annotated[View, Path(description="What to draw.", examples=["spectrogram"])]

Wanted = Annotated[PredictionFilter, Query()]


@router.get("", openapi_extra=needs("read"))
def list_predictions(ctx: Ctx, wanted: Wanted) -> Page[PredictionSummary]:
    """List predictions, newest first."""
    return history.find(ctx, wanted)


@router.get(
    ".csv", openapi_extra=needs("read"), response_class=Response, responses=media("text/csv")
)
def export_predictions(ctx: Ctx, wanted: Wanted) -> Response:
    """Export every prediction that matches as CSV."""
    headers = {"Content-Disposition": 'attachment; filename="predictions.csv"'}
    return StreamingResponse(history.export_csv(ctx, wanted), 200, headers, "text/csv")


@router.get("/{prediction_id}", openapi_extra=needs("read"))
def get_prediction(ctx: Ctx, prediction_id: str) -> Prediction:
    """Fetch a stored prediction, with its inputs and model version."""
    return predictions.get(ctx, prediction_id)


@router.get(
    "/{prediction_id}/files/{name}",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=ANY_FILE,
)
def download_prediction_file(ctx: Ctx, prediction_id: str, name: FileName) -> Response:
    """Download the inputs or results of a bulk prediction."""
    return download(ctx.files.path(predictions.get(ctx, prediction_id).id, name), name)


@router.delete("/{prediction_id}", status_code=204, openapi_extra=needs("admin"))
def delete_prediction(ctx: Ctx, prediction_id: str) -> None:
    """Delete a prediction, and the capture that came with it."""
    predictions.delete(ctx, prediction_id)


@router.get(
    "/{prediction_id}/pictures/{view}.png",
    openapi_extra=needs("read"),
    response_class=Response,
    responses=media("image/png"),
)
def draw_prediction(
    ctx: Ctx, prediction_id: str, view: Shown, wanted: Annotated[PictureQuery, Query()]
) -> Response:
    """Draw the spectrogram, constellation or spectrum of an assessment's capture.

    The interferer is marked where the model measured one.
    """
    png = pictures.draw(ctx, prediction_id, view, wanted)
    return Response(png, headers={"Cache-Control": "private, max-age=3600"}, media_type="image/png")
