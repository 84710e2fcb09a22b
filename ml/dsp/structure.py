"""Measures the structure of a window: spectra, spectral lines, repetition and change over time.

Nothing here depends on the sample rate or on the scale. A trained network depends on every number
here and in `cancellation`, so a change to what they compute needs a new `VERSION` beside the old.
"""

from functools import lru_cache
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from ml.capture import Reals, Samples
from ml.dsp.cancellation import cancel_link
from ml.dsp.compiled import compiled, inner
from ml.dsp.fourier import energy, power
from ml.dsp.window_fft import SIZE, fft, fft_columns, ifft, new_row, row_of_bin

VERSION = 1
WINDOW_SAMPLES = SIZE
LEAST_WINDOW_SAMPLES = 512
FRAME = 64  # samples in a frame of the spectrogram, and frames in a window

# The rows of `Structure.spectra`. The "rest" is the residual when the link is taken out. A
# two-sided spectrum fills two rows: positive frequencies, then negative ones.
SPECTRUM, REST_SPECTRUM = 0, 8
SQUARE, REST_SQUARE = 2, 6  # lines at twice the carrier: BPSK, MSK, a tone
REST_DELAY_PRODUCT = 4  # lines at the rate at which frequency or phase changes: sweeps, FSK
ENVELOPE, REST_ENVELOPE = 10, 11  # lines at a symbol rate or a pulse rate
REST_AUTOCORRELATION = 12  # peaks at a period, or at OFDM's symbol length
ROWS, BINS = 13, 256
SCALARS = (
    "dc",
    "rest",
    "kurtosis",
    "rest_kurtosis",
    "bpsk",
    "qpsk",
    "rate",
    "length",
    "repetition",
    "lag",
    "prefix",
)

_HALF = SIZE // 2
_POOL = _HALF // BINS
_FLOOR, _FRAME_FLOOR = 1e-5, 0.01
_LOG_FLOOR, _PEAK_FLOOR = 1e-3, 0.1  # added to the scalars before their logarithm
_TAPER_SHARE = 0.06  # of the window, at each end
_SYMBOL_OVER_LAG = (1.05, 1.27)  # a prefix takes a sixteenth to a quarter of the lag
_PREFIX_BLOCK, _PREFIX_BINS = 8, 1024
_FRAME_TAPER = (np.hanning(FRAME + 2)[1:-1] * 2 / FRAME).astype(np.complex64) ** 0.5


class Structure(NamedTuple):
    """Powers are natural logarithms, relative to the mean power. The first axis is the window."""

    spectra: Reals  # (windows, mean and RMS of each bin, ROWS, BINS)
    spectrogram: Reals  # of the rest: (windows, FRAME times, FRAME frequencies in FFT order)
    scalars: Reals  # (windows, SCALARS)
    spectrum: Samples  # the FFT of the window at unit power: (windows, WINDOW_SAMPLES)
    rest: Samples  # that FFT, less the link


def measure_structure(windows: Samples) -> Structure:
    """`windows` is (windows, samples), with LEAST_WINDOW_SAMPLES to WINDOW_SAMPLES samples."""
    count, length = windows.shape
    found = Structure(
        np.empty((count, 2, ROWS, BINS), np.float32),
        np.empty((count, FRAME, FRAME), np.float32),
        np.empty((count, len(SCALARS)), np.float32),
        np.zeros((count, SIZE), np.complex64),
        np.empty((count, SIZE), np.complex64),
    )
    found.spectrum[:, :length] = windows
    spectra, spectrogram, scalars, spectrum, rest = found
    for i in range(count):
        scalars[i] = _measure(spectrum[i], *_taper(length), rest[i], spectra[i], spectrogram[i])
    # NumPy takes logarithms several at a time, and compiled code one by one.
    np.log(spectra, spectra)
    np.log(spectrogram, spectrogram)
    return found


@lru_cache(maxsize=8)
def _taper(length: int) -> tuple[Reals, Reals]:
    """Tukey's window, and the power over time of a steady signal that is tapered and normalised.

    It keeps most of the data, and a strong tone still leaks little.
    """
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    rise = np.minimum(from_edge / (_TAPER_SHARE * length), 1)
    taper = np.sin(np.pi / 2 * rise, dtype=np.float32) ** 2
    steady = np.pad(taper**2, (0, SIZE - length))
    return taper, steady / steady.mean()


@compiled
def _measure(
    window: Samples, taper: Reals, steady: Reals, rest: Samples, spectra: Reals, spectrogram: Reals
) -> tuple[float, ...]:
    """Turns `window` into its FFT, fills the last three arrays, and returns SCALARS."""
    dc = _normalise(window, taper)
    envelope, work = new_row(), new_row()
    kurtosis = _square_and_envelope(window, steady, work, envelope)
    _pool(work, spectra, SQUARE, 2)
    _pool(envelope[1:], spectra, ENVELOPE, 1)
    fft(window)
    _pool(window, spectra, SPECTRUM, 2)

    _scale(window, 1.0, rest)
    order, rate, coherence = cancel_link(rest, envelope, taper)
    _pool(rest, spectra, REST_SPECTRUM, 2)
    share, samples = energy(rest) / SIZE + 1e-12, new_row()
    _scale(rest, 1 / sqrt(share), samples)
    autocorrelation = new_row()
    for i in range(SIZE):
        autocorrelation[i] = power(samples[i])
    fft(autocorrelation)
    _pool(autocorrelation[1:], spectra, REST_AUTOCORRELATION, 1)

    ifft(samples)
    rest_kurtosis = _square_and_envelope(samples, steady, work, envelope)
    _pool(work, spectra, REST_SQUARE, 2)
    _pool(envelope[1:], spectra, REST_ENVELOPE, 1)
    work[0] = work[1] = 0
    for i in range(SIZE - 2):
        work[i + 2] = samples[i + 2] * samples[i].conjugate()
    fft(work)
    _pool(work, spectra, REST_DELAY_PRODUCT, 2)
    _spectrogram(samples, spectrogram)
    repetition, lag, prefix = _cyclic_prefix(samples, autocorrelation)
    return (
        log(dc + _LOG_FLOOR),
        log(share + _LOG_FLOOR),
        log(kurtosis + _LOG_FLOOR),
        log(rest_kurtosis + _LOG_FLOOR),
        coherence * (order == 2),
        coherence * (order == 4),
        rate,
        len(taper) / _HALF,
        log(repetition + _PEAK_FLOOR),
        log(lag),
        log(prefix + _PEAK_FLOOR),
    )


@inner
def _scale(values: Samples, factor: float, into: Samples) -> None:
    for i in range(SIZE):
        into[i] = values[i] * np.float32(factor)


@inner
def _normalise(window: Samples, taper: Reals) -> float:
    """Taper the window, take out its DC and give it unit power. Returns the power of that DC."""
    # The square of a very large or small sample is not a float32, so the scale goes first.
    total = 1e-70
    for i in range(SIZE):
        total += np.float64(window[i].real) ** 2 + np.float64(window[i].imag) ** 2
    _scale(window, sqrt(SIZE / total), window)
    weighted, weight = 0j, 0.0
    for i in range(len(taper)):
        weighted += window[i] * taper[i]
        weight += taper[i]
    dc = np.complex64(weighted * (1 / weight))
    for i in range(len(taper)):
        window[i] = (window[i] - dc) * taper[i]
    mean_power = energy(window) / SIZE + 1e-12
    _scale(window, 1 / sqrt(mean_power), window)
    return min(float(power(dc)) / mean_power, 1e3)


@inner
def _square_and_envelope(
    samples: Samples, steady: Reals, square: Samples, envelope: Samples
) -> float:
    """Write the FFTs of x^2 and of |x|^2 - steady. Returns the kurtosis, the mean of |x|^4."""
    for i in range(SIZE):
        square[i] = samples[i] * samples[i]
        envelope[i] = power(samples[i]) - steady[i]
    fft(square)
    fft(envelope)
    return energy(square) / SIZE


@inner
def _pool(bins: Samples, spectra: Reals, first_row: int, rows: int) -> None:
    """Write the mean power of each few bins, and its RMS, which a line raises."""
    for row in range(rows):
        half, means, lines = (
            bins[row * _HALF :],
            spectra[0, first_row + row],
            spectra[1, first_row + row],
        )
        for i in range(BINS):
            total = squares = np.float32(0)
            for j in range(_POOL):
                value = power(half[i * _POOL + j])
                total += value
                squares += value * value
            means[i] = total / np.float32(_POOL) + np.float32(_FLOOR)
            lines[i] = np.sqrt(squares / np.float32(_POOL)) + np.float32(_FLOOR)


@inner
def _spectrogram(samples: Samples, into: Reals) -> None:
    frames, bins = new_row(), new_row()
    for i in range(FRAME):
        for frame in range(FRAME):
            frames[i * FRAME + frame] = samples[frame * FRAME + i] * _FRAME_TAPER[i]
    fft_columns(frames, bins)
    for frame in range(FRAME):
        for k in range(FRAME):
            into[frame, k] = power(bins[row_of_bin(k) * FRAME + frame]) + np.float32(_FRAME_FLOOR)


@inner
def _cyclic_prefix(samples: Samples, autocorrelation: Samples) -> tuple[float, float, float]:
    """How strongly the signal repeats at its best lag, that lag, and how like a prefix it is.

    In a narrow band, noise has peaks as high as OFDM's. But a cyclic prefix repeats only for a
    part of each symbol, so the product at that lag also pulses at the symbol rate.
    """
    # Its sum is 1 / bandwidth for the true spectrum, and the spectrum's own noise doubles that.
    spread = energy(autocorrelation[1 : _HALF + 1]) / SIZE + 0.5
    lag = min(max(int(10 * spread), 4 * _PREFIX_BLOCK), _HALF // 2)
    peak = np.float32(0)
    for i in range(lag, _HALF + 1):
        if power(autocorrelation[i]) > peak:
            lag, peak = i, power(autocorrelation[i])

    count, pulsing, total = (SIZE - lag) // _PREFIX_BLOCK, new_row(), np.complex64(0)
    later = samples[lag:]
    for i in range(count):
        block = np.complex64(0)
        for j in range(i * _PREFIX_BLOCK, (i + 1) * _PREFIX_BLOCK):
            block += later[j] * samples[j].conjugate()
        pulsing[i] = block
        total += block
    mean, direction = total * (1 / count), total.conjugate() * (1 / (abs(total) + 1e-9))
    for i in range(SIZE):
        pulsing[i] = ((pulsing[i] - mean) * direction).real if i < count else 0
    fft(pulsing)
    lines = pulsing[:: SIZE // _PREFIX_BINS]

    at_lag = _PREFIX_BINS * _PREFIX_BLOCK / lag
    low, high = round(at_lag / _SYMBOL_OVER_LAG[1]), round(at_lag / _SYMBOL_OVER_LAG[0])
    used, strongest, everywhere = max(2 * high + 1, 80), 0.0, 1e-9 / SIZE
    for i in range(low, high + 1):
        strongest = max(strongest, float(power(lines[i]) + power(lines[2 * i])))
    for i in range(used):
        everywhere += float(power(lines[i]))
    return float(peak) / spread, lag / spread, strongest * used / everywhere
