"""Measures the symbols of chirp and OFDM links, which their detectors are matched to."""

import numpy as np
from scipy import fft, ndimage

from ml.capture import IqCapture, Samples
from ml.spectrum import Emitter
from ml.spectrum.levels import stft_power
from ml.spectrum.waveforms import OVERSAMPLING, baseband, ramp_of

_FINE = 16  # steps to a sample, or to a bin
_LEAST_RAMP = 0.1
_REPEATS = 0.7  # the correlation of two training symbols; a prefix gives 0.25 at most


def dechirp(slope_hz_per_s: float, rate_hz: float, length: int) -> Samples:
    time_s = (np.arange(length) - length / 2) / rate_hz
    return np.exp(-1j * np.pi * slope_hz_per_s * time_s**2).astype(np.complex64)


def rough_chirp_slope(capture: IqCapture, link: Emitter) -> float:
    """In Hz/s, or 0 if the longest burst holds no chirps."""
    z, rate_hz = _longest_burst(capture, link)
    steadiness, slope = ramp_of(z / z.std(), 1 / OVERSAMPLING)
    return slope * rate_hz**2 if steadiness > _LEAST_RAMP else 0.0


def _longest_burst(capture: IqCapture, link: Emitter) -> tuple[Samples, float]:
    """At baseband, and its sample rate there."""
    rate_hz = capture.sample_rate_hz
    start_s, stop_s, low_hz, high_hz, _ = max(link.bursts.tolist(), key=lambda b: b[1] - b[0])
    packet = capture.samples[round(start_s * rate_hz) : round(stop_s * rate_hz)]
    z, ratio = baseband(packet, low_hz / rate_hz, high_hz / rate_hz)
    return z, rate_hz * ratio


def chirp_slope(capture: IqCapture, link: Emitter, rough: float) -> float:
    """The slope near `rough` that gathers the longest packet into the fewest bins."""
    z, rate_hz = _longest_burst(capture, link)
    length = min(round(link.bandwidth_hz / abs(rough) * rate_hz), len(z))
    symbols = _rows(z, length, 64)

    def peak(slope: float) -> float:
        tones = fft.fft(symbols * dechirp(slope, rate_hz, length), 2 * length)
        return float((np.abs(tones).max(1) ** 2).sum())

    return float(max(rough * np.geomspace(0.7, 1.4, 351), key=peak))


def ofdm_timing(capture: IqCapture, rough_s: float) -> tuple[float, float]:
    """A symbol's length without its prefix, and the prefix as a share of that."""
    rough = round(rough_s * capture.sample_rate_hz)
    length = min(32 * rough, len(capture.samples) - 2 * rough) // 2 * 2
    spectrum = stft_power(_rows(capture.samples, length, 256)).mean(0)
    lags = np.abs(fft.ifft(spectrum, _FINE * length))
    first, stop = (round(_FINE * (rough + side * (1.5 + rough / 200))) for side in (-1, 1))
    lag = (first + int(lags[first:stop].argmax())) / _FINE

    # The product of the samples with those a symbol later pulses once in each prefix.
    products = _rows(
        capture.samples[round(lag) :] * capture.samples[: -round(lag)].conj(), length, 256
    )
    lines = (np.abs(fft.fft(products - products.mean(1, keepdims=True), _FINE * length)) ** 2).sum(
        0
    )
    first, stop = round(_FINE * length / (1.5 * lag)), round(_FINE * length / (1.02 * lag))
    period = _FINE * length / (first + int(lines[first:stop].argmax()))
    # A recording is often at a multiple of the radio's own rate, where both are whole numbers.
    if abs(lag - round(lag)) < 2 / _FINE:
        lag, period = round(lag), round(period)
    return lag / capture.sample_rate_hz, period / lag - 1


def has_training_prefix(capture: IqCapture, symbol_s: float, prefix_share: float) -> bool:
    """Whether whole symbols repeat more often with a prefix between them than without."""
    z, size = capture.samples, round(symbol_s * capture.sample_rate_hz)
    energy = ndimage.uniform_filter1d(np.abs(z) ** 2, size)

    def repeats(lag: int) -> int:
        alike = np.abs(ndimage.uniform_filter1d(z[lag:] * z[:-lag].conj(), size))
        return int(np.count_nonzero(alike > _REPEATS * np.maximum(energy[lag:], energy[:-lag])))

    return repeats(round(size * (1 + prefix_share))) >= repeats(size)


def null_subcarrier(
    captures: list[IqCapture], near_hz: float, width_hz: float, symbol_s: float
) -> float:
    """The centre of an OFDM channel: the notch in its spectrum, to a fraction of a subcarrier."""
    rate_hz = captures[0].sample_rate_hz
    shortest = min(len(capture.samples) for capture in captures)
    size = min(8 * round(symbol_s * rate_hz), shortest // 2 * 2)
    spectra = [stft_power(_rows(capture.samples, size, 256)).mean(0) for capture in captures]
    spectrum = ndimage.uniform_filter1d(np.log(np.array(spectra) + 1e-30).mean(0), 5)
    bins_hz = (np.arange(size) / size - 0.5) * rate_hz
    near = np.abs(bins_hz - near_hz) < 0.03 * width_hz + 1 / symbol_s
    has_notch = spectrum[near].min() < np.median(spectrum[near]) - np.log(2)
    return float(bins_hz[near][spectrum[near].argmin()]) if has_notch else near_hz


def _rows(samples: Samples, length: int, most: int) -> Samples:
    return samples[: min(len(samples) // length, most) * length].reshape(-1, length)
