"""What a noise reading follows: the throttle, the height, or a place.

All three are fitted together, so each effect is what remains with the others held.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.flight.regression import SEARCH_SIGMAS, Effect, NoiseRegression, Region, thinned
from ml.flight.track import Floats, Quantity, Track

_LEAST_SAMPLES = 30
_SIGMAS = 3.0
_HELD_SIGMAS = 2.0  # from which an effect too weak to report still corrects the other's size
# What may drive the noise, the best first, and the least span over which its effect can show.
_DRIVERS: dict[str, dict[Quantity, float]] = {
    "throttle": {"throttle_pct": 15, "current_a": 2},
    "height": {"height_m": 10},
}
_LOW_PERCENTILE, _TOP_PERCENTILE = 3, 99
# Noise may grow evenly, late or early. Most of a town's comes into view in the first 30 m.
_CURVES = (
    lambda share: share,
    lambda share: share**2,
    lambda share: np.expm1(-3 * share) / np.expm1(-3),
    lambda share: np.expm1(-8 * share) / np.expm1(-8),
)
_CURVE_PENALTY = 4.0  # in residual variances: what a bent curve must gain over a straight one
_RADII_M = (15, 25, 40, 65, 100, 160, 250, 400)
_EDGE_STEEPNESS = 2.5
_MOST_REGIONS = 3
_TOUCHING = 0.002
_SAME_SPAN = 0.97

_Points = NDArray[np.complex64]  # metres east and north


class Rise(NamedTuple):
    """From `low` to `high` of a quantity."""

    effect: Effect
    quantity: Quantity
    low: float
    high: float


class Place(NamedTuple):
    effect: Effect
    latitude_deg: float
    longitude_deg: float
    radius_m: float
    distance_m: float
    raised_count: int
    pass_count: int
    recurs: bool


@dataclass
class Attribution:
    tested: list[str] = field(default_factory=list)  # of `throttle` and `height`
    rises: dict[str, Rise] = field(default_factory=dict)
    in_flight: Effect | None = None  # of both together, where they cannot be told apart
    places: list[Place] = field(default_factory=list)


def attribute(track: Track, values: Floats, least: float, drift: float) -> Attribution:
    """Effects of at least `least` that chance cannot explain. See `NoiseRegression` for `drift`."""
    usable, drivers = np.isfinite(values), {}
    for name, sources in _DRIVERS.items():
        for quantity, least_span in sources.items():
            if found := _span(track[quantity][usable], least_span):
                drivers[name] = (quantity, *found)
                usable &= np.isfinite(track[quantity])
                break
    index = thinned(track.times_s, usable)
    if len(index) < _LEAST_SAMPLES:
        return Attribution()
    regression = NoiseRegression(track.times_s[index], values[index], drift)
    shares = {
        name: ((track[quantity][index] - low) / (high - low)).clip(0, 1.5)
        for name, (quantity, low, high) in drivers.items()
    }
    regions: dict[str, Floats] = {}
    places: dict[str, Place] = {}
    points = (track.east_m[index] + 1j * track.north_m[index]).astype(np.complex64)
    while len(regions) < _MOST_REGIONS:
        terms, name = _curved(regression, shares, regions) | regions, f"region {len(regions)}"
        region = _best_place(regression, terms, points)
        if region is None or not region.effect.is_clear(least, SEARCH_SIGMAS):
            break
        at = index[int(region.label[0])]
        where = track["latitude_deg"][at], track["longitude_deg"][at], round(region.label[1])
        counts = len(region.raised), len(region.passes), region.recurs
        # One that touches an earlier region only mends that one's shape.
        if all((earlier * region.weights).max() < _TOUCHING for earlier in regions.values()):
            places[name] = Place(region.effect, *where, track.distance_m[at], *counts)
        regions[name] = region.weights
        if not region.recurs:  # a burst in time, which the other passes did not meet
            regions[name] = np.zeros(len(index))
            for span in region.raised:
                regions[name][span] = region.weights[span]

    terms = _curved(regression, shares, regions)
    sums = [tuple(terms)] * (len(terms) > 1)
    effects = regression.effects(terms | regions, *sums)
    # Someone else's transmitter may just have been on for a while. Where that explains more than
    # the flight does, only the effects stand that hold beside it.
    burst = regression.best_burst()
    rivalled = regression.effects(terms | regions | {"burst": burst}, *sums)
    is_flown = any(_is_top(share, burst > 0) for share in shares.values())
    if rivalled["burst"].is_clear(least, SEARCH_SIGMAS) and not is_flown:
        effects = {n: e for n, e in effects.items() if rivalled[n].sigmas >= _HELD_SIGMAS}
    result = Attribution(list(drivers))
    result.places = [p._replace(recurs=p.recurs and n in effects) for n, p in places.items()]
    sigmas = {name: effects[name].sigmas for name in terms if name in effects}
    if shown := [name for name in sigmas if sigmas[name] >= _SIGMAS]:
        held = {name: shares[name] for name in sigmas if sigmas[name] >= _HELD_SIGMAS}
        sizes = regression.effects(_curved(regression, held, regions) | regions)
        result.rises = {n: Rise(sizes[n], *drivers[n]) for n in shown if sizes[n].size >= least}
    elif (both := effects.get("throttle+height")) and both.is_clear(least, SEARCH_SIGMAS):
        result.in_flight = both
    return result


def _is_top(values: Floats, inside: NDArray[np.bool_]) -> bool:
    """Whether a span holds the highest values, as if a threshold on them had marked it out."""
    return bool(np.mean(values[inside] > np.quantile(values, 1 - inside.mean())) > _SAME_SPAN)


def _span(values: Floats, least_span: float) -> tuple[float, float] | None:
    """From idle to near the top, however long the aircraft stood idle."""
    known = values[np.isfinite(values)]
    if len(known) < len(values) / 2 or not len(known):
        return None
    low = max(np.percentile(known, _LOW_PERCENTILE), 0)
    active = known[known > low + least_span / 3]
    high = np.percentile(active, _TOP_PERCENTILE) if len(active) >= _LEAST_SAMPLES / 3 else low
    return (float(low), float(high)) if high - low >= least_span else None


def _curved(
    regression: NoiseRegression, shares: dict[str, Floats], others: dict[str, Floats]
) -> dict[str, Floats]:
    def terms(curves: tuple[int, ...]) -> dict[str, Floats]:
        return {name: _CURVES[n](shares[name]) for name, n in zip(shares, curves, strict=True)}

    def cost(curves: tuple[int, ...]) -> float:
        residuals = regression.residuals([*terms(curves).values(), *others.values()])
        deviance = len(residuals) * np.log(np.var(residuals) + 1e-9)
        return float(deviance + _CURVE_PENALTY * np.count_nonzero(curves))

    return terms(min(product(range(len(_CURVES)), repeat=len(shares)), key=cost))


def _best_place(
    regression: NoiseRegression, terms: dict[str, Floats], where: _Points
) -> Region | None:
    """A coarse search along the whole track, and a fine one round what that finds."""
    fixed = np.flatnonzero(np.isfinite(where))
    region = regression.best_region(terms, _discs(where, _spread(where, fixed, 200), _RADII_M))
    if region is None or region.effect.sigmas < _SIGMAS:
        return None
    centre, radius_m = int(region.label[0]), region.label[1]
    near = np.flatnonzero(np.abs(where - where[centre]) < radius_m)
    centres = np.r_[centre, _spread(where, near, 60)]
    return regression.best_region(terms, _discs(where, centres, radius_m * 1.1 ** np.arange(-4, 7)))


def _spread(where: _Points, among: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """One point from each cell of a grid that is just coarse enough to leave `most`."""
    cell_m = 2.0
    while len(first := np.unique((where[among] / cell_m).round(), return_index=True)[1]) > most:
        cell_m *= 1.3
    return among[first]


def _discs(
    where: _Points, centres: NDArray[np.intp], radii_m: Iterable[float]
) -> Iterator[tuple[Floats, NDArray[np.float32]]]:
    """Each with a soft edge and with a sharp one, which halve at its radius."""
    squares = np.nan_to_num(np.abs(where - where[centres, None]) ** 2, nan=1e12)
    for radius_m in radii_m if len(centres) else ():
        labels = np.c_[centres, np.full(len(centres), radius_m)].astype(float)
        reach = np.minimum(squares / np.float32(radius_m**2), 30)
        yield labels, np.exp2(-reach)
        yield labels, ((1 - reach) * _EDGE_STEEPNESS + 0.5).clip(0, 1)
