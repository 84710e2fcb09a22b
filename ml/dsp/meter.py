"""Measures what reaches a known link's detector, from the spectrum of a window at unit power."""

from math import log10
from typing import NamedTuple

import numpy as np

from ml.capture import Samples
from ml.dsp.cancellation import ASSUMED_ROLLOFF, matched_filter
from ml.dsp.compiled import compiled
from ml.dsp.fourier import SIZE, energy, ifft, strongest_square_tone

_BLOCKS = 32


class Reading(NamedTuple):
    sinr_db: float  # after the matched filter
    jsr_db: float  # before it


class Meter:
    def __init__(self, rate: float) -> None:
        """`rate` is in symbols per sample."""
        self._rate_bins = min(rate, 0.5) * SIZE
        _filtered(np.zeros(SIZE, np.complex64), self._rate_bins)  # compiles, so no reading waits

    def by_square(self, spectrum: Samples) -> Reading:
        """For BPSK, whose square is a line with all of its power. Other signals add none to it."""
        return _reading(*_filtered(spectrum, self._rate_bins))

    def by_rest(self, spectrum: Samples, rest: Samples) -> Reading:
        """For a link that was cancelled. It reads high once decisions fail."""
        total, left = (_filtered(part, self._rate_bins)[1] for part in (spectrum, rest))
        return _reading(total - left, total)


@compiled
def _filtered(spectrum: Samples, rate_bins: float) -> tuple[float, float]:
    """After the matched filter: the strongest line of the signal's square, and its energy."""
    matched = matched_filter(spectrum, rate_bins)
    ifft(matched)
    return abs(strongest_square_tone(matched, SIZE // _BLOCKS)[1]), energy(matched)


def _reading(link: float, total: float) -> Reading:
    link += 1e-9
    unfiltered = link / (1 - ASSUMED_ROLLOFF / 4)
    noise, others = total / link - 1, SIZE / unfiltered - 1
    return Reading(-10 * log10(max(noise, 1e-3)), 10 * log10(max(others, 1e-3)))
