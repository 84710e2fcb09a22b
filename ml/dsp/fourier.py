"""Fourier transforms for compiled code, where rocket-fft provides them."""

import numpy as np
from numpy.typing import NDArray
from rocket_fft import c2c

from ml.capture import Reals, Samples
from ml.dsp.compiled import inner

TONE_BINS = 512
ROWS = 16  # frames that are transformed together, and stay in the processor's cache

_LAST_AXIS = np.array([-1])


@inner
def transform(x: Samples, is_forward: bool, gain: float) -> None:
    """X[k] = gain sum x[n] exp(-+2 pi j k n / N), in place, along the last axis."""
    c2c(x, x, _LAST_AXIS, is_forward, gain, 1)


@inner
def of_frames(samples: Samples, starts: NDArray[np.intp], taper: Reals, rows: Samples) -> Samples:
    """The spectra of the tapered frames that begin at `starts`, in the first of `rows`."""
    for i in range(len(starts)):
        frame, row = samples[starts[i] : starts[i] + len(taper)], rows[i]
        for n in range(len(frame)):
            row[n] = np.complex64(complex(frame[n].real * taper[n], frame[n].imag * taper[n]))
    transform(rows[: len(starts)], True, 1.0)
    return rows[: len(starts)]


@inner
def power(value: np.complex64) -> np.float32:
    return value.real * value.real + value.imag * value.imag


@inner
def energy(values: Samples) -> float:
    total = np.float32(0)
    for i in range(len(values)):
        total += power(values[i])
    return float(total)


@inner
def strongest_square_tone(values: Samples, block: int) -> tuple[float, complex]:
    """The peak of the spectrum of `values` squared, after summing each `block` of them.

    Returns its frequency in cycles per block, to 1 / TONE_BINS, and the value there.
    """
    tones = np.empty(TONE_BINS, np.complex64)
    for i in range(TONE_BINS):
        part, total = values[i * block : (i + 1) * block], np.complex64(0)
        for j in range(len(part)):
            total += part[j] * part[j]
        tones[i] = total
    transform(tones, True, 1.0)
    best, peak = 0, tones[0]
    for k in range(TONE_BINS):
        if power(tones[k]) > power(peak):
            best, peak = k, tones[k]
    return (best / TONE_BINS + 0.5) % 1 - 0.5, peak
