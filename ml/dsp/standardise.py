"""Takes out what a receiver adds to any capture: its gain and its DC offset."""

import numpy as np

from ml.capture import Samples

_TINY = np.finfo(np.float32).tiny


def standardise(samples: Samples) -> Samples:
    """Zero mean and unit power along the last axis. Silence stays zero."""
    parts = np.ascontiguousarray(samples).view(np.float32)
    # By the peak first, since the square of a float32 sample can overflow or vanish.
    scaled = parts / np.maximum(np.abs(parts).max(-1, keepdims=True), _TINY)
    result = scaled.view(np.complex64)
    result -= result.mean(-1, keepdims=True)
    scaled /= np.sqrt(np.maximum(2 * np.square(scaled).mean(-1, keepdims=True), _TINY))
    return result
