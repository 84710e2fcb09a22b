"""Measures a site from I/Q samples."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ml.capture import Recording, Samples
from ml.errors import InputError
from ml.family import Progress
from ml.progress import part
from ml.spectrum import BURST, Emitter, group_emitters, levels, overview
from ml.spectrum.bursts import BINS
from ml.spectrum.emitters import MOST_EMITTERS
from ml.spectrum.waveforms import Waveform
from ml.survey.site import Floats, Site, Spectrum, Trace, find_spurs, signals_of, surroundings

_FINE_BINS, _FINE_FRAMES = 16_384, (64, 256)  # the most bins, and the least and most frames
_SPUR_SIGMAS = 10.0
_FLOOR_BINS = 7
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
    rate_hz, duration_s = recording.sample_rate_hz, recording.sample_count / recording.sample_rate_hz
    emitters = group_emitters(recording, [seen.bursts])
    steady, frames = _steady_spectrum(recording)
    spurs = find_spurs(steady, 1 + _SPUR_SIGMAS / frames**0.5)
    for emitter in emitters:
        if emitter.kind in _MAKES_LINES and emitter.on_s > duration_s / 2:
            reach_hz = emitter.bandwidth_hz + seen.bin_hz
            spurs = spurs[np.abs(spurs[:, 0] - emitter.centre_hz) > reach_hz]
    emitters = _with_spurs(emitters, spurs, steady.bin_hz, duration_s)

    quiet = levels.without_dc(seen.quiet)
    floor = ndimage.median_filter(quiet, _FLOOR_BINS, mode="mirror").astype(float)
    # Spurs closer than a few bins pass for the floor, which the finer spectrum shows between them.
    between = surroundings(steady).reshape(BINS, -1).sum(1)
    floor = np.where(floor > 1.5 * between, between, floor)
    least = seen.noise_floor / 1000  # where a filter, or a squelch, leaves nothing
    # A bin lies around its frequency, so the first one reaches round to the band's other end.
    low_hz = centre_hz - (rate_hz + seen.bin_hz) / 2
    floor_spectrum, mean = (
        Spectrum(low_hz, seen.bin_hz, np.maximum(power, least).astype(float))
        for power in (floor, seen.mean - (seen.quiet - quiet))
    )
    emitters = [_moved(emitter, centre_hz) for emitter in emitters]
    steady = steady._replace(low_hz=steady.low_hz + centre_hz)
    spurs[:, 0] += centre_hz
    trace = Trace(floor_spectrum, steady, spurs, signals_of(emitters), is_tuned, is_swept=False)
    occupancy = np.concatenate([np.empty(0, BURST), *(emitter.bursts for emitter in emitters)])
    density = seen.noise_floor / seen.bin_hz
    return Site(trace, mean, density, emitters, occupancy, duration_s, seen.waterfall, [])


def _steady_spectrum(recording: Recording) -> tuple[Spectrum, int]:
    """From long frames spread through the recording, and their number."""
    count, rate_hz = recording.sample_count, recording.sample_rate_hz
    bins = int(np.clip(2 ** int(np.log2(count / _FINE_FRAMES[0])), BINS, _FINE_BINS))
    starts = np.linspace(0, count - bins, min(count // bins, _FINE_FRAMES[1])).astype(int).tolist()
    frames = np.array([recording.read(start, bins) for start in starts])
    frames -= frames.mean(1, keepdims=True)
    power = levels.without_dc(levels.quiet_spectrum(levels.stft_power(frames)))
    bin_hz = rate_hz / bins
    return Spectrum(-(rate_hz + bin_hz) / 2, bin_hz, power.astype(float)), len(frames)


def _with_spurs(emitters: list[Emitter], spurs: Floats, bin_hz: float, span_s: float) -> list[Emitter]:
    """Gives tones their exact frequency, and adds those too faint for the finder's short frames."""
    result, is_new = [], np.ones(len(spurs), bool)
    for emitter in emitters:
        within = np.abs(spurs[:, 0] - emitter.centre_hz) < emitter.bandwidth_hz / 2
        is_spur = within.any() and spurs[within, 1].sum() > emitter.power / 2
        if not is_spur or emitter.on_s < 0.9 * span_s:
            is_new &= ~within | (spurs[:, 1] < emitter.power / 10) | (emitter.kind == "wgn")
            result.append(emitter)
    for centre_hz, power in spurs[is_new].tolist():
        burst = np.array([(0, span_s, centre_hz - bin_hz, centre_hz + bin_hz, power)], BURST)
        result.append(Emitter(Waveform("cw"), burst, (centre_hz,), 2 * bin_hz))
    return sorted(result, key=lambda emitter: -emitter.power * emitter.on_s)[:MOST_EMITTERS]


def _moved(emitter: Emitter, by_hz: float) -> Emitter:
    bursts = emitter.bursts.copy()
    bursts["low_hz"] += by_hz
    bursts["high_hz"] += by_hz
    channels_hz = tuple(hz + by_hz for hz in emitter.channels_hz)
    return replace(emitter, bursts=bursts, channels_hz=channels_hz)
