from datetime import datetime, timedelta
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.arguments import pairs, require_apart
from emigauge.cli.output import tabulate
from emigauge.cli.session import Session
from emigauge.files import save
from emigauge.options import FlightOptions, ReviewAgainOptions, TagOptions

if TYPE_CHECKING:
    from emigauge.schemas.flights import Flight, FlightComparison, FlightEvent, Reviewed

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


_SUMMARY = (
    "radio",
    "site",
    "airframe",
    "duration_s",
    "worst_threat",
    "loss_count",
    "finding_kinds",
)


def review_flight(
    session: Session,
    log: options.ExistingPath,
    settings: FlightOptions,
    columns: options.Columns = None,
    outs: Outs = None,
    only_id: options.OnlyId = False,
) -> None:
    """Review a flight log: what hurt the link, and what to fix.

    It takes a tlog, a ULog, a DataFlash log, a handset's CSV or a table of telemetry, or a folder
    or zip of them.
    """
    require_apart(outs, log)
    if outs and log.is_dir():
        raise typer.BadParameter("--out is for one log. Use it with `emigauge show flight ID`.")
    flights = session.client.flights
    done = flights.review_many(log, columns=pairs(columns), **settings)
    if len(done.flight_ids) > 1 or done.skipped:
        session.show(done, "\n".join(done.flight_ids) if only_id else _describe_many(session, done))
        if outs:
            raise typer.BadParameter("Nothing was saved. Use `emigauge show flight ID --out FILE`.")
        return
    flight = flights.get(done.flight_id)
    session.show(flight, flight.id if only_id else _describe(flight))
    _save(session, flight.id, outs or [])


def review_again(
    session: Session, flight_id: str, settings: ReviewAgainOptions, columns: options.Columns = None
) -> None:
    """Review a flight's kept log again, with other options."""
    flight = session.client.flights.review_again(flight_id, columns=pairs(columns), **settings)
    session.show(flight, _describe(flight))


def tag_flight(session: Session, flight_id: str, tags: TagOptions) -> None:
    """Change a flight's site or airframe. An empty one clears it."""
    flights = session.client.flights
    flight = flights.get(flight_id)
    site, airframe = tags.get("site", flight.site), tags.get("airframe", flight.airframe)
    flight = flights.tag(flight_id, site=site or None, airframe=airframe or None)
    session.show(flight, tabulate([flight], ("id", "site", "airframe")))


def compare_flights(session: Session, tags: TagOptions) -> None:
    """Compare airframes and sites, and show places that recur."""
    comparison = session.client.flights.compare(**tags)
    session.show(comparison, _describe_comparison(comparison))


def show_flight(
    session: Session,
    flight_id: str,
    outs: Outs = None,
    track: Annotated[Path | None, typer.Option(help="Save the track, as PNG or JSON.")] = None,
    log: Annotated[Path | None, typer.Option(help="Save the log as it was uploaded.")] = None,
) -> None:
    """Show a flight's findings, events and losses."""
    flights = session.client.flights
    flight = flights.get(flight_id)
    session.show(flight, _describe(flight))
    _save(session, flight_id, outs or [])
    if track and track.suffix.lower() == ".json":
        save(track, flights.track(flight_id).model_dump_json().encode())
    elif track:
        flights.download(flight_id, "track.png", track)
    if log:
        flights.download(flight_id, "log", log)


def _save(session: Session, flight_id: str, outs: list[Path]) -> None:
    flights = session.client.flights
    for out in outs:
        if name := _FILES.get(out.suffix.lower()):
            flights.download(flight_id, name, out)
        else:
            save(out, flights.timeline(flight_id).model_dump_json().encode())


def _describe(flight: "Flight") -> str:
    start = datetime.fromisoformat(flight.started_at) if flight.started_at else None
    since = f", from {start:%Y-%m-%d %H:%M:%S %Z}".rstrip() if start else ""
    lines = [
        f"Flight {flight.id}: {flight.sample_count} samples over {flight.duration_s:.0f} s, "
        f"radio {flight.radio}{since}",
        "",
    ]
    for found in flight.findings:
        lines.append(found.kind)
        for text in (found.detail, f"Try: {found.advice}"):
            lines.append(fill(text, 100, initial_indent="  ", subsequent_indent="  "))
    lines += [
        *(["No findings."] if flight.options and not flight.findings else [""]),
        *(_describe_event(event, start) for event in flight.events),
        *([] if flight.events else ["No events."]),
        *(
            f"Lost at {loss.start_s:.0f} s{'' if loss.recovered else ' for good'}, cause "
            f"{loss.cause}, after {loss.warning_s:.0f} s of warning."
            for loss in flight.losses
        ),
    ]
    if flight.range_m:
        lines.append(f"The margin would run out at about {flight.range_m:,.0f} m.")
    if flight.gnss and (highest := flight.gnss.max_jamming_indicator) is not None:
        usual = flight.gnss.median_jamming_indicator
        lines.append(f"GNSS jamming indicator: usually {usual:.0f}, and at most {highest:.0f}.")
    return "\n".join([*lines, *flight.notes])


def _describe_event(event: "FlightEvent", start: datetime | None) -> str:
    clock = f"{start + timedelta(seconds=event.start_s):%H:%M:%S} " if start else ""
    facts = {
        "{}": event.direction,
        "signal {:+z.0f} dB": event.signal_drop_db and -event.signal_drop_db,
        "noise {:+z.0f} dB": event.noise_rise_db,
        "quality {:.0f}%": event.min_quality_pct,
        "{:.0f} m out": event.distance_m,
        "{:z.0f} m up": event.height_m,
        "banked {:.0f} deg": event.bank_deg if (event.bank_deg or 0) >= 30 else None,
        "disarmed": event.armed is False or None,
        "failsafe": event.failsafe or None,
    }
    known = ", ".join(text.format(value) for text, value in facts.items() if value is not None)
    span = f"{event.start_s:8.1f} to {event.end_s:8.1f} s"
    return f"{clock}{span}  {event.threat:12}{event.cause:13}{known}".rstrip()


def _describe_many(session: Session, done: "Reviewed") -> str:
    flights = list(map(session.client.flights.get, done.flight_ids))
    return "\n".join(
        [
            tabulate(flights, ("id", *_SUMMARY, "name")),
            *(f"Skipped {log.name}: {log.reason}" for log in done.skipped),
            "Compare them with `emigauge show fleet`.",
        ]
    )


def _describe_comparison(comparison: "FlightComparison") -> str:
    levels = ("aircraft_floor_dbm", "aircraft_in_flight_dbm", "ground_floor_dbm")
    lines = [f"Flights: {comparison.flight_count}", *comparison.conclusions]
    for title, groups in (("Airframes", comparison.airframes), ("Sites", comparison.sites)):
        if groups:
            lines += ["", title, tabulate(groups, ("name", "flight_count", "loss_count", *levels))]
    if not comparison.airframes and not comparison.sites:
        lines.append("Tag flights with --site and --airframe to compare those.")
    lines.append("\nPlaces that recur" if comparison.places else "\nNo place recurs.")
    for place in comparison.places:
        rise_db = place.noise_rise_db
        met = "the link at risk" if rise_db is None else f"{rise_db:.0f} dB more noise"
        where = f"{place.latitude_deg:.5f}, {place.longitude_deg:.5f}"
        lines.append(f"{where}: {met}, in {len(place.flight_ids)} flights")
    return "\n".join(lines)


def list_flights(session: Session, tags: TagOptions, limit: options.Limit = 50) -> None:
    """List reviewed flights."""
    columns = ("id", "created_at", *_SUMMARY, "name")
    session.table(session.client.flights.list(**tags), columns, limit)
