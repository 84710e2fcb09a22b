"""A file's cells as text, where they stand, before anything is known of their meaning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.errors import LimitError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_TABLE_BYTES = 512 << 20
HEADER_SEARCH_ROWS = 100
EMPTY = "The table is empty. Export it again."

HeaderScore = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Grid:
    """Row 0 of `cells` is a spreadsheet's row 1. Cells are stripped, and null where empty."""

    cells: pl.DataFrame
    widths: NDArray[np.int64]  # how many cells each row has in the file, empty ones included
    sheet: str = ""
    notes: tuple[str, ...] = ()

    def top(self) -> list[list[str]]:
        return [[cell or "" for cell in row] for row in self.cells.head(HEADER_SEARCH_ROWS).rows()]


def check_size(rows: int = 0, columns: int = 0, size: int = 0, cells: int = 0) -> None:
    """`rows` counts those of a grid, which has room for titles and a header."""
    for count, limit, what in (
        (size >> 20, MAX_TABLE_BYTES >> 20, "MiB"),
        (rows - HEADER_SEARCH_ROWS, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells or rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise LimitError(f"The table has over {limit:,} {what}. Send it in parts.")


def stripped(cell: pl.Expr) -> pl.Expr:
    text = cell.str.strip_chars()
    return pl.when(text != "").then(text)
