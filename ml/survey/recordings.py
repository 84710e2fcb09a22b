"""Measures a site from I/Q samples."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ml.capture import Reals, Recording, Samples
from ml.errors import InputError
from ml.family import Progress
from ml.progress import part
from ml.spectrum import BURST, Emitter, group_emitters, levels, overview
from ml.spectrum.bursts import BINS
from ml.spectrum.emitters import MOST_EMITTERS
from ml.spectrum.waveforms import Waveform
from ml.survey.site import Floats, Site, Spectrum, Trace, find_spurs, signals_of, surroundings

_FINE_BINS, _FINE_FRAMES = 16_384, (64, 256)  # the most bins, and the least and most frames
_SPUR_SIGMAS = 9.0
_SMEAR, _SMEARED_FRAMES = 0.35, 32  # in frames
_LEAST_FREE_FRAMES = 8
_LEAST_IDLE = 0.25  # of the frames
_STEADY = 0.9  # of the time
_MAKES_LINES = ("sweep", "chirp", "fm", "fsk", "ofdm", "bpsk", "psk")


def positive_half(recording: Recording) -> Recording:
    """The analytic signal of a real one, at half the rate and without its empty half."""

    def read(start: int, count: int) -> Samples:
        samples = recording.read(2 * start, 2 * count)[::2].copy()
        samples[1 - start % 2 :: 2] *= -1
        return samples

    rate_hz = recording.sample_rate_hz / 2
    return Recording(recording.sample_count // 2, rate_hz, read, recording.format)


def measure(recording: Recording, centre_hz: float, is_tuned: bool, progress: Progress) -> Site:
    seen = overview.take(recording, part(progress, 0, 0.85))
    if not seen.mean.any():
        raise InputError("Every sample is zero, so there is nothing to survey. Record it again.")
    progress(0.85, "naming emitters")
    rate_hz = recording.sample_rate_hz
    duration_s = recording.sample_count / rate_hz
    emitters = [_sharpened(e, 1 / seen.bin_hz) for e in group_emitters(recording, [seen.bursts])]
    steady, frames = _steady_spectrum(
        recording,
        levels.without_dc(seen.quiet),
        [e for e in emitters if e.on_s < _STEADY * duration_s],
    )
    spurs = find_spurs(steady, 1 + _SPUR_SIGMAS / frames**0.5)
    floor = _without(steady, spurs).reshape(BINS, -1).sum(1)
    for emitter in emitters:
        if emitter.kind in _MAKES_LINES and emitter.on_s > duration_s / 2:
            reach_hz = emitter.bandwidth_hz + seen.bin_hz
            spurs = spurs[np.abs(spurs[:, 0] - emitter.centre_hz) > reach_hz]
    broad = Spectrum(steady.low_hz, seen.bin_hz, floor - seen.noise_floor)
    emitters = _with_spurs(emitters, spurs, broad, steady.bin_hz, duration_s)

    least = seen.noise_floor / 1000  # where a filter, or a squelch, leaves nothing
    floor_spectrum = Spectrum(centre_hz + steady.low_hz, seen.bin_hz, np.maximum(floor, least))
    power = np.maximum(seen.mean - (seen.quiet - levels.without_dc(seen.quiet)), least)
    mean = Spectrum(centre_hz - (rate_hz + seen.bin_hz) / 2, seen.bin_hz, power.astype(float))
    emitters = [_moved(emitter, centre_hz) for emitter in emitters]
    steady = steady._replace(low_hz=steady.low_hz + centre_hz)
    spurs[:, 0] += centre_hz
    trace = Trace(floor_spectrum, steady, spurs, signals_of(emitters), is_tuned, is_swept=False)
    occupancy = np.concatenate([np.empty(0, BURST), *(emitter.bursts for emitter in emitters)])
    density = seen.noise_floor / seen.bin_hz
    return Site(trace, mean, density, emitters, occupancy, duration_s, seen.waterfall, [])


def _sharpened(emitter: Emitter, frame_s: float) -> Emitter:
    """A box holds every frame that its burst reaches well into, which makes pulses look longer."""
    bursts = emitter.bursts.copy()
    lengths_s = bursts["stop_s"] - bursts["start_s"]
    if emitter.kind == "pulse" and lengths_s.min() > _SMEARED_FRAMES * frame_s:
        bursts["power"] /= emitter.waveform.duty_cycle  # the pulses are within the boxes
    else:
        smear_s = np.where(lengths_s < _SMEARED_FRAMES * frame_s, _SMEAR * frame_s, 0)
        bursts["start_s"] += smear_s / 2
        bursts["stop_s"] -= smear_s / 2
        bursts["power"] *= lengths_s / (lengths_s - smear_s)
    return replace(emitter, bursts=bursts)


def _steady_spectrum(
    recording: Recording, quiet: Reals, passing: list[Emitter]
) -> tuple[Spectrum, Floats]:
    """The mean of long frames between the bursts of `passing`, and their number in each bin."""
    count, rate_hz = recording.sample_count, recording.sample_rate_hz
    bins = int(np.clip(2 ** int(np.log2(count / _FINE_FRAMES[0])), BINS, _FINE_BINS))
    starts = np.linspace(0, count - bins, min(count // bins, _FINE_FRAMES[1])).astype(int)
    bursts = np.concatenate([np.empty(0, BURST), *(emitter.bursts for emitter in passing)])
    skirts_hz = (bursts["high_hz"] - bursts["low_hz"]) / 2 + 2 * rate_hz / BINS
    edges_hz = np.array([bursts["low_hz"] - skirts_hz, bursts["high_hz"] + skirts_hz]).T
    edges = ((edges_hz / rate_hz + 0.5) * bins).clip(0).astype(int)
    power = np.empty((len(starts), bins), np.float32)
    is_free = np.ones(power.shape, bool)
    for row, start in enumerate(starts.tolist()):
        samples = recording.read(start, bins)
        power[row] = levels.stft_power((samples - samples.mean())[None])[0]
        is_on = (bursts["start_s"] * rate_hz < start + bins) & (bursts["stop_s"] * rate_hz > start)
        for low, high in edges[is_on].tolist():
            is_free[row, low:high] = False
    # A burst's sidebands and images lie far outside its box, so idle frames are better.
    if (is_idle := is_free.all(1)).mean() >= _LEAST_IDLE:
        is_free[~is_idle] = False
    # Where bursts leave no room, the quiet moments stand in, and no line is trusted.
    frames = is_free.sum(0) * (is_free.sum(0) >= _LEAST_FREE_FRAMES)
    mean = power.sum(0, where=is_free) / np.maximum(frames, 1)
    mean = np.where(frames > 0, mean, np.repeat(quiet, bins // BINS) * BINS / bins)
    bin_hz = rate_hz / bins
    steady = Spectrum(-(rate_hz + bin_hz) / 2, bin_hz, levels.without_dc(mean).astype(float))
    return steady, np.maximum(frames, 1e-6)


def _without(steady: Spectrum, spurs: Floats) -> Floats:
    is_line = np.zeros(len(steady.power), bool)
    is_line[((spurs[:, 0] - steady.low_hz) // steady.bin_hz).astype(int)] = True
    return np.where(
        ndimage.binary_dilation(is_line, iterations=3), surroundings(steady), steady.power
    )


def _with_spurs(
    emitters: list[Emitter], spurs: Floats, broad: Spectrum, bin_hz: float, span_s: float
) -> list[Emitter]:
    """Gives tones their exact frequency, and adds those too faint for the finder's short frames.

    `broad` is the spectrum without its lines and its noise. A steady emitter whose power is in
    lines, and not in `broad`, is replaced by those lines.
    """
    result = []
    is_owed, is_explained = np.zeros((2, len(spurs)), bool)
    for emitter in emitters:
        band_hz = emitter.centre_hz + emitter.bandwidth_hz * np.array([[-0.5], [0.5]])
        within = (band_hz[0] < spurs[:, 0]) & (spurs[:, 0] < band_hz[1])
        spread = np.prod(broad.between(*band_hz))
        if emitter.on_s >= _STEADY * span_s and spread < emitter.power / 2 < spurs[within, 1].sum():
            is_owed |= within
        else:
            is_explained |= within & (spurs[:, 1] >= emitter.power / 10) & (emitter.kind != "wgn")
            result.append(emitter)
    for centre_hz, power in spurs[is_owed | ~is_explained].tolist():
        burst = np.array([(0, span_s, centre_hz - bin_hz, centre_hz + bin_hz, power)], BURST)
        result.append(Emitter(Waveform("cw"), burst, (centre_hz,), 2 * bin_hz))
    return sorted(result, key=lambda emitter: -emitter.power * emitter.on_s)[:MOST_EMITTERS]


def _moved(emitter: Emitter, by_hz: float) -> Emitter:
    bursts = emitter.bursts.copy()
    bursts["low_hz"] += by_hz
    bursts["high_hz"] += by_hz
    channels_hz = tuple(hz + by_hz for hz in emitter.channels_hz)
    return replace(emitter, bursts=bursts, channels_hz=channels_hz)
