"""Finds equal cells and rows in a table that is being read."""

from collections.abc import Iterable
from typing import Any

import polars as pl
from numpy.typing import NDArray

from ml.records.types import Ints, Mask


def numbered(values: NDArray[Any]) -> Ints:
    """Equal values get one number, from 0. NumPy would first pad every text to the longest."""
    return pl.Series(values).rank("dense").to_numpy().astype(int) - 1


def repeated_rows(columns: Iterable[NDArray[Any]]) -> Mask:
    """Which rows equal an earlier one."""
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return ~frame.to_struct().is_first_distinct().to_numpy()
