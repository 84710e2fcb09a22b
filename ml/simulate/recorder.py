"""The radio that records a capture, with the flaws that real ones have."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ml.capture import Samples
from ml.simulate import waveforms as wave


@dataclass(frozen=True)
class Recorder:
    """Levels in dB are relative to the RMS of its input."""

    dc_db: float = -np.inf
    image_db: float = -np.inf  # from I/Q imbalance
    phase_noise_rad: float = 0.0
    shaped_noise_db: float = -np.inf  # a sigma-delta converter's, rising to the band's edges
    full_scale_db: float = 16.0  # it clips above this
    bits: int = 12

    def record(self, samples: Samples, rng: Generator) -> Samples:
        """Auto-ranged and rounded to whole converter steps."""
        signal, count = wave.unit_power(samples), len(samples)
        if self.phase_noise_rad:
            phase = wave.slow_noise(count, 1 / 500, rng).real
            signal = signal * wave.phasor(phase * (self.phase_noise_rad / 2 / np.pi))
        if np.isfinite(self.image_db):
            signal = signal + signal.conj() * (wave.amplitude(self.image_db) * wave.tone(1, 0, rng))
        if np.isfinite(self.dc_db):
            drift = wave.log_uniform(1e-3, 0.05, rng) * wave.slow_noise(count, 1 / 2000, rng)
            signal = signal + wave.amplitude(self.dc_db) * (wave.tone(1, 0, rng) + drift)
        if np.isfinite(self.shaped_noise_db):
            frequency = wave.frequencies(count)
            shape = (np.abs(2 * frequency) ** rng.uniform(1.5, 6)).astype(np.float32)
            shape *= wave.butterworth(frequency, rng.uniform(0.85, 1.1), 30)
            shaped = wave.unit_power(wave.filtered(wave.noise(count, rng), shape))
            signal = signal + wave.amplitude(self.shaped_noise_db) * shaped
        top = 2 ** (self.bits - 1) - 1
        steps = np.rint(signal.view(np.float32) * (top * wave.amplitude(-self.full_scale_db)))
        return np.clip(steps, -top, top).view(np.complex64)


def flawed_recorder(rng: Generator) -> Recorder:
    return Recorder(
        dc_db=rng.uniform(-35, 10) if rng.random() < 0.4 else -np.inf,
        image_db=rng.uniform(-45, -14) if rng.random() < 0.4 else -np.inf,
        phase_noise_rad=wave.log_uniform(0.005, 0.2, rng) if rng.random() < 0.4 else 0.0,
        shaped_noise_db=rng.uniform(-50, -20) if rng.random() < 0.1 else -np.inf,
        full_scale_db=rng.uniform(-3, 8) if rng.random() < 0.15 else rng.uniform(10, 26),
        bits=int(rng.choice([8, 12, 16])),
    )
