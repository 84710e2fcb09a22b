"""Simulated bands whose emitters are known, as samples and as the CSV of sweep tools."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from tests.support.signals import noise, shifted, waveform

KINDS = ("cw", "wgn", "pulse", "bpsk", "fsk", "sweep", "chirp", "ofdm")
TONE_WIDTH = 0.01  # in which a tone's SNR is counted


class Truth(NamedTuple):
    kind: str
    centre: float  # in cycles per sample
    width: float
    power: float  # while it is on, where the whole band's noise is 1
    is_on: np.ndarray


def received(samples, rng):
    """Through a receiver whose filter rolls off, and which leaves a spike at DC."""
    edge, order = rng.uniform(0.42, 0.48), rng.choice([16, 32, 64])
    response = 1 / np.sqrt(1 + np.abs(fft.fftfreq(len(samples)) / edge) ** order)
    spike = 10 ** rng.uniform(-1.5, 0.5) * np.exp(2j * np.pi * rng.random())
    return (fft.ifft(fft.fft(samples) * response) + spike).astype(np.complex64)


def draw_band(rng, count, emitter_count, snrs_db=(6, 30)):
    """Emitters on separate channels, each steady or in bursts, with an SNR in its own width."""
    samples, truths = noise(rng, count), []
    for place in rng.permutation([-0.33, -0.2, -0.07, 0.07, 0.2, 0.33])[:emitter_count]:
        kind = str(rng.choice(KINDS))
        width = TONE_WIDTH if kind == "cw" else rng.uniform(0.02, 0.1)
        centre, is_on = place + rng.uniform(-0.01, 0.01), np.ones(count, bool)
        if kind not in ("cw", "wgn", "pulse") and rng.random() < 0.6:
            period = count / rng.uniform(2, 8)
            is_on = (np.arange(count) / period + rng.random()) % 1 < rng.uniform(0.15, 0.7)
        signal = waveform(rng, kind, width, count) * is_on
        is_on = signal != 0
        power = width * 10 ** (rng.uniform(*snrs_db) / 10)
        signal *= np.sqrt(power / np.mean(np.abs(signal[is_on]) ** 2))
        samples += shifted(signal, centre)
        truths.append(Truth(kind, centre, width, power, is_on))
    return received(samples, rng), truths


def with_payload(rng, count, rise_db, spurs=(), beacons=()):
    """Noise raised by `rise_db`. Spurs and beacons are (cycles per sample, power)."""
    samples = noise(rng, count) * 10 ** (rise_db / 20)
    for centre, power in spurs:
        samples += shifted(np.full(count, power**0.5 * np.exp(2j * np.pi * rng.random())), centre)
    for centre, power in beacons:
        packets = waveform(rng, "fsk", 0.04, count) * (np.arange(count) % 50_000 < 15_000)
        samples += shifted(packets * power**0.5, centre)
    return received(samples, rng)


def sweep_csv(power, low_hz, bin_hz, row_bins=5, tool="hackrf_sweep"):
    """`power` is (sweeps, bins). hackrf_sweep interleaves rows, and rtl_power repeats a bin."""
    firsts = np.arange(0, power.shape[1], row_bins)
    if tool == "hackrf_sweep":
        firsts = firsts.reshape(-1, 2, 2).swapaxes(1, 2).ravel()
    lines = []
    for second, levels_db in enumerate(10 * np.log10(power)):
        for first in firsts:
            row = [f"{db:.2f}" for db in levels_db[first : first + row_bins]]
            row += row[-1:] * (tool == "rtl_power")
            low, high = low_hz + bin_hz * np.array([first, first + row_bins])
            time = f"10:{second // 60:02}:{second % 60:02}"
            lines.append(
                f"2024-05-01, {time}, {low:.0f}, {high:.0f}, {bin_hz:.2f}, 20, {', '.join(row)}\n"
            )
    return "".join(lines).encode()
