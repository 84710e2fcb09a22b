"""Predictions for a whole table, written as another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from ml.csv_export import as_text, write_csv
from ml.family import Json, Progress
from ml.lidar.effects import Floats
from ml.lidar.models import Answers, LidarModel, TableModel
from ml.lidar.records import INPUT_COLUMNS
from ml.readers.table import Column, Records, read_table
from ml.readers.table.units import key

Model = LidarModel | TableModel

_CHUNK_ROWS = 50_000
_ERRORS = ("predicted_error_m", "predicted_error_low_m", "predicted_error_high_m")


def _texts(cells: pl.Series) -> pl.Series:
    return cells.replace({cell: as_text(cell) for cell in cells.drop_nulls().unique()})


def _columns(model: Model, inputs: Floats, answers: Answers) -> list[pl.Series]:
    """Under `_header`."""
    errors = answers.error_m
    if errors is None:
        errors = np.full(
            (len(inputs), len(_ERRORS) if isinstance(model, LidarModel) else 0), np.nan
        )
    outside: list[str | None] = [None] * len(inputs)
    for row in np.flatnonzero(answers.outside.any(1)).tolist():
        outside[row] = ", ".join(compress(model.columns, answers.outside[row]))
    numbers = (*answers.probabilities.astype(float).round(6).T, *errors.round(5).T)
    return [
        *map(pl.Series, inputs.T),
        pl.Series([as_text(name) for name in model.classes]).gather(answers.labels),
        *(pl.Series(column, nan_to_null=True) for column in numbers),
        _texts(pl.Series(outside, dtype=pl.String)),
    ]


def _header(model: Model) -> list[str]:
    return [
        *model.columns,
        model.key,
        *(f"probability {name}" for name in model.classes),
        *(_ERRORS if isinstance(model, LidarModel) else ()),
        "outside_tested_range",
    ]


def _append(path: Path, columns: Sequence[pl.Series]) -> None:
    """Polars writes numbers ten times as fast as `csv`, which took longer than the model."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    with path.open("ab") as file:
        frame.write_csv(file, include_header=False, line_terminator="\r\n")


def write_answers(path: Path, model: Model, inputs: Floats, answers: Answers) -> None:
    write_csv(path, _header(model), [])
    _append(path, _columns(model, inputs, answers))


def _read(upload: Path, model: Model, mapping: Mapping[str, str]) -> Records:
    if isinstance(model, LidarModel):
        return read_table(upload, INPUT_COLUMNS, mapping)
    # Headers such as `I+` and `I-` differ only in punctuation, so they must match to the letter.
    keys = Counter(map(key, model.columns))
    exact = {name: name for name in model.columns if keys[key(name)] > 1}
    return read_table(upload, [Column(name) for name in model.columns], exact | dict(mapping))


def predict_table(
    model: Model, upload: Path, mapping: Mapping[str, str], target: Path, progress: Progress
) -> Json:
    """Write a row for each of the upload's, and count them. A bad row gets its cause, no class."""
    records = _read(upload, model, mapping)
    good, counts, outside_count = records.good, Counter[str](), 0
    write_csv(target, ["row", *_header(model), "error"], [])
    for start in range(0, len(records), _CHUNK_ROWS):
        progress(start / len(records), "predicting")
        some = slice(start, start + _CHUNK_ROWS)
        is_good = good[some]
        inputs = np.column_stack([records[name][some] for name in model.columns])[is_good]
        columns = [pl.Series([None])] * len(_header(model))
        if len(inputs):
            answers = model.predict(inputs)
            counts.update(answers.counts())
            outside_count += int(answers.outside.any(1).sum())
            columns = _columns(model, inputs, answers)
        bad = np.flatnonzero(~is_good)
        places = pl.Series(is_good.cumsum() - 1).scatter(bad, None)
        causes = [as_text("; ".join(records.causes[start + row])) for row in bad.tolist()]
        error = pl.repeat(None, len(is_good), dtype=pl.String, eager=True).scatter(bad, causes)
        answered = (column.gather(places) for column in columns)
        _append(target, [pl.Series(records.rows[some]), *answered, error])
    return {
        "row_count": len(records),
        "error_count": len(records.causes),
        "outside_count": outside_count,
        "class_counts": dict(counts),
        "columns": records.columns,
        "notes": records.notes,
    }
