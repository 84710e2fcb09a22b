"""A link and its receiver: channel, front-end filter, compression, AGC and demodulator."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ml.capture import Samples
from ml.errors import InputError
from ml.simulate import waveforms as wave
from ml.simulate.modems import MODULATIONS, LinkQuality, transmit

SEARCH_JSR_DB = (-30.0, 60.0)
SEARCH_STEPS = 11
_AGC_VOLTS_AT_UNIT_POWER = 1.2
_FADING_SYMBOLS = 2000  # the channel's coherence time


@dataclass(frozen=True)
class Link:
    """The default is the paper's link. Levels in dB are relative to the wanted signal."""

    sample_rate_hz: float = 20e6
    modulation: str = "bpsk"
    symbol_rate_hz: float | None = None  # a quarter of the sample rate
    rolloff: float = 0.35
    snr_db: float = 21.0  # Es/N0 with no interference
    lock_loss_ber: float = 0.08
    carrier_offset_hz: float = 0.0
    rician_k_db: float = np.inf  # direct over scattered power; infinite means no fading
    echo_db: float = -np.inf
    passband: float = 0.9  # of the front-end filter, as a fraction of the sample rate
    filter_order: float = 8.0
    compression_db: float = 30.0  # the input at which the amplifier saturates
    agc_volts_per_db: float = 0.04

    def __post_init__(self) -> None:
        if self.modulation not in MODULATIONS:
            raise InputError(f"No modulation {self.modulation!r}. Use {', '.join(MODULATIONS)}.")
        if not 0 < self.sample_rate_hz < np.inf:
            raise InputError("The sample rate must be a positive number of Hz.")
        if not 0 < self.rolloff <= 1:
            raise InputError("The roll-off must be above 0 and at most 1.")
        if not 1 / 256 <= self.rate <= 1 / (1 + self.rolloff):
            raise InputError(
                f"A symbol rate of {self.symbol_rate_hz} Hz does not suit {self.sample_rate_hz} "
                f"samples/s. Keep between {1 + self.rolloff:g} and 256 samples per symbol."
            )
        if not 0 < self.lock_loss_ber < 0.5:
            raise InputError("The BER at which lock is lost must lie between 0 and 0.5.")

    @property
    def rate(self) -> float:
        """Symbols per sample."""
        return 0.25 if self.symbol_rate_hz is None else self.symbol_rate_hz / self.sample_rate_hz


class Reception:
    """One record of a link, to which an interferer can be added at any level."""

    def __init__(self, link: Link, count: int, rng: Generator, jammer: Samples | None = None):
        self.link = link
        self._sent = transmit(link.modulation, count, link.rate, link.rolloff, rng)
        carrier = wave.tone(count, link.carrier_offset_hz / link.sample_rate_hz, rng)
        self._derotate = carrier.conj()
        front_end = wave.butterworth(wave.frequencies(count), link.passband, link.filter_order)
        noise = wave.noise(count, rng) * (wave.amplitude(-link.snr_db) / link.rate**0.5)
        wanted = _channel(self._sent.samples, link, rng) * carrier
        self._wanted, self._noise = wave.filtered(np.array([wanted, noise]), front_end)
        self._jammer = None if jammer is None else wave.filtered(jammer, front_end)

    def samples(self, jsr_db: float = -np.inf) -> Samples:
        """What leaves the front end, by Rapp's model: x / (1 + |x / saturation|^4)^(1/4).

        Noise enters after the amplifier, so a strong signal beside the channel desensitises it.
        """
        total = self._wanted
        if self._jammer is not None:
            total = total + wave.amplitude(jsr_db) * self._jammer
        drive = (np.abs(total) * wave.amplitude(-self.link.compression_db)) ** 2
        return total * (1 / np.sqrt(np.sqrt(1 + drive * drive))) + self._noise

    def agc_volts(self, samples: Samples) -> float:
        power_db = float(10 * np.log10(wave.power(samples)))
        return _AGC_VOLTS_AT_UNIT_POWER + self.link.agc_volts_per_db * power_db

    def demodulate(self, samples: Samples) -> LinkQuality:
        return self._sent.demodulate(wave.unit_power(samples) * self._derotate)

    def lock_loss_jsr_db(self, steps: int = SEARCH_STEPS) -> float | None:
        """Found by bisection. None if the link is lost at every level, or at none."""
        low, high = SEARCH_JSR_DB
        for _ in range(steps):
            middle = (low + high) / 2
            if self.demodulate(self.samples(middle)).ber >= self.link.lock_loss_ber:
                high = middle
            else:
                low = middle
        return None if low in SEARCH_JSR_DB or high in SEARCH_JSR_DB else (low + high) / 2


def _channel(samples: Samples, link: Link, rng: Generator) -> Samples:
    if np.isfinite(link.echo_db):
        echo = np.roll(samples, rng.integers(1, 2 + int(1 / link.rate)))
        samples = samples + echo * wave.amplitude(link.echo_db) * wave.tone(1, 0, rng)
    if np.isfinite(link.rician_k_db):
        scatter = wave.slow_noise(len(samples), link.rate / _FADING_SYMBOLS, rng)
        samples = samples * (1 + wave.amplitude(-link.rician_k_db) * scatter)
    return wave.unit_power(samples)
