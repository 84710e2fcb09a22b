from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.groups import root
from emigauge.cli.session import Session, given, pairs, remote, require_apart
from emigauge.schemas.names import STARTER

if TYPE_CHECKING:
    from emigauge.schemas.link import Assessment

Source = Annotated[Path | None, typer.Argument(exists=True, show_default=False)]


@root.command()
@remote
def assess(
    session: Session,
    capture: Source = None,
    model: options.Model = STARTER,
    capture_id: Annotated[str | None, typer.Option(help="Assess a stored capture.")] = None,
    datatype: options.Datatype = None,
    sample_rate_hz: options.SampleRate = None,
    swap_iq: options.SwapIq = False,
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
    """Name a capture's interference, and its margin to lock loss."""
    query = given(locals(), but=("capture", "only_id"))
    if capture and capture.is_dir():
        raise typer.BadParameter("That is a folder. Assess it with `emigauge batch`.")
    answer = session.client.link.assess(capture, **query)
    session.show(answer, answer.id if only_id else describe_fully(answer))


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
    source: Source = None,
    out: options.OutFile = Path("results.csv"),
    model: options.Model = STARTER,
    dataset_id: Annotated[str | None, typer.Option(help="Assess a stored dataset.")] = None,
    columns: options.Columns = None,
    datatype: options.Datatype = None,
    sample_rate_hz: options.SampleRate = None,
    swap_iq: options.SwapIq = False,
) -> None:
    """Assess a folder or zip of captures, or a telemetry table."""
    require_apart(out, source)
    result = session.client.link.assess_batch(
        source,
        save_to=out,
        model=model,
        dataset_id=dataset_id,
        columns=pairs(columns),
        datatype=datatype,
        sample_rate_hz=sample_rate_hz,
        swap_iq=swap_iq,
    )
    threats = ", ".join(f"{count} {threat}" for threat, count in result.threat_counts.items())
    session.show(
        result, f"{result.row_count} rows: {threats}, {result.error_count} errors. See {out}"
    )
    if result.error_count:
        raise typer.Exit(1)
