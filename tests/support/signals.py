"""Signals of known kind, band and power, built without the product's own simulator."""

import numpy as np
from scipy import fft, ndimage


def noise(rng, count):
    return rng.standard_normal((count, 2)).view(complex)[:, 0] / 2**0.5


def turning(frequency):
    return np.exp(2j * np.pi * np.cumsum(frequency))


def band_limited(x, width):
    return fft.ifft(fft.fft(x) * (np.abs(fft.fftfreq(len(x))) < width / 2))


def held(values, length, count):
    return values[(np.arange(count) / length).astype(int)]


def waveform(rng, kind, width, count):
    """At baseband, with a mean power of 1. `width` is in cycles per sample."""
    n = np.arange(count)
    if kind == "cw":
        x = np.ones(count, complex)
    elif kind == "wgn":
        x = band_limited(noise(rng, count), width)
    elif kind == "pulse":
        x = band_limited(noise(rng, count), width) * (n % 2000 < 500)
    elif kind == "bpsk":
        x = band_limited(held(rng.choice([-1.0, 1.0], count), 1.3 / width, count), width)
    elif kind == "fsk":
        bits = held(rng.choice([-1.0, 1.0], count), 2 / width, count)
        x = turning(ndimage.gaussian_filter1d(bits, 0.5 / width) * width / 4)
    elif kind == "sweep":
        x = turning((n / rng.uniform(400, 2000) % 1 - 0.5) * width)
    elif kind == "chirp":
        shifts = held(rng.random(count), 64 / width, count)
        x = turning(((n * width / 64 + shifts) % 1 - 0.5) * width)
    else:
        size = round(48 / width)
        grid = np.zeros((count // size + 1, size), complex)
        grid[:, np.arange(-24, 24)] = 1j ** rng.integers(4, size=(len(grid), 48))
        symbols = fft.ifft(grid)
        x = np.hstack([symbols[:, -size // 4 :], symbols]).ravel()[:count]
    return x / np.sqrt(np.mean(np.abs(x) ** 2))


def shifted(x, offset):
    return x * np.exp(2j * np.pi * offset * np.arange(len(x)))
