"""Measures what reaches a known link's detector, from the spectrum of a window at unit power."""

from math import log10
from typing import NamedTuple

import numpy as np

from ml.capture import Samples
from ml.dsp.cancellation import ASSUMED_ROLLOFF
from ml.dsp.compiled import compiled
from ml.dsp.fourier import energy, strongest_square_tone
from ml.dsp.window_fft import SIZE, ifft

_BLOCKS = 32
_LEAST_RATIO = 1e-3  # so a reading stops at 30 dB


class LinkRatios(NamedTuple):
    sinr_db: float  # after the matched filter
    jsr_db: float  # before it


class Meter:
    def __init__(self, rate: float) -> None:
        """`rate` is in symbols per sample."""
        into_slope = (np.abs(np.fft.fftfreq(SIZE)) / rate - 0.5) / ASSUMED_ROLLOFF + 0.5
        self._response = np.cos(np.pi / 2 * into_slope.clip(0, 1)).astype(np.complex64)
        _line_and_energy(np.zeros(SIZE, np.complex64))  # compiles, so that no reading waits

    def by_square(self, spectrum: Samples) -> LinkRatios:
        """For BPSK, whose square is a line with all of its power. Other signals add none to it."""
        return _ratios(*_line_and_energy(spectrum * self._response))

    def by_rest(self, spectrum: Samples, rest: Samples) -> LinkRatios:
        """For a link that was cancelled. It reads high once decisions fail."""
        matched, left = spectrum * self._response, rest * self._response
        total = float(np.vdot(matched, matched).real)
        return _ratios(total - float(np.vdot(left, left).real), total)


@compiled
def _line_and_energy(spectrum: Samples) -> tuple[float, float]:
    """The strongest line of the signal's square, and the signal's energy. Overwrites `spectrum`."""
    ifft(spectrum)
    return abs(strongest_square_tone(spectrum, SIZE // _BLOCKS)[1]), energy(spectrum)


def _ratios(link: float, total: float) -> LinkRatios:
    """SINR = S / (T - S) for the link's energy S and the total T, both after the matched filter.

    That filter passes 1 - rolloff / 4 of the link, and the energy before it is SIZE.
    """
    link += 1e-9
    unfiltered = link / (1 - ASSUMED_ROLLOFF / 4)
    noise, others = total / link - 1, SIZE / unfiltered - 1
    return LinkRatios(-10 * log10(max(noise, _LEAST_RATIO)), 10 * log10(max(others, _LEAST_RATIO)))
