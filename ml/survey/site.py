"""What was measured of a band, whether from samples or from sweeps.

Frequencies are in Hz, and are offsets where no centre is known. Powers are linear, on the scale of
the source.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ml.capture import Reals
from ml.spectrum import Bursts, Emitter
from ml.spectrum.levels import find_bands

Floats = NDArray[np.float64]

_PASSBAND = 0.8  # of a recording's band
_SPUR_BINS = 6
_SURROUNDING_BINS = 25
_DYNAMIC_RANGE = 1e-6


class Spectrum(NamedTuple):
    low_hz: float  # the lower edge of the first bin
    bin_hz: float
    power: Floats  # in each bin, or NaN

    @property
    def high_hz(self) -> float:
        return self.low_hz + self.bin_hz * len(self.power)

    @property
    def centres_hz(self) -> Floats:
        return self.low_hz + self.bin_hz * (np.arange(len(self.power)) + 0.5)

    def between(self, low_hz: Floats, high_hz: Floats) -> tuple[Floats, Floats]:
        """The mean power per Hz in each of some bands, and the Hz of each that were measured."""
        edges_hz = self.low_hz + self.bin_hz * np.arange(len(self.power) + 1)
        power, width_hz = (
            np.interp(high_hz, edges_hz, total) - np.interp(low_hz, edges_hz, total)
            for values in (np.nan_to_num(self.power), np.isfinite(self.power) * self.bin_hz)
            for total in [np.r_[0, np.cumsum(values)]]
        )
        return power / np.where(width_hz > 0, width_hz, np.nan), width_hz


@dataclass(frozen=True)
class Trace:
    """What a later survey is compared with."""

    floor: Spectrum  # what stays between bursts and beside spurs, broad noise included
    steady: Spectrum  # finer, and with the spurs
    spurs: Floats  # rows of frequency and power
    signals: Floats  # of each emitter: its centre, bandwidth and power
    is_tuned: bool
    is_swept: bool

    @property
    def passband_hz(self) -> tuple[float, float]:
        """Outside it, a receiver's filter may hide the antenna. Sweep tools crop their own."""
        low_hz, high_hz = self.floor.low_hz, self.floor.high_hz
        margin_hz = 0 if self.is_swept else (high_hz - low_hz) * (1 - _PASSBAND) / 2
        return low_hz + margin_hz, high_hz - margin_hz

    def save(self, path: Path) -> None:
        spectra = {name: np.r_[*getattr(self, name)] for name in ("floor", "steady")}
        np.savez_compressed(path, **vars(self) | spectra)

    @classmethod
    def load(cls, path: Path) -> "Trace":
        with np.load(path) as saved:
            floor, steady = (
                Spectrum(row[0], row[1], row[2:]) for row in (saved["floor"], saved["steady"])
            )
            flags = bool(saved["is_tuned"]), bool(saved["is_swept"])
            return cls(floor, steady, saved["spurs"], saved["signals"], *flags)


@dataclass(frozen=True)
class Site:
    trace: Trace
    mean: Spectrum
    noise_density: float  # per Hz, where the band is quietest
    emitters: list[Emitter]
    occupancy: Bursts  # all that was on
    span: float  # of time: seconds, or for sweeps their number
    waterfall: Reals  # (columns, bins)
    notes: list[str]


def signals_of(emitters: list[Emitter]) -> Floats:
    return np.reshape([(e.centre_hz, e.bandwidth_hz, e.power) for e in emitters], (-1, 3))


def surroundings(spectrum: Spectrum) -> Floats:
    """The spectrum without its lines."""
    return ndimage.median_filter(filled(spectrum.power), _SURROUNDING_BINS, mode="mirror")


def filled(power: Floats) -> Floats:
    known = np.flatnonzero(np.isfinite(power))
    return np.interp(np.arange(len(power)), known, power[known])


def find_spurs(steady: Spectrum, least_ratio: Floats | float) -> Floats:
    """The frequency and power of each line that stands so far over its surroundings."""
    around = surroundings(steady)
    excess = filled(steady.power) - around
    least = np.maximum((least_ratio - 1) * around, _DYNAMIC_RANGE * excess.max())
    centres_hz, spurs = steady.centres_hz, []
    for low, high, _ in find_bands(excess.astype(np.float32), least.astype(np.float32)):
        line = slice(max(low - 1, 0), high + 1)
        if high - low <= _SPUR_BINS and (weights := np.maximum(excess[line], 0)).any():
            spurs.append((np.average(centres_hz[line], weights=weights), weights.sum()))
    return np.reshape(sorted(spurs), (-1, 2))
