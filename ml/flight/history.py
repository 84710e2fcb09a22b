"""A reviewed flight as arrays: what each end of the link received, beside the aircraft's state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ml.flight.log import FlightLog, LinkEnd
from ml.flight.radios import Radio
from ml.flight.review import Review
from ml.flight.track import Floats, Track, usual_step
from ml.flight.types import Sample

_FLOOR_SPAN_S = 15.0
_FLOOR_PERCENTILE = 5


def median(values: Floats) -> float:
    """Of those that are known, or NaN."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def least(values: Floats) -> float:
    return float(np.fmin.reduce(values, initial=np.nan))


def most(values: Floats) -> float:
    return -least(-values)


def rounded(value: float, digits: int = 1) -> float | None:
    return round(float(value), digits) + 0.0 if np.isfinite(value) else None


def quiet_level(times_s: Floats, values: Floats) -> float:
    """The level of the quietest stretches, which single low readings do not move."""
    known = values[np.isfinite(values)]
    if not len(known):
        return np.nan
    count = round(_FLOOR_SPAN_S / max(usual_step(times_s), 0.1))
    windows = sliding_window_view(known, min(max(count, 3), len(known)))[:: count // 5 + 1]
    return float(np.percentile(np.median(windows, axis=1), _FLOOR_PERCENTILE))


@dataclass(frozen=True)
class EndHistory:
    """One value for each sample, with NaN for no reading."""

    times_s: Floats
    signal_dbm: Floats
    power_change_db: Floats  # of the far end's transmitter, from the most that it used
    noise_dbm: Floats
    measures_noise: bool  # and does not only imply it through a coarse SNR
    quality_pct: Floats
    margin_db: Floats  # as the monitor smoothed it

    @cached_property
    def noise_floor_dbm(self) -> float:
        if self.measures_noise:
            return quiet_level(self.times_s, self.noise_dbm)
        return median(self.noise_dbm)

    @cached_property
    def full_power_signal_dbm(self) -> Floats:
        """The signal as the path alone shapes it."""
        return self.signal_dbm - self.power_change_db


@dataclass(frozen=True)
class History:
    times_s: Floats
    lost: NDArray[np.bool_]
    stable: NDArray[np.bool_]
    ends: dict[LinkEnd, EndHistory]
    readings: dict[str, Floats]  # as logged, by the fields of `Sample`
    track: Track

    @classmethod
    def of(cls, log: FlightLog, radio: Radio, review: Review) -> Self:
        columns = dict(zip(Sample._fields, np.array(log.samples, float).T, strict=True))
        times_s = columns["time_s"]
        lost = np.array([sample.is_lost for sample in log.samples])
        judged = [
            (v.time_s, v.threat == "stable", v.local_fade_margin_db, v.remote_fade_margin_db)
            for v in review.timeline
        ]
        verdicts = np.array([(-np.inf, 0, None, None), *judged], float)
        _, stable, *margins_db = verdicts[np.searchsorted(verdicts[:, 0], times_s, "right") - 1].T
        power_dbm = columns["tx_power_dbm"]
        changes_db = np.zeros(len(lost)), np.nan_to_num(power_dbm - most(power_dbm))

        def end(prefix: str, change_db: Floats, margin_db: Floats) -> EndHistory:
            signal_dbm = np.where(lost, np.nan, columns[f"{prefix}rssi_dbm"])
            snr_db, noise_dbm = columns[f"{prefix}snr_db"], columns[f"{prefix}noise_dbm"]
            # The local radio goes on measuring noise. A card that measures none repeats its RSSI.
            noise_dbm = np.where(lost & bool(prefix), np.nan, noise_dbm)
            noise_dbm[:] = np.nan if median(np.abs(noise_dbm - signal_dbm)) == 0 else noise_dbm
            is_direct = bool(np.isfinite(noise_dbm).any())
            if not is_direct and radio.lock_loss_snr_db is not None and np.nan_to_num(snr_db).any():
                clipped = snr_db >= (radio.snr_ceiling_db or np.inf)
                noise_dbm = np.where(clipped, np.nan, signal_dbm - snr_db.clip(0))
            measures = is_direct or not (radio.snr_dips or radio.snr_ceiling_db)
            quality_pct = columns[f"{prefix}quality_pct"]
            return EndHistory(
                times_s, signal_dbm, change_db, noise_dbm, measures, quality_pct, margin_db
            )

        local, remote = map(end, ("", "remote_"), changes_db, margins_db)
        aircraft, ground = (local, remote) if log.local_end == "aircraft" else (remote, local)
        ends: dict[LinkEnd, EndHistory] = {"aircraft": aircraft, "ground": ground}
        track = Track.at(log.aircraft, times_s)
        return cls(times_s, lost, stable > 0, ends, columns, track)
