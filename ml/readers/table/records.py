"""A table's wanted columns as arrays, with every cell that could not be read."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.family import RejectedRow
from ml.readers.span import Span, on_disk
from ml.readers.table.columns import (
    Column,
    ColumnMatch,
    header_test,
    letter,
    match_headers,
    split_unit,
    unit_refusal,
)
from ml.readers.table.formats import read_grids
from ml.readers.table.layout import Table, find_table
from ml.readers.table.numbers import BLANKS, decimal_marks, parse_numbers
from ml.readers.table.units import find_unit

UNUSED = "not used"

_GUESS_CELLS = 500  # from which a column is taken for numbers or text
# "None" and "NA" are fair names for a class.
_BLANK_TEXT = [blank for blank in BLANKS if blank not in ("none", "na", "null")]
_SPREADSHEET_ERROR = r"^#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|UNCALCULATED!)$"


@dataclass
class Records:
    """Every array has one entry per data row, bad rows included.

    Numbers are float64, NaN where blank or unreadable. Text is an object array of `str`.
    """

    rows: NDArray[np.int64]  # as a spreadsheet numbers them
    values: dict[str, NDArray[Any]] = field(default_factory=dict)  # by meaning
    others: dict[str, NDArray[Any]] = field(default_factory=dict)  # by header, if asked for
    headers: dict[str, str] = field(default_factory=dict)  # meaning -> header
    units: dict[str, str] = field(default_factory=dict)  # meaning -> the unit that it stated
    assumed: set[str] = field(default_factory=set)  # meanings whose unit is stated nowhere
    bounded: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # led by < or >
    columns: dict[str, str] = field(default_factory=dict)  # header -> how it was read, in words
    notes: list[str] = field(default_factory=list)
    causes: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))  # by index

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, meaning: str) -> bool:
        return meaning in self.values

    def __getitem__(self, meaning: str) -> NDArray[Any]:
        return self.values[meaning]

    def numbers(self, meaning: str) -> NDArray[np.float64]:
        """All NaN where the table lacks the column."""
        return self.values.get(meaning, np.full(len(self), np.nan))

    def texts(self, meaning: str) -> NDArray[np.object_]:
        """All empty where the table lacks the column."""
        return self.values.get(meaning, np.full(len(self), "", object))

    def reject(self, where: NDArray[np.bool_], cause: str) -> None:
        """Mark rows as bad, for a reason of the caller's."""
        for index in np.flatnonzero(where).tolist():
            self.causes[index].append(cause)

    def name_rows(self, where: NDArray[np.bool_]) -> str:
        """The subject of a note, such as `7 rows (2, 3, 4, 5, 6, ...)`."""
        rows = self.rows[where]
        listed = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
        return f"{len(rows):,} of the rows ({listed})"

    @property
    def good(self) -> NDArray[np.bool_]:
        good = np.ones(len(self), bool)
        good[list(self.causes)] = False
        return good

    @property
    def bad_rows(self) -> list[RejectedRow]:
        return [
            RejectedRow(int(self.rows[i]), "; ".join(self.causes[i])) for i in sorted(self.causes)
        ]


def read_table(
    source: Path | Span,
    columns: Sequence[Column],
    mapping: Mapping[str, str] | None = None,
    *,
    others: bool = False,
) -> Records:
    """Read CSV, TSV, XLSX, or a zip of one of them. The content decides which, not the name.

    `mapping` takes a meaning to its header, with a unit in brackets where the header has none, or
    to "" to leave the meaning out. `others` also reads the remaining columns: as numbers where
    most of their cells are, and otherwise as text.
    """
    return read_records(open_table(source, columns, mapping), columns, mapping or {}, others=others)


def open_table(
    source: Path | Span, columns: Sequence[Column], mapping: Mapping[str, str] | None = None
) -> Table:
    """The cells as text, for a caller that must see the headers before it picks its columns."""
    is_header = header_test(columns, mapping or {})

    def score(row: Sequence[str]) -> int:
        return sum(map(is_header, set(row)))

    span = on_disk(source) if isinstance(source, Path) else source
    return find_table(read_grids(span, score), score)


def read_records(
    table: Table, columns: Sequence[Column], mapping: Mapping[str, str], *, others: bool = False
) -> Records:
    matches = match_headers(table.headers, columns, mapping)
    names = _unique(table.headers)
    records = Records(table.rows, columns=dict.fromkeys(names.values(), UNUSED), notes=table.notes)
    matched = {match.position for match in matches}
    rest = [_infer_column(table, p, names[p]) for p in names if p not in matched] if others else []
    marks = decimal_marks(table.cells[m.position] for m in matches + rest if not m.column.text)

    for match in matches:
        meaning, header = match.column.meaning, names[match.position]
        records.values[meaning] = _read(table.cells[match.position], match, header, marks, records)
        records.headers[meaning], records.units[meaning] = header, match.unit
    for match in rest:
        header = names[match.position]
        records.others[header] = _read(table.cells[match.position], match, header, marks, records)
        records.columns[header] = "text" if match.column.text else "numbers"
    _check_lengths(table, (match.position for match in matches + rest), records)
    return records


def _unique(headers: Mapping[int, str]) -> dict[int, str]:
    names: dict[str, int] = {}
    for position, header in headers.items():
        header = unicodedata.normalize("NFC", header)
        names[f"{header} {letter(position)}" if header in names else header] = position
    return {position: name for name, position in names.items()}


def _infer_column(table: Table, position: int, header: str) -> ColumnMatch:
    cells = table.cells[position].drop_nulls()
    cells = cells.gather_every(len(cells) // _GUESS_CELLS + 1)
    cells = cells.filter(~cells.str.to_lowercase().is_in(BLANKS))
    column, unit = Column(header, required=False, blank_ok=True), split_unit(header)[1]
    likely = cells.filter(cells.str.contains(r"^\W*\d"))
    numeric = len(likely) and np.isfinite(parse_numbers(likely, column, unit, {"."}).values).sum()
    return ColumnMatch(replace(column, text=bool(2 * numeric <= len(cells))), position, unit)


def _read(
    cells: pl.Series, match: ColumnMatch, header: str, marks: set[str], records: Records
) -> NDArray[Any]:
    column = match.column

    def reject(where: NDArray[np.bool_], faults: str | pl.Series) -> None:
        at = np.flatnonzero(where)
        why = [faults] * len(at) if isinstance(faults, str) else faults.gather(at)
        for index, cell, fault in zip(at.tolist(), cells.gather(at), why, strict=True):
            records.causes[index].append(
                f"{header}: {cell[:60]!r} {fault}" if cell else f"{header} is empty"
            )

    if column.text:
        records.columns[header] = column.meaning
        texts = cells.str.normalize("NFC").str.replace_all(r"\s+", " ")
        blank = texts.str.to_lowercase().is_in(_BLANK_TEXT).fill_null(True).to_numpy()
        reject(blank & (not column.blank_ok), "stands for no value, and one is needed")
        error = texts.str.contains(_SPREADSHEET_ERROR).fill_null(False).to_numpy()
        reject(error, "is a spreadsheet error")
        return np.where(blank, "", texts.to_numpy())

    if column.any_unit and not column.accepts(match.unit):
        match = match._replace(column=(column := replace(column, unit=None)))
    if not column.accepts(match.unit):
        raise unit_refusal(match, header)
    numbers = parse_numbers(cells, column, match.unit, marks)
    if column.needs_unit and not match.unit and numbers.bare:
        raise unit_refusal(match, header)
    if numbers.bare and not match.unit:
        records.assumed.add(column.meaning)
    records.columns[header] = _describe(match, numbers.bare)
    values, faulty = numbers.values, numbers.faults.is_not_null().to_numpy()
    reject(faulty, numbers.faults)
    if not column.blank_ok:
        reject(np.isnan(values) & ~faulty, "stands for no value, and one is needed")
    unit = f" {column.unit}" if column.unit not in (None, "ratio") else ""
    unnamed = ~np.isin(values, list(column.named_values.values()))
    below, above = unnamed & (values < column.low), unnamed & (values > column.high)
    reject(below, f"is below {column.low:g}{unit}")
    reject(above, f"is above {column.high:g}{unit}")
    if column.bounds:
        records.bounded[column.meaning] = numbers.bounded
    return np.where(below | above, np.nan, values)


def _describe(match: ColumnMatch, bare: bool) -> str:
    meaning, target, stated = match.column.meaning, match.column.unit, find_unit(match.unit)
    if target is None or (stated and stated.symbol == target):
        return meaning
    if stated:
        return f"{meaning}, converted from {stated.symbol}"
    if not bare:
        return f"{meaning}, in the unit of each cell"
    return meaning if target == "ratio" else f"{meaning}, taken to be in {target}"


def _check_lengths(table: Table, used: Iterable[int], records: Records) -> None:
    """A row with a cell too many or too few has its values under the wrong headers."""
    short = table.widths < np.minimum(table.ends, max(used, default=-1) + 1)
    for index in np.flatnonzero(short | table.overfull).tolist():
        cure = "it may be cut short" if short[index] else "a cell may hold an unquoted separator"
        records.causes[index] = [
            f"the row has {table.widths[index]} cells and the header {table.ends[index]}: {cure}"
        ]
