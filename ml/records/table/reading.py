"""Reads any labelled numeric table, and decides which of its columns are fair features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.errors import InputError, LimitError
from ml.family import ReadOptions, ReadReport
from ml.readers.table import Column, Records, read_table
from ml.readers.table.columns import split_unit
from ml.readers.table.layout import Table
from ml.readers.table.records import open_table, read_records
from ml.readers.table.units import find_unit, key, words
from ml.records.distinct import numbered, repeated_rows
from ml.records.examples import LabelledRows
from ml.records.table.dataset import TableDataset, class_key
from ml.records.types import Floats, Ints

MAX_CLASSES = 64
MAX_FEATURES = 500
MAX_LABEL_LENGTH = 200
_TOO_WIDE = f"The table has over {MAX_FEATURES} numeric columns. Keep fewer."
_LARGEST = 1e100  # whose square is still a number

_ID_NAMES = {"", "index", "idx", "row", "no", "nr", "serial", "uuid", "run", "trace", "unnamed0"}
_ID_ENDINGS = {"id", "uuid"}
_CLOCKS = {"time", "timestamp", "t", "epoch", "date", "datetime"}
# A sweep of one of these rises in whole steps, as an id does.
_QUANTITIES = {
    *("frequency", "freq", "offset", "bandwidth", "field", "power", "level", "amplitude", "gain"),
    *("voltage", "current", "distance", "range", "angle", "height", "altitude", "temperature"),
}
_SCREENED_ROWS = 4000
_SUSPICIOUS_SKILL = 0.95


def _why_no_feature(header: str, values: NDArray[Any]) -> str | None:
    parts = words(header)
    is_named_id = key(header) in _ID_NAMES or parts[-1] in _ID_ENDINGS
    if values.dtype.kind != "f":
        return "an id, by its name" if is_named_id else "text or empty"
    values = values[~np.isnan(values)]
    is_whole = (values % 1 == 0).all()
    if is_named_id and is_whole:
        return "an id, by its name"
    distinct = np.unique(values)
    if len(distinct) < 2:
        return "the same in every row"
    steps = np.diff(values)
    if key(split_unit(header)[0]) in _CLOCKS and (steps >= 0).all():
        return "a clock"
    has_unit = split_unit(header)[1] or (len(parts) > 1 and find_unit(parts[-1]))
    if is_whole and not has_unit and _QUANTITIES.isdisjoint(parts):
        is_dense = np.ptp(distinct) < 2 * len(distinct)
        is_serial = len(distinct) == len(values) and (is_dense or (steps > 0).all())
        if is_serial or (steps == 1).mean() > 0.9:  # a counter may start again in each class
            return "an id, since it numbers the rows"
    return None


def _is_copy(values: NDArray[Any], labels: Ints) -> bool:
    """Whether the column is the label in another spelling or numbering."""
    codes = numbered(values)
    count = labels.max() + 1
    return codes.max() + 1 == count == len(np.unique(codes * count + labels))


def _skill_alone(values: Floats, labels: Ints) -> float:
    """The share of a constant guess's mistakes that a small tree on one column avoids."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.random.default_rng(0).permutation(len(values))[:_SCREENED_ROWS]
    ranks = np.unique(values[rows], return_inverse=True)[1][:, None]
    truth = labels[rows]
    tree = DecisionTreeClassifier(max_leaf_nodes=2 * int(labels.max() + 1), random_state=0)
    mistakes = (tree.fit(ranks[::2], truth[::2]).predict(ranks[1::2]) != truth[1::2]).sum()
    guessed = len(truth[1::2]) - np.bincount(truth[1::2]).max()
    return float(1 - mistakes / guessed) if guessed >= 10 else 0.0


def _classes(records: Records) -> tuple[list[str], Ints]:
    header, spellings = records.headers["label"], Counter(records["label"][records.good].tolist())
    usual = {class_key(name): name for name, _ in reversed(spellings.most_common())}
    if not 2 <= len(usual) <= MAX_CLASSES:
        raise InputError(
            f"The label column {header!r} has {len(usual):,} different values, and a model needs "
            f"2 to {MAX_CLASSES} classes. Set label_column to the column that names the class.",
            code="not_classes",
        )
    classes = sorted(usual.values())
    codes = {name: classes.index(usual[class_key(name)]) for name in spellings}
    records.notes += [
        f"The label {name!r} was read as {classes[code]!r}."
        for name, code in codes.items()
        if name != classes[code]
    ][:20]
    return classes, np.array([codes.get(name, 0) for name in records["label"]])


def _roles(choices: Mapping[str, str], headers: Sequence[str]) -> dict[str, str]:
    """The user's `HEADER=ignore` and `HEADER=feature`, by the table's own spelling."""
    roles = {}
    for name, role in choices.items():
        found = [h for h in headers if h == name] or [h for h in headers if key(h) == key(name)]
        if len(found) != 1 or role not in ("ignore", "feature"):
            raise InputError(
                f"The column choice {name}={role} is not understood. Write HEADER=ignore or "
                f"HEADER=feature, with one of: {', '.join(headers[:30])}."
            )
        roles[found[0]] = role
    return roles


def _why_left_out(header: str, values: NDArray[Any], role: str | None) -> str | None:
    if role == "feature" and values.dtype.kind == "f":
        return None
    return "as asked" if role == "ignore" else _why_no_feature(header, values)


def _drop_cell_errors(records: Records, headers: Sequence[str]) -> None:
    """An unreadable cell in a column that is left out makes no bad row."""
    starts = tuple(f"{header}: " for header in headers)
    for index, causes in list(records.causes.items()):
        causes[:] = [cause for cause in causes if not cause.startswith(starts)]
        if not causes:
            del records.causes[index]


def _refuse_copies(records: Records, roles: Mapping[str, str], labels: Ints) -> None:
    for header, values in records.others.items():
        if header not in roles and _is_copy(values, labels):
            raise InputError(
                f"The column {header!r} is a copy of the label {records.headers['label']!r}, so a "
                f"model would learn nothing else. Delete it, or map it: {header}=ignore.",
                code="label_copy",
            )


def _choose_features(records: Records, reasons: Mapping[str, str | None]) -> list[str]:
    records.columns |= {h: f"left out: {why}" if why else "feature" for h, why in reasons.items()}
    chosen = [header for header, why in reasons.items() if why is None]
    if not chosen:
        listed = "; ".join(f"{h}: {records.columns[h]}" for h in list(records.others)[:20])
        raise InputError(
            f"The table has no numeric column to learn from ({listed or 'only the label'}). "
            "Add measurements, or map a column that was left out: HEADER=feature.",
            code="no_features",
        )
    if len(chosen) > MAX_FEATURES:
        raise LimitError(_TOO_WIDE)
    return chosen


def _refuse_plainly_too_wide(table: Table, spare_columns: int) -> None:
    """Plain numbers are counted in a fraction of the time that reading every column takes."""
    room = MAX_FEATURES + spare_columns
    for position, header in table.headers.items() if len(table.headers) > room else ():
        cells = table.cells[position].str.replace(",", ".", literal=True)
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        room -= bool(np.isfinite(values).all() and not _why_no_feature(header, values))
        if room < 0:
            raise LimitError(_TOO_WIDE)


def read_dataset(upload: Path, options: ReadOptions, into: Path) -> ReadReport:
    if not options.label_column:
        raise InputError(
            "A table needs label_column: the header of the column that names each row's class."
        )
    label, mapping = Column("label", text=True), {"label": options.label_column}
    table = open_table(upload, [label], mapping)
    _refuse_plainly_too_wide(table, spare_columns=1 + len(options.columns))
    records = read_records(table, [label], mapping, others=True)
    roles = _roles(options.columns, list(records.others))
    reasons = {
        header: _why_left_out(header, values, roles.get(header))
        for header, values in records.others.items()
    }
    _drop_cell_errors(records, [header for header, why in reasons.items() if why])
    is_long = np.array([len(name) > MAX_LABEL_LENGTH for name in records["label"]])
    records.reject(is_long, f"the label has over {MAX_LABEL_LENGTH} characters: shorten it")
    if records.causes:
        return ReadReport(len(records), records.columns, {}, "", bad_rows=records.bad_rows)
    classes, labels = _classes(records)
    _refuse_copies(records, roles, labels)
    columns = _choose_features(records, reasons)
    features = np.column_stack([records.others[header] for header in columns])
    for header, values in zip(columns, features.T, strict=True):
        records.reject(np.isnan(values), f"{header} is empty: fill it in, or map {header}=ignore")
        records.reject(np.abs(values) > _LARGEST, f"{header} is beyond {_LARGEST:g}")
        if (skill := _skill_alone(values, labels)) >= _SUSPICIOUS_SKILL:
            records.notes.append(
                f"The column {header!r} predicts the label suspiciously well: alone, it avoids "
                f"{skill:.1%} of a constant guess's mistakes. If it was derived from the label, "
                f"or is unknown when you predict, map it: {header}=ignore."
            )
    TableDataset(columns, LabelledRows(features, labels, tuple(classes))).save(into)
    return ReadReport(
        row_count=len(records),
        columns=records.columns,
        class_counts=dict(zip(classes, np.bincount(labels).tolist(), strict=True)),
        split_basis="random rows of each class",
        duplicate_rows=records.rows[repeated_rows([*features.T, labels])].tolist(),
        bad_rows=records.bad_rows,
        notes=records.notes,
    )


def read_inputs(upload: Path, columns: Sequence[str], mapping: Mapping[str, str]) -> Records:
    # Headers such as `I+` and `I-` differ only in punctuation, so they must match to the letter.
    keys = Counter(map(key, columns))
    exact = {name: name for name in columns if keys[key(name)] > 1}
    return read_table(upload, [Column(name) for name in columns], exact | dict(mapping))
