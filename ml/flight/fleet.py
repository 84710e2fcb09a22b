"""Many flights side by side: which airframe or site is noisier, and which places recur."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from scipy.spatial import KDTree

from ml.flight.diagnosis import Diagnosis
from ml.flight.history import median, rounded
from ml.flight.regression import Effect
from ml.flight.track import AIRBORNE_M, EARTH_RADIUS_M, Floats
from ml.link.policy import ALARMS

Tag = Literal["site", "airframe"]

_TAGS: tuple[Tag, ...] = ("airframe", "site")
_FLIGHT_SCATTER_DB, _SCATTER_WEIGHT = 2.0, 3  # assumed between like flights, and worth so many
_LEAST_EXCESS_DB, _SIGMAS = 3.0, 3.0
_SAME_PLACE_M = 100.0
_MOST_SPOTS, _MOST_PLACES = 20, 50


@dataclass(frozen=True)
class Spot:
    """Where one flight met more noise, or where its link was at risk."""

    latitude_deg: float
    longitude_deg: float
    noise_rise_db: float | None


@dataclass(frozen=True)
class FlightOverview:
    """What is kept of each flight for comparing it with others."""

    aircraft_floor_dbm: float | None = None
    aircraft_in_flight_dbm: float | None = None
    ground_floor_dbm: float | None = None
    finding_kinds: list[str] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)

    @classmethod
    def of(cls, diagnosis: Diagnosis) -> Self:
        history = diagnosis.history
        aircraft, ground = history.ends.values()
        airborne = (history.track["height_m"] > AIRBORNE_M) | (history.track["throttle_pct"] > 0)
        levels_dbm = (
            (aircraft, aircraft.noise_floor_dbm),
            (aircraft, median(aircraft.noise_dbm[(airborne | ~airborne.any()) & ~history.lost])),
            (ground, ground.noise_floor_dbm),
        )
        spots = [
            Spot(float(place.latitude_deg), float(place.longitude_deg), rounded(place.effect.size))
            for place in diagnosis.noisy_places
        ]
        spots += [
            Spot(event.latitude_deg, event.longitude_deg, None)
            for event in diagnosis.events
            if event.threat in (*ALARMS, "lost")
            and event.latitude_deg is not None
            and event.longitude_deg is not None
            # Each flight ends with a loss at home, when the aircraft is switched off.
            and (event.height_m is None or event.height_m > AIRBORNE_M)
            and event.armed is not False
        ]
        floor, in_flight, other = (rounded(x) if e.measures_noise else None for e, x in levels_dbm)
        kinds = list(dict.fromkeys(finding.kind for finding in diagnosis.findings))
        return cls(floor, in_flight, other, kinds, spots[:_MOST_SPOTS])


@dataclass(frozen=True)
class FleetFlight:
    id: str
    radio: str
    site: str | None
    airframe: str | None
    loss_count: int
    overview: FlightOverview


def compare(flights: Sequence[FleetFlight]) -> dict[str, object]:
    contrasts = _Contrasts([f for f in flights if f.overview.aircraft_in_flight_dbm is not None])
    return {
        "flight_count": len(flights),
        "conclusions": [said for tag in _TAGS for said in contrasts.conclusion(tag)],
        **{f"{tag}s": list(_groups(flights, tag)) for tag in _TAGS},
        "places": list(_recurring(flights)),
    }


def _groups(flights: Sequence[FleetFlight], tag: Tag) -> Iterator[dict[str, object]]:
    groups: dict[str, list[FleetFlight]] = {}
    for flight in flights:
        groups.setdefault(getattr(flight, tag), []).append(flight)
    for name in sorted(filter(None, groups)):
        overviews = [flight.overview for flight in groups[name]]
        yield {
            "name": name,
            "flight_count": len(overviews),
            "loss_count": sum(flight.loss_count for flight in groups[name]),
            "finding_counts": Counter(kind for own in overviews for kind in own.finding_kinds),
            **{
                level: rounded(median(np.array([getattr(own, level) for own in overviews], float)))
                for level in ("aircraft_floor_dbm", "aircraft_in_flight_dbm", "ground_floor_dbm")
            },
        }


class _Contrasts:
    """The aircraft's noise in flight as a sum of three parts: airframe, site and kind of radio.

    So an airframe is not blamed for the site that it happened to fly at.
    """

    def __init__(self, flights: Sequence[FleetFlight]) -> None:
        keys = [[(tag, getattr(flight, tag)) for tag in (*_TAGS, "radio")] for flight in flights]
        self._columns = {key: n for n, key in enumerate({key: 0 for own in keys for key in own})}
        design = np.zeros((len(flights), len(self._columns)))
        for row, own in zip(design, keys, strict=True):
            row[[self._columns[key] for key in own]] = 1
        noise_dbm = np.array([flight.overview.aircraft_in_flight_dbm for flight in flights], float)
        self._inverse = np.linalg.pinv(design)
        self._parts_db, self._knowable = self._inverse @ noise_dbm, self._inverse @ design
        squares = np.sum((noise_dbm - design @ self._parts_db) ** 2)
        freedom = len(flights) - np.trace(self._knowable)
        assumed = _SCATTER_WEIGHT * _FLIGHT_SCATTER_DB**2
        self._scatter_db = np.sqrt((squares + assumed) / (freedom + _SCATTER_WEIGHT))

    def _excess(self, one: int, other: int) -> Effect | None:
        """None where the flights cannot tell it from the other parts."""
        contrast = np.zeros(len(self._columns))
        contrast[[one, other]] = 1, -1
        if not np.allclose(self._knowable[one] - self._knowable[other], contrast, atol=1e-6):
            return None
        error_db = self._scatter_db * np.linalg.norm(self._inverse[one] - self._inverse[other])
        return Effect(float(self._parts_db[one] - self._parts_db[other]), float(error_db))

    def conclusion(self, tag: Tag) -> Iterator[str]:
        named = {name: n for (own, name), n in self._columns.items() if own == tag and name}
        if len(named) < 2:
            return
        ranked = sorted(named, key=lambda name: self._parts_db[named[name]])
        pairs = [(high, low) for n, low in enumerate(ranked[:10]) for high in ranked[n + 1 :][-10:]]
        known = {p: e for p in pairs if (e := self._excess(named[p[0]], named[p[1]]))}
        clear = {p: e for p, e in known.items() if e.is_clear(_LEAST_EXCESS_DB, _SIGMAS)}
        other = next(own for own in _TAGS if own != tag)
        if clear:
            (high, low), excess = max(clear.items(), key=lambda item: item[1].size)
            yield (
                f"The {tag} {high} is {excess.size:.0f} ± {max(2 * excess.error, 1):.0f} dB "
                f"noisier in flight than {low}, with the {other} allowed for."
            )
        elif known:
            yield f"No {tag} is noisier than another by more than chance could explain."
        else:
            yield (
                f"The {tag}s cannot be compared, since no two of them share a radio and "
                f"{'an' if other == 'airframe' else 'a'} {other}. Fly two that do."
            )


def _recurring(flights: Sequence[FleetFlight]) -> Iterator[dict[str, object]]:
    """The spots that two or more flights share, those of the most flights first."""
    spots = [(flight.id, spot) for flight in flights for spot in flight.overview.spots]
    if not spots:
        return
    latitude, longitude = np.radians([(s.latitude_deg, s.longitude_deg) for _, s in spots]).T
    across: Floats = np.cos(latitude) * [np.cos(longitude), np.sin(longitude)]
    points_m = EARTH_RADIUS_M * np.c_[across.T, np.sin(latitude)]
    tree, free = KDTree(points_m), np.ones(len(spots), bool)
    crowds = tree.query_ball_point(points_m, _SAME_PLACE_M, return_length=True)
    places = []
    for centre in np.argsort(-crowds, kind="stable"):
        if not free[centre]:
            continue
        near = [n for n in tree.query_ball_point(points_m[centre], _SAME_PLACE_M) if free[n]]
        free[near] = False
        if len(ids := sorted({spots[n][0] for n in near})) > 1:
            places.append((ids, [spots[n][1] for n in near]))
    for ids, own in sorted(places, key=lambda place: -len(place[0]))[:_MOST_PLACES]:
        yield {
            "latitude_deg": median(np.array([spot.latitude_deg for spot in own])),
            "longitude_deg": median(np.array([spot.longitude_deg for spot in own])),
            "noise_rise_db": rounded(median(np.array([spot.noise_rise_db for spot in own], float))),
            "flight_ids": ids,
        }
