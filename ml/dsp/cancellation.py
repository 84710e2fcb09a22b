"""Takes a BPSK or QPSK link out of a window, blindly, to uncover what lies beneath it.

An interferer 10 dB under the link leaves almost no mark on the sum, but stands alone once the
link's symbols are decided, modulated again and subtracted. Frequencies are in FFT bins.
"""

from math import atan2, ceil, cos, log2, pi, sin, sqrt

import numpy as np

from ml.capture import Reals, Samples
from ml.dsp.compiled import inner
from ml.dsp.fourier import power, strongest_square_tone
from ml.dsp.window_fft import SIZE, fft, ifft, new_row

LEAST_SYMBOLS = 48
LINE_OVER_FLOOR = 9.0
LEAST_COHERENCE = 0.17
ASSUMED_ROLLOFF = 0.35
_CHANCE_SIGMAS = 3.5  # the coherence of n random phases is about 1 / sqrt(n)
_BANDS_PER_SYMBOL_RATE = 24
_FLOOR_BINS = 32
_CARRIER_BLOCKS = 64


@inner
def cancel_link(spectrum: Samples, envelope: Samples, taper: Reals) -> tuple[int, float, float]:
    """Subtract the link from `spectrum`, the FFT of a window times `taper`.

    `envelope` is the FFT of that window's power. Returns the link's order (2 for BPSK, 4 for QPSK),
    its symbols per sample, and the coherence of its symbols' phases raised to that order, from 0 to
    1. All are 0 where no link was found, and nothing was taken out.
    """
    rate_bins, first = _symbol_clock(envelope)
    period = SIZE / rate_bins
    count = ceil((len(taper) - 1 - first) / period) if rate_bins > 0 else 0
    if count < LEAST_SYMBOLS:
        return 0, 0.0, 0.0

    matched, symbols = _matched_filter(spectrum, rate_bins), new_row()[:count]
    ifft(matched)
    for i in range(count):
        before, fraction = _split_time(first + i * period, len(taper))
        symbols[i] = matched[before] + (matched[before + 1] - matched[before]) * fraction
    order, coherence, carrier, turn = _carrier(symbols)
    if not coherence >= max(LEAST_COHERENCE, _CHANCE_SIGMAS / sqrt(count)):
        return 0, 0.0, 0.0

    model = matched
    for i in range(SIZE):
        model[i] = 0
    for i in range(count):
        before, fraction = _split_time(first + i * period, len(taper))
        derotated = symbols[i] * carrier.conjugate()
        decided = complex(np.sign(derotated.real), np.sign(derotated.imag) * (order == 4))
        sent = decided * carrier * taper[before]
        model[before] += sent * (1 - fraction)
        model[before + 1] += sent * fraction
        carrier *= turn
    fft(model)
    _subtract_fitted(spectrum, model, 1 << max(int(log2(rate_bins / _BANDS_PER_SYMBOL_RATE)), 2))
    return order, rate_bins / SIZE, coherence


@inner
def _split_time(time: float, length: int) -> tuple[int, float]:
    before = min(int(time), length - 2)
    return before, time - before


@inner
def _subtract_fitted(spectrum: Samples, model: Samples, band: int) -> None:
    """X -= M (M^H X) / (M^H M) in each `band` of bins, for the spectrum X and the model M.

    This least-squares gain learns the pulse shape, the timing error and any echo.
    """
    for start in range(0, SIZE, band):
        received, expected = spectrum[start:], model[start:]
        overlap, energy = np.complex64(0), np.float32(1e-12)
        for i in range(band):
            overlap += expected[i].conjugate() * received[i]
            energy += power(expected[i])
        gain = np.complex64(overlap * (1 / energy))
        for i in range(band):
            received[i] -= expected[i] * gain


@inner
def _symbol_clock(envelope: Samples) -> tuple[float, float]:
    """The rate and first instant of the power's strongest line (Oerder and Meyr), or else 0."""
    peak, most = 0, np.float32(0)
    for start in range(1, SIZE // 2, _FLOOR_BINS):
        band, floor = envelope[start:], np.float32(0)
        for i in range(_FLOOR_BINS):
            floor += power(band[i])
        for i in range(_FLOOR_BINS):
            excess = power(band[i]) - floor * np.float32(LINE_OVER_FLOOR / _FLOOR_BINS)
            if excess > most and start + i > LEAST_SYMBOLS:
                peak, most = start + i, excess
    if peak == 0:
        return 0.0, 0.0
    below, at, above = envelope[peak - 1], envelope[peak], envelope[peak + 1]
    if peak == SIZE // 2:
        # At two samples per symbol the line is its own mirror: it only tells odd from even.
        return float(peak), 1.0 if at.real < 0 else 0.0
    bend = at + at - below - above
    shift = ((below - above) * bend.conjugate()).real / (power(bend) + 1e-30)  # Jacobsen
    shift = min(max(shift, -0.5), 0.5)
    turns = -atan2(at.imag, at.real) / (2 * pi) + shift / 2
    return peak + shift, turns % 1 * SIZE / (peak + shift)


@inner
def _matched_filter(spectrum: Samples, rate_bins: float) -> Samples:
    """A copy of the spectrum, after a root-raised-cosine filter."""
    flat = int(rate_bins * (1 - ASSUMED_ROLLOFF) / 2)
    edge = int(rate_bins * (1 + ASSUMED_ROLLOFF) / 2)
    matched = new_row()
    for i in range(SIZE):
        matched[i] = spectrum[i] if i < edge or i >= SIZE - edge else np.complex64(0)
    for i in range(flat, edge):
        slope = cos((i - flat) / (edge - flat) * pi / 2)
        matched[i] *= slope
        matched[SIZE - 1 - i] *= slope
    return matched


@inner
def _carrier(symbols: Samples) -> tuple[int, float, complex, complex]:
    """The order, the coherence, the carrier at the first symbol, and its turn from one to the next.

    Squaring strips BPSK's data and a fourth power strips QPSK's, which leaves a tone.
    """
    count = len(symbols)
    block, phases = -(-count // _CARRIER_BLOCKS), new_row()[:count]
    for i in range(count):
        phases[i] = symbols[i] * (np.float32(1) / np.sqrt(power(symbols[i]) + np.float32(1e-24)))
    order, (cycles, tone) = 2, strongest_square_tone(phases, block)
    for i in range(count):
        phases[i] *= phases[i]
    fourth_cycles, fourth_tone = strongest_square_tone(phases, block)
    if abs(fourth_tone) > abs(tone):
        order, cycles, tone = 4, fourth_cycles, fourth_tone
    step = 2 * pi * cycles / block
    # QPSK's points lie on the diagonals, whose fourth power is -1.
    start = atan2(tone.imag, tone.real) - step * (block - 1) / 2 + pi * (order == 4)
    return order, abs(tone) / count, _phasor(start / order), _phasor(step / order)


@inner
def _phasor(angle: float) -> complex:
    return complex(cos(angle), sin(angle))
