"""The wanted signal: random bits, their waveform, and the demodulator that gets them back.

Each demodulator starts with timing and frequency acquired, as a link does that was up before the
interference came. It tracks gain and phase on known symbols, then decides every bit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from ml.capture import Samples
from ml.simulate import waveforms as wave

TRACKING_SYMBOLS = 256
EDGE_SYMBOLS = 64
_OFDM_BINS, _OFDM_PREFIX, _OFDM_USED = 64, 16, np.r_[-26:0, 1:27]  # as in 802.11a
_OFDM_FRAME = _OFDM_BINS + _OFDM_PREFIX


def _gray_psk(order: int) -> Samples:
    step = np.arange(order)
    return wave.phasor(step / order)[np.argsort(step ^ (step >> 1))]


_GRAY_PAM = np.array([-3, -1, 3, 1]) / 10**0.5
CONSTELLATIONS: dict[str, Samples] = {
    "bpsk": _gray_psk(2),
    "qpsk": _gray_psk(4),
    "8psk": _gray_psk(8),
    "16qam": np.add.outer(_GRAY_PAM, 1j * _GRAY_PAM).ravel().astype(np.complex64),
}
MODULATIONS = (*CONSTELLATIONS, "fsk", "ofdm")


class LinkQuality(NamedTuple):
    snr_db: float
    ber: float


@dataclass(frozen=True)
class Transmission:
    samples: Samples  # of unit power
    demodulate: Callable[[Samples], LinkQuality]


def transmit(
    modulation: str, count: int, rate: float, rolloff: float, rng: Generator
) -> Transmission:
    """`rate` is in symbols per sample. For OFDM it counts the symbols of all subcarriers."""
    if modulation == "fsk":
        return _fsk(count, rate, rng)
    if modulation == "ofdm":
        return _ofdm(count, rate, rng)
    points = CONSTELLATIONS[modulation]
    sent = rng.integers(len(points), size=max(round(count * rate), 4))
    frequency = wave.frequencies(count)
    shape = wave.root_raised_cosine(frequency, len(sent) / count, rolloff)
    pulse = shape * wave.phasor(frequency * (rng.random() / rate))

    def demodulate(received: Samples) -> LinkQuality:
        return _decide(wave.decimate(received, pulse.conj(), len(sent)), sent, points)

    return Transmission(wave.unit_power(wave.interpolate(points[sent], pulse)), demodulate)


def _ofdm(count: int, rate: float, rng: Generator) -> Transmission:
    """QPSK on 52 of 64 subcarriers, with a prefix of a quarter symbol."""
    used, points = _OFDM_USED, CONSTELLATIONS["qpsk"]
    frame_symbols = len(used) * _OFDM_FRAME / _OFDM_BINS
    sent = rng.integers(4, size=(max(round(count * rate / frame_symbols), 2), len(used)))
    grid = np.zeros((len(sent), _OFDM_BINS), np.complex64)
    grid[:, used] = points[sent]
    stream = wave.ofdm_frames(grid, _OFDM_PREFIX)
    band = (np.abs(wave.frequencies(count)) < (len(stream) - 1) / count / 2).astype(np.float32)

    def demodulate(received: Samples) -> LinkQuality:
        frames = wave.decimate(received, band, len(stream)).reshape(-1, _OFDM_FRAME)
        return _decide(fft.fft(frames[:, _OFDM_PREFIX:])[:, used].ravel(), sent.ravel(), points)

    return Transmission(wave.unit_power(wave.interpolate(stream, band)), demodulate)


def _fsk(count: int, rate: float, rng: Generator) -> Transmission:
    """GFSK of index 0.5 into a channel filter and a frequency discriminator."""
    bits = rng.integers(2, size=max(round(count * rate), 4))
    samples = wave.frequency_keyed(2.0 * bits - 1, count, index=0.5, gaussian_bt=0.5)
    gain = wave.butterworth(wave.frequencies(count), 1.1 * rate, 4)
    channel = gain * wave.phasor(-0.5 * wave.frequencies(count))  # to the symbols' edges
    expected = wave.decimate(samples, channel, len(bits))

    def demodulate(received: Samples) -> LinkQuality:
        edges, inner = wave.decimate(received, channel, len(bits)), _inner(len(bits))
        rising = (np.roll(edges, -1) * edges.conj()).imag > 0
        snr_db = _track(edges[inner], expected[inner])[1]
        return LinkQuality(snr_db, float(np.mean((rising != bits)[inner])))

    return Transmission(samples, demodulate)


def _inner(count: int) -> slice:
    """Where a record wraps round, an interferer's phase jumps and splashes over the band."""
    edge = min(EDGE_SYMBOLS, count // 8 + 1)
    return slice(edge, count - edge)


def _track(received: Samples, expected: Samples) -> tuple[Samples, float]:
    """Take off the channel's gain and phase, block by block. Also returns the SNR in dB."""
    blocks = max(len(received) // TRACKING_SYMBOLS, 1)
    edges = np.arange(blocks + 1) * len(received) // blocks
    match = np.add.reduceat(received * expected.conj(), edges[:-1])
    gain = np.repeat(match / np.add.reduceat(np.abs(expected) ** 2, edges[:-1]), np.diff(edges))
    wanted = gain * expected
    snr = wave.power(wanted) / (wave.power(received - wanted) + 1e-20)
    return received / gain, float(10 * np.log10(snr))


def _decide(received: Samples, sent: NDArray[np.int64], points: Samples) -> LinkQuality:
    received, sent = received[_inner(len(sent))], sent[_inner(len(sent))]
    symbols, snr_db = _track(received, points[sent])
    if len(points) == 2:
        return LinkQuality(snr_db, float(np.mean((symbols.real < 0) != sent)))
    decided = np.abs(symbols - points[:, None]).argmin(axis=0)
    return LinkQuality(
        snr_db, float(np.bitwise_count(decided ^ sent).mean() / np.log2(len(points)))
    )
