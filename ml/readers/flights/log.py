"""What each format's reader returns, and the steps from there that all of them share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import isnan
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError, LimitError
from ml.flight.radios import Radio, identify_radio
from ml.flight.types import RadioStatus, Sample

MAX_SAMPLES = 1_000_000

Format = Literal["tlog", "ulog", "dataflash", "edgetx", "table"]

_CLOCK_STEP_S = 5.0
_LONGEST_PAUSE_S = 30 * 86400


class Position(NamedTuple):
    latitude_deg: float
    longitude_deg: float


@dataclass
class RawLog:
    """One entry per link sample, in the file's order, in `statuses` or else in `samples`."""

    format: Format
    times_s: Sequence[float]
    statuses: list[RadioStatus] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    positions: Sequence[Position | None] = ()
    system_id: int | None = None
    radio: str | None = None
    started_at: datetime | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FlightLog:
    """Samples in order of time, in seconds from the first, with a position or None for each."""

    format: Format
    radio: str
    samples: list[Sample]
    positions: list[Position | None]
    started_at: datetime | None
    notes: list[str]


def check_count(count: int) -> None:
    if count > MAX_SAMPLES:
        raise LimitError(f"The log has over {MAX_SAMPLES:,} link samples. Send it in parts.")


def samples_of(readings: Mapping[str, NDArray[np.float64]]) -> list[Sample]:
    """From columns named as the fields of `Sample`, with NaN for no reading. Times are left 0."""
    count = len(next(iter(readings.values())))
    columns: list[Any] = [[0.0] * count]
    for name in Sample._fields[1:]:
        values = readings[name].tolist() if name in readings else [np.nan] * count
        if name == "lost":
            columns.append([value > 0 for value in values])
        else:
            columns.append([None if isnan(value) else value for value in values])
    return list(map(Sample._make, zip(*columns, strict=True)))


def position_at(latitude_deg: float, longitude_deg: float) -> Position | None:
    """Receivers without a fix report 0, 0."""
    if abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180 and (latitude_deg or longitude_deg):
        return Position(round(latitude_deg, 7), round(longitude_deg, 7))
    return None


def latest_before(
    moments: Sequence[float], fix_moments: Sequence[float], fixes: Sequence[Position | None]
) -> list[Position | None]:
    """The last known position at each moment. `fix_moments` is sorted."""
    known = [None, *fixes]
    return [known[i] for i in np.searchsorted(fix_moments, moments, side="right").tolist()]


def finish(raw: RawLog, radio: str | None, radios: Mapping[str, Radio]) -> FlightLog:
    notes = list(raw.notes)
    if radio is None:
        radio = raw.radio or identify_radio(raw.statuses, raw.system_id)
        notes.append(f"The radio was taken to be {radio}. Give `radio` if it is another.")
    if radio not in radios:
        raise InputError(f"No radio is called {radio!r}. Use one of {', '.join(radios)}.")
    clock = _steady_clock(raw.times_s, notes)
    order = np.argsort(clock, kind="stable").tolist()
    times_s = (clock - clock.min()).round(6).tolist()
    if raw.statuses:
        samples = radios[radio].samples(sorted(times_s), [raw.statuses[i] for i in order])
    else:
        samples = [Sample(times_s[i], *raw.samples[i][1:]) for i in order]
    positions = [raw.positions[i] if raw.positions else None for i in order]
    return FlightLog(raw.format, radio, samples, positions, raw.started_at, notes)


def _steady_clock(times_s: Sequence[float], notes: list[str]) -> NDArray[np.float64]:
    """Carry on where a clock was set. Rows that are merely out of order keep their times."""
    clock = np.array(times_s, float)
    steps = np.diff(clock)
    was_set = (steps < -_CLOCK_STEP_S) | (steps > _LONGEST_PAUSE_S)
    if was_set.any() and (steps < 0).sum() <= max(1, len(steps) // 20):
        usual_s = max(float(np.median(steps)), 0.0)
        clock[1:] += np.cumsum(np.where(was_set, usual_s - steps, 0))
        notes.append(f"Jumps of the log's clock were taken out: {was_set.sum()}.")
    return clock
