"""The commands that LiDAR records and tables share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from emigauge.cli import options
from emigauge.cli.arguments import pairs, results_file, settings_from
from emigauge.cli.output import tabulate
from emigauge.cli.parser import Command
from emigauge.cli.session import Session
from emigauge.options import ComparisonOptions


def commands(kind: Literal["lidar", "table"]) -> dict[str, Command]:
    def batch(
        session: Session,
        source: options.ExistingFile,
        model: options.Model,
        out: options.Results = None,
        columns: options.Columns = None,
    ) -> None:
        """Predict for every row of a CSV, TSV or XLSX table."""
        out = results_file(out, source)
        calls = getattr(session.client, kind)
        result = calls.predict_batch(model, source, save_to=out, columns=pairs(columns))
        classes = "".join(f"{count} {name}, " for name, count in result.class_counts.items())
        session.show(
            result,
            f"{result.row_count} rows: {classes}{result.error_count} errors. "
            f"{result.outside_count} lie outside the tested range. See {out}",
        )
        if result.error_count:
            raise typer.Exit(1)

    def compare(
        session: Session,
        dataset_id: str,
        fit: ComparisonOptions,
        out: Annotated[Path | None, typer.Option(help="A folder for table and figures.")] = None,
        settings: options.Settings = None,
    ) -> None:
        """Compare the paper's seven learners and the stack on one split."""
        fit["settings"] = settings_from(settings)
        result = getattr(session.client, kind).compare_learners(dataset_id, save_to=out, **fit)
        shown = ("learner", "accuracy", "kappa", "hamming_loss", "fit_cpu_s", "note")
        session.show(result, tabulate(result.learners, shown))

    return {"batch": batch, "compare": compare}


def predict_row(
    session: Session,
    values: Annotated[list[str], typer.Argument(metavar="HEADER=NUMBER...")],
    model: options.Model,
) -> None:
    """Predict the label of one row."""
    answer = session.client.table.predict(model, [pairs(values)])
    (found,) = answer.predictions
    text = f"{found.label} (probability {found.probabilities[found.label]:.2f})"
    if not found.in_tested_range:
        text += f"; outside the range of the training rows: {', '.join(found.outside_tested_range)}"
    session.show(answer, text)
