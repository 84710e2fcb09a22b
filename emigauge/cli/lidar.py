import json
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from emigauge.cli import options
from emigauge.cli.arguments import read_json, require_apart
from emigauge.cli.output import tabulate
from emigauge.cli.session import Session
from emigauge.files import save
from emigauge.options import SafeFieldOptions

Frequency = Annotated[float, typer.Option(help="Of the interfering field.")]
Field = Annotated[float, typer.Option(help="Its strength at the LiDAR.")]
Distance = Annotated[float | None, typer.Option(help="By default, the worst tested distance.")]
Outs = Annotated[
    list[Path] | None, typer.Option("--out", help="A .json, .csv or .png to write. Repeatable.")
]


def predict(
    session: Session,
    model: options.Model,
    distance_m: Annotated[float, typer.Option(help="To the target.")],
    angle_deg: Annotated[float, typer.Option(help="Of the beam.")],
    frequency_ghz: Frequency,
    field_v_per_m: Field,
) -> None:
    """Predict the effect of one field on one measurement."""
    exposure = {"frequency_ghz": frequency_ghz, "field_v_per_m": field_v_per_m}
    record = {"distance_m": distance_m, "angle_deg": angle_deg, **exposure}
    answer = session.client.lidar.predict(model, [record])
    (found,) = answer.predictions
    if found.probabilities:
        text = f"{found.effect} (probability {found.probabilities[found.effect]:.2f})"
    else:
        because = ", as a weaker field already was" if found.effect == "severe" else ""
        outside = ", ".join(found.outside_tested_range)
        text = f"{found.effect}{because}. Outside the tested range in {outside}."
    if found.error_interval_m:
        low_m, high_m = found.error_interval_m
        text += f", range error {found.error_m:.3f} m ({low_m:.3f} to {high_m:.3f})"
    session.show(answer, text)


def show_map(
    session: Session, model: options.Model, distance_m: Distance = None, outs: Outs = None
) -> None:
    """Map the worst effect by frequency and field strength."""
    chart = session.client.lidar.susceptibility(model, distance_m=distance_m, save_to=outs or ())
    marks = {"negligible": ".", "slight": "-", "moderate": "+", "severe": "#", "unknown": "?"}
    lines = [
        f"{frequency_ghz:7.4g} GHz  {''.join(marks[cell.effect] for cell in cells)}"
        for frequency_ghz, cells in groupby(chart.cells, lambda cell: cell.frequency_ghz)
    ]
    legend = ", ".join(f"{mark} {effect}" for effect, mark in marks.items())
    span = f"{chart.fields_v_per_m[0]:g} to {chart.fields_v_per_m[-1]:g} V/m"
    session.show(chart, "\n".join([*lines, f"Left to right: {span}. {legend}"]))


def safe_fields(
    session: Session, model: options.Model, query: SafeFieldOptions, outs: Outs = None
) -> None:
    """List the highest safe field at each frequency."""
    curve = session.client.lidar.safe_fields(model, save_to=outs or (), **query)
    session.table(curve.points, ("frequency_ghz", "field_v_per_m", "limited_by"))


def route(
    session: Session,
    geojson: options.ExistingFile,
    model: options.Model,
    out: Annotated[Path | None, typer.Option(help="Where to save it, if not to print it.")] = None,
) -> None:
    """Add the predicted effect to each point of a GeoJSON route."""
    answer = session.client.lidar.assess_route(model, read_json(geojson))
    document, text = answer.model_dump(exclude_unset=True), None
    if out:
        save(out, json.dumps(document).encode())
        text = (
            f"{len(answer.features)} points, at worst {answer.worst_effect}. "
            f"{answer.outside_count} lie outside the tested range. See {out}"
        )
    session.show(document, text)


def scans(
    session: Session,
    reference: options.ExistingFile,
    exposed: options.ExistingFile,
    frequency_ghz: Frequency,
    field_v_per_m: Field,
    align: Annotated[bool, typer.Option("--align", help="Take out a motion.")] = False,
    outs: Outs = None,
) -> None:
    """Derive records from a quiet scan and a scan under exposure."""
    require_apart(outs, reference, exposed)
    found = session.client.lidar.records_from_scans(
        reference,
        exposed,
        frequency_ghz=frequency_ghz,
        field_v_per_m=field_v_per_m,
        align=align,
        save_to=outs or (),
    )
    summary = tabulate([found.measured], ("effect", "error_m", "lost_pct", "ghost_pct"))
    session.show(found, "\n".join([summary, f"{len(found.records)} records.", *found.notes]))
