"""What each format's reader returns, and the steps from there that all of them share."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError, LimitError
from ml.flight.log import NO_RADIO, FlightLog, Format, LinkEnd
from ml.flight.radios import Radio, identify_radio
from ml.flight.track import GNSS_READINGS, Floats, Quantity, Series, offsets_m, usual_step
from ml.flight.types import RawStatus, Sample

MAX_SAMPLES = 1_000_000
RECEIVER = "receiver"

_CLOCK_STEP_S = 5.0
_LONGEST_PAUSE_S = 30 * 86400
# A handset may hold one position for many seconds, and then catch up at once.
_LONGEST_JUMP_M, _FASTEST_M_PER_S, _LONGEST_GLITCH_S = 500.0, 150.0, 10.0
_LEAST_LIVE_PCT = 10  # an input that is not wired up floats under this


@dataclass
class RawLog:
    """One entry of `times_s` for each of `statuses`, or else for each of `samples`."""

    format: Format
    times_s: Sequence[float] = ()
    statuses: list[RawStatus] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    receiver: list[Sample] = field(default_factory=list)  # the RC link, as an autopilot logs it
    aircraft: dict[Quantity, Series] = field(default_factory=dict)
    system_id: int | None = None
    radio: str | None = None  # where the reader could tell
    local_end: LinkEnd = "ground"
    end_s: float = -np.inf
    zero_at: datetime | None = None  # when the log's clock read 0
    notes: list[str] = field(default_factory=list)

    def add(self, name: Quantity, times_s: Floats, values: NDArray[Any]) -> None:
        """The first source of a quantity stands, so add the best one first."""
        if name not in self.aircraft and len((series := Series.of(times_s, values)).values):
            self.aircraft[name] = series

    def add_positions(self, times_s: Floats, latitudes_deg: Floats, longitudes_deg: Floats) -> None:
        """Receivers without a fix report 0, 0."""
        fixed = (np.abs(latitudes_deg) <= 90) & (np.abs(longitudes_deg) <= 180)
        fixed &= (latitudes_deg != 0) | (longitudes_deg != 0)
        if "latitude_deg" in self.aircraft or not fixed.any():
            return
        flown = _on_track(times_s[fixed], latitudes_deg[fixed], longitudes_deg[fixed])
        if not flown.all():
            self.notes.append(f"Positions that jump off the track were left out: {(~flown).sum()}.")
        fixed[fixed] = flown
        self.add("latitude_deg", times_s[fixed], latitudes_deg[fixed])
        self.add("longitude_deg", times_s[fixed], longitudes_deg[fixed])

    def add_altitudes(self, times_s: Floats, altitudes_m: Floats) -> None:
        """Above any datum. A flight either starts or ends on the ground."""
        if len(known_m := Series.of(times_s, altitudes_m).values):
            ground_m = min(np.median(known_m[:5]), np.median(known_m[-5:]))
            self.add("height_m", times_s, altitudes_m - ground_m)

    def add_receiver(
        self, times_s: Floats, rssi_pct: Floats, quality_pct: Floats, failed: NDArray[np.bool_]
    ) -> None:
        """A receiver that measures nothing logs about 0 throughout, or a value out of range.

        `failed` is the autopilot's own word, since a receiver's last RSSI may stand through a loss.
        """
        readings = {
            name: np.where(known, values, np.nan)
            for name, values in (("receiver_rssi", rssi_pct), ("remote_quality_pct", quality_pct))
            if (values[known := (values >= 0) & (values <= 100)] > _LEAST_LIVE_PCT).any()
        }
        if readings and not self.receiver:
            silent = np.all([~(values > 0) for values in readings.values()], axis=0)
            lost = failed | (silent & (rssi_pct == 0))
            self.receiver = samples_of({"time_s": times_s, "lost": lost, **readings})


def _on_track(times_s: Floats, latitudes_deg: Floats, longitudes_deg: Floats) -> NDArray[np.bool_]:
    """The longest run of fixes without a jump, and the lasting runs within its reach."""

    def jumps(one: NDArray[np.intp], other: NDArray[np.intp]) -> NDArray[np.bool_]:
        origins_deg = latitudes_deg[other], longitudes_deg[other]
        apart_m = np.hypot(*offsets_m(latitudes_deg[one], longitudes_deg[one], origins_deg))
        return apart_m > _LONGEST_JUMP_M + _FASTEST_M_PER_S * np.abs(times_s[one] - times_s[other])

    index = np.arange(len(times_s))
    runs = np.cumsum(jumps(index, (index - 1).clip(0)))
    counts = np.bincount(runs)
    in_longest = runs == counts.argmax()
    lasting = counts[runs] * usual_step(times_s) > _LONGEST_GLITCH_S
    return in_longest | (lasting & ~jumps(index, index.clip(*index[in_longest][[0, -1]])))


def check_count(count: int) -> None:
    if count > MAX_SAMPLES:
        raise LimitError(f"The log has over {MAX_SAMPLES:,} link samples. Send it in parts.")


def samples_of(readings: Mapping[str, NDArray[Any]]) -> list[Sample]:
    """From columns named as the fields of `Sample`, with NaN for no reading."""
    count = len(next(iter(readings.values())))
    check_count(count)
    columns: list[Any] = []
    for name in Sample._fields:
        values = readings[name].tolist() if name in readings else [np.nan] * count
        if name == "lost":
            columns.append([value > 0 for value in values])
        else:
            columns.append([None if isnan(value) else value for value in values])
    return list(map(Sample._make, zip(*columns, strict=True)))


def steady_clock(times_s: Floats, notes: list[str]) -> Floats:
    """Carry on where a clock was set. Rows that are merely out of order keep their times."""
    clock = np.array(times_s, float)
    steps = np.diff(clock)
    was_set = (steps < -_CLOCK_STEP_S) | (steps > _LONGEST_PAUSE_S)
    if 0 < was_set.sum() <= max(1, len(steps) // 20):
        clock[1:] += np.cumsum(np.where(was_set, max(usual_step(clock), 0.0) - steps, 0))
        notes.append(f"Jumps of the log's clock were taken out: {was_set.sum()}.")
    return clock


def lone_stamps(stamps_s: Floats) -> NDArray[np.bool_]:
    """Those far from both of their neighbours, which agree: a damaged record's."""
    lone = np.zeros(len(stamps_s), bool)
    before, own, after = stamps_s[:-2], stamps_s[1:-1], stamps_s[2:]
    lone[1:-1] = (np.abs(after - before) < _CLOCK_STEP_S) & (np.abs(own - before) > 10)
    return lone


def finish(raw: RawLog, radio: str | None, radios: Mapping[str, Radio]) -> FlightLog:
    if radio is not None and radio not in radios:
        raise InputError(f"No radio is called {radio!r}. Use one of {', '.join(radios)}.")
    raw = _with_link(raw, radio)
    notes = list(dict.fromkeys(raw.notes))
    radio = _settle_radio(raw, radio, notes)
    start_s = min(raw.times_s)
    order = np.argsort(raw.times_s, kind="stable").tolist()
    times_s = (np.sort(raw.times_s) - start_s).round(6).tolist()
    if raw.statuses:
        samples = radios[radio].samples(times_s, [raw.statuses[i] for i in order])
    else:
        samples = [Sample(t, *raw.samples[i][1:]) for t, i in zip(times_s, order, strict=True)]
    aircraft = {
        name: Series((series.times_s - start_s).round(6), series.values)
        for name, series in raw.aircraft.items()
    }
    started_at = None
    with suppress(OverflowError):  # of a damaged clock
        started_at = raw.zero_at and raw.zero_at + timedelta(seconds=start_s)
    # ExpressLRS's only RADIO_STATUS comes from its receiver.
    local_end = "aircraft" if raw.statuses and radio == "elrs" else raw.local_end
    end_s = max(round(raw.end_s - start_s, 6), times_s[-1])
    return FlightLog(raw.format, radio, samples, aircraft, local_end, end_s, started_at, notes)


def _with_link(raw: RawLog, radio: str | None) -> RawLog:
    """The telemetry radio, or else the RC receiver, or else the GNSS receiver alone."""
    if radio == RECEIVER and raw.statuses and not raw.receiver:
        raise InputError("The log holds no RSSI from an RC receiver. Leave `radio` out.")
    if len(raw.times_s) and not (radio == RECEIVER and raw.receiver):
        if any(now.is_lost > before.is_lost for before, now in pairwise(raw.receiver)):
            raw.notes.append("The RC link was lost too. Give `radio=receiver` to review that one.")
        return raw
    if raw.receiver:
        samples, found = raw.receiver, RECEIVER
    elif gnss := next(filter(None, map(raw.aircraft.get, GNSS_READINGS)), None):
        samples, found = samples_of({"time_s": gnss.times_s}), NO_RADIO
    else:
        raise InputError(
            "The log has nothing to judge: no report from a telemetry radio (RADIO_STATUS, RAD or "
            "radio_status), no RSSI from an RC receiver, and no GNSS noise readings. Put the radio "
            "in MAVLink mode, or send the ground station's or the handset's log of this flight.",
            code="no_link_samples",
        )
    times_s = [sample.time_s for sample in samples]
    return replace(
        raw, times_s=times_s, statuses=[], samples=samples, radio=found, local_end="ground"
    )


def _settle_radio(raw: RawLog, named: str | None, notes: list[str]) -> str:
    if raw.radio == NO_RADIO:
        notes.append("The log says nothing of a radio link, so only its GNSS was reviewed.")
        return NO_RADIO
    if named is None:
        found = raw.radio or identify_radio(raw.statuses, raw.system_id)
        notes.append(f"The radio was taken to be `{found}`. Give `radio` if it is another.")
        return found
    with suppress(InputError):
        found = raw.radio or identify_radio(raw.statuses, raw.system_id)
        if found not in (named, "generic"):
            notes.append(
                f"The log contradicts `radio={named}`: its readings look like those of {found}. "
                f"Unless {named} is a profile for such a radio, the margins are wrong: leave "
                "`radio` out."
            )
    return named
