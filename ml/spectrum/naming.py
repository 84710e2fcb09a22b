"""Names the waveform of some bursts, from the samples that other signals spoil the least."""

import numpy as np
from numpy.typing import NDArray

from ml.capture import Recording
from ml.spectrum.bursts import BINS, Bursts, during
from ml.spectrum.emitters import (
    NO_BURSTS,
    SAME_BAND,
    SHORT_FRAMES,
    centres_of,
    energies_of,
    lengths_of,
    weighted,
)
from ml.spectrum.waveforms import Span, Waveform, classify_band

MOST_EXCERPTS = 8

_EXCERPT_CELLS = 8192  # time-bandwidth product
_LONGEST_EXCERPT = 65_536
_LEAST_PULSES = 4
_TONE_WIDTH, _TONE_POWER = 1 / 6, 0.1  # of the signal that it lies on


def identify(recording: Recording, bursts: Bursts, others: Bursts = NO_BURSTS) -> Waveform:
    """The waveform that some bursts share. What `others` lay over them is left out."""
    rate_hz, energies, centres_hz = (
        recording.sample_rate_hz,
        energies_of(bursts),
        centres_of(bursts),
    )
    width_hz = weighted(bursts, bursts["high_hz"] - bursts["low_hz"]) + rate_hz / BINS
    wanted = min(int(_EXCERPT_CELLS * rate_hz / width_hz), _LONGEST_EXCERPT)
    starts, stops = ((bursts[edge] * rate_hz).round().astype(int) for edge in ("start_s", "stop_s"))
    order = np.argsort(-energies)[:MOST_EXCERPTS].tolist()
    centre_hz, parts, usable, tones_hz = centres_hz[order[0]], [], [], set()
    if stops[order[0]] - starts[order[0]] < SHORT_FRAMES * BINS:
        near = np.abs(starts - starts[order[0]]) < wanted
        first, stop = max(starts[near].min() - BINS, 0), stops[near].max() + BINS
        parts.append(recording.read(first, min(stop, recording.sample_count) - first))
        power = float(energies[near].sum()) * rate_hz / len(parts[0])
    else:
        for i in order:
            count = min(stops[i] - starts[i] - 2 * BINS, wanted - sum(map(len, parts)))
            if count >= 2 * BINS or not parts:
                first = _clearest(bursts[i], others, count, rate_hz)
                part = recording.read(first, count)
                if abs(shift := (centre_hz - centres_hz[i]) / rate_hz) > width_hz / rate_hz / 4:
                    part = part * np.exp(2j * np.pi * shift * np.arange(count)).astype("c8")
                parts.append(part)
                near = during(others, first / rate_hz, (first + count) / rate_hz)
                usable.append(_uncrossed(bursts[i], near, first, count, rate_hz))
                tones_hz.update(_tones_on(bursts[i], near, rate_hz / BINS))
        power = float(bursts["power"][order[: len(parts)]].mean())
    band_hz = centre_hz - width_hz / 2, centre_hz + width_hz / 2
    found = classify_band(parts, rate_hz, band_hz, power, usable=usable, tones_hz=[*tones_hz])
    repeats = len(bursts) >= _LEAST_PULSES and np.ptp(centres_hz) < width_hz
    return found._replace(kind="pulse") if repeats and found.kind in ("cw", "wgn") else found


def _clearest(burst: np.void, others: Bursts, count: int, rate_hz: float) -> int:
    """Where the `count` samples of a burst start that other signals in its band spoil the least."""
    start_s, stop_s, low_hz, high_hz, power = burst.tolist()
    over = during(others, start_s, stop_s)
    over = over[(over["low_hz"] < high_hz) & (over["high_hz"] > low_hz)]
    spare_s = stop_s - start_s - (count + 2 * BINS) / rate_hz
    firsts_s = start_s + BINS / rate_hz + spare_s * np.array([[0.5], [0], [1]])
    lasts_s = firsts_s + count / rate_hz
    shared_s = over["stop_s"].clip(firsts_s, lasts_s) - over["start_s"].clip(firsts_s, lasts_s)
    spoilt = shared_s @ over["power"] * rate_hz / count / power
    return round(firsts_s[spoilt.round(1).argmin(), 0] * rate_hz)


def _uncrossed(
    burst: np.void, others: Bursts, first: int, count: int, rate_hz: float
) -> NDArray[np.bool_]:
    """Which of `count` samples no other burst spoils. If that leaves few, all of them count."""
    free = np.ones(count, bool)
    for start_s, stop_s, low_hz, high_hz, power in others.tolist():
        shared_hz = min(high_hz, burst["high_hz"]) - max(low_hz, burst["low_hz"])
        widest_hz = max(high_hz - low_hz, burst["high_hz"] - burst["low_hz"])
        is_strong = power * shared_hz / (high_hz - low_hz) > 1.5 * burst["power"]
        if is_strong and shared_hz < SAME_BAND * widest_hz:
            start, stop = (round(time_s * rate_hz) - first for time_s in (start_s, stop_s))
            free[max(start - BINS, 0) : stop + BINS] = False
    return free | (free.mean() < 0.2)


def _tones_on(burst: np.void, others: Bursts, bin_hz: float) -> list[Span]:
    """The bands of lasting narrow signals, whose lines would pass for the burst's own."""
    widths_hz = others["high_hz"] - others["low_hz"]
    is_tone = widths_hz < _TONE_WIDTH * (burst["high_hz"] - burst["low_hz"])
    is_tone &= lengths_of(others) * bin_hz > SHORT_FRAMES
    is_tone &= others["power"] > _TONE_POWER * burst["power"]
    tones = others[is_tone]
    skirts_hz = 1.5 * bin_hz * np.log10(1 + tones["power"] / burst["power"])
    return list(zip(tones["low_hz"] - skirts_hz, tones["high_hz"] + skirts_hz, strict=True))
