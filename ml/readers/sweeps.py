"""Reads the CSV of `hackrf_sweep` and `rtl_power`, in bounded memory.

A row holds a date, a time, the lowest and highest frequency of one tuning, the bin width, a count
of samples, and a level in dB for each bin. Rows come in any order of frequency.
"""

import io
import re
from array import array
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from math import isclose, nan

import numpy as np

from ml.capture import Reals
from ml.errors import InputError, LimitError
from ml.readers.span import Span
from ml.readers.text import decode_start

MOST_BINS = 2_000_000

_MOST_CELLS = 8_000_000  # past this, sweeps are thinned
_LEVELS_DB = (-300, 300)
_MOST_SPARE_CELLS = 4
_ANY_DAY = "2000-01-01"
# A date in whatever form a spreadsheet gave it, a time of day, and the rest of the line.
_ROW = re.compile(r'^[^,;\t\n]+([,;\t])[" ]*\d+:\d+.*', re.M)
_LEAST_HIGH_HZ = 1e4


@dataclass(frozen=True)
class Sweeps:
    low_hz: float
    bin_hz: float
    power: Reals  # (sweeps, bins), NaN where nothing was measured
    sweep_count: int  # before any were thinned
    duration_s: float | None
    notes: tuple[str, ...]


def holds_sweeps(span: Span) -> bool:
    return _separator(decode_start(span).text) is not None


def _separator(start: str) -> str | None:
    """That of the first row that states a tuning. A log's rows have a date and a time too."""
    for row in _ROW.finditer(start.replace("\r", "\n")):
        fields = row[0].replace('"', "").split(row[1], 6)
        with suppress(ValueError):
            low_hz, high_hz, step_hz, _ = map(_number, fields[2:6])
            if (
                len(fields) > 6
                and high_hz >= _LEAST_HIGH_HZ
                and 0 < step_hz < 2 * (high_hz - low_hz)
            ):
                return row[1]
    return None


def _number(cell: str) -> float:
    """On Windows, `rtl_power` writes no reading as -1.#J."""
    return nan if "#" in cell else float(cell.replace(",", "."))


def read_sweeps(span: Span) -> Sweeps:
    start, encoding = decode_start(span)
    separator = _separator(start) or ","
    tunings: dict[float, array[float]] = defaultdict(lambda: array("f"))
    widths: dict[float, int] = {}
    counts: Counter[float] = Counter()
    stride, cells, bin_hz = 1, 0, 0.0
    skipped: list[int] = []
    first: list[str] = []
    last: list[str] = []
    for number, line in enumerate(io.TextIOWrapper(span.file(), encoding, "replace"), 1):
        fields = line.replace('"', "").split(separator)
        try:
            low_hz, step_hz, levels = _parse(fields, line.endswith("\n"))
            if widths.setdefault(low_hz, len(levels)) != len(levels):
                raise ValueError
        except (ValueError, ArithmeticError):
            if first and re.search(r"\d", line):  # a heading or an empty row is no fault
                skipped.append(number)
            continue
        if not isclose(bin_hz := bin_hz or step_hz, step_hz, rel_tol=1e-3):
            raise InputError(
                f"Line {number} has bins of {step_hz:g} Hz, and earlier ones {bin_hz:g} Hz. Keep "
                "each run of the sweep tool in a file of its own."
            )
        first, last = first or fields, fields
        if counts[low_hz] % stride == 0:
            tunings[low_hz].extend(levels)
            cells += len(levels)
        counts[low_hz] += 1
        if cells > _MOST_CELLS:
            _check_size(sum(widths.values()))
            for hz, kept in tunings.items():
                tunings[hz] = array("f", np.reshape(kept, (-1, widths[hz]))[::2].tobytes())
            stride, cells = 2 * stride, sum(map(len, tunings.values()))
    if not tunings:
        raise InputError(
            "No row of this file is a whole row of `hackrf_sweep` or `rtl_power`: date, time, "
            "lowest Hz, highest Hz, bin width, samples and levels. Send the file as "
            "the tool wrote it, with its line ends."
        )
    notes = []
    if skipped:
        notes.append(f"Damaged rows were left out: {len(skipped):,}, from line {skipped[0]} on.")
    rows = {hz: np.reshape(kept, (-1, widths[hz])) for hz, kept in tunings.items()}
    power, count = _on_one_grid(rows, bin_hz), max(counts.values())
    if len(power) < count:
        notes.append(f"The file is so large that {len(power):,} of its {count:,} sweeps were read.")
    return Sweeps(min(rows), bin_hz, power, count, _seconds_between(first, last), tuple(notes))


def _parse(fields: list[str], is_ended: bool) -> tuple[float, float, list[float]]:
    low_hz, high_hz, step_hz = map(_number, fields[2:5])
    # `rtl_power` writes its last bin twice, and with cropping may write a few more or one fewer.
    count = round((high_hz - low_hz) / step_hz)
    cells = fields[6 : 6 + count]
    is_run_on = any(cell.strip() for cell in fields[6 + count + _MOST_SPARE_CELLS :])
    is_cut = not is_ended and not re.search(r"[.,]", fields[-1])
    if is_cut or is_run_on or low_hz < 0 or count < 1 or len(cells) < count - (count > 16):
        raise ValueError
    return low_hz, step_hz, list(map(_number, cells))


def _check_size(bins: float) -> None:
    if bins > MOST_BINS:
        raise LimitError(
            f"A sweep spans {bins:,.0f} bins, and the most is {MOST_BINS:,}. Sweep a narrower "
            "range, or with wider bins."
        )


def _on_one_grid(rows: dict[float, Reals], bin_hz: float) -> Reals:
    lowest_hz = min(rows)
    places = {hz: round((hz - lowest_hz) / bin_hz) for hz in rows}
    _check_size(bins := max(places[hz] + levels.shape[1] for hz, levels in rows.items()))
    count = max(map(len, rows.values()))
    step = 1 + (count * bins - 1) // (2 * _MOST_CELLS)
    grid = np.full((-(-count // step), bins), np.nan, np.float32)
    for hz, levels in sorted(rows.items()):
        grid[: len(levels[::step]), places[hz] : places[hz] + levels.shape[1]] = levels[::step]
    grid[~((_LEVELS_DB[0] < grid) & (grid < _LEVELS_DB[1]))] = np.nan
    if np.isnan(grid).all():
        raise InputError("The sweeps hold no level. Check the receiver, and record them again.")
    return np.power(10, grid / 10, out=grid)


def _seconds_between(first: list[str], last: list[str]) -> float | None:
    """Within one day the date does not matter, so it may be in any form."""
    dates = [row[0].strip("\ufeff ") for row in (first, last)]
    with suppress(ValueError):
        start, end = (
            datetime.fromisoformat(f"{date if dates[0] != dates[1] else _ANY_DAY} {row[1].strip()}")
            for date, row in zip(dates, (first, last), strict=True)
        )
        return max((end - start).total_seconds(), 0) or None
    return None
