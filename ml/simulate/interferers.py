"""Interfering signals. Frequencies here are in cycles per sample, and times in samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ml.capture import Samples
from ml.simulate import waveforms as wave
from ml.simulate.modems import CONSTELLATIONS

KINDS = ("cw", "wgn", "bpsk", "sweep", "pulse", "fsk", "ofdm")
# No model names these. They are there to teach and to test the answer `unknown`.
OTHER_KINDS = ("comb", "hop", "am", "fm", "qam")


@dataclass(frozen=True)
class SimulatedEmitter:
    """One interferer. `style` seeds the finer points of its kind, such as a sweep's shape."""

    kind: str
    offset: float
    bandwidth: float
    period: float  # of a sweep, a pulse train or a hop
    duty_cycle: float = 1.0  # of a pulse train
    style: int = 0

    def samples(self, count: int, rng: Generator) -> Samples:
        """Fresh data each call, at unit mean power."""
        baseband = _MAKERS[self.kind](self, count, np.random.default_rng(self.style), rng)
        return wave.unit_power(baseband * wave.tone(count, self.offset, rng))


def draw_emitter(kind: str, offset: float, bandwidth: float, rng: Generator) -> SimulatedEmitter:
    """An emitter of that kind, with the rest left to chance. A tone ignores `bandwidth`."""
    period, duty_cycle = wave.log_uniform(40, 3000, rng), 1.0
    if kind == "cw":
        bandwidth = 0.0
    elif kind == "sweep":
        # With too few cycles in a period, a sweep is only a few spectral lines.
        shortest = min(max(24, 8 / bandwidth), 4000)
        period = wave.log_uniform(shortest, 8000, rng)
    elif kind == "pulse":
        duty_cycle = rng.uniform(0.1, 0.55) if rng.random() < 0.7 else rng.uniform(0.02, 0.1)
        duty_cycle = max(duty_cycle, 4 / period)
        # Most carry a plain tone, and are only as wide as their edges make them.
        bandwidth = bandwidth if rng.random() < 0.3 else 0.0
    return SimulatedEmitter(kind, offset, bandwidth, period, duty_cycle, int(rng.integers(2**31)))


def _cw(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    wander = wave.log_uniform(1e-4, 0.03, style)
    return wave.phasor(
        wander * wave.slow_noise(count, wave.log_uniform(2e-4, 5e-3, style), rng).real
    )


def _wgn(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    order = wave.log_uniform(3, 300, style)
    response = wave.butterworth(wave.frequencies(count), emitter.bandwidth, order)
    return wave.interpolate(wave.noise(count, rng), response)


def _keyed(
    points: Samples, emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator
) -> Samples:
    rolloff, rectangular = style.uniform(0.15, 0.6), style.random() < 0.25
    rate = emitter.bandwidth / (2 if rectangular else 1 + rolloff)
    if rectangular and style.random() < 0.6:
        hold = max(round(1 / rate), 2)  # as a generator that repeats each sample makes it
        return rng.choice(points, count // hold + 2).repeat(hold)[rng.integers(hold) :][:count]
    symbols = rng.choice(points, max(round(count * rate), 4))
    frequency = wave.frequencies(count)
    pulse = (
        np.sinc(frequency / rate)
        if rectangular
        else wave.root_raised_cosine(frequency, rate, rolloff)
    )
    return wave.interpolate(symbols, pulse * wave.phasor(frequency * (rng.random() / rate)))


def _bpsk(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    return _keyed(CONSTELLATIONS["bpsk"], emitter, count, style, rng)


def _qam(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    points = CONSTELLATIONS[style.choice(["qpsk", "qpsk", "8psk", "16qam"])]
    return _keyed(points, emitter, count, style, rng)


def _sweep(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    phase = (np.arange(count) / emitter.period + rng.random()) % 1
    shape = style.choice(["saw", "triangle", "sine", "flyback"], p=[0.45, 0.2, 0.1, 0.25])
    if shape == "sine":
        position = 0.5 + 0.5 * np.sin(2 * np.pi * phase)
    else:
        turn = {"saw": 1 - 1e-9, "triangle": 0.5, "flyback": style.uniform(0.6, 0.97)}[shape]
        position = np.minimum(phase / turn, (1 - phase) / (1 - turn))
    if shape == "flyback":
        position = position ** style.uniform(0.6, 1.6)  # an oscillator's tuning is not linear
    frequency = (position - 0.5) * emitter.bandwidth * style.choice([-1, 1])
    jitter = wave.log_uniform(1e-3, 0.5, style) * wave.slow_noise(count, 1 / emitter.period, rng)
    # What is swept beyond the receiver's band is lost in its anti-alias filter.
    heard = wave.butterworth(
        (frequency + emitter.offset).astype(np.float32),
        style.uniform(0.75, 1.05),
        wave.log_uniform(4, 30, style),
    )
    return heard * wave.phasor(np.cumsum(frequency) + jitter.real)


def _pulse(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    since = (np.arange(count) + rng.random() * emitter.period) % emitter.period
    width = emitter.duty_cycle * emitter.period
    rise = max(width * wave.log_uniform(1e-3, 0.3, style), 1e-3)
    gate = np.clip(np.minimum(since, width - since) / rise, 0, 1).astype(np.float32)
    carrier = _wgn if emitter.bandwidth else _cw
    return gate * carrier(emitter, count, style, rng)


def _fsk(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    tones = style.choice([2, 4], p=[0.8, 0.2])
    index = style.choice([0.5, 1.0, style.uniform(0.3, 2), wave.log_uniform(1, 20, style)])
    rate = max(emitter.bandwidth / (index * (tones - 1) + 1), 1 / 600)
    levels = 2.0 * rng.integers(tones, size=max(round(count * rate), 4)) - (tones - 1)
    gaussian_bt = style.uniform(0.3, 1.0) if style.random() < 0.5 else None
    index = max(emitter.bandwidth / rate - 1, 0.3) / (tones - 1)
    return wave.frequency_keyed(levels, count, index, gaussian_bt)


def _ofdm(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    filled = style.uniform(0.55, 0.95)
    rate = min(emitter.bandwidth / filled, 1.0)
    size = int(style.choice([32, 64, 128, 256, 512, 1024], p=[0.08, 0.5, 0.2, 0.12, 0.05, 0.05]))
    size = min(size, 2 ** max(int(np.log2(1400 * rate)), 4))  # a few symbols fit in a window
    prefix = size // int(style.choice([4, 8, 14], p=[0.7, 0.24, 0.06]))
    edge = int(size * filled / 2)
    used = np.r_[-edge : 0 if style.random() < 0.6 else 1, 1 : edge + 1]
    points = CONSTELLATIONS[style.choice(["bpsk", "qpsk", "qpsk", "qpsk", "16qam"])]
    length = max(round(count * rate), 8)
    grid = np.zeros((length // size + 2, size), np.complex64)
    grid[:, used] = rng.choice(points, (len(grid), len(used)))
    if style.random() < 0.4:
        grid[:, used[5::14]] = rng.choice([-1, 1], (len(grid), 1))
    if style.random() < 0.25:  # packets: a gap, a preamble on every fourth subcarrier, then data
        preamble, every = grid[0] * (np.arange(size) % 4 == 0) * 2, style.integers(8, 60)
        place = (np.arange(len(grid)) + rng.integers(every) + 3) % every
        grid[place < 3] = preamble
        grid[place == 0] *= len(grid) < 8
    if style.random() < 0.35:
        # Made at the full rate with no filter, so that its side lobes fill the band.
        wide = np.zeros((len(grid) + 1, max(round(size / rate), size)), np.complex64)
        wide[:-1, used] = grid[:, used]
        stream = wave.ofdm_frames(wide, round(prefix / rate))
        return stream[rng.integers(wide.shape[1]) :][:count]
    stream = wave.ofdm_frames(grid, prefix)[rng.integers(size) :][:length]
    band = np.abs(wave.frequencies(count)) < rate / 2
    return wave.interpolate(stream, band.astype(np.float32))


def _comb(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    places = np.linspace(-0.5, 0.5, style.integers(3, 10))
    places += style.choice([0, 0.1]) * style.standard_normal(len(places))
    return np.sum([wave.tone(count, p * emitter.bandwidth, rng) for p in places], axis=0)


def _hop(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    hop = (np.arange(count) / np.clip(emitter.period, 100, 800) + rng.random()).astype(int)
    return wave.phasor(np.cumsum(rng.uniform(-0.5, 0.5, hop[-1] + 1)[hop] * emitter.bandwidth))


def _am(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    message = wave.slow_noise(count, emitter.bandwidth / 2, rng)
    if style.random() < 0.5:
        message = wave.tone(count, emitter.bandwidth / 2, rng)
    return (1 + style.uniform(0.6, 1.0) * message.real).astype(np.complex64)


def _fm(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    message = wave.slow_noise(count, emitter.bandwidth * style.uniform(0.03, 0.3), rng).real
    return wave.phasor(np.cumsum(message * emitter.bandwidth / 3, dtype=np.float64))


def _video(emitter: SimulatedEmitter, count: int, style: Generator, rng: Generator) -> Samples:
    """Analogue FM video. Each line is a sync pulse, blanking, and a row of a changing picture."""
    line, across = np.divmod(np.arange(count) / emitter.period + rng.random(), 1)
    detail = 10 * wave.log_uniform(0.3, 3, style)
    rows = wave.slow_noise(int(line[-1]) + 1, 0.02, rng)[line.astype(int)]
    columns = wave.slow_noise(256, detail / 256, rng)[(across * 256).astype(int)]
    picture = np.clip(style.uniform(0.3, 0.7) + 0.3 * (rows * columns).real, 0, 1)
    volts = np.select([across < 0.073, across < 0.187], [0, 0.3], 0.3 + 0.7 * picture)
    sound = 0.04 * wave.tone(count, style.uniform(0.3, 0.4) * emitter.bandwidth, rng).real
    return wave.phasor(np.cumsum((volts - 0.5 + sound) * (0.8 * emitter.bandwidth)))


_MAKERS: dict[str, Callable[[SimulatedEmitter, int, Generator, Generator], Samples]] = {
    "cw": _cw,
    "wgn": _wgn,
    "bpsk": _bpsk,
    "sweep": _sweep,
    "pulse": _pulse,
    "fsk": _fsk,
    "ofdm": _ofdm,
    "comb": _comb,
    "hop": _hop,
    "am": _am,
    "fm": _fm,
    "qam": _qam,
    "video": _video,
}
