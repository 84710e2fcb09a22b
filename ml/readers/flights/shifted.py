"""Rows whose cells no longer stand under their headers.

A handset writes its header once. When a sensor is found or deleted later, its rows grow or shrink
at that sensor's place, and every cell after it moves.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ml.flight.track import Floats
from ml.readers.table.layout import Table

_MOST_WIDTHS = 20


def realigned(table: Table) -> Table:
    """Each odd width's cells move back, from the place where they then look most as they did."""
    positions = list(table.headers)
    cells = pl.DataFrame({str(p): table.cells[p] for p in positions})
    # A spreadsheet pads short rows, and Ethos ends each row with a comma.
    ends = (pl.col(str(p)).is_not_null() * (n + 1) for n, p in enumerate(positions))
    filled = cells.select(pl.max_horizontal(ends)).to_series().to_numpy()
    commas = np.clip(table.widths[0] - table.ends[0], 0, 1)
    widths = np.where(table.overfull, table.widths - commas, filled)
    usual = min(widths[0], len(positions))
    odd, counts = np.unique(widths[widths != usual], return_counts=True)
    # Under a header that was written again, rows only grow after the link's own sensors.
    if not len(odd) or np.ptp(table.ends) or usual not in widths:
        return replace(table, overfull=np.zeros_like(table.overfull))
    numbers = cells.select(pl.all().str.extract(r"^(-?\d+)").cast(pl.Float64, strict=False))
    before, count = _typical(numbers.filter(widths == usual)), len(positions)
    columns, mended = dict(table.cells), table.widths.copy()
    for width in odd[counts > 1][:_MOST_WIDTHS].tolist():
        rows, grown = widths == width, width - usual
        now = np.r_[_typical(numbers.filter(rows)), np.nan]
        # For each place of the change, the cell that each header then has, or `count` for none.
        places, own = np.arange(usual + min(grown, 0) + 1)[:, None], np.arange(count)
        sources = np.where(own < places, own, own + grown)
        sources[((own >= places) & (sources < places)) | (sources >= count)] = count
        unlike = np.abs(now[sources] - before) / (np.abs(now[sources]) + np.abs(before) + 1)
        unlike = np.where(np.isnan(unlike), np.isnan(now[sources]) != np.isnan(before), unlike)
        cost = np.where(sources == count, 0, unlike).sum(axis=1)
        best = sources[len(cost) - 1 - np.argmin(cost[::-1])]
        for position, source in zip(positions, best.tolist(), strict=True):
            moved = table.cells[positions[source % count]]
            moved = moved.clear(len(moved)) if source == count else moved
            columns[position] = moved.zip_with(pl.Series(rows), columns[position])
        mended[rows] = table.ends[0]
        if ((best == own) | (best == count)).all() and grown < 0:
            continue
        table.notes.append(
            f"From row {table.rows[rows][0]}, {rows.sum():,} rows have {width} cells in place of "
            f"{usual}, as when a sensor is found or deleted. They were matched to their headers."
        )
    return replace(table, cells=columns, widths=mended, overfull=np.zeros_like(table.overfull))


def _typical(numbers: pl.DataFrame) -> Floats:
    return numbers.median().to_numpy()[0].astype(float)
