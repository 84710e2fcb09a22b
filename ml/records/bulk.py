"""Predictions for a whole table, written as another."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from ml.csv_export import as_text, write_csv
from ml.family import Json, Progress
from ml.readers.table import Records
from ml.records.types import Answers, Floats, RecordModel

_CHUNK_ROWS = 20_000
_ERRORS = ("predicted_error_m", "predicted_error_low_m", "predicted_error_high_m")


def _header(answers: Answers) -> list[str]:
    return [
        *answers.columns,
        answers.key,
        *(f"probability {name}" for name in answers.classes),
        *(() if answers.error_m is None else _ERRORS),
        "outside_tested_range",
    ]


def _columns(inputs: Floats, answers: Answers) -> list[pl.Series]:
    """The columns that stand under `_header`."""
    errors = () if answers.error_m is None else answers.error_m.round(5).T
    figures = *answers.probabilities.round(6).T, *errors
    outside: list[str | None] = [None] * len(inputs)
    for row in np.flatnonzero(answers.outside.any(1)).tolist():
        outside[row] = as_text(", ".join(compress(answers.columns, answers.outside[row])))
    return [
        *map(pl.Series, inputs.T),
        pl.Series([as_text(name) for name in answers.verdicts]).gather(answers.labels),
        *(pl.Series(column, nan_to_null=True) for column in figures),
        pl.Series(outside, dtype=pl.String),
    ]


def _append(path: Path, columns: Sequence[pl.Series]) -> None:
    """Polars writes numbers ten times as fast as `csv`, which is slower than the model."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    with path.open("ab") as file:
        frame.write_csv(file, include_header=False, line_terminator="\r\n")


def write_answers(path: Path, inputs: Floats, answers: Answers) -> None:
    write_csv(path, _header(answers), [])
    _append(path, _columns(inputs, answers))


def predict_table(model: RecordModel, records: Records, target: Path, progress: Progress) -> Json:
    """Write a row for each of the table's, and count them. A bad row gets its cause, no class."""
    good, counts, outside_count = records.good, Counter[str](), 0
    for start in range(0, len(records), _CHUNK_ROWS):
        progress(start / len(records), "predicting")
        some = slice(start, start + _CHUNK_ROWS)
        is_good = good[some]
        inputs = np.column_stack([records[name][some] for name in model.columns])[is_good]
        answers = model.predict(inputs)
        counts.update(answers.counts())
        outside_count += int(answers.outside.any(1).sum())

        bad = np.flatnonzero(~is_good)
        places = pl.Series(is_good.cumsum() - 1).scatter(bad, None)
        causes = [as_text("; ".join(records.causes[start + row])) for row in bad.tolist()]
        error = pl.repeat(None, len(is_good), dtype=pl.String, eager=True).scatter(bad, causes)
        answered = (column.gather(places) for column in _columns(inputs, answers))
        if start == 0:
            write_csv(target, ["row", *_header(answers), "error"], [])
        _append(target, [pl.Series(records.rows[some]), *answered, error])
    return {
        "row_count": len(records),
        "error_count": len(records.causes),
        "outside_count": outside_count,
        "class_counts": dict(counts),
        "columns": records.columns,
        "notes": records.notes,
    }
