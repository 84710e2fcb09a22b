"""Building blocks of simulated signals. Frequencies here are in cycles per sample.

Records are circular, so one FFT filters or resamples them exactly, and a symbol rate need not
divide the sample rate.
"""

from functools import lru_cache

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from ml.capture import Reals, Samples


@lru_cache(maxsize=16)
def frequencies(count: int) -> Reals:
    return fft.fftfreq(count).astype(np.float32)


def phasor(cycles: ArrayLike) -> Samples:
    """exp(2 pi j cycles), wrapped before it is rounded to single precision."""
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    out = np.empty(angle.shape, np.complex64)
    out.real, out.imag = np.cos(angle), np.sin(angle)
    return out


def tone(count: int, frequency: float, rng: Generator) -> Samples:
    return phasor(frequency * np.arange(count) + rng.random())


def noise(count: int, rng: Generator) -> Samples:
    """White and Gaussian, of unit power."""
    return (rng.standard_normal(2 * count, np.float32) * 0.5**0.5).view(np.complex64)


def power(samples: Samples) -> float:
    return float(np.vdot(samples, samples).real) / samples.size


def unit_power(samples: Samples) -> Samples:
    return samples.astype(np.complex64, copy=False) * (power(samples) or 1.0) ** -0.5


def amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(low * (high / low) ** rng.random())


def filtered(samples: Samples, response: Reals | Samples) -> Samples:
    return fft.ifft(fft.fft(samples) * response)


def butterworth(frequency: Reals, bandwidth: float, order: float) -> Reals:
    """1 / sqrt(1 + (2 f / bandwidth)^(2 order)), which is `bandwidth` wide at -3 dB."""
    ratio = np.clip(np.abs(frequency) * float(2 / bandwidth), 1e-3, 1e3)
    return 1 / np.sqrt(1 + np.exp(np.clip(float(2 * order) * np.log(ratio), -30, 30)))


def root_raised_cosine(frequency: Reals, rate: float, rolloff: float) -> Reals:
    into_slope = (np.abs(frequency) / float(rate) - 0.5) / float(rolloff) + 0.5
    return np.cos(np.pi / 2 * np.clip(into_slope, 0, 1))


def slow_noise(count: int, bandwidth: float, rng: Generator) -> Samples:
    """A Gaussian process of unit power that may change little within the record."""
    knots = noise(int(count * bandwidth) + 3, rng)
    at = np.arange(count) * bandwidth + rng.random()
    return np.interp(at, np.arange(len(knots)), knots).astype(np.complex64) * 1.5**0.5


def aliases(count: int, onto: int) -> NDArray[np.int64]:
    """The bin of an `onto`-point FFT that each bin of a `count`-point FFT folds onto."""
    return fft.ifftshift(np.arange(count) - count // 2) % onto


def interpolate(symbols: Samples, response: Reals | Samples) -> Samples:
    """Spread symbols evenly over `len(response)` samples, through a pulse with that spectrum."""
    return fft.ifft(fft.fft(symbols)[aliases(len(response), len(symbols))] * response)


def decimate(samples: Samples, response: Reals | Samples, count: int) -> Samples:
    """Filter, then take `count` evenly spaced samples: the reverse of `interpolate`."""
    spectrum = fft.fftshift(fft.fft(samples) * response)
    before = -(len(samples) // 2) % count
    padded = np.zeros(-(-(before + len(samples)) // count) * count, np.complex64)
    padded[before : before + len(samples)] = spectrum
    return fft.ifft(padded.reshape(-1, count).sum(axis=0))


def frequency_keyed(
    levels: NDArray[np.float64], count: int, index: float, gaussian_bt: float | None
) -> Samples:
    """Continuous-phase FSK. Levels of +1 and -1 lie `index` times the symbol rate apart."""
    rate = len(levels) / count
    frequency = levels[np.arange(count) * len(levels) // count] * (index * rate / 2)
    if gaussian_bt is not None:
        response = 2 ** (-0.5 * np.minimum(fft.rfftfreq(count) / (gaussian_bt * rate), 10) ** 2)
        frequency = fft.irfft(fft.rfft(frequency) * response, count)
    return phasor(np.cumsum(frequency))


def ofdm_frames(grid: Samples, prefix: int) -> Samples:
    """Rows of subcarrier values as one stream, each symbol led by its cyclic prefix."""
    symbols = fft.ifft(grid)
    return np.hstack([symbols[:, -prefix:], symbols]).ravel()
