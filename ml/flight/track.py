"""What a log says of the aircraft beside its link: where it was, and what it was doing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ml.flight.types import NEW_FLIGHT_S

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

GNSS_READINGS: tuple[Quantity, ...] = ("jamming_indicator", "noise_per_ms", "jamming_state")
AIRBORNE_M = 5.0
EARTH_RADIUS_M = 6_371_000
_POSITION: tuple[Quantity, ...] = ("latitude_deg", "longitude_deg")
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
NO_SERIES = Series.of([], [])


def usual_step(times: ArrayLike) -> float:
    steps = np.diff(times)
    return float(np.median(steps)) if len(steps) else 0.0


def offsets_m(
    latitude_deg: Floats, longitude_deg: Floats, origin_deg: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """East and north of the origin, on a flat map that is good for tens of kilometres."""
    east_deg = (longitude_deg - origin_deg[1] + 180) % 360 - 180
    return (
        EARTH_RADIUS_M * np.radians(east_deg) * np.cos(np.radians(origin_deg[0])),
        EARTH_RADIUS_M * np.radians(latitude_deg - origin_deg[0]),
    )


@dataclass(frozen=True)
class Track:
    """The aircraft at given times, with NaN for what is not known.

    The ground station is taken to stand where the aircraft first had a fix on the ground, anew
    after each long silence. A log that never shows it on the ground has no distances.
    """

    times_s: Floats
    values: Mapping[Quantity, Floats]
    east_m: Floats  # of the first ground station, or else of the first fix
    north_m: Floats
    distance_m: Floats  # from the ground station, over the ground
    bearing_deg: Floats  # from there too

    @classmethod
    def at(cls, aircraft: Aircraft, times_s: Floats) -> Self:
        values = dict.fromkeys(get_args(Quantity), np.full(len(times_s), np.nan))
        for name, series in aircraft.items():
            fresh_s = max(_FRESH_S, 3 * usual_step(series.times_s))
            values[name] = series.at(times_s, np.inf if name in _LOGGED_ON_CHANGE else fresh_s)
        where_deg = values["latitude_deg"], values["longitude_deg"]
        since_s, *stations_deg = _ground_stations(aircraft).T
        station_deg = [Series(since_s, own).at(times_s) for own in stations_deg]
        east_m, north_m = offsets_m(*where_deg, station_deg)
        polar = np.hypot(east_m, north_m), np.degrees(np.arctan2(east_m, north_m))
        origin_deg = [
            np.r_[own, aircraft.get(name, NO_SERIES).values, 0][0]
            for own, name in zip(stations_deg, _POSITION, strict=True)
        ]
        return cls(times_s, values, *offsets_m(*where_deg, origin_deg), *polar)

    def __getitem__(self, name: Quantity) -> Floats:
        return self.values[name]

    @property
    def slant_range_m(self) -> Floats:
        return np.hypot(self.distance_m, np.nan_to_num(self["height_m"]))


def _ground_stations(aircraft: Aircraft) -> Floats:
    """A row for each: from when it stood there, and its latitude and longitude."""
    (times_s, latitudes), (_, longitudes) = (aircraft.get(name, NO_SERIES) for name in _POSITION)
    landed = np.ones(len(times_s), bool)
    if heights := aircraft.get("height_m"):
        landed = np.interp(times_s, *heights) < 2 * AIRBORNE_M
    stations: list[tuple[float, float, float]] = []
    silences = np.flatnonzero(np.diff(times_s) > NEW_FLIGHT_S) + 1
    for flight in np.split(np.arange(len(times_s)), silences):
        if len(first := flight[landed[flight]][:_SETTLING_FIXES]):
            fix = first[np.argsort(latitudes[first])[len(first) // 2]]
            since_s = times_s[flight[0]] if stations else -np.inf
            stations.append((since_s, latitudes[fix], longitudes[fix]))
    return np.reshape(stations, (-1, 3))
