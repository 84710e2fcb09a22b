from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.arguments import pairs, results_file
from emigauge.cli.output import printable, warn
from emigauge.cli.session import Session
from emigauge.options import AssessmentOptions, BatchOptions

if TYPE_CHECKING:
    from emigauge.schemas.assessments import Assessment


def assess(
    session: Session,
    query: AssessmentOptions,
    captures: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, show_default=False, help="None, for telemetry alone."),
    ] = None,
    only_id: options.OnlyId = False,
) -> None:
    """Name a capture's interference, and its margin to lock loss.

    Several captures get a line each, and all are assessed with the same telemetry.
    """
    if any(capture.is_dir() for capture in captures or ()):
        raise typer.BadParameter("That is a folder. Assess it with `emigauge batch`.")
    if captures and len(captures) > 1:
        _assess_each(session, captures, query, only_id)
    else:
        answer = session.client.link.assess(captures[0] if captures else None, **query)
        session.show(answer, answer.id if only_id else describe_fully(answer))


def _assess_each(
    session: Session, captures: list[Path], query: AssessmentOptions, only_id: bool
) -> None:
    from emigauge.client import ApiError

    named, has_failed = set(captures), False
    for capture in captures:
        if capture.suffix == ".sigmf-data" and capture.with_suffix(".sigmf-meta") in named:
            continue  # a wildcard matches both files of a pair
        try:
            answer = session.client.link.assess(capture, **query)
        except ApiError as error:
            if error.status not in (400, 413, 422):  # the rest would fail in the same way
                raise
            warn(f"Error: {capture}: {error}")
            has_failed = True
            continue
        name = printable(str(capture))
        line = " ".join([f"{name}: {describe(answer)}.", *answer.notes])
        session.show({"file": name, **dict(answer)}, answer.id if only_id else line, one_line=True)
    if has_failed:
        raise typer.Exit(1)


def describe_fully(answer: "Assessment") -> str:
    return "\n".join([describe(answer), *answer.notes, f"Prediction {answer.id}"])


def describe(answer: "Assessment") -> str:
    parts = [f"interference {answer.interference}", f"threat {answer.threat}"]
    if answer.margin_db is not None and answer.margin_interval_db:
        low_db, high_db = answer.margin_interval_db
        least = "at least " if answer.margin_is_lower_bound else ""
        parts.append(f"margin {least}{answer.margin_db:.1f} dB ({low_db:.1f} to {high_db:.1f})")
    if interferer := answer.interferer:
        offset_mhz, width_mhz = interferer.offset_hz / 1e6, interferer.bandwidth_hz / 1e6
        parts.append(f"at {offset_mhz:+.4g} MHz, {width_mhz:.3g} MHz wide")
    parts += [f"also {other.kind}" for other in answer.other_interferers]
    if answer.packet_loss_pct is not None:
        parts.append(f"packet loss {answer.packet_loss_pct:.0f}%")
    if len(answer.channels) > 1:
        hit = sum(channel.packet_loss_pct >= 50 for channel in answer.channels)
        parts.append(f"{hit} of {len(answer.channels)} channels hit")
    return ", ".join(parts)


def batch(
    session: Session,
    query: BatchOptions,
    source: Annotated[Path | None, typer.Argument(exists=True, show_default=False)] = None,
    out: options.Results = None,
    columns: options.Columns = None,
) -> None:
    """Assess a folder or zip of captures, or a telemetry table."""
    out = results_file(out, source)
    result = session.client.link.assess_batch(source, save_to=out, columns=pairs(columns), **query)
    threats = ", ".join(f"{count} {threat}" for threat, count in result.threat_counts.items())
    session.show(
        result, f"{result.row_count} rows: {threats}, {result.error_count} errors. See {out}"
    )
    if result.error_count:
        raise typer.Exit(1)
