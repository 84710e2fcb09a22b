"""Names a signal by its structure: lines in its powers, in its delay product, and in its lags.

Each feature is a moment that Gaussian noise lacks, taken as a share of the signal's own power.
So noise in the band does not shift a feature, and only makes it less sure.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from ml.capture import Samples

Span = tuple[float, float]

PERIODIC_KINDS = ("sweep", "chirp", "pulse", "fm")  # whose spectrum may be a comb
OVERSAMPLING = 1.5

_LEAST_SAMPLES = 64
_GATE_SAMPLES = 24
_SIGMAS = 5.0
_RAMP_LAGS = np.unique(np.geomspace(2, 1024, 24).round().astype(int)).tolist()
_RAMP_SAMPLES = 8192
_VIDEO_LINES_HZ = (15_625.0, 15_734.3)  # PAL and NTSC


class Waveform(NamedTuple):
    kind: str
    duty_cycle: float = 1.0  # within the samples that were given
    period_s: float | None = None  # of a sweep, or the useful part of an OFDM symbol
    slope_hz_per_s: float | None = None  # of a chirp


def family(kind: str) -> str:
    """A chirp packet that is mostly preamble is a sweep."""
    return "sweep" if kind == "chirp" else kind


def baseband(
    samples: Samples, low: float, high: float, notches: Sequence[Span] = ()
) -> tuple[Samples, float]:
    """The band from `low` to `high` cycles per sample, centred, and the share of the rate kept."""
    size = fft.prev_fast_len(len(samples), real=True)
    spectrum = fft.fft(samples[:size])
    spectrum[0] = 0
    for start, stop in notches:
        spectrum.put(np.arange(round(start * size), round(stop * size)), 0, mode="wrap")
    first, count = round(low * size), min(max(round((high - low) * size), 1), size)
    kept = np.zeros(fft.next_fast_len(max(int(count * OVERSAMPLING), 2), real=True), np.complex64)
    band, half = np.roll(spectrum, -first)[:count], count // 2
    kept[: count - half], kept[len(kept) - half :] = band[half:], band[:half]
    return fft.ifft(kept, norm="forward") / np.float32(size), len(kept) / size


def classify_band(
    parts: Sequence[Samples],
    rate_hz: float,
    band_hz: Span,
    power: float,
    besides: str | None = None,
    usable: Sequence[NDArray[np.bool_]] = (),
    tones_hz: Sequence[Span] = (),
) -> Waveform:
    """The waveform in one band of some stretches of samples, where it has a mean `power`.

    `usable` marks the samples of each stretch to go by, where others are spoilt. `tones_hz` are
    the bands of narrow signals that lie on this one, and are cut out.
    """
    segments, ratio = [], 1.0
    low, high = band_hz[0] / rate_hz, band_hz[1] / rate_hz
    notches = [(start / rate_hz, stop / rate_hz) for start, stop in tones_hz]
    for part, mask in zip_longest(parts, usable):
        is_whole = mask is None or mask.all()
        z, ratio = baseband(part if is_whole else part * mask, low, high, notches)
        segments.append(z if is_whole else z * mask.take((np.arange(len(z)) / ratio).astype(int)))
    total = sum(np.vdot(z, z).real for z in segments) / max(
        sum(np.count_nonzero(z.real != 0) for z in segments), 1
    )
    share = min(power / total, 1.0) if total > 0 else 1.0
    return classify(segments, rate_hz * ratio, float(share), 1 / OVERSAMPLING, besides)


def classify(
    segments: Sequence[Samples],
    rate_hz: float,
    share: float,
    width: float,
    besides: str | None = None,
) -> Waveform:
    """`share` is the signal's part of the power, and `width` the part of the rate that it fills.

    Samples of exactly 0 count as missing. `besides` is the kind of another signal among them,
    whose marks are to be ignored.
    """
    rows = _rows(segments)
    present = rows != 0
    powers = rows.real**2 + rows.imag**2
    power = powers[present]
    if len(power) < _LEAST_SAMPLES or not power.mean() > 0:
        return Waveform("unknown")
    gain = 1 / power.mean()
    rows, power = rows * np.sqrt(gain), power * gain
    count = len(power) * width  # of independent samples

    envelope = _lines(_centred(powers * gain))
    turning = _lines(_centred(rows[:, 1:] * rows[:, :-1].conj()))
    swing, at = _strongest(turning, count)
    most = 2 * share**2 if besides else np.inf  # a stronger mark is the other signal's
    swing = swing / share**2 if most > swing > 1.5 * _line_at(envelope, at) else 0.0
    sweep = Waveform("sweep", period_s=len(turning) / rate_hz / max(min(at, len(turning) - at), 1))
    ramp, slope = (
        (0.0, 0.0) if besides == "chirp" else ramp_of(rows[present][:_RAMP_SAMPLES], width)
    )
    sweep = sweep._replace(slope_hz_per_s=slope * rate_hz**2 or None)
    is_ramp, is_swept = most > ramp > 0.3 * share**2, swing > 0.08 and besides != "chirp"
    is_steady = 2 - float(np.mean(power**2)) > 0.4 * share**2
    if not is_ramp and is_steady and _has_video_lines(turning, envelope, rate_hz, share, count):
        return Waveform("fm")
    if swing > 0.3:
        return sweep

    if besides and _strongest(_lines(rows), count)[0] > 0.75 * share:
        return Waveform("cw")  # whose beat with the other signal would pass for pulses
    on = _gate(power, share)
    duty, level = float(on.mean()), float(power @ on.astype(np.float32) / on.sum())
    if duty < 1:
        rows[present] *= on / np.float32(level**0.5)
        power, count, share = power[on] / level, count * duty, 1 - (1 - share) / level
    edges = np.count_nonzero(on[1:] != on[:-1])
    plain = "pulse" if edges > 2 else None
    if plain and on.sum() < _LEAST_SAMPLES * edges:
        return Waveform("pulse", duty)  # too brief to carry anything
    if duty == 1 and _strongest(envelope, count)[0] > 0.35 * share**2 + (0.02 if besides else 0):
        return Waveform("pulse", 1.5 / max(2 + (float(np.mean(power**2)) - 2) / share**2, 3))
    if _tone(_lines(rows)) > max(0.6 * share, _SIGMAS**2 / count, 0.04 if besides else 0):
        return Waveform(plain or "cw", duty)
    travel = abs(slope) * len(power) / width  # in bandwidths
    if is_ramp and travel > 8:
        return Waveform("chirp", duty, slope_hz_per_s=slope * rate_hz**2)
    if is_ramp and 0 < travel < 0.1:
        return Waveform("cw")  # which drifts
    if is_ramp or is_swept:
        return sweep if is_swept else Waveform("sweep")
    squares = rows * rows
    if _strongest(_lines(squares), count / 2)[0] > 0.45 * share**2:
        return Waveform("bpsk", duty)
    flatness = 2 - float(np.mean(power**2))  # 1 for a constant envelope, and 0 for noise
    if flatness > max(0.4 * share**2, 2 * _SIGMAS / count**0.5) and besides in (None, "ofdm"):
        fourth = _strongest(_lines(squares * squares), count / 8)[0]
        return Waveform("psk" if fourth > 0.4 * share**4 else "fsk", duty)
    if lag := _prefix_lag(rows, 0.03 * share + (0.4 * (1 - share) if besides else 0), count):
        return Waveform("ofdm", duty, period_s=lag / rate_hz)
    return Waveform(plain or "wgn", duty)


def _rows(segments: Sequence[Samples]) -> Samples:
    """The segments as rows of one length, since the phase jumps from one segment to the next."""
    lengths = [len(segment) for segment in segments]
    length = int(np.average(lengths, weights=lengths))
    rows = np.zeros((len(segments), length), np.complex64)
    for row, segment in zip(rows, segments, strict=True):
        row[: len(segment)] = segment[:length]
    return rows


def _centred(rows: NDArray[np.inexact]) -> NDArray[np.inexact]:
    filled = rows.real != 0
    counts = np.array([max(np.count_nonzero(row), 1) for row in filled], np.float32)
    return np.where(filled, rows - (rows.sum(1) / counts)[:, None], 0)


def _lines(rows: NDArray[np.inexact]) -> NDArray[np.float32]:
    """The power spectrum. A tone of amplitude 1 sums to 1, whatever samples are missing."""
    spectra = fft.fft(rows, fft.next_fast_len(rows.shape[1], real=True))
    counts = [np.count_nonzero(row) for row in rows.real != 0]
    scale = spectra.shape[1] / rows.shape[1] * float(np.square(counts).sum())
    return (spectra.real**2 + spectra.imag**2).sum(0) / max(scale, 1.0)


def _line_at(lines: NDArray[np.float32], at: int) -> float:
    """The power of the line at one bin, over what lies around it."""
    around = np.sort(lines.take(np.arange(at - 16, at + 17), mode="wrap"))[16]
    return float(lines.take(np.arange(at - 1, at + 2), mode="wrap").sum() - 3 * around)


def _strongest(lines: NDArray[np.float32], count: float) -> tuple[float, int]:
    """The power and the bin of the strongest line. The power is 0 if noise could have made it."""
    at = int(lines[1:].argmax()) + 1 if lines[0] < lines[1:].max() * 1.001 else 0
    power = _line_at(lines, at)
    return (power if power * count > _SIGMAS**2 else 0.0), at


def _tone(lines: NDArray[np.float32]) -> float:
    """The power in the strongest 64th of the band, since a real oscillator wanders."""
    width = max(len(lines) // 64, 3)
    peak = ndimage.uniform_filter1d(lines, width, mode="wrap").max()
    return float(peak - 2 * np.sort(lines)[len(lines) // 2]) * width


def _gate(power: NDArray[np.float32], share: float) -> NDArray[np.bool_]:
    """Where the signal is on. That is everywhere, unless its envelope has two distinct levels."""
    smooth = ndimage.uniform_filter1d(power, _GATE_SAMPLES)
    cut = 1.0
    for _ in range(3):
        on = smooth > cut
        if not 0 < (count := np.count_nonzero(on)) < len(on):
            return np.ones(len(power), bool)
        energy = float(smooth @ on.astype(np.float32))
        high, low = energy / count, (float(smooth.sum()) - energy) / (len(on) - count)
        cut = (high + low) / 2
    is_gated = high > 2.3 * low and low - (1 - share) < 0.25 * (high - (1 - share))
    return on if is_gated else np.ones(len(power), bool)


def ramp_of(z: Samples, width: float) -> tuple[float, float]:
    """How steadily the frequency moves, from 0 to 1, and how fast, in cycles per sample squared.

    The mean of z[n + d] z*[n]^2 z[n - d] is exp(2 pi j k d^2) for a slope k. For any noise, and
    for random symbols, it is real and not negative. A triangular sweep has a mean slope of 0.
    """
    rising, turning, slope = 0.0, 0.0, 0.0
    least = _SIGMAS / (len(z) * width) ** 0.5
    for lag in _RAMP_LAGS:
        if 8 * lag > len(z):
            break
        turns = z[lag:] * z[:-lag].conj()
        moment = complex(np.vdot(turns[:-lag], turns[lag:]) / (np.vdot(turns, turns).real + 1e-30))
        turning = max(turning, -moment.real)
        if abs(moment.imag) > max(rising, least):
            rising, slope = abs(moment.imag), float(np.angle(moment)) / (2 * np.pi * lag**2)
        elif rising > 0.2:
            break  # beyond the first peak, the angle has wrapped
    if rising > turning / 2:
        return rising, slope
    return (turning if turning > least else 0.0), 0.0


def _has_video_lines(
    turning: NDArray[np.float32],
    envelope: NDArray[np.float32],
    rate_hz: float,
    share: float,
    count: float,
) -> bool:
    """Whether the frequency repeats at the line rate of analogue television."""
    for line_hz in _VIDEO_LINES_HZ:
        step = line_hz / rate_hz * len(turning)
        if 4 <= step < len(turning) / 200:
            bins = [round(harmonic * step) for harmonic in (-4, -3, -2, -1, 1, 2, 3, 4)]
            powers = np.array([_line_at(turning, at) - 4 * _line_at(envelope, at) for at in bins])
            if np.median(powers) > max(1e-3 * share**2, _SIGMAS / count):
                return True
    return False


def _prefix_lag(rows: Samples, least: float, count: float) -> float:
    """The lag at which a cyclic prefix repeats, or 0."""
    spectra = fft.fft(rows, fft.next_fast_len(rows.shape[1] * 5 // 4, real=True))
    lags = np.abs(fft.ifft((spectra.real**2 + spectra.imag**2).sum(0)))
    lags = lags[: rows.shape[1] // 4] / lags[0]
    if len(lags) <= _GATE_SAMPLES:
        return 0.0
    at = int(lags[16:-1].argmax()) + 16
    around = np.median(lags[at // 2 : at + at // 2])
    if lags[at] < max(least, 0.72 * _SIGMAS / count**0.5, 4 * around):
        return 0.0
    return float(np.average([at - 1, at, at + 1], weights=lags[at - 1 : at + 2] ** 2))
