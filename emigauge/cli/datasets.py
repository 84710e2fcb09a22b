from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.arguments import pairs
from emigauge.cli.groups import delete, listing, root, show
from emigauge.cli.session import Session, remote

if TYPE_CHECKING:
    from emigauge.schemas.datasets import Findings


@root.command("import")
@remote
def import_dataset(
    session: Session,
    source: options.ExistingPath,
    kind: Annotated[Literal["link", "lidar", "table"], typer.Option(help="Of data.")] = "link",
    name: Annotated[str | None, typer.Option(help="By default, the source's name.")] = None,
    label_column: Annotated[str | None, typer.Option(help="Of a table: what to predict.")] = None,
    columns: options.Columns = None,
    datatype: options.Datatype = None,
    sample_rate_hz: options.SampleRate = None,
    swap_iq: options.SwapIq = False,
    trust_datatype: options.TrustDatatype = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and store nothing.")] = False,
    only_id: options.OnlyId = False,
) -> None:
    """Import a dataset from a folder, a zip or a table."""
    imported = session.client.datasets.create(
        source,
        kind,
        name=name,
        label_column=label_column,
        columns=pairs(columns),
        datatype=datatype,
        sample_rate_hz=sample_rate_hz,
        swap_iq=swap_iq,
        trust_datatype=trust_datatype,
        dry_run=dry_run,
    )
    verdict = "Dry run: nothing was stored." if dry_run else f"Dataset {imported.dataset_id}"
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


@root.command("susceptibility")
@remote
def show_susceptibility(
    session: Session,
    dataset_id: str,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="A PNG to draw.")] = None,
) -> None:
    """Show at what JSR a campaign's link lost lock."""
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


@listing.command("datasets")
@remote
def list_datasets(session: Session, kind: options.Kind = None, limit: options.Limit = 50) -> None:
    """List datasets."""
    found = session.client.datasets.list(kind=kind)
    session.table(found, ("id", "created_at", "kind", "row_count", "name"), limit)


@show.command("dataset")
@remote
def show_dataset(session: Session, dataset_id: str) -> None:
    """Show how a dataset was read."""
    dataset = session.client.datasets.get(dataset_id)
    session.show(dataset, f"{dataset.name} ({dataset.kind})\n{_describe(dataset.findings)}")


@delete.command("dataset")
@remote
def delete_dataset(session: Session, dataset_id: str) -> None:
    """Delete a dataset."""
    session.client.datasets.delete(dataset_id)
