"""Finds where a recording holds more than noise, one block at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from ml.capture import Reals, Recording, Samples
from ml.dsp.passband import NARROWEST_PASSBAND
from ml.dsp.runs import runs
from ml.spectrum import levels
from ml.spectrum.boxes import FRAGMENT_FRAMES, HIGH, LOW, POWER, START, STOP, Boxes, find_boxes
from ml.spectrum.waveforms import baseband, classify, classify_band

BINS = 256
SLOT_FRAMES = 16  # fewer cannot show what is steady
BLOCK_SAMPLES = 1 << 20
# `power` is the mean while the burst lasts, without the noise.
BURST = np.dtype([(name, float) for name in ("start_s", "stop_s", "low_hz", "high_hz", "power")])
Bursts = NDArray[np.void]

_DYNAMIC_RANGE = 1e-5  # of the strongest steady bin, under which a receiver's own spurs lie
_SILENCE = 1e-30
_STRUCTURE_SAMPLES = 16_384
_ONSET_FRAMES = 12  # a burst that starts late among those samples is lost in their mean
_THREADS = 2
_ROLLED_OFF = 1.3  # a passband this far over the lowest plateau shows that to be its slope

_Result = TypeVar("_Result")


class Block(NamedTuple):
    start_s: float
    power: Reals  # (frames of BINS samples, BINS) from -fs/2 up; a row sums to its mean power
    noise_floor: float  # in one bin
    bursts: Bursts  # cut at the block's ends
    quiet: Reals  # each bin's level between its bursts


def detect_blocks(recording: Recording, block_samples: int = BLOCK_SAMPLES) -> Iterator[Block]:
    """Blocks of about equal length, up to `block_samples`, that cover all the whole frames.

    Each starts at a multiple of `SLOT_FRAMES`.
    """
    frames, rate_hz = recording.sample_count // BINS, recording.sample_rate_hz
    if frames < SLOT_FRAMES:
        return
    slots = frames // SLOT_FRAMES
    count = min(-(-frames * BINS // block_samples), slots)
    firsts = [slots * i // count * SLOT_FRAMES for i in range(count)]
    parts = (recording.read(a * BINS, (b - a) * BINS) for a, b in pairwise([*firsts, frames]))

    def analyse(samples: Samples) -> tuple[Samples, Reals, Reals, tuple[float, Boxes]]:
        power = levels.stft_power(samples.reshape(-1, BINS))
        quiet = levels.quiet_spectrum(power)
        return samples, power, quiet, _detect(samples, power, quiet, rate_hz, np.inf)

    hidden_floor = np.inf
    analysed = _map_ahead(analyse, parts) if count > 1 else map(analyse, parts)
    for first, (samples, power, quiet, (floor, boxes)) in zip(firsts, analysed, strict=True):
        if hidden_floor < floor:
            floor, boxes = _detect(samples, power, quiet, rate_hz, hidden_floor)
        # Noise that fills the band and lasts into the next block would pass for its floor.
        widths = (boxes[:, HIGH] - boxes[:, LOW])[boxes[:, STOP] == len(power)]
        hidden_floor = floor if (widths > NARROWEST_PASSBAND * BINS).any() else np.inf
        boxes[:, :LOW] = (boxes[:, :LOW] + first) * BINS / rate_hz
        boxes[:, LOW:POWER] = ((boxes[:, LOW:POWER] - 0.5) / BINS - 0.5).clip(-0.5) * rate_hz
        yield Block(first * BINS / rate_hz, power, floor, boxes.view(BURST)[:, 0], quiet)


def _map_ahead(work: Callable[[Samples], _Result], parts: Iterator[Samples]) -> Iterator[_Result]:
    """As `map`, in threads. `Executor.map` would read the whole recording first."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending = deque(pool.submit(work, part) for part in islice(parts, _THREADS))
        while pending:
            pending.extend(pool.submit(work, part) for part in islice(parts, 1))
            yield pending.popleft().result()


def _detect(
    samples: Samples, power: Reals, quiet: Reals, rate_hz: float, most: float
) -> tuple[float, Boxes]:
    steady = levels.without_dc(quiet)
    least = max(levels.quantisation_noise(samples) / BINS, _DYNAMIC_RANGE * steady.max(), _SILENCE)
    floor, passed = levels.noise_floor(steady), levels.passband_level(steady)
    is_mostly_floor = floor * BINS > 0.2 * power[:: 1 + len(power) // 64].sum(1).mean()
    # Either noise under the receiver's filter, or a signal that leaves no room for the floor.
    is_plateau = is_mostly_floor and 4 * steady.min() < floor > steady.max() / 30
    if passed > _ROLLED_OFF * floor and _is_noise(samples, power, steady, passed, rate_hz):
        floor = passed
    elif is_plateau and not _is_noise(samples, power, steady, floor, rate_hz):
        floor = float(np.sort(steady)[BINS // 50])
    floor = max(min(floor, most), least)

    scatter = 8 / np.sqrt(len(power))  # of a level in `quiet`, in the worst of all the bins
    background = np.maximum(quiet, np.float32(floor))
    background[quiet < (1 + scatter) * floor] = floor
    boxes, between = find_boxes(power, background)
    quiet = np.where(between > 0, between, quiet)
    excess, least = levels.without_dc(quiet) - floor, max(0.6, 1.5 * scatter) * floor
    bands = _moving_as_one(levels.find_bands(excess, least), excess > least, samples, rate_hz)
    totals = power @ np.ones(BINS, np.float32) if bands else power[:, 0]
    spans = []
    for band in bands:
        bins = _own_bins(band, bands)
        inside = power[:, band.low : band.high] @ bins
        own = inside - (quiet[band.low : band.high] @ bins - band.power)
        if band.power < totals.mean() / 100:
            calm = np.argsort(totals - inside)[: 1 + len(power) // 8]
            if own[calm].mean() < band.power / 4:
                continue  # the skirt of frequent bursts
        are_fragments = _are_fragments(boxes, own, band)
        parts, boxes = boxes[are_fragments], boxes[~are_fragments]
        if parts[:, POWER] @ (parts[:, STOP] - parts[:, START]) > len(power) * band.power / 8:
            low, high = (
                min(band.low, int(parts[:, LOW].min())),
                max(band.high, int(parts[:, HIGH].max())),
            )
            own = power[:, low:high].sum(1) - (high - low) * floor
            band = levels.Band(low, high, band.power)  # it moves further than it dwells
        spans.append(_spans(own, band, boxes))
    return floor, np.concatenate([boxes, *spans])


def _own_bins(band: levels.Band, bands: list[levels.Band]) -> Reals:
    """1 for a band's bins, but 0 under the stronger lines on it, which would beat with it."""
    bins = np.ones(BINS, np.float32)
    for low, high, power in bands:
        if power > band.power and 4 * (high - low + 2) < band.high - band.low:
            bins[max(low - 1, 0) : high + 1] = 0
    return bins[band.low : band.high]


def _is_noise(samples: Samples, power: Reals, steady: Reals, floor: float, rate_hz: float) -> bool:
    """Judges the first samples, with noise in place of the bands and lines over the floor.

    Zeros would not do: a comb of notches repeats at a lag, as a cyclic prefix does.
    """
    part = samples[:_STRUCTURE_SAMPLES]
    frames, scale = len(part) // BINS, np.float32(np.sqrt(BINS * floor))
    spectrum = fft.fft(part - part.mean(), norm="ortho") / scale
    peaks = ndimage.uniform_filter1d(power[:frames], _ONSET_FRAMES, axis=0).max(0)
    is_burst = peaks > 2.5 * np.maximum(steady, floor)
    in_bands = (is_burst | (power[:frames].mean(0) > 2.5 * floor)).repeat(frames)
    stands_out = np.roll(in_bands, -(len(part) + frames) // 2) | (np.abs(spectrum) > 3)
    spectrum[stands_out] = np.exp(2j * np.pi * np.random.default_rng(0).random(stands_out.sum()))
    return classify([fft.ifft(spectrum, norm="ortho")], rate_hz, 1.0, 1.0).kind == "wgn"


def _spans(own: Reals, band: levels.Band, boxes: Boxes) -> Boxes:
    """When a steady band is on. Its power is taken where no box lies over it."""
    on = ndimage.uniform_filter1d(own, 1 + 128 // (band.high - band.low)) > band.power / 4
    on |= ndimage.uniform_filter1d(on.astype(float), 9) > 0.7
    free = on.copy()
    for box in boxes[(boxes[:, LOW] < band.high) & (boxes[:, HIGH] > band.low)].astype(int):
        free[max(box[START] - 1, 0) : box[STOP] + 1] = False
    power = max(own[free].mean(), band.power / 2) if free.mean() > 0.1 else band.power
    return np.reshape([(*span, band.low, band.high, power) for span in runs(on)], (-1, 5))


def _moving_as_one(
    bands: list[levels.Band], occupied: NDArray[np.bool_], samples: Samples, rate_hz: float
) -> list[levels.Band]:
    """Frequency modulation makes lines and valleys, which are not separate signals."""
    for low, high in runs(ndimage.binary_closing(occupied, iterations=2) | occupied).tolist():
        parts = [band for band in bands if low <= band.low < high]
        if len(parts) > 1:
            whole = levels.joined(parts)
            band_hz = (low / BINS - 0.5) * rate_hz, (high / BINS - 0.5) * rate_hz
            found = classify_band([samples[:_STRUCTURE_SAMPLES]], rate_hz, band_hz, whole.power)
            is_keyed = found.kind == "fsk" and (
                len(parts) > 2 or _is_one(samples, low, high, parts)
            )
            if is_keyed or found.kind in ("sweep", "chirp", "fm"):
                bands = [whole, *(band for band in bands if band not in parts)]
    return bands


def _is_one(samples: Samples, low: int, high: int, parts: list[levels.Band]) -> bool:
    """Whether the envelope is flatter than separate signals make it, since those would beat."""
    z, _ = baseband(samples[: 4 * _STRUCTURE_SAMPLES], low / BINS - 0.5, high / BINS - 0.5)
    power = np.abs(z).astype(float) ** 2
    powers = np.array([part.power for part in parts])
    cumulant = 2 * power.mean() ** 2 - np.mean(power**2)  # to which noise adds nothing
    return bool(cumulant > (powers @ powers + powers.sum() ** 2) / 2)


def _are_fragments(boxes: Boxes, own: Reals, band: levels.Band) -> NDArray[np.bool_]:
    """Which boxes only show a steady signal moving within its band, and add no power to it."""
    if not len(boxes):
        return np.zeros(0, bool)
    start, stop = boxes[:, START].astype(int), boxes[:, STOP].astype(int)
    total = np.concatenate([[0], np.cumsum(own - np.median(own), dtype=float)])
    # A box that lasts for most of the block is in the median, but not in the frames around it.
    before, after = np.maximum(2 * start - stop, 0), np.minimum(2 * stop - start, len(own))
    around = total[after] - total[stop] + total[start] - total[before]
    usual = np.minimum(around / np.maximum(after - stop + start - before, 1), 0)
    energy = boxes[:, POWER] * (stop - start)
    shared = np.minimum(boxes[:, HIGH], band.high) - np.maximum(boxes[:, LOW], band.low)
    within = shared / (boxes[:, HIGH] - boxes[:, LOW])
    needed = np.where(stop - start <= FRAGMENT_FRAMES, 0.7, 0.3 * within) * energy
    is_alike = (within > 0.2) & (boxes[:, POWER] < 6 * band.power)
    return is_alike & (total[stop] - total[start] - usual * (stop - start) < needed)


def during(bursts: Bursts, start_s: float, stop_s: float) -> Bursts:
    return bursts[(bursts["start_s"] < stop_s) & (bursts["stop_s"] > start_s)]


def join_bursts(bursts: Bursts, gap_s: float) -> Bursts:
    """One burst for each train whose pauses are at most `gap_s`, with its power while it is on."""
    bursts = np.sort(bursts, order="start_s")
    if not len(bursts):
        return bursts
    reach_s = np.maximum.accumulate(bursts["stop_s"])
    firsts = np.flatnonzero(np.r_[True, bursts["start_s"][1:] - reach_s[:-1] > gap_s])
    lengths_s = bursts["stop_s"] - bursts["start_s"]
    joined = bursts[firsts]
    for name, pick in ("stop_s", np.maximum), ("low_hz", np.minimum), ("high_hz", np.maximum):
        joined[name] = pick.reduceat(bursts[name], firsts)
    on_s = np.minimum(np.add.reduceat(lengths_s, firsts), joined["stop_s"] - joined["start_s"])
    joined["power"] = np.add.reduceat(bursts["power"] * lengths_s, firsts) / on_s
    return joined
