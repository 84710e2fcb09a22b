"""Rows whose cells no longer stand under their headers.

A handset writes its header once. When a sensor is found or deleted later, its rows grow or shrink
at that sensor's place, and every cell after it moves.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.flight.track import Floats
from ml.readers.table.columns import split_unit
from ml.readers.table.layout import Table
from ml.readers.table.units import key

HANDSET_BATTERY = "txbat"  # with which EdgeTX and OpenTX end every row
_MOST_WIDTHS = 20


def sensor_name(header: str) -> str:
    return key(split_unit(header)[0])


def realigned(table: Table) -> tuple[Table, NDArray[np.bool_]]:
    """The table with such cells moved back, and the rows in which that cannot be done."""
    positions, names = list(table.headers), list(map(sensor_name, table.headers.values()))
    mended = replace(table, cells=dict(table.cells), overfull=np.zeros_like(table.overfull))
    misplaced = np.zeros(len(table.rows), bool)
    # Under a header that was written again, rows only grow after the link's own sensors.
    if np.ptp(table.ends):
        return mended, misplaced
    filled = np.array([table.cells[p].is_not_null() for p in positions])
    if HANDSET_BATTERY in names[:-1] and filled[names.index(HANDSET_BATTERY) + 1, 0]:
        # The user has added columns, or put them in another order.
        count = names.index(HANDSET_BATTERY) + 1
        positions, filled = positions[:count], filled[:count]
        if "time" not in names[:2] or any("rss" in name for name in names[count:]):
            return mended, filled[-1, 0] & ~filled[-1]
    # A spreadsheet pads short rows, and Ethos ends each row with a comma.
    commas = np.clip(table.widths[0] - table.ends[0], 0, 1)
    widths = np.where(table.overfull, table.widths - commas, len(filled) - filled[::-1].argmax(0))
    usual = min(table.ends[0] if table.ends[0] in widths else widths[0], len(positions))
    odd, counts = np.unique(widths[widths != usual], return_counts=True)
    if not len(odd) or usual not in widths:
        return mended, misplaced

    cells = pl.DataFrame({str(p): table.cells[p] for p in positions})
    numbers = cells.select(pl.all().str.extract(r"^(-?\d+)").cast(pl.Float64, strict=False))
    before, whole = _medians(numbers.filter(widths == usual)), table.widths.copy()
    for width in odd[counts > 1][:_MOST_WIDTHS].tolist():
        rows = widths == width
        sources = _sources(before, _medians(numbers.filter(rows)), usual, width - usual)
        for position, source in zip(positions, sources, strict=True):
            moved = cells.to_series(source) if source >= 0 else cells.to_series().clear(len(cells))
            mended.cells[position] = moved.zip_with(pl.Series(rows), mended.cells[position])
        whole[rows] = table.ends[0]
        if width > usual or any(source not in (own, -1) for own, source in enumerate(sources)):
            table.notes.append(
                f"From row {table.rows[rows][0]}, {rows.sum():,} rows have {width} cells in place "
                f"of {usual}, as when a sensor is found or deleted. They were matched to their "
                "headers."
            )
    return replace(mended, widths=whole), misplaced


def _sources(before: Floats, now: Floats, usual: int, grown: int) -> list[int]:
    """The cell that each header has now, or -1 for none.

    Every place of the change is tried, and that wins after which the cells look most as they did.
    """
    places, own = np.arange(usual + min(grown, 0), -1, -1)[:, None], np.arange(len(before))
    sources = np.where(own < places, own, own + grown)
    sources[((own >= places) & (sources < places)) | (sources >= len(before))] = -1
    unlike = np.abs(now[sources] - before) / (np.abs(now[sources]) + np.abs(before) + 1)
    unlike = np.where(np.isnan(unlike), np.isnan(now[sources]) != np.isnan(before), unlike)
    return sources[np.where(sources < 0, 0, unlike).sum(axis=1).argmin()].tolist()


def _medians(numbers: pl.DataFrame) -> Floats:
    return numbers.median().to_numpy()[0].astype(float)
