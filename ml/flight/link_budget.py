"""The signal against free space: a weak installation, its nulls, and the range that is left."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ml.flight.findings import FlightFinding, size_in_words
from ml.flight.history import History, median, most, rounded
from ml.flight.log import LinkEnd
from ml.flight.radios import Radio
from ml.flight.regression import SEARCH_SIGMAS, NoiseRegression, thinned
from ml.flight.track import AIRBORNE_M, Floats

_LIGHT_M_PER_S = 299_792_458
_NEAREST_M = 30.0  # nearer, the error of the ground station's position counts for too much
_LEAST_SAMPLES, _LEAST_NULL_SAMPLES = 20, 60
# Small antennas, an airframe and the ground cost the healthy real logs up to 27 dB.
_WEAK_DB = 30.0
_SHORT_RANGE = 2.0  # times the farthest distance flown
_LEAST_NULL_DB, _SIGNAL_DRIFT_DB = 8.0, 2.0
_LEAST_BANK_DEG = 20.0
_LEAST_PASSES = 3
_SECTOR_HALF_WIDTHS_DEG = (15, 30, 45)


def free_space_loss_db(distance_m: Floats, frequency_hz: float) -> Floats:
    """Between isotropic antennas (Friis): 20 log10(4 pi d f / c)."""
    return 20 * np.log10(4 * np.pi * np.maximum(distance_m, 1) * frequency_hz / _LIGHT_M_PER_S)


@dataclass(frozen=True)
class LinkBudget:
    """At the most power that the log shows. `airborne` marks the samples that can be judged."""

    history: History
    end: LinkEnd
    tx_power_dbm: float | None
    frequency_hz: float | None
    airborne: NDArray[np.bool_]

    @classmethod
    def of(cls, history: History, radio: Radio) -> Self:
        has_uplink = np.isfinite(history.ends["aircraft"].signal_dbm).any()
        power_dbm = rounded(most(history.readings["tx_power_dbm"]))
        track = history.track
        airborne = (track.slant_range_m >= _NEAREST_M) & ~(track["height_m"] < AIRBORNE_M)
        return cls(
            history,
            "aircraft" if has_uplink else "ground",
            radio.tx_power_dbm if power_dbm is None else power_dbm,
            radio.frequency_hz,
            airborne & ~history.lost,
        )

    @property
    def signal_dbm(self) -> Floats:
        return self.history.ends[self.end].full_power_signal_dbm

    def free_space_dbm(self, distance_m: Floats) -> Floats:
        if self.tx_power_dbm is None or self.frequency_hz is None:
            return np.full_like(distance_m, np.nan)
        return self.tx_power_dbm - free_space_loss_db(distance_m, self.frequency_hz)

    @property
    def _far(self) -> NDArray[np.bool_]:
        """The outer quarter of the flight, where the link is decided."""
        distance_m = self.history.track.slant_range_m
        if self.airborne.sum() < _LEAST_SAMPLES:
            return np.zeros_like(self.airborne)
        return self.airborne & (distance_m >= np.percentile(distance_m[self.airborne], 75))

    def range_m(self, radio: Radio) -> float | None:
        """Where a quarter of the time would be `losing_lock`, at 6 dB for each doubling."""
        margins_db = [end.margin_db - end.power_change_db for end in self.history.ends.values()]
        spare_db = (np.fmin(*margins_db) - radio.cuts_db[2]).clip(max=100)
        reach_m = (self.history.track.slant_range_m * 10 ** (spare_db / 20))[self._far]
        known_m = reach_m[np.isfinite(reach_m)]
        return float(f"{np.percentile(known_m, 25):.2g}") if len(known_m) else None

    def findings(self, radio: Radio) -> list[FlightFinding]:
        return [*self._weak_signal(), *self._nulls(), *self._short_range(radio)]

    def _weak_signal(self) -> Iterator[FlightFinding]:
        distance_m = self.history.track.slant_range_m[self._far]
        signal_dbm = self.signal_dbm[self._far]
        deficit_db = median(self.free_space_dbm(distance_m) - signal_dbm)
        if deficit_db >= _WEAK_DB:
            yield FlightFinding(
                "weak_signal",
                rounded(deficit_db),
                f"The signal is {deficit_db:.0f} dB under free space: about "
                f"{median(signal_dbm):.0f} dBm at {median(distance_m):.0f} m, for "
                f"{self.tx_power_dbm:.0f} dBm at {(self.frequency_hz or 0) / 1e6:.0f} MHz. A sound "
                "installation loses 10 to 25 dB.",
                "Check both antennas, their connectors (SMA against RP-SMA), the feeds, the power "
                "setting and the line of sight. If the radio runs at another power or frequency, "
                "review again with `tx_power_dbm` and `frequency_hz`.",
            )

    def _short_range(self, radio: Radio) -> Iterator[FlightFinding]:
        range_m = self.range_m(radio)
        flown_m = most(self.history.track.slant_range_m[self.airborne])
        if range_m is not None and range_m < _SHORT_RANGE * flown_m:
            yield FlightFinding(
                "short_range",
                None,
                f"The margin would run out at about {range_m:,.0f} m, and dips come sooner. "
                f"This flight went out to {flown_m:,.0f} m.",
                f"Stay within {round(range_m / 3, -1):,.0f} m, which leaves 10 dB for dips. Each "
                "6 dB from antennas, power, a slower air rate or less noise doubles the range.",
            )

    def _nulls(self) -> Iterator[FlightFinding]:
        """The path loss is fitted on the distance, the bank and the two bearings together."""
        track = self.history.track
        index = thinned(track.times_s, self.airborne & np.isfinite(self.signal_dbm))
        if len(index) < _LEAST_NULL_SAMPLES:
            return
        regression = NoiseRegression(
            track.times_s[index], -self.signal_dbm[index], _SIGNAL_DRIFT_DB
        )
        terms = {"distance": np.log10(track.slant_range_m[index])}
        bank_deg = np.nan_to_num(np.abs((track["roll_deg"][index] + 180) % 360 - 180))
        if (steep_deg := np.percentile(bank_deg, 95)) >= _LEAST_BANK_DEG:
            terms["bank"] = (bank_deg / steep_deg).clip(max=1.5) ** 2
            effect = regression.effects(terms)["bank"]
            if effect.is_clear(_LEAST_NULL_DB, SEARCH_SIGMAS):
                yield FlightFinding(
                    "null_with_bank",
                    rounded(effect.size),
                    f"The signal falls by {size_in_words(effect, ' dB')} in a bank of "
                    f"{steep_deg:.0f}°, at equal distance.",
                    "A bank turns the antenna's tip or the airframe toward the ground station. "
                    "Add a second antenna at a right angle, or turn more gently when far out.",
                )
        bearing_deg = track.bearing_deg[index]
        for kind, (angles_deg, words, advice) in {
            "null_with_heading": (
                bearing_deg + 180 - track["heading_deg"][index],
                "the ground station lies about {:.0f}° clockwise from the nose",
                "The airframe, the battery or carbon shades the antenna on that side. Move the "
                "antenna clear of it, or add a second one.",
            ),
            "null_with_bearing": (
                bearing_deg,
                "the aircraft is on a bearing of about {:.0f}° from the ground station",
                "Something stands in that direction, or the ground antenna points away from it. "
                "Raise, turn or move the ground antenna.",
            ),
        }.items():
            region = regression.best_region(terms, _sectors(angles_deg))
            if not region or not region.effect.is_clear(_LEAST_NULL_DB, SEARCH_SIGMAS):
                continue
            if region.recurs and len(region.raised) >= _LEAST_PASSES:
                terms[kind] = region.weights
                detail = (
                    f"The signal falls by {size_in_words(region.effect, ' dB')} when "
                    f"{words.format(region.label[0])}. It did so {len(region.raised)} times of "
                    f"{len(region.passes)}."
                )
                yield FlightFinding(kind, rounded(region.effect.size), detail, advice)


def _sectors(angles_deg: Floats) -> Iterator[tuple[Floats, NDArray[np.float32]]]:
    centres_deg = np.arange(0.0, 360, 10)[:, None]
    apart_deg = np.nan_to_num((angles_deg - centres_deg + 180) % 360 - 180, nan=180)
    for half_width_deg in _SECTOR_HALF_WIDTHS_DEG:
        yield centres_deg, np.exp2(-((apart_deg / half_width_deg) ** 2).clip(max=30)).astype("f4")
