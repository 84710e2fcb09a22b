from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emigauge.cli import options
from emigauge.cli.output import aligned
from emigauge.cli.session import Session
from emigauge.files import save
from emigauge.options import SurveyOptions

if TYPE_CHECKING:
    from emigauge.schemas.surveys import Survey

ROWS_SHOWN = 15


def survey(
    session: Session,
    query: SurveyOptions,
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    out: options.OutFolder = None,
    only_id: options.OnlyId = False,
) -> None:
    """Find the emitters in a band, and rank its channels.

    It takes an I/Q recording, or the CSV of hackrf_sweep or rtl_power. With --reference-id it
    also shows what a payload adds.
    """
    if (file is None) == ("capture_id" not in query):
        raise typer.BadParameter("Give a file, or else --capture-id.")
    found = session.client.surveys.create(file, **query)
    session.show(found, found.id if only_id else _describe(found))
    _save(session, found, out)


def show_survey(session: Session, survey_id: str, out: options.OutFolder = None) -> None:
    """Show a survey's channels and emitters."""
    found = session.client.surveys.get(survey_id)
    session.show(found, _describe(found))
    _save(session, found, out)


def _save(session: Session, found: "Survey", out: Path | None) -> None:
    if out:
        surveys = session.client.surveys
        surveys.download(found.id, "plot.png", out / "plot.png")
        surveys.download(found.id, "channels.csv", out / "channels.csv")
        save(out / "spectrum.json", surveys.spectrum(found.id).model_dump_json().encode())
        if found.source == "samples":
            surveys.download(found.id, "emitters.sigmf-meta", out / "emitters.sigmf-meta")


def _describe(found: "Survey") -> str:
    unit_hz, axis = (1e6, "MHz") if max(-found.low_hz, found.high_hz) >= 1e6 else (1e3, "kHz")

    def place(hz: float) -> str:
        return f"{hz / unit_hz:{'' if found.is_tuned else '+'}.4f}"

    def tenths(value: float | None) -> str:
        return "-" if value is None else f"{value:z.1f}"

    unit, change = found.level_unit, found.change
    ranked = sorted(found.channels, key=lambda channel: channel.rank)
    channels = [
        ["Rank", "Channel", axis, f"Power {unit}", "Busy %", "Floor rise dB", "Range lost %"]
    ]
    for c in ranked[:ROWS_SHOWN]:
        figures = map(tenths, (c.power_db, c.busy_pct, c.noise_rise_db, c.range_loss_pct))
        channels.append([str(c.rank), str(c.number), place(c.centre_hz), *figures])
    emitters = [["Emitter", axis, "Width kHz", f"Power {unit}", "On %", "Bursts"]]
    for number, e in enumerate(found.emitters[:ROWS_SHOWN], 1):
        name = f"{number} {e.kind}" if found.source == "samples" else str(number)
        hops = f", hops on {len(e.channels_hz)}" if e.is_hopping else ""
        figures = map(tenths, (e.bandwidth_hz / 1e3, e.power_db, e.on_pct))
        emitters.append([name + hops, place(e.centre_hz), *figures, str(e.burst_count)])
    lines = [
        f"{place(found.low_hz)} to {place(found.high_hz)} {axis}, with a noise floor of "
        f"{found.noise_floor_db:.1f} {unit} in {found.noise_bandwidth_hz / unit_hz:,.6g} {axis}",
        f"\n{found.plan_title}",
        aligned([row[: None if change else -2] for row in channels]),
        *_more(len(ranked)),
        "\n" + (aligned(emitters) if found.emitters else "No emitters."),
        *_more(len(found.emitters)),
        f"\nBest channel: {ranked[0].number}, at {place(found.best_channel_hz)} {axis}"
        if found.usable_pct is None
        else f"\nUsable channels: {found.usable_pct:.0f}%",
    ]
    if change:
        spurs, spacing_hz = change.new_spurs_hz, change.spur_spacing_hz
        lines.append(
            f"The floor changed by {change.noise_rise_db:+z.1f} dB, which costs "
            f"{change.range_loss_pct:.0f}% of the range."
        )
        apart = f", {spacing_hz / 1e3:,.6g} kHz apart" if spacing_hz else ""
        where = f", at {', '.join(map(place, spurs[:ROWS_SHOWN]))} {axis}" if spurs else ""
        lines += [f"New spurs: {len(spurs)}{apart}{where}", *_more(len(spurs))]
    return "\n".join([*lines, *found.notes, f"Survey {found.id}"])


def _more(count: int) -> list[str]:
    return [f"and {count - ROWS_SHOWN} more, which --json lists"] if count > ROWS_SHOWN else []


def list_surveys(session: Session, limit: options.Limit = 50) -> None:
    """List surveys."""
    columns = ("id", "created_at", "source", "best_channel_hz", "emitter_count", "name")
    session.table(session.client.surveys.list(), columns, limit)


def list_plans(session: Session, limit: options.Limit = 50) -> None:
    """List the channel plans that a survey can rank."""
    session.table(iter(session.client.surveys.plans().items), ("name", "title", "hops"), limit)
