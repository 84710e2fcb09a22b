"""A spectrogram, and what stays the same throughout it: the noise floor and steady bands."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ml.capture import Reals, Samples
from ml.dsp import fourier
from ml.dsp.compiled import compiled, read_only
from ml.dsp.passband import NARROWEST_PASSBAND, may_be_passband
from ml.dsp.runs import runs

_POOLED_FRAMES, _MOST_POOLS = 4, 256
_QUIET_SHARE, _QUIET_BIAS = 0.15, 0.51  # that quantile of the mean of four cells of noise
_PASSBAND = 0.8  # of the sample rate: a receiver's filter may roll off outside it
_SKIRT = 1 / 30  # of a band's mean level
_LINE_RATIO, _LINE_BINS = 4.0, 5
_VALLEY = 8.0


class Band(NamedTuple):
    low: int
    high: int  # the bin after the last
    power: float


def stft_power(frames: Samples) -> Reals:
    """(frames, bins) from -fs/2 up, under a Hann window. A row sums to its frame's mean power."""
    count, length = frames.shape
    return stft_power_at(frames.ravel(), length * np.arange(count), length)


def stft_power_at(samples: Samples, starts: NDArray[np.intp], length: int) -> Reals:
    """As `stft_power`, of the frames that begin at `starts`."""
    return _stft_power(read_only(samples), starts, _taper(length))


@compiled
def _stft_power(samples: Samples, starts: NDArray[np.intp], taper: Reals) -> Reals:
    result = np.empty((len(starts), len(taper)), np.float32)
    rows = np.empty((fourier.ROWS, len(taper)), np.complex64)
    for first in range(0, len(starts), len(rows)):
        few = fourier.of_frames(samples, starts[first : first + len(rows)], taper, rows)
        for i in range(len(few)):
            row, out = few[i], result[first + i]
            for k in range(len(row)):
                out[k] = fourier.power(row[k])
    return result


@lru_cache(16)
def _taper(length: int) -> Reals:
    n = np.arange(length)
    hann = np.sin(np.pi * (n + 0.5) / length) ** 2
    return (hann * (-1.0) ** n / np.sqrt(length * (hann**2).sum())).astype(np.float32)


def normalised(samples: Samples) -> Samples:
    """Without DC and near unit scale, so that powers of powers stay within single precision."""
    return _normalised(read_only(samples).view(np.float32)).view(np.complex64)


@compiled
def _normalised(parts: Reals) -> Reals:
    real = imaginary = energy = 0.0
    for n in range(len(parts) // 2):
        a, b = np.float64(parts[2 * n]), np.float64(parts[2 * n + 1])
        real, imaginary, energy = real + a, imaginary + b, energy + a * a + b * b
    count, result = max(len(parts) // 2, 1), np.empty(len(parts), np.float32)
    real, imaginary = real / count, imaginary / count
    gain = 0.25 / max(energy / count - real**2 - imaginary**2, 1e-12 * energy / count, 1e-90) ** 0.5
    for n in range(len(parts) // 2):
        result[2 * n] = (parts[2 * n] - real) * gain
        result[2 * n + 1] = (parts[2 * n + 1] - imaginary) * gain
    return result


def quantisation_noise(samples: Samples) -> float:
    """The power of a converter that flickers by one code, as it does where noise is below that."""
    parts = samples[:: 1 + len(samples) // 4096].real
    steps = np.diff(np.unique(parts))
    return float(min(steps.min(), np.ptp(parts) / 16)) ** 2 / 2 if len(steps) else 0.0


def quiet_spectrum(power: Reals) -> Reals:
    """Each bin's mean level between its bursts."""
    height = min(_POOLED_FRAMES, len(power))
    pools = power[: len(power) // height * height].reshape(-1, height, power.shape[1])
    pools = np.sort(pools[:: 1 + (len(pools) - 1) // _MOST_POOLS].mean(1).T.copy())
    level = pools[:, int(_QUIET_SHARE * pools.shape[1])] / _QUIET_BIAS
    for _ in range(2):
        quiet = pools <= 2.5 * level[:, None]
        level = (pools * quiet).sum(1) / quiet.sum(1, dtype=np.float32)
    return level


def noise_floor(spectrum: Reals, passband: float = _PASSBAND) -> float:
    """The level of the lowest plateau in the middle `passband` of a spectrum."""
    edge = round(len(spectrum) * (1 - passband) / 2)
    inside = spectrum[edge : len(spectrum) - edge]
    level = ndimage.uniform_filter1d(inside.astype(float), len(spectrum) // 24 + 1).min()
    for _ in range(2):
        level = inside[inside <= 1.5 * max(level, inside.min())].mean()
    return float(level)


def passband_level(spectrum: Reals) -> float:
    """The floor in the middle of a spectrum that falls alike on both sides, as filters do, or 0."""
    level = noise_floor(spectrum, NARROWEST_PASSBAND)
    is_passed, centre = ndimage.uniform_filter1d(spectrum, 7) > level / 3, len(spectrum) // 2
    below, above = (np.append(is_passed[centre::way], 0).argmin() / centre / 2 for way in (-1, 1))
    return level if may_be_passband((above - below) / 2, below + above) else 0.0


def without_dc(spectrum: Reals) -> Reals:
    """With the spike that a receiver leaves at its centre frequency cut down to its neighbours."""
    dc, spectrum = len(spectrum) // 2, spectrum.copy()
    spike = spectrum[dc - 1 : dc + 2]
    if spectrum[dc] == spike.max():
        np.minimum(spike, (spectrum[dc - 2] + spectrum[dc + 2]) / 2, out=spike)
    return spectrum


def find_bands(excess: Reals, least: NDArray[np.floating] | float) -> list[Band]:
    """The signals in a spectrum, from the strongest down.

    `excess` is the spectrum less the noise, and a signal exceeds `least`. Lines that stand on a
    wider signal are signals of their own.
    """
    smooth = ndimage.median_filter(excess, 4 * _LINE_BINS + 1, mode="nearest")
    on_band = (excess > _LINE_RATIO * smooth) & (smooth > least)
    bands, excess = [], excess.copy()
    for low, high in runs(on_band).tolist():
        if high - low <= 2 * _LINE_BINS:
            line = slice(max(low - 1, 0), high + 1)
            bands.append(Band(low, high, float((excess[line] - smooth[line]).sum())))
            excess[line] = smooth[line]
    free = excess > least
    free[1:-1] |= free[:-2] & free[2:]
    while (free & (excess > least)).any():
        peak = int(np.where(free, excess, -np.inf).argmax())
        low = peak - _reach(excess[peak::-1], free[peak::-1]) + 1
        high = peak + _reach(excess[peak:], free[peak:])
        free[low:high] = False
        part = np.maximum(excess[low:high], 0).astype(float)
        if part.max() < _SKIRT**2 * excess[max(low - 8, 0) : high + 8].max():
            continue
        core = np.flatnonzero(part >= _SKIRT * (part @ part) / part.sum())
        bands.append(Band(low + int(core[0]), low + int(core[-1]) + 1, float(part.sum())))
    return sorted(bands, key=lambda band: -band.power)


def joined(bands: list[Band]) -> Band:
    """Several as one, which reaches as far as the notable ones do."""
    power = sum(band.power for band in bands)
    notable = [band for band in bands if band.power > power / 100] or bands
    return Band(min(band.low for band in notable), max(band.high for band in notable), power)


def _reach(levels: Reals, free: NDArray[np.bool_]) -> int:
    """How far a signal reaches from its peak: to the noise, or to a valley before another one."""
    levels = levels[: len(free) if free.all() else int(free.argmin())]
    lowest = np.minimum.accumulate(levels)
    rises = np.flatnonzero(
        (levels > _VALLEY * lowest) & (lowest > 0) & (lowest < _SKIRT * levels[0])
    )
    return int(levels[: rises[0]].argmin()) + 1 if len(rises) else len(levels)
