"""Where the table lies in a grid: its header, its units and its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.errors import InputError, LimitError
from ml.readers.table.columns import letter, split_unit
from ml.readers.table.grid import EMPTY, HEADER_SEARCH_ROWS, Grid, HeaderScore, check_size
from ml.readers.table.units import find_unit

MAX_REPEATED_HEADER_CELLS = 100_000

_MAX_HEADER_CHARACTERS = 255
_MAX_SUMMARY_ROWS = 3
_MIN_HEADER_FILL = 0.75  # of the cells that a usual row fills
_NUMBER = re.compile(r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?")
_SUMMARY = r"(?i)^(grand total|totals?|sum|summe|mean|average):?$"


@dataclass(frozen=True)
class Table:
    """Columns are keyed by their position in the sheet."""

    headers: dict[int, str]
    cells: dict[int, pl.Series]
    rows: NDArray[np.int64]
    widths: NDArray[np.int64]
    ends: NDArray[np.int64]  # the width of the header that each row stands under
    overfull: NDArray[np.bool_]
    notes: list[str]


def find_table(grids: Sequence[Grid], score: HeaderScore) -> Table:
    """The sheet and the row that show the most wanted headers."""
    found = [(*_header_row(grid.top(), score), grid) for grid in grids if grid.cells.width]
    if not found:
        raise InputError(EMPTY)
    best, row, grid = max(found, key=lambda entry: (entry[0], entry[2].cells.height))
    rivals = [g.sheet for known, at, g in found if known == best and g.cells.height > at + 1]
    if best and len(rivals) > 1:
        raise InputError(
            f"The sheets {' and '.join(map(repr, rivals[:5]))} each hold such a table. "
            "Join them into one sheet, or save the one that you mean as CSV."
        )
    notes = [*grid.notes, *([f"The sheet {grid.sheet!r} was read."] if len(found) > 1 else [])]
    return _table(grid, row, notes)


def _header_row(top: list[list[str]], score: HeaderScore) -> tuple[int, int]:
    filled = [sum(map(bool, row)) for row in top]
    usual = np.median([count for count in filled if count] or [0])
    # Among equals, the first row that is about as full as the data below it.
    ranks = [
        (score(row), min(count, _MIN_HEADER_FILL * usual))
        for row, count in zip(top, filled, strict=True)
    ]
    best = max(ranks, default=(0, 0))
    return best[0], ranks.index(best) if ranks else 0


def _table(grid: Grid, header_row: int, notes: list[str]) -> Table:
    cells = grid.cells
    first = pl.coalesce(pl.all())
    filled = pl.sum_horizontal(pl.all().is_not_null())
    header = [cell for cell in cells.row(header_row) if cell]
    if not header:
        raise InputError(
            f"No header was found in the first {HEADER_SEARCH_ROWS} rows. Put one above the data."
        )
    kinds = cells.select(
        blank=filled == 0,
        comment=(filled == 1) & first.str.contains("^(#|```)"),
        summary=first.str.contains(_SUMMARY),
        # Loggers write the header again when they restart, at times with other columns.
        header=(first == header[0]) & (pl.sum_horizontal(pl.all().is_in(header)) > 1),
    ).fill_null(False)
    blank, comment, summary, repeated = (kind.to_numpy().copy() for kind in kinds)
    repeated[: header_row + 1] = False
    if repeated.sum() * max(cells.width, 50) > MAX_REPEATED_HEADER_CELLS:
        raise LimitError(f"The header is repeated {repeated.sum():,} times. Keep only one.")
    starts = [header_row, *map(int, np.flatnonzero(repeated))]
    keep = ~(blank | comment | repeated)
    keep[: header_row + 1] = False
    if (~blank[:header_row]).any():
        notes.append(f"The header is row {header_row + 1}, and the rows above it were skipped.")
    if comments := int(comment[header_row + 1 :].sum()):
        notes.append(f"Rows that hold only a comment were skipped: {comments}.")
    if len(starts) > 1:
        notes.append(f"The header is repeated, first in row {starts[1] + 1}.")
    for last in np.flatnonzero(keep)[:0:-1]:
        # A word that starts many rows, such as `average`, is a value.
        if not summary[last] or summary.sum() > _MAX_SUMMARY_ROWS:
            break
        keep[last] = False
        notes.append(f"Row {last + 1} sums up the others, and was skipped.")

    positions: dict[tuple[str, int], int] = {}
    parts = []
    for start, stop in pairwise([*starts, cells.height]):
        names = _names(cells, start, keep, notes)
        rows = np.flatnonzero(keep[start:stop]) + start
        parts.append(_part(grid, names, start, rows, positions))
        check_size(cells.height, len(positions))
    joined = pl.concat(parts, how="diagonal")
    if not joined.height:
        raise InputError(
            "The table has a header and no rows. Export it again with its data.", code="no_rows"
        )
    check_size(joined.height + HEADER_SEARCH_ROWS)
    return Table(
        {position: name for (name, _), position in positions.items()},
        {position: joined[str(position)] for position in positions.values()},
        joined["row"].to_numpy(),
        joined["width"].to_numpy(),
        joined["end"].to_numpy(),
        joined["overfull"].to_numpy(),
        notes,
    )


def _names(cells: pl.DataFrame, row: int, keep: NDArray[np.bool_], notes: list[str]) -> list[str]:
    """A header row's names. A row of units below it joins them, and leaves `keep`."""
    names = [" ".join((cell or "")[:_MAX_HEADER_CHARACTERS].split()) for cell in cells.row(row)]
    if row + 1 >= cells.height or not keep[row + 1]:
        return names
    below = [(cell or "")[:_MAX_HEADER_CHARACTERS] for cell in cells.row(row + 1)]
    units = [cell.strip("()[] -\u2013") for cell in below]
    stated = [(cell, unit) for cell, unit in zip(below, units, strict=True) if cell]
    unit_like = sum(cell != unit or find_unit(unit) is not None for cell, unit in stated)
    if any(_NUMBER.match(unit) for unit in units) or 2 * unit_like <= len(stated):
        return names
    keep[row + 1] = False
    notes.append(f"Row {row + 2} was read as units.")
    return [
        f"{name} ({unit})" if name and unit and not split_unit(name)[1] else name
        for name, unit in zip(names, units, strict=True)
    ]


def _part(
    grid: Grid,
    names: list[str],
    header_row: int,
    rows: NDArray[np.int64],
    positions: dict[tuple[str, int], int],
) -> pl.DataFrame:
    """The rows under one header, with columns at the position where their name first stood."""
    body = grid.cells[rows]
    end = int(grid.widths[header_row])
    named_end = max(index for index, name in enumerate(names) if name) + 1
    columns: dict[str, pl.Series | NDArray[np.generic]] = {}
    seen: dict[str, int] = {}
    for index, name in enumerate(names[:end]):
        cells = body.to_series(index)
        if name or cells.count():
            name = name or f"column {letter(index)}"
            seen[name] = seen.get(name, 0) + 1
            free = max(index, next(reversed(positions.values()), -1) + 1)
            columns[str(positions.setdefault((name, seen[name]), free))] = cells
    overfull = np.zeros(len(rows), bool)
    for index in range(end, body.width):
        overfull |= body.to_series(index).is_not_null().to_numpy()
    # A stray separator may push nothing out of a row but the empty cell of a last, sparse column.
    last, widths = body.to_series(end - 1), grid.widths[rows]
    if 2 * last.null_count() > len(rows):
        overfull |= last.is_not_null().to_numpy() & (widths > max(end, np.median(widths)))
    return pl.DataFrame(
        columns
        | {
            "row": rows + 1,
            "width": widths,
            "end": np.full(len(rows), named_end),
            "overfull": overfull,
        }
    )
