"""Brings a window of samples to another rate, where that loses and invents nothing of note."""

import numpy as np

from ml.capture import Samples

_BANDS = 64
_FLOOR_QUANTILE = 0.2  # of the bands' powers


def resample(samples: Samples, count: int) -> tuple[Samples, float]:
    """The same stretch of time in `count` samples, by cropping or padding its spectrum.

    Also returns the power of the signals that were cut off, over the power that was kept. What
    lies outside but is no stronger than the noise inside does not count as a signal.
    """
    spectrum = np.fft.fftshift(np.fft.fft(samples.astype(np.complex128), norm="forward"))
    edge = abs(len(samples) // 2 - count // 2)
    lost = 0.0
    if count >= len(samples):
        kept = np.pad(spectrum, (edge, count - len(samples) - edge))
    else:
        kept = spectrum[edge : edge + count]
        inside = np.abs(kept) ** 2
        outside = np.abs(np.delete(spectrum, slice(edge, edge + count))) ** 2
        powers = [band.mean() for band in np.array_split(inside, _BANDS)]
        floor = np.quantile(powers, _FLOOR_QUANTILE)
        excess = outside.sum() - 2 * floor * len(outside)
        lost = float(max(excess, 0) / max(inside.sum(), np.finfo(float).tiny))
    return np.fft.ifft(np.fft.ifftshift(kept), norm="forward").astype(np.complex64), lost
