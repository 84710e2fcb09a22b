"""Finds what is too faint to make a burst: small rises of a band over its usual level."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ml.capture import Reals, Recording
from ml.spectrum.bursts import BINS, SLOT_FRAMES
from ml.spectrum.levels import stft_power

BANDS = 32
SLOT_SAMPLES = SLOT_FRAMES * BINS

_LENGTHS = (1, 4, 16)  # in slots
_SIGMAS = 5.0
_DYNAMIC_RANGE, _SILENCE = 1e-7, 1e-36
_LONGEST_REACH = 96  # slots
# Sums of 1, 4, 8 and all the bands, which overlap by half.
_POOLING = np.array(
    [
        (first <= np.arange(BANDS)) & (np.arange(BANDS) < first + width)
        for width in (1, 4, 8, BANDS)
        for first in range(0, BANDS - width + 1, max(width // 2, 1))
    ],
    np.float32,
)


def band_levels(power: Reals) -> Reals:
    """(rows, BINS) to (rows, BANDS), with no level of zero."""
    levels = (power.reshape(-1, BINS // BANDS) @ np.ones(BINS // BANDS, "f4")).reshape(-1, BANDS)
    return levels + (_DYNAMIC_RANGE * levels.sum(1, keepdims=True) + np.float32(_SILENCE))


def find_rises(levels: Reals) -> NDArray[np.int8]:
    """For each of a block's slots, the length over which a rise stands out there, or 0."""
    rises = np.zeros(len(levels), np.int8)
    if len(levels) < _LENGTHS[-1]:
        return rises
    logs = np.log(_POOLING @ levels.T)
    # The median of a difference of two normal variables is 0.95 of their standard deviation.
    scatter = _median(np.abs(np.diff(logs))) / 0.95 + 1e-3
    scores = (logs - _median(logs)) / scatter
    for length in _LENGTHS:
        means = ndimage.uniform_filter1d(scores * (rises == 0), length, mode="constant")
        rises[(means.max(0) > _SIGMAS / length**0.5) & (rises == 0)] = length
    return rises


def _median(rows: Reals) -> Reals:
    return np.sort(rows)[:, rows.shape[1] // 2, None]


def find_edge(recording: Recording, levels: Reals, slots: NDArray[np.intp], way: int) -> int:
    """The likeliest sample at which a rise over `slots` starts (`way` -1) or ends (1).

    Each band is taken as Gaussian noise whose power steps once.
    """
    reach = min(len(slots) // 2 + 1, _LONGEST_REACH)
    at = int(slots[0] if way < 0 else slots[-1] + 1)
    outside = (levels[at + 1 :] if way > 0 else levels[: max(at - 1, 0)][::-1])[: reach + 12]
    if not len(outside):
        return 0 if way < 0 else recording.sample_count
    on = levels[slots[::way][-2 * reach :]].mean(0, dtype=float)
    off = np.maximum(
        np.median(outside[len(outside) // 2 :], axis=0), 1e-4 * on
    )  # silence would leave no digits
    first, stop = max(at - reach, 0) * SLOT_SAMPLES, (at + reach) * SLOT_SAMPLES
    count = (min(stop, recording.sample_count) - first) // BINS * BINS
    frames = band_levels(stft_power(recording.read(first, count).reshape(-1, BINS)))
    evidence = (frames * (1 / off - 1 / on) - np.log(on / off)).sum(1)
    return first + BINS * int((way * np.r_[0, np.cumsum(evidence)]).argmax())
