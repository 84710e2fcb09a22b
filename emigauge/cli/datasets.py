from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.arguments import pairs
from emigauge.cli.output import tabulate
from emigauge.cli.session import Session
from emigauge.options import ImmunityOptions, ImportOptions, KindFilters

if TYPE_CHECKING:
    from emigauge.schemas.datasets import Findings
    from emigauge.schemas.immunity import Immunity


def import_dataset(
    session: Session,
    source: options.ExistingPath,
    reading: ImportOptions,
    kind: Annotated[Literal["link", "lidar", "table"], typer.Option(help="Of data.")] = "link",
    columns: options.Columns = None,
    only_id: options.OnlyId = False,
) -> None:
    """Import a dataset from a folder, a zip or a table."""
    imported = session.client.datasets.create(source, kind, columns=pairs(columns), **reading)
    verdict = (
        f"Dataset {imported.dataset_id}" if imported.dataset_id else "Dry run: nothing was stored."
    )
    text = f"{_describe(imported.findings)}\n{verdict}"
    session.show(imported, imported.dataset_id if only_id and imported.dataset_id else text)
    if imported.findings.bad_rows:
        raise typer.Exit(1)


def _describe(findings: "Findings") -> str:
    def counted(counts: dict[str, int]) -> str:
        return ", ".join(f"{name}: {count}" for name, count in counts.items())

    facts = {
        "Rows": str(findings.row_count),
        "Classes": counted(findings.class_counts),
        "Levels": counted(findings.level_counts),
        "Split": findings.split_basis,
        "Duplicate rows": ", ".join(map(str, findings.duplicate_rows)),
    }
    return "\n".join(
        [
            *(f"Column {header!r}: {meaning}" for header, meaning in findings.columns.items()),
            *(f"{name}: {fact}" for name, fact in facts.items() if fact),
            *(f"Note: {note}" for note in findings.notes),
            *(f"Bad row {bad.row}: {bad.cause}" for bad in findings.bad_rows),
        ]
    )


def _describe_immunity(found: "Immunity") -> str:
    sweep = ["frequency_ghz"]
    sweep += [n for n in ("polarisation", "modulation") if any(getattr(s, n) for s in found.steps)]
    measured = "field_v_per_m", "effect", "peak_error_m", "lost_pct", "ghost_pct", "note"
    steps = [step for step in found.steps if step.effect != "negligible"]
    verdict = "Give --required-v-per-m for a verdict."
    if found.verdict:
        verdict = f"Verdict at {found.required_v_per_m:g} V/m: {found.verdict}"
    return "\n".join(
        [
            f"{len(steps)} of {len(found.steps)} steps had an effect or could not be scored.",
            *([tabulate(steps, [*sweep, *measured])] if steps else []),
            "",
            tabulate(found.thresholds, [*sweep, "immune_v_per_m", "threshold_v_per_m", "verdict"]),
            *(f"Note: {note}" for note in found.notes),
            verdict,
        ]
    )


def report(
    session: Session, dataset_id: str, out: options.OutFile, limits: ImmunityOptions
) -> None:
    """Report a campaign's findings, curves and any verdict."""
    session.saved(session.client.reports.dataset(dataset_id, out, **limits))


def show_susceptibility(
    session: Session,
    dataset_id: str,
    limits: ImmunityOptions,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A PNG to draw, or a LiDAR's steps as .csv.")
    ] = None,
) -> None:
    """Show a link's lock-loss JSR, or a LiDAR's measured verdict."""
    if any(limits.values()) or session.client.datasets.get(dataset_id).kind == "lidar":
        immunity = session.client.datasets.immunity(dataset_id, save_to=out, **limits)
        saved = f"\nSaved {out}" if out else ""
        session.show(immunity, _describe_immunity(immunity) + saved)
        return
    found = session.client.datasets.susceptibility(dataset_id, save_to=out)
    level = "JSR (dB)" if found.quantity == "jsr_db" else "power (dBm)"
    lines = []
    for setting, curves in (
        ("offset", found.against_offset),
        ("bandwidth", found.against_bandwidth),
    ):
        for curve in curves:
            title = curve.interference
            if span_hz := curve.offset_range_hz:
                title += f", {span_hz[0] / 1e6:.3g} to {span_hz[1] / 1e6:.3g} MHz off centre"
            lines += [title, f"{setting + ' (MHz)':>17}{'lock-loss ' + level:>23}{'sweeps':>8}"]
            points = zip(curve.frequency_hz, curve.lock_loss_level, curve.sweep_count, strict=True)
            lines += [f"{hz / 1e6:17.3f}{db:23.1f}{count:8}" for hz, db, count in points]
    lines += [f"Note: {note}" for note in found.notes]
    if out:
        lines.append(f"Saved {out}")
    session.show(found, "\n".join(lines))


def list_datasets(session: Session, filters: KindFilters, limit: options.Limit = 50) -> None:
    """List datasets."""
    found = session.client.datasets.list(**filters)
    session.table(found, ("id", "created_at", "kind", "row_count", "name"), limit)


def show_dataset(session: Session, dataset_id: str) -> None:
    """Show how a dataset was read."""
    dataset = session.client.datasets.get(dataset_id)
    session.show(dataset, f"{dataset.name} ({dataset.kind})\n{_describe(dataset.findings)}")
