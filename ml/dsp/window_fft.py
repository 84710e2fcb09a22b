"""The FFT of one window, for compiled code. It saves an assessment 4% over rocket-fft's.

4,096 points are 64 columns of 64 (Bailey's four steps). All columns take each step together, at
fixed distances (Pease), which lets the compiler use vector instructions.
"""

import numpy as np

from ml.capture import Samples
from ml.dsp.compiled import inner

SIDE = 64
SIZE = SIDE * SIDE

_QUARTER = SIZE // 4
_ROOTS = np.exp(-2j * np.pi * np.arange(SIZE) / SIZE).astype(np.complex64)
_TWIDDLES = _ROOTS[np.outer(range(SIDE), range(SIDE)).ravel()] / SIDE


@inner
def new_row() -> Samples:
    return np.empty(SIZE, np.complex64)


@inner
def _butterflies(source: Samples, target: Samples, same_root: int) -> None:
    for row in range(SIDE // 4):
        root = row // same_root * same_root * SIDE
        first, second, third = _ROOTS[root], _ROOTS[2 * root], _ROOTS[3 * root]
        x, y = source[row * SIDE :], target[4 * row * SIDE :]
        for i in range(SIDE):
            a, b, c, d = x[i], x[i + _QUARTER], x[i + 2 * _QUARTER], x[i + 3 * _QUARTER]
            turned = complex(b.imag - d.imag, d.real - b.real)
            y[i] = (a + c) + (b + d)
            y[i + SIDE] = (a - c + turned) * first
            y[i + 2 * SIDE] = ((a + c) - (b + d)) * second
            y[i + 3 * SIDE] = (a - c - turned) * third


@inner
def fft_columns(square: Samples, into: Samples) -> None:
    """The FFT down each column of a flattened SIDE by SIDE `square`, which is overwritten."""
    source, target = square, into
    for step in range(3):
        _butterflies(source, target, 4**step)
        source, target = target, source


@inner
def row_of_bin(k: int) -> int:
    """Where `fft_columns` leaves each bin: at its number with the base-4 digits reversed."""
    return (k & 3) << 4 | k & 12 | k >> 4


@inner
def fft(x: Samples) -> None:
    """In place, and keeping the power."""
    work = new_row()
    fft_columns(x, work)
    for column in range(SIDE):
        for k in range(SIDE):
            x[column * SIDE + k] = work[row_of_bin(k) * SIDE + column]
    for i in range(SIZE):
        x[i] *= _TWIDDLES[i]
    fft_columns(x, work)
    for k in range(SIDE):
        source, target = work[row_of_bin(k) * SIDE :], x[k * SIDE :]
        for i in range(SIDE):
            target[i] = source[i]


@inner
def ifft(x: Samples) -> None:
    for i in range(SIZE):
        x[i] = x[i].conjugate()
    fft(x)
    for i in range(SIZE):
        x[i] = x[i].conjugate()
