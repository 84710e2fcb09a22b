"""The modems of packet radios. Each row of an array is one packet, at the modem's `clock_hz`.

A demodulator knows when a packet starts, but not its phase. It returns soft bits.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ml.capture import Reals, Samples
from ml.simulate import waveforms as wave
from ml.simulate.coding import Bits, grouped, to_bits, to_words
from ml.simulate.modems import CONSTELLATIONS

INTERLEAVER_COLUMNS = 16


@dataclass(frozen=True)
class Gfsk:
    """Detected without a phase reference, by a filter matched to each of the two tones."""

    bit_rate_hz: float = 64e3
    index: float = 1.0  # the distance between the tones, over the bit rate
    gaussian_bt: float | None = 0.5
    preamble_bits: int = 64

    @property
    def bandwidth_hz(self) -> float:
        return self.bit_rate_hz * (self.index + 1)  # Carson's rule

    @property
    def clock_hz(self) -> float:
        return self.bit_rate_hz * self._oversampling

    @property
    def _oversampling(self) -> int:
        return 2 * ceil(self.index + 1)

    def modulate(self, bits: Bits) -> Samples:
        preamble = np.tile(np.arange(self.preamble_bits) % 2, (len(bits), 1))
        levels = 2.0 * np.hstack([preamble, bits]).ravel() - 1
        count = len(levels) * self._oversampling
        keyed = wave.frequency_keyed(levels, count, self.index, self.gaussian_bt)
        return keyed.reshape(len(bits), -1)

    def demodulate(self, packets: Samples) -> Reals:
        size = self._oversampling
        tones = wave.phasor(np.outer(np.arange(size), [1, -1]) * (self.index / 2 / size))
        low, high = np.abs(packets.reshape(-1, size) @ tones).T
        return (high - low).reshape(len(packets), -1)[:, self.preamble_bits :]


@dataclass(frozen=True)
class Chirp:
    """LoRa's waveform: a symbol is a cyclic shift of one chirp, found by dechirping and an FFT."""

    bandwidth_hz: float = 500e3
    spreading_factor: int = 7
    preamble_chirps: int = 10  # rising ones; two and a quarter falling ones follow

    @property
    def clock_hz(self) -> float:
        return 2 * self.bandwidth_hz

    def _chirp(self) -> Samples:
        chip = np.arange(2 << self.spreading_factor) / 2
        return wave.phasor(chip * (chip / len(chip) - 0.5))

    def _preamble(self) -> Samples:
        up = self._chirp()
        return np.r_[np.tile(up, self.preamble_chirps), np.resize(up.conj(), 9 * len(up) // 4)]

    def modulate(self, bits: Bits) -> Samples:
        up, shifts = self._chirp(), np.arange(1 << self.spreading_factor)
        sent = np.argsort(shifts ^ shifts >> 1)[to_words(grouped(bits, self.spreading_factor))]
        chirps = up[(np.arange(len(up)) + 2 * sent[..., None]) % len(up)]
        chirps *= chirps[..., :1].conj()  # so that the phase runs on from symbol to symbol
        return np.hstack([np.tile(self._preamble(), (len(bits), 1)), chirps.reshape(len(bits), -1)])

    def demodulate(self, packets: Samples) -> Reals:
        down = self._chirp()[::2].conj()
        chips = packets[:, len(self._preamble()) :: 2].reshape(len(packets), -1, len(down))
        shifts = np.abs(fft.fft(chips * down)).argmax(axis=-1)
        bits = to_bits(shifts ^ shifts >> 1, self.spreading_factor)
        return bits.reshape(len(packets), -1) - np.float32(0.5)


@dataclass(frozen=True)
class Ofdm:
    """Like Wi-Fi: a short preamble, training symbols that give the channel, interleaved data."""

    clock_hz: float = 20e6
    fft_size: int = 64
    subcarriers: int = 52
    prefix: int = 16
    modulation: str = "qpsk"  # a key of CONSTELLATIONS
    training_symbols: int = 2

    @property
    def bandwidth_hz(self) -> float:
        return self.clock_hz * (self.subcarriers + 1) / self.fft_size

    def _layout(self) -> tuple[NDArray[np.int64], Samples, NDArray[np.int64]]:
        """The subcarriers in use, their training values, and the order of a symbol's bits."""
        used = np.arange(self.subcarriers) - self.subcarriers // 2
        training = np.random.default_rng(0).choice(CONSTELLATIONS["bpsk"], self.subcarriers)
        places = np.arange(self.subcarriers * int(np.log2(len(CONSTELLATIONS[self.modulation]))))
        return used + (used >= 0), training, np.argsort(places % INTERLEAVER_COLUMNS, stable=True)

    def modulate(self, bits: Bits) -> Samples:
        used, training, order = self._layout()
        symbols = grouped(bits, len(order))[..., order]
        words = to_words(symbols.reshape(*symbols.shape[:2], len(used), -1))
        start = 1 + self.training_symbols
        grid = np.zeros((len(bits), start + words.shape[1], self.fft_size), np.complex64)
        grid[:, 0, used] = 2 * training * (used % 4 == 0)
        grid[:, 1:start, used] = training
        grid[:, start:, used] = CONSTELLATIONS[self.modulation][words]
        stream = wave.ofdm_frames(grid.reshape(-1, self.fft_size), self.prefix)
        return stream.reshape(len(bits), -1) * (self.fft_size / self.subcarriers**0.5)

    def demodulate(self, packets: Samples) -> Reals:
        used, training, order = self._layout()
        symbols = packets.reshape(len(packets), -1, self.prefix + self.fft_size)
        grid = fft.fft(symbols[:, 1:, self.prefix :])[..., used]
        channel = grid[:, : self.training_symbols].mean(axis=1, keepdims=True) / training
        points = CONSTELLATIONS[self.modulation][:, None, None, None]
        distance = np.abs(grid[:, self.training_symbols :] - channel * points) ** 2
        labels = to_bits(np.arange(len(points)), len(order) // len(used)).T
        ratios = [distance[bit == 0].min(axis=0) - distance[bit == 1].min(axis=0) for bit in labels]
        soft = np.stack(ratios, axis=-1).reshape(len(packets), -1, len(order))
        return soft[..., np.argsort(order)].reshape(len(packets), -1)
