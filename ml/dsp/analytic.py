"""The analytic signal of a real one, in blocks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ml.capture import Samples

REACH = 255
_LAGS = np.arange(-REACH, REACH + 1)
_KAISER_BETA = 8.0
_TAPS = np.kaiser(len(_LAGS), _KAISER_BETA) * np.divide(
    2, np.pi * _LAGS, out=np.zeros(len(_LAGS)), where=_LAGS % 2 == 1
)
_FRAME = 8192
_RESPONSE = np.fft.rfft(_TAPS, _FRAME).astype(np.complex64)


def analytic(padded: NDArray[np.float32]) -> Samples:
    """x + j H{x}, for all of `padded` but `REACH` samples at each end.

    H is a Kaiser-windowed Hilbert filter, which keeps the image 70 dB down from 1% to 49% of the
    sample rate. Being finite, it gives the same samples however a file is cut into blocks.
    """
    count, step = len(padded) - 2 * REACH, _FRAME - 2 * REACH
    frames = sliding_window_view(np.pad(padded, (0, -count % step)), _FRAME)[::step]
    shifted = np.fft.irfft(np.fft.rfft(frames) * _RESPONSE)[:, 2 * REACH :]
    return (padded[REACH:-REACH] + 1j * shifted.ravel()[:count]).astype(np.complex64)
