from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.arguments import require_apart
from emigauge.cli.session import Session
from emigauge.files import save
from emigauge.options import RadioOptions

if TYPE_CHECKING:
    from emigauge.schemas.flights import Flight

_FILES: dict[str, Literal["plot.png", "events.geojson", "timeline.csv"]] = {
    ".png": "plot.png",
    ".geojson": "events.geojson",
    ".csv": "timeline.csv",
}


def _known_endings(outs: list[Path] | None) -> list[Path] | None:
    if any(out.suffix.lower() not in (*_FILES, ".json") for out in outs or ()):
        raise typer.BadParameter("The name must end in .png, .geojson, .csv or .json.")
    return outs


Outs = Annotated[
    list[Path] | None,
    typer.Option(
        "--out",
        callback=_known_endings,
        help="Save the plot (.png), the events (.geojson) or the timeline (.csv, .json). "
        "Repeatable.",
    ),
]


def review_flight(
    session: Session,
    log: options.ExistingFile,
    settings: RadioOptions,
    outs: Outs = None,
    only_id: options.OnlyId = False,
) -> None:
    """Review the link in a flight log.

    It takes a tlog, a ULog, a DataFlash log, an EdgeTX CSV or a table of telemetry.
    """
    require_apart(outs, log)
    flight = session.client.flights.review(log, **settings)
    session.show(flight, flight.id if only_id else _describe(flight))
    _save(session, flight.id, outs or [])


def show_flight(session: Session, flight_id: str, outs: Outs = None) -> None:
    """Show a flight's events and losses."""
    flight = session.client.flights.get(flight_id)
    session.show(flight, _describe(flight))
    _save(session, flight_id, outs or [])


def _save(session: Session, flight_id: str, outs: list[Path]) -> None:
    flights = session.client.flights
    for out in outs:
        if name := _FILES.get(out.suffix.lower()):
            flights.download(flight_id, name, out)
        else:
            save(out, flights.timeline(flight_id).model_dump_json().encode())


def _describe(flight: "Flight") -> str:
    lines = [
        f"Flight {flight.id}: {flight.sample_count} samples over {flight.duration_s:.0f} s, "
        f"radio {flight.radio}",
        *(f"{e.start_s:8.1f} to {e.end_s:8.1f} s  {e.threat:12}{e.cause}" for e in flight.events),
        *([] if flight.events else ["No events."]),
        *(
            f"Lost at {loss.start_s:.0f} s{'' if loss.recovered else ' for good'}, cause "
            f"{loss.cause}, after {loss.warning_s:.0f} s of warning."
            for loss in flight.losses
        ),
        *flight.notes,
    ]
    return "\n".join(lines)


def list_flights(session: Session, limit: options.Limit = 50) -> None:
    """List reviewed flights."""
    columns = ("id", "created_at", "radio", "duration_s", "worst_threat", "loss_count", "name")
    session.table(session.client.flights.list(), columns, limit)
