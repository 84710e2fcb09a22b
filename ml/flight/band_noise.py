"""Tells a receiver's own noise from an interferer, which a model cannot do in one window."""

from math import log10

import numpy as np

from ml.capture import IqCapture
from ml.link.types import CLEAN
from ml.spectrum import find_emitters, levels
from ml.spectrum.bursts import BINS

_LEVEL_FRAMES = 128
_WIDE = 0.55  # of the sample rate. A receiver's filter leaves more of its noise than this
_STEADY = 0.9  # of the time


def band_level_db(capture: IqCapture) -> float | None:
    frames = capture.samples[: min(len(capture.samples) // BINS, _LEVEL_FRAMES) * BINS]
    if not len(frames) or (frames == frames[0]).all():
        return None
    level = np.median(levels.quiet_spectrum(levels.stft_power(frames.reshape(-1, BINS))))
    return 10 * log10(level) if level > 0 else None


def beside_own_noise(capture: IqCapture, noise_hz: float) -> str:
    """Names the interferer where a model saw noise of this bandwidth, and no link.

    An idle receiver's noise looks like that behind its filter, and would outvote any burst.
    """
    wide_hz, duration_s = (
        _WIDE * capture.sample_rate_hz,
        len(capture.samples) / capture.sample_rate_hz,
    )
    if noise_hz < wide_hz:
        return "wgn"
    for found in find_emitters(capture):
        if found.kind != "wgn" or found.bandwidth_hz < wide_hz or found.on_s < _STEADY * duration_s:
            return found.kind
    return CLEAN
