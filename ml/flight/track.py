"""What a log says of the aircraft beside its link: where it was, and what it was doing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Quantity = Literal[
    "latitude_deg",
    "longitude_deg",
    "height_m",
    "roll_deg",
    "heading_deg",
    "throttle_pct",
    "current_a",
    "armed",
    "failsafe",
    "satellites",
    "jamming_indicator",
    "jamming_state",
    "noise_per_ms",
]

GNSS_NOISE: tuple[Quantity, ...] = ("jamming_indicator", "noise_per_ms")
AIRBORNE_M = 5.0
_EARTH_RADIUS_M = 6_371_000
_FRESH_S = 10.0
_LOGGED_ON_CHANGE = ("armed", "failsafe")
_SETTLING_FIXES = 5
_LARGEST_VALUE = 1e6


class Series(NamedTuple):
    """Values in order of time, with none missing."""

    times_s: Floats
    values: Floats

    @classmethod
    def of(cls, times_s: ArrayLike, values: ArrayLike) -> Self:
        times_s, values = np.asarray(times_s, float), np.asarray(values, float)
        known = np.flatnonzero(np.abs(values) < _LARGEST_VALUE)
        known = known[np.argsort(times_s[known], kind="stable")]
        return cls(times_s[known], values[known])

    def at(self, times_s: Floats, fresh_s: float = np.inf) -> Floats:
        """The latest value at each time, or NaN where there is none of the last `fresh_s`."""
        index = np.searchsorted(self.times_s, times_s, side="right")
        age_s = times_s - np.r_[0, self.times_s][index]
        return np.where(age_s <= fresh_s, np.r_[np.nan, self.values][index], np.nan)


Aircraft = Mapping[Quantity, Series]


def usual_step(times: ArrayLike) -> float:
    steps = np.diff(times)
    return float(np.median(steps)) if len(steps) else 0.0


def offsets_m(
    latitude_deg: Floats, longitude_deg: Floats, origin_deg: tuple[float, float]
) -> tuple[Floats, Floats]:
    """East and north of the origin, on a flat map that is good for tens of kilometres."""
    east_deg = (longitude_deg - origin_deg[1] + 180) % 360 - 180
    return (
        _EARTH_RADIUS_M * np.radians(east_deg) * np.cos(np.radians(origin_deg[0])),
        _EARTH_RADIUS_M * np.radians(latitude_deg - origin_deg[0]),
    )


@dataclass(frozen=True)
class Track:
    """The aircraft at given times, with NaN for what is not known.

    The ground station is taken to stand where the aircraft first had a fix on the ground. A log
    that never shows it on the ground has offsets from its first fix, and no distances.
    """

    times_s: Floats
    values: Mapping[Quantity, Floats]
    east_m: Floats
    north_m: Floats
    distance_m: Floats  # over the ground

    @classmethod
    def at(cls, aircraft: Aircraft, times_s: Floats) -> Self:
        values = dict.fromkeys(get_args(Quantity), np.full(len(times_s), np.nan))
        for name, series in aircraft.items():
            fresh_s = max(_FRESH_S, 3 * usual_step(series.times_s))
            values[name] = series.at(times_s, np.inf if name in _LOGGED_ON_CHANGE else fresh_s)
        origin_deg, is_home = _origin(aircraft)
        east_m, north_m = offsets_m(values["latitude_deg"], values["longitude_deg"], origin_deg)
        distance_m = np.hypot(east_m, north_m) * (1 if is_home else np.nan)
        return cls(times_s, values, east_m, north_m, distance_m)

    def __getitem__(self, name: Quantity) -> Floats:
        return self.values[name]

    @property
    def slant_range_m(self) -> Floats:
        return np.hypot(self.distance_m, np.nan_to_num(self["height_m"]))


def _origin(aircraft: Aircraft) -> tuple[tuple[float, float], bool]:
    if "latitude_deg" not in aircraft:
        return (0, 0), False
    latitudes, longitudes = aircraft["latitude_deg"], aircraft["longitude_deg"]
    landed = np.ones(len(latitudes.times_s), bool)
    if heights := aircraft.get("height_m"):
        landed = np.interp(latitudes.times_s, *heights) < 2 * AIRBORNE_M
    first = np.flatnonzero(landed | ~landed.any())[:_SETTLING_FIXES]
    fix = first[np.argsort(latitudes.values[first])[len(first) // 2]]
    return (latitudes.values[fix], longitudes.values[fix]), bool(landed.any())
