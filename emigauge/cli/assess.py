from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emigauge.cli import options
from emigauge.cli.arguments import given, pairs, results_file
from emigauge.cli.groups import root
from emigauge.cli.output import printable, warn
from emigauge.cli.session import Session, remote
from emigauge.schemas.names import STARTER

if TYPE_CHECKING:
    from emigauge.schemas.assessments import Assessment


@root.command()
@remote
def assess(
    session: Session,
    captures: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, show_default=False, help="None, for telemetry alone."),
    ] = None,
    model: options.Model = STARTER,
    capture_id: Annotated[str | None, typer.Option(help="Assess a stored capture.")] = None,
    datatype: options.Datatype = None,
    sample_rate_hz: options.SampleRate = None,
    swap_iq: options.SwapIq = False,
    trust_datatype: options.TrustDatatype = False,
    variable: options.Variable = None,
    channel: options.Channel = None,
    agc: options.Agc = None,
    snr_db: options.Snr = None,
    ber: options.Ber = None,
    baseline_agc: options.Baseline = None,
    baseline_snr_db: options.Baseline = None,
    baseline_ber: options.Baseline = None,
    lock_loss_snr_db: options.LockLossSnr = None,
    only_id: options.OnlyId = False,
) -> None:
    """Name a capture's interference, and its margin to lock loss.

    Several captures get a line each, and all are assessed with the same telemetry.
    """
    query = given(locals(), but=("captures", "only_id"))
    if any(capture.is_dir() for capture in captures or ()):
        raise typer.BadParameter("That is a folder. Assess it with `emigauge batch`.")
    if captures and len(captures) > 1:
        _assess_each(session, captures, query, only_id)
    else:
        answer = session.client.link.assess(captures[0] if captures else None, **query)
        session.show(answer, answer.id if only_id else describe_fully(answer))


def _assess_each(
    session: Session, captures: list[Path], query: dict[str, Any], only_id: bool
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
        session.show_line({"file": name, **dict(answer)}, answer.id if only_id else line)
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
    if seen := answer.interferer:
        parts.append(f"at {seen.offset_hz / 1e6:+.4g} MHz, {seen.bandwidth_hz / 1e6:.3g} MHz wide")
    return ", ".join(parts)


@root.command()
@remote
def batch(
    session: Session,
    source: Annotated[Path | None, typer.Argument(exists=True, show_default=False)] = None,
    out: options.Results = None,
    model: options.Model = STARTER,
    dataset_id: Annotated[str | None, typer.Option(help="Assess a stored dataset.")] = None,
    columns: options.Columns = None,
    datatype: options.Datatype = None,
    sample_rate_hz: options.SampleRate = None,
    swap_iq: options.SwapIq = False,
    trust_datatype: options.TrustDatatype = False,
) -> None:
    """Assess a folder or zip of captures, or a telemetry table."""
    out = results_file(out, source)
    result = session.client.link.assess_batch(
        source,
        save_to=out,
        model=model,
        dataset_id=dataset_id,
        columns=pairs(columns),
        datatype=datatype,
        sample_rate_hz=sample_rate_hz,
        swap_iq=swap_iq,
        trust_datatype=trust_datatype,
    )
    threats = ", ".join(f"{count} {threat}" for threat, count in result.threat_counts.items())
    session.show(
        result, f"{result.row_count} rows: {threats}, {result.error_count} errors. See {out}"
    )
    if result.error_count:
        raise typer.Exit(1)
