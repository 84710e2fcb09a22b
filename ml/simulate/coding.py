"""Checksums and forward error correction. Each row of an array is one packet.

Decoders take soft bits: positive for 1, negative for 0, and larger where the demodulator is surer.
"""

from binascii import crc_hqx
from itertools import combinations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ml.capture import Reals
from ml.dsp.compiled import compiled

Bits = NDArray[np.uint8]
CRC_SEED = 0xFFFF


def random_frames(count: int, payload_bytes: int, rng: Generator) -> Bits:
    """Random payloads, each followed by its CRC-16."""
    payloads = (rng.bytes(payload_bytes) for _ in range(count))
    frames = b"".join(payload + crc_hqx(payload, CRC_SEED).to_bytes(2) for payload in payloads)
    return np.unpackbits(np.frombuffer(frames, np.uint8).reshape(count, -1), axis=1)


def crc_passes(frames: Bits) -> NDArray[np.bool_]:
    return np.array([not crc_hqx(row.tobytes(), CRC_SEED) for row in np.packbits(frames, axis=1)])


def grouped(bits: Bits, size: int) -> Bits:
    """Each packet in groups of `size` bits. Filler completes the last."""
    filler = np.random.default_rng(0).integers(2, size=-bits.shape[1] % size, dtype=np.uint8)
    return np.hstack([bits, np.tile(filler, (len(bits), 1))]).reshape(len(bits), -1, size)


def to_words(bits: Bits) -> NDArray[np.int64]:
    return bits @ (1 << np.arange(bits.shape[-1]))


def to_bits(words: NDArray[np.int64], width: int) -> Bits:
    return (words[..., None] >> np.arange(width) & 1).astype(np.uint8)


class Uncoded:
    def encode(self, bits: Bits) -> Bits:
        return bits

    def decode(self, soft: Reals) -> Bits:
        return (soft > 0).astype(np.uint8)


class CyclicCode:
    """A perfect code, decoded by syndrome. Interleaving spreads each word over the packet."""

    def __init__(self, length: int, generator: int, corrects: int):
        self._length, self._generator = length, generator
        self._checks = generator.bit_length() - 1
        flips = (c for n in range(corrects + 1) for c in combinations(range(length), n))
        errors = np.array([sum(1 << place for place in places) for places in flips])
        self._errors = errors[np.argsort(self._syndrome(errors))]

    def _syndrome(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        for shift in reversed(range(self._length - self._checks)):
            words = words ^ (words >> (shift + self._checks)) * (self._generator << shift)
        return words

    def encode(self, bits: Bits) -> Bits:
        data = to_words(grouped(bits, self._length - self._checks)) << self._checks
        return to_bits(data | self._syndrome(data), self._length).mT.reshape(len(bits), -1)

    def decode(self, soft: Reals) -> Bits:
        words = to_words(Uncoded().decode(soft).reshape(len(soft), self._length, -1).mT)
        data = (words ^ self._errors[self._syndrome(words)]) >> self._checks
        return to_bits(data, self._length - self._checks).reshape(len(soft), -1)


class ConvolutionalCode:
    """Wi-Fi's code of rate 1/2 and constraint length 7, with a soft Viterbi decoder."""

    MEMORY = 6
    # What the encoder sends for each content of its register, whose newest bit is the lowest.
    OUTPUTS = np.bitwise_count(np.arange(128)[:, None] & [0o155, 0o117]) & 1

    def encode(self, bits: Bits) -> Bits:
        padded = np.pad(bits, ((0, 0), (self.MEMORY, self.MEMORY)))
        registers = np.lib.stride_tricks.sliding_window_view(padded, self.MEMORY + 1, axis=1)
        return self.OUTPUTS[to_words(registers[..., ::-1])].reshape(len(bits), -1)

    def decode(self, soft: Reals) -> Bits:
        return _viterbi(np.ascontiguousarray(soft), self.OUTPUTS.T.astype(np.float32, "C"))


@compiled
def _viterbi(soft: Reals, outputs: Reals) -> Bits:
    steps, states = soft.shape[1] // 2, outputs.shape[1] // 2
    bits = np.empty((len(soft), steps), np.uint8)
    oldest = np.empty((steps, states), np.bool_)  # the bit that the better path has just dropped
    paths = np.empty(2 * states, np.float32)
    for packet in range(len(soft)):
        score = np.full(states, -1e30, np.float32)
        score[0] = 0
        for step in range(steps):
            first, second = soft[packet, 2 * step], soft[packet, 2 * step + 1]
            for state in range(states):
                paths[2 * state] = paths[2 * state + 1] = score[state]
            for register in range(2 * states):
                paths[register] += first * outputs[0, register] + second * outputs[1, register]
            for state in range(states):
                oldest[step, state] = paths[state + states] > paths[state]
                score[state] = max(paths[state + states], paths[state])
        state = 0
        for step in range(steps - 1, -1, -1):
            bits[packet, step] = state & 1
            state = (state + states * oldest[step, state]) >> 1
    return bits


CODES: dict[str, Uncoded | CyclicCode | ConvolutionalCode] = {
    "none": Uncoded(),
    "hamming": CyclicCode(7, 0b1011, corrects=1),
    "golay": CyclicCode(23, 0xC75, corrects=3),
    "convolutional": ConvolutionalCode(),
}
