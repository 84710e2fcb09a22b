"""Measures a site from sweeps. With no samples, an emitter has a band and a power, but no kind.

A cell of noise is taken as the mean of some exponential variables. How many, its `degrees`, shows
in how much neighbouring cells differ.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from ml.capture import Reals
from ml.dsp.runs import runs, runs_by_row
from ml.errors import InputError
from ml.readers.sweeps import Sweeps
from ml.spectrum import BURST, Bursts, Emitter
from ml.spectrum.emitters import MOST_EMITTERS
from ml.spectrum.levels import find_bands
from ml.spectrum.overview import COLUMNS
from ml.spectrum.waveforms import Waveform
from ml.survey.site import (
    Floats,
    Site,
    Spectrum,
    Trace,
    filled,
    find_spurs,
    signals_of,
    surroundings,
)

_FALSE_ALARMS = 0.003  # in a whole file of noise
_LEAST_RATIO = 2.0  # a receiver's ripple reaches nearly this
_WIDTHS = (1, 3, 9, 27)  # in bins
_FLOOR_REACH_HZ, _FLOOR_REACH_BINS = 120e6, 100  # wider than a signal, within which gain is flat
_QUIET_SHARE = 0.15
_PICTURE_BINS = 320  # no more than a page has pixels, or it would drop a spur


def measure(sweeps: Sweeps, low_hz: float = 0.0, high_hz: float = np.inf) -> Site:
    """Of the part of the sweeps between two frequencies."""
    bin_hz, count = sweeps.bin_hz, len(sweeps.power)
    places = (np.array([low_hz, high_hz]) - sweeps.low_hz) / bin_hz
    first, end = places.clip(0, sweeps.power.shape[1]).astype(int).tolist()
    power, low_hz = sweeps.power[:, first:end], sweeps.low_hz + first * bin_hz
    seen = np.isfinite(power).sum(0)
    if not seen.any():
        raise InputError(
            f"The sweeps start at {sweeps.low_hz / 1e6:,.9g} MHz and hold no level in this plan's "
            "band. Sweep that band, or choose another `plan`."
        )
    degrees = _degrees(power)
    noise = _noise(power, degrees, max(round(_FLOOR_REACH_HZ / bin_hz), _FLOOR_REACH_BINS))
    ratios: Reals = np.nan_to_num(np.divide(power, noise, dtype=np.float32), nan=1.0)
    occupied = _occupied(ratios, degrees)
    excess = ((ratios - 1) * occupied).sum(0) / np.maximum(occupied.sum(0), 1) * noise
    bands = find_bands(np.where(occupied.any(0), excess, 0).astype("f4"), (noise / 4).astype("f4"))
    emitters = []
    for low, high, _ in bands[:MOST_EMITTERS]:
        levels = (ratios[:, low:high] - 1) @ noise[low:high]
        is_on = occupied[:, low:high].mean(1) >= occupied[:, low:high].mean(1).max() / 3
        band_hz = low_hz + low * bin_hz, low_hz + high * bin_hz
        bursts = np.array([(a, b, *band_hz, levels[a:b].mean()) for a, b in runs(is_on)], BURST)
        least = _threshold(degrees * (high - low) * is_on.sum(), ratios.size) - 1
        if levels[is_on].mean() > least * noise[low:high].sum():
            emitters.append(
                Emitter(Waveform("unknown"), bursts, (sum(band_hz) / 2,), (high - low) * bin_hz)
            )

    share = 0.5 if count < 20 else 0.25
    ranked = np.take_along_axis(
        np.sort(power, 0), (share * np.maximum(seen - 1, 0)).round().astype(int)[None], 0
    )
    steady = Spectrum(low_hz, bin_hz, ranked[0] / _quantile(degrees, share))
    floor = steady._replace(power=np.where(seen > 0, surroundings(steady), np.nan))
    spurs = find_spurs(steady, _threshold(degrees * max(count / 4, 1), power.shape[1]) * 1.2)
    mean = np.nansum(power, 0, float) / np.where(seen > 0, seen, np.nan)
    notes = list(sweeps.notes)
    if count == 1:
        notes.append(
            "One sweep cannot show a busy share: it sees each frequency for a moment, and misses "
            "what was off then. Record a few hundred sweeps."
        )
    elif count < 100:
        notes.append(f"With {count} sweeps, a busy share may be {100 / count**0.5:.0f} points out.")
    return Site(
        Trace(floor, steady, spurs, signals_of(emitters), is_tuned=True, is_swept=True),
        Spectrum(low_hz, bin_hz, mean),
        float(np.median(noise[seen > 0])) / bin_hz,
        emitters,
        _as_bursts(occupied, low_hz, bin_hz),
        count,
        _peaks(_peaks(power, COLUMNS).T, _PICTURE_BINS).T,
        notes,
    )


def _degrees(power: Reals) -> float:
    some = np.log(power[:: 1 + power.size // 200_000])
    steps = np.abs(np.diff(some, axis=0 if len(some) > 1 else 1))
    steps = steps[np.isfinite(steps)]
    # The ratio of two cells has an F distribution. The smaller steps are those of noise.
    tried = np.geomspace(4096, 1, 64)
    expected = np.log(special.fdtri(2 * tried, 2 * tried, 0.7))
    return float(np.interp(np.quantile(steps, 0.4), expected, tried)) if len(steps) else 1.0


def _quantile(degrees: float, share: float) -> float:
    """Of a cell of noise, against its mean."""
    return float(special.gammaincinv(degrees, share) / degrees)


def _threshold(degrees: float, cells: int) -> float:
    return max(_quantile(degrees, 1 - _FALSE_ALARMS / cells), _LEAST_RATIO)


def _noise(power: Reals, degrees: float, reach: int) -> Floats:
    """The mean level of noise at each bin, from the quietest cells around it."""
    levels = np.full(power.shape[1], np.nan)
    for bins in np.array_split(np.arange(len(levels)), max(len(levels) // reach, 1)):
        cells = power[:, bins[0] : bins[-1] + 1]
        if len(cells := cells[np.isfinite(cells)]):
            level = np.quantile(cells, _QUIET_SHARE) / _quantile(degrees, _QUIET_SHARE)
            for _ in range(3):
                quiet = cells[cells <= level * max(_quantile(degrees, 0.99), _LEAST_RATIO)]
                level = np.median(quiet) / _quantile(degrees, 0.495)
            levels[bins[len(bins) // 2]] = level
    return filled(levels)


def _occupied(ratios: Reals, degrees: float) -> NDArray[np.bool_]:
    """The cells that stand out from the noise, alone or with their neighbours."""
    occupied = ratios > _threshold(degrees, ratios.size)
    for width in _WIDTHS[1:]:
        # Neighbouring bins share their noise. A strong one must not lend its power to them.
        threshold = _threshold(degrees * width / 1.5, ratios.size)
        means = ndimage.uniform_filter1d(np.minimum(ratios, np.float32(1.8 * threshold)), width)
        # Only the cells whose whole neighbourhood stands out, or the band would spread.
        near = ndimage.minimum_filter1d(means > threshold, width // 2 + 1)
        occupied |= near
    return occupied


def _as_bursts(occupied: NDArray[np.bool_], low_hz: float, bin_hz: float) -> Bursts:
    """Each stood out from the noise, so none is too faint to count."""
    found = runs_by_row(occupied)
    sweep, edges_hz = found[:, 0], low_hz + bin_hz * found[:, 1:]
    columns = [sweep, sweep + 1, edges_hz, np.full(len(found), np.inf)]
    return np.column_stack(columns).view(BURST)[:, 0]


def _peaks(power: Reals, most_rows: int) -> Reals:
    firsts = np.linspace(0, len(power), min(len(power), most_rows), endpoint=False).astype(int)
    return np.fmax.reduceat(power, firsts)
