from pathlib import Path
from typing import Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.session import Session
from emigauge.options import PictureOptions, PredictionFilters


def list_predictions(
    session: Session,
    filters: PredictionFilters,
    limit: options.Limit = 50,
    out: Annotated[Path | None, typer.Option(help="Save all that match as CSV.")] = None,
) -> None:
    """List predictions."""
    if out:
        session.saved(session.client.predictions.export(out, **filters))
    else:
        columns = ("id", "created_at", "model", "version", "label", "threat", "margin_db")
        session.table(session.client.predictions.list(**filters), columns, limit)


def show_prediction(session: Session, prediction_id: str, out: options.OutFolder = None) -> None:
    """Show a prediction with its inputs."""
    prediction = session.client.predictions.get(prediction_id)
    if out:
        for name in prediction.files:
            session.client.predictions.download(prediction_id, name, out / Path(name).name)
    session.show(prediction)


def picture(
    session: Session,
    prediction_id: str,
    out: options.OutFile,
    span: PictureOptions,
    view: Annotated[
        Literal["spectrogram", "constellation", "spectrum"], typer.Option(help="What to draw.")
    ] = "spectrogram",
) -> None:
    """Save a PNG of the capture behind an assessment."""
    session.saved(session.client.predictions.picture(prediction_id, view, out, **span))
