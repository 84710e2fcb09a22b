from pathlib import Path
from typing import Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.groups import delete, listing, root, show
from emigauge.cli.session import Session, remote


@listing.command("predictions")
@remote
def list_predictions(
    session: Session,
    kind: options.Kind = None,
    model: Annotated[str | None, typer.Option(help="NAME, NAME@3 or NAME@ALIAS.")] = None,
    label: Annotated[str | None, typer.Option(help="The interference or effect.")] = None,
    threat: Annotated[str | None, typer.Option(help="Such as risky.")] = None,
    since: options.Since = None,
    until: options.Until = None,
    limit: options.Limit = 50,
    out: Annotated[Path | None, typer.Option(help="Save all that match as CSV.")] = None,
) -> None:
    """List predictions."""
    filters = {"kind": kind, "model": model, "label": label, "threat": threat}
    filters |= {"since": since, "until": until}
    if out:
        session.saved(session.client.predictions.export(out, **filters))
    else:
        columns = ("id", "created_at", "model", "version", "label", "threat", "margin_db")
        session.table(session.client.predictions.list(**filters), columns, limit)


@show.command("prediction")
@remote
def show_prediction(session: Session, prediction_id: str, out: options.OutFolder = None) -> None:
    """Show a prediction with its inputs."""
    prediction = session.client.predictions.get(prediction_id)
    if out:
        for name in prediction.files:
            session.client.predictions.download(prediction_id, name, out / Path(name).name)
    session.show(prediction)


@root.command()
@remote
def picture(
    session: Session,
    prediction_id: str,
    out: options.OutFile,
    view: Annotated[
        Literal["spectrogram", "constellation", "spectrum"], typer.Option(help="What to draw.")
    ] = "spectrogram",
    start_s: Annotated[float | None, typer.Option(help="By default, the worst window.")] = None,
    sample_count: Annotated[int | None, typer.Option(help="4,096 by default.")] = None,
) -> None:
    """Save a PNG of the capture behind an assessment."""
    span = {"start_s": start_s, "sample_count": sample_count}
    session.saved(session.client.predictions.picture(prediction_id, view, out, **span))


@delete.command("prediction")
@remote
def delete_prediction(session: Session, prediction_id: str) -> None:
    """Delete a prediction."""
    session.client.predictions.delete(prediction_id)
