"""A link and its receiver: channel, front-end filter, compression, AGC and demodulator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ml.capture import Samples
from ml.errors import InputError
from ml.simulate import waveforms as wave
from ml.simulate.interferers import SimulatedEmitter, draw_emitter
from ml.simulate.modems import MODULATIONS, LinkQuality, transmit

Readings = dict[str, float | None]  # by their names in a campaign's table
# From an interferer and its JSR in dB to the samples of the band and the radio's readings.
Observer = Callable[[Samples | None, float], tuple[Samples, Readings]]

TELEMETRY_SYMBOLS = 4096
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
    capture_samples = 4096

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

    def record_samples(self, capture_samples: int) -> int:
        return max(capture_samples, 2 ** round(np.log2(min(TELEMETRY_SYMBOLS / self.rate, 2**16))))

    def draw_interferer(self, kind: str, rng: Generator) -> SimulatedEmitter:
        offset = rng.uniform(-1, 1) * min(self.rate, 0.3)
        bandwidth = min(rng.uniform(0.2, 2) * self.rate, 0.95 - 2 * abs(offset))
        return draw_emitter(kind, offset, bandwidth, rng)

    def lock_loss_jsr_db(self, jammer: Samples, rng: Generator) -> float | None:
        return Reception(self, len(jammer), rng, jammer).lock_loss_jsr_db()

    def observer(self, count: int, rng: Generator) -> Observer:
        agc_offset = rng.uniform(-0.1, 0.1)

        def observe(jammer: Samples | None, jsr_db: float) -> tuple[Samples, Readings]:
            reception = Reception(self, count, rng, jammer)
            samples = reception.samples(jsr_db)
            snr_db, ber = reception.demodulate(samples)
            agc = reception.agc_volts(samples) + agc_offset + rng.normal(0, 0.01)
            # As coarse as radios report them.
            snr_db, ber = round(2 * snr_db) / 2, float(f"{ber:.2g}")
            return samples, {"agc": round(agc, 2), "snr_db": snr_db, "ber": ber}

        return observe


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
        limit = self.link.lock_loss_ber
        return bisect_jsr_db(lambda jsr: self.demodulate(self.samples(jsr)).ber >= limit, steps)


def bisect_jsr_db(lost: Callable[[float], bool], steps: int = SEARCH_STEPS) -> float | None:
    """The JSR from which the link is lost. None if it is lost at every level, or at none."""
    low, high = SEARCH_JSR_DB
    for _ in range(steps):
        middle = (low + high) / 2
        low, high = (low, middle) if lost(middle) else (middle, high)
    return None if low in SEARCH_JSR_DB or high in SEARCH_JSR_DB else (low + high) / 2


def _channel(samples: Samples, link: Link, rng: Generator) -> Samples:
    if np.isfinite(link.echo_db):
        echo = np.roll(samples, rng.integers(1, 2 + int(1 / link.rate)))
        samples = samples + echo * wave.amplitude(link.echo_db) * wave.tone(1, 0, rng)
    if np.isfinite(link.rician_k_db):
        scatter = wave.slow_noise(len(samples), link.rate / _FADING_SYMBOLS, rng)
        samples = samples * (1 + wave.amplitude(-link.rician_k_db) * scatter)
    return wave.unit_power(samples)
