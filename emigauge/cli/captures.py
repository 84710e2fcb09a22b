from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.session import Session
from emigauge.options import RecordingOptions, ScanOptions

if TYPE_CHECKING:
    from emigauge.schemas.captures import Capture, ScanEvent

EVENTS_SHOWN = 50


def store(
    session: Session,
    capture: options.ExistingFile,
    reading: RecordingOptions,
    only_id: options.OnlyId = False,
) -> None:
    """Store a capture, and measure its level, clipping and DC."""
    stored = session.client.captures.create(capture, **reading)
    session.show(stored, stored.id if only_id else _describe(stored))


def scan(
    session: Session,
    query: ScanOptions,
    reading: RecordingOptions,
    recording: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    capture_id: Annotated[str | None, typer.Option(help="Scan a stored capture.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the CSV, annotations and overview.")
    ] = None,
    with_samples: Annotated[
        bool, typer.Option("--with-samples", help="Also save the SigMF data for the annotations.")
    ] = False,
) -> None:
    """List the interference events in a long recording."""
    if (recording is None) == (capture_id is None):
        raise typer.BadParameter("Give a recording, or else --capture-id.")
    if capture_id and reading:
        raise typer.BadParameter("A stored capture is read with the options it was stored with.")
    if with_samples and out is None:
        raise typer.BadParameter("--with-samples needs --out.")
    captures = session.client.captures
    capture_id = captures.create(recording, **reading).id if recording else str(capture_id)
    found = captures.scan(capture_id, **query)
    lines = [*map(_describe_event, found.events[:EVENTS_SHOWN]), *found.notes]
    shown = f", the first {EVENTS_SHOWN} shown" if len(found.events) > EVENTS_SHOWN else ""
    lines.append(f"Events in {found.duration_s:.6g} s: {len(found.events)}{shown}")
    lines.append(f"Capture {found.capture_id}, job {found.job_id}")
    if out:
        lines.append(f"Saved in {captures.save_scan(found, out, with_samples=with_samples)}")
    session.show(found, "\n".join(lines))


def _describe_event(event: "ScanEvent") -> str:
    parts = [f"{event.start_s:.6f} to {event.end_s:.6f} s", event.interference]
    if event.low_offset_hz is not None and event.high_offset_hz is not None:
        parts.append(f"{event.low_offset_hz / 1e6:+.4g} to {event.high_offset_hz / 1e6:+.4g} MHz")
    if event.power_db is not None:
        parts.append(f"{event.power_db:.1f} dBFS")
    parts.append(f"threat {event.threat}")
    if event.worst_margin_db is not None:
        least = "at least " if event.margin_is_lower_bound else ""
        parts.append(f"worst margin {least}{event.worst_margin_db:.1f} dB")
    return ", ".join(parts)


def _describe(capture: "Capture") -> str:
    def db(value: float | None, unit: str) -> str:
        return "none" if value is None else f"{value:.1f} {unit}"

    centre_hz = capture.centre_frequency_hz
    tuning = f", tuned to {centre_hz / 1e6:,.9g} MHz" if centre_hz else ""
    return "\n".join(
        [
            f"{capture.sample_count:,} samples ({capture.format}, {capture.datatype}), "
            f"{capture.duration_s:.6g} s at {capture.sample_rate_hz:,.10g} S/s (from the "
            f"{capture.sample_rate_source}){tuning}",
            f"Level {db(capture.level_dbfs, 'dBFS')}, peak {db(capture.peak_dbfs, 'dBFS')}, "
            f"DC {db(capture.dc_dbc, 'dBc')}, {capture.clipped_fraction:.2%} clipped",
            *capture.notes,
            f"Capture {capture.id}",
        ]
    )


def list_captures(session: Session, limit: options.Limit = 50) -> None:
    """List stored captures."""
    columns = ("id", "created_at", "format", "duration_s", "sample_rate_hz", "filename")
    session.table(session.client.captures.list(), columns, limit)


def list_scans(session: Session, capture_id: str, limit: options.Limit = 50) -> None:
    """List the jobs that scanned a capture."""
    session.table(session.client.captures.scans(capture_id), ("id", "created_at", "state"), limit)


def show_capture(
    session: Session,
    capture_id: str,
    out: Annotated[
        Path | None,
        typer.Option(help="Save the file, or by its ending a .sigmf-meta pair or a .png."),
    ] = None,
) -> None:
    """Show how a capture was read and what was measured."""
    capture = session.client.captures.get(capture_id)
    if out and out.suffix == ".png":
        session.client.captures.spectrogram(capture_id, out)
    elif out:
        session.client.captures.download(capture_id, out, as_sigmf=out.suffix == ".sigmf-meta")
    session.show(capture, _describe(capture))
