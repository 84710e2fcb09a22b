"""Windows of every sort that a receiver might capture, each with the truth about it.

The encoder trains on them, so settings are drawn widely. Frequencies are in cycles per sample.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import fft

from ml.capture import Reals, Samples
from ml.link.types import CLEAN
from ml.simulate import waveforms as wave
from ml.simulate.interferers import KINDS, OTHER_KINDS, draw_emitter
from ml.simulate.receiver import Link, Reception
from ml.simulate.recorder import flawed_recorder

RECORD_SAMPLES = 4608  # longer than a window, so that no symbol rate falls exactly on a bin

_KIND_SHARES = dict(
    zip((CLEAN, *KINDS), (0.19, 0.07, 0.16, 0.13, 0.09, 0.06, 0.1, 0.12), strict=True)
)
_KIND_SHARES |= dict.fromkeys(OTHER_KINDS, 0.08 / len(OTHER_KINDS))
_LINK_SHARES = {"bpsk": 0.55, "qpsk": 0.3, "8psk": 0.03, "16qam": 0.04, "fsk": 0.04, "ofdm": 0.04}
_MODULATED = ("bpsk", "qam", "fsk", "ofdm")


@dataclass(frozen=True)
class Scene:
    """A number is NaN where the scene has no such thing."""

    samples: Samples
    kind: str
    link: str | None  # "bpsk", "qam", "fsk" or "ofdm"
    floor_snr_db: float = np.nan  # the link against the noise alone
    detector_snr_db: float = np.nan  # as the demodulator reads it
    jsr_db: float = np.nan
    band: tuple[float, float] = (np.nan, np.nan)  # a twentieth of the interferer lies past each end
    duty_cycle: float = np.nan


def draw_scene(rng: Generator) -> Scene:
    length = 4096 if rng.random() < 0.88 else int(rng.choice([512, 1000, 1024, 2048, 3000]))
    kind = str(rng.choice(list(_KIND_SHARES), p=list(_KIND_SHARES.values())))
    rate = float(rng.choice([0.5, 0.25, 0.25, 0.2, 0.125, 0.1, 0.0625]))
    if rng.random() < 0.55:
        rate = wave.log_uniform(0.06, 0.55, rng) if rng.random() < 0.8 else rng.uniform(0.008, 0.06)
    source = rng.choice(["receiver", "generator", "absent"], p=[0.63, 0.19, 0.18])
    if kind == CLEAN:
        source = rng.choice(["receiver", "generator", "absent"], p=[0.53, 0.35, 0.12])

    jsr_db = rng.uniform(*((-14, 6), (-22, -12), (2, 48))[rng.choice(3, p=[0.6, 0.1, 0.3])])
    snr_db = rng.uniform(*((12, 32), (-3, 12), (30, 70))[rng.choice(3, p=[0.68, 0.2, 0.12])])
    jammer, duty_cycle = None, np.nan
    if kind != CLEAN:
        jammer, duty_cycle = _jammer(kind, rate, source == "absent", length, rng)
        low, high = _band(jammer[:length])
        if kind in _MODULATED and abs(low + high) < 0.4 * (high - low) and jsr_db > 12:
            jsr_db = rng.uniform(-8, 12)  # any stronger, and it would pass for the link
        if source != "receiver":
            jsr_db = max(jsr_db, rng.uniform(-12, -6))
        # An interferer that is lost in the noise cannot be named.
        snr_db = max(snr_db, 4 - jsr_db + 10 * np.log10(max((high - low) / rate, 0.3)))

    if source == "receiver":
        scene = _through_receiver(kind, jammer, rate, jsr_db, snr_db, rng)
    else:
        scene = _from_generators(kind, jammer, rate, jsr_db, snr_db, source == "generator", rng)
    scene = replace(
        scene, samples=_record(scene.samples, kind == CLEAN and not scene.link, rng)[:length]
    )
    if jammer is None:
        return scene
    jsr_db = jsr_db if scene.link else np.nan
    return replace(scene, jsr_db=jsr_db, band=(low, high), duty_cycle=duty_cycle)


def _jammer(
    kind: str, rate: float, alone: bool, length: int, rng: Generator
) -> tuple[Samples, float]:
    """At unit power within the window, and the share of the window in which it is on."""

    def draw(kind: str) -> tuple[Samples, float]:
        if alone or rng.random() < 0.3:
            offset, bandwidth = rng.uniform(-0.42, 0.42), wave.log_uniform(0.01, 0.75, rng)
        else:
            offset = rng.uniform(-1, 1) * min(
                rate * rng.choice([0.002, 0.1, 0.6, 1, 1.3], p=[0.04, 0.12, 0.2, 0.46, 0.18]), 0.4
            )
            bandwidth = min(max(rng.uniform(0.1, 2.2) * rate, 0.008), 0.8)
        if kind == "sweep" and rng.random() < 0.45:
            offset, bandwidth = rng.uniform(-0.25, 0.25), wave.log_uniform(0.4, 4, rng)
        elif kind == "pulse" and rng.random() < 0.1:
            offset, bandwidth = 0.0, 1.0
        elif alone and kind in _MODULATED and abs(offset) < 0.22 * bandwidth:
            offset = rng.choice([-1, 1]) * rng.uniform(0.22, 0.5) * bandwidth  # or it is the link
        else:
            bandwidth = min(bandwidth, max(1.05 - 2 * abs(offset), 0.1))
        if kind == "cw" and abs(offset) * length < 1.5:
            offset = 1.5 / length  # or it is a DC spike
        emitter = draw_emitter(kind, offset, bandwidth, rng)
        if kind in ("sweep", "pulse"):
            emitter = replace(emitter, period=max(emitter.period * length / 4096, 24))
        return emitter.samples(RECORD_SAMPLES, rng), emitter.duty_cycle

    samples, duty_cycle = draw(kind)
    if kind != "pulse" and rng.random() < (0.25 if alone else 0.1):
        gate = _burst(length, kind not in ("cw", "wgn"), rng)
        samples, duty_cycle = samples * gate, float(gate[:length].mean())
    strength = wave.power(samples[:length])
    if strength < 0.02:
        return _jammer(kind, rate, alone, length, rng)
    samples = samples * strength**-0.5
    if rng.random() < 0.06:
        samples = samples + draw(str(rng.choice(KINDS)))[0] * wave.amplitude(rng.uniform(-20, -6))
    return samples, duty_cycle


def _burst(length: int, may_repeat: bool, rng: Generator) -> Reals:
    """A tone or noise that comes and goes within a window is a pulse, so they get one edge."""
    time = np.arange(RECORD_SAMPLES) / length
    if may_repeat and rng.random() < 0.6:
        on = (time * rng.uniform(0.6, 4) + rng.random()) % 1 < rng.uniform(0.15, 0.95)
    else:
        on = (time < rng.uniform(0.15, 0.85)) ^ (rng.random() < 0.5)
    return on.astype(np.float32)


def _band(samples: Samples) -> tuple[float, float]:
    below = np.cumsum(fft.fftshift(np.abs(fft.fft(samples * _flat_taper(len(samples)))) ** 2))
    low, high = np.searchsorted(below, (0.05 * below[-1], 0.95 * below[-1])) / len(samples) - 0.5
    return float(low), float(high)


def _flat_taper(count: int) -> Reals:
    """Flat enough to count a sweep's whole span."""
    return np.sqrt(np.sin(np.pi / count * (np.arange(count) + 0.5), dtype=np.float32))


def _through_receiver(
    kind: str, jammer: Samples | None, rate: float, jsr_db: float, snr_db: float, rng: Generator
) -> Scene:
    modulation = str(rng.choice(list(_LINK_SHARES), p=list(_LINK_SHARES.values())))
    link = Link(
        sample_rate_hz=1.0,
        modulation=modulation,
        symbol_rate_hz=rate,
        rolloff=min(rng.choice([0.35, rng.uniform(0.15, 0.6), rng.uniform(0.2, 1)]), 0.8),
        snr_db=snr_db,
        carrier_offset_hz=rate * rng.normal() * rng.choice([0, 1e-3, 1e-3, 5e-3, 0.03]),
        rician_k_db=rng.uniform(3, 25) if rng.random() < 0.2 else np.inf,
        echo_db=rng.uniform(-25, -5) if rng.random() < 0.15 else -np.inf,
        passband=rng.choice([3, rng.uniform(min(max(0.65, 1.5 * rate), 1), 1.1)]),
        filter_order=wave.log_uniform(2, 30, rng),
        compression_db=max(rng.uniform(10, 70), jsr_db - 16),
    )
    reception = Reception(link, RECORD_SAMPLES, rng, jammer)
    samples = reception.samples(jsr_db)
    family = modulation if modulation in _MODULATED else "qam"
    return Scene(samples, kind, family, snr_db, reception.demodulate(samples).snr_db)


def _from_generators(
    kind: str,
    jammer: Samples | None,
    rate: float,
    jsr_db: float,
    snr_db: float,
    with_link: bool,
    rng: Generator,
) -> Scene:
    """Links that the receiver has no demodulator for, packets among them, or no link at all."""
    total = wave.noise(RECORD_SAMPLES, rng) * (wave.amplitude(-snr_db) / rate**0.5)
    if jammer is not None:
        total += jammer * wave.amplitude(jsr_db)
    link = str(rng.choice(_MODULATED, p=[0.4, 0.2, 0.2, 0.2])) if with_link else None
    if link:
        bandwidth = rng.uniform(0.6, 0.9) if rng.random() < 0.15 else min(1.5 * rate, 0.9)
        offset = bandwidth * rng.uniform(-1, 1) * rng.choice([0, 0.003, 0.08])
        wanted = draw_emitter(link, offset, bandwidth, rng).samples(RECORD_SAMPLES, rng)
        total += wanted * _burst(4096, True, rng) if rng.random() < 0.2 else wanted
    frequency = wave.frequencies(RECORD_SAMPLES)
    response = wave.butterworth(
        frequency, rng.choice([3, rng.uniform(0.75, 1.1)]), wave.log_uniform(2, 30, rng)
    )
    if not link and rng.random() < 0.15 and (jammer is None or _band(jammer)[0] > 0):
        response = response * (frequency > 0)  # the analytic signal of a real recording
    return Scene(wave.filtered(total, response), kind, link, snr_db if link else np.nan)


def _record(samples: Samples, only_noise: bool, rng: Generator) -> Samples:
    samples = wave.unit_power(samples)
    if rng.random() < 0.25:  # an uneven passband
        samples = samples + np.roll(samples, rng.integers(1, 4)) * wave.noise(1, rng) * 0.12
    if rng.random() < 0.15:  # the recorder's own spurs
        for frequency in rng.uniform(-0.5, 0.5, rng.integers(1, 5)):
            spur = wave.tone(len(samples), frequency, rng)
            samples = samples + spur * wave.amplitude(rng.uniform(-50, -29))
    recorder = flawed_recorder(rng)
    if rng.random() < 0.06:  # only a few of the converter's steps are in use
        recorder = replace(recorder, bits=8, full_scale_db=rng.uniform(28, 42))
    if only_noise:  # which the recorder's own flaws may far outweigh
        shaped_db = rng.uniform(-10, 25) if rng.random() < 0.3 else -np.inf
        full_scale_db = rng.uniform(30, 55) if recorder.bits == 8 else 40
        recorder = replace(recorder, shaped_noise_db=shaped_db, full_scale_db=full_scale_db)
    return recorder.record(samples, rng)
