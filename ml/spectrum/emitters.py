"""Groups bursts by their band, names each group, and joins the channels of a hopper."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from ml.capture import Recording
from ml.spectrum.bursts import BINS, BURST, Bursts, during, join_bursts
from ml.spectrum.waveforms import Span, Waveform, classify_band, family

MOST_EMITTERS = 256
NEAR_END = 5.0  # the least ratio between the powers of a link's two ends that tells them apart

_SAME_BAND = 0.6  # the share of the wider band that both cover
_EXCERPT_CELLS = 8192  # time-bandwidth product
_LONGEST_EXCERPT, _MOST_EXCERPTS = 65_536, 8
_SHORT_FRAMES = 8  # the samples of a shorter burst are found by its envelope
_NAMED_CELLS = 2000
_FRAGMENT_FRAMES = 6
_LEAST_HOPS = 3
_LEAST_PULSES = 4
_TONE_WIDTH, _TONE_POWER = 1 / 6, 0.1  # of the signal that it lies on
_NO_BURSTS = np.empty(0, BURST)


@dataclass(frozen=True)
class Emitter:
    waveform: Waveform
    bursts: Bursts  # in the order of time
    channels_hz: tuple[float, ...]  # centres, rising; several for a hopper
    bandwidth_hz: float  # of one channel

    @property
    def kind(self) -> str:
        return self.waveform.kind

    @property
    def is_hopping(self) -> bool:
        return len(self.channels_hz) > 1

    @property
    def centre_hz(self) -> float:
        return (self.channels_hz[0] + self.channels_hz[-1]) / 2

    @property
    def on_s(self) -> float:
        return float(_lengths_s(self.bursts).sum())

    @property
    def power(self) -> float:
        """The mean while it is on, without the noise."""
        return float(_energies(self.bursts).sum()) / self.on_s

    @property
    def far_end(self) -> "Emitter":
        """With its weaker bursts alone, where others are far stronger, as a nearer sender's are."""
        lengths_s = _lengths_s(self.bursts)
        powers = np.sort(self.bursts["power"][lengths_s > self.on_s / len(lengths_s) / 8])
        weak = powers[max(len(powers) // 10, min(len(powers) // 3, 2))]  # a stray or two is no end
        return replace(self, bursts=self.bursts[self.bursts["power"] <= NEAR_END * weak])


def group_emitters(recording: Recording, blocks: Sequence[Bursts]) -> list[Emitter]:
    """The emitters that the bursts of `detect_blocks` belong to, by falling energy."""
    frame_s = BINS / recording.sample_rate_hz
    everything = np.concatenate([_NO_BURSTS, *blocks])
    channels = []
    for group in by_band(everything, 1 / frame_s):
        low_hz, high_hz = (_weighted(group, group[edge]) for edge in ("low_hz", "high_hz"))
        group, width_hz = join_bursts(group, frame_s / 2), high_hz - low_hz
        # One band may serve several emitters in turn, so a few long bursts are named one by one.
        is_few = len(group) <= _MOST_EXCERPTS and _lengths_s(group).min() * width_hz > _NAMED_CELLS
        kinds = defaultdict(list)
        for bursts in np.split(group, len(group) if is_few else 1):
            waveform = identify(recording, bursts, everything)
            kinds[family(waveform.kind)].append((waveform, bursts))
        for named in kinds.values():
            kind = mode(waveform.kind for waveform, _ in named)
            waveform = next(waveform for waveform, _ in named if waveform.kind == kind)
            bursts = np.concatenate([bursts for _, bursts in named])
            channels.append(Emitter(waveform, bursts, (low_hz + width_hz / 2,), width_hz))
    emitters = _with_hoppers(recording, _without_fragments(channels, frame_s))
    return _by_energy(_with_whole_chirps(emitters))


def _by_energy(emitters: list[Emitter]) -> list[Emitter]:
    return sorted(emitters, key=lambda emitter: -emitter.power * emitter.on_s)


def identify(recording: Recording, bursts: Bursts, others: Bursts = _NO_BURSTS) -> Waveform:
    """The waveform that some bursts share. What `others` lay over them is left out."""
    rate_hz, energies, centres_hz = recording.sample_rate_hz, _energies(bursts), _centres_hz(bursts)
    width_hz = _weighted(bursts, bursts["high_hz"] - bursts["low_hz"]) + rate_hz / BINS
    wanted = min(int(_EXCERPT_CELLS * rate_hz / width_hz), _LONGEST_EXCERPT)
    starts, stops = ((bursts[edge] * rate_hz).round().astype(int) for edge in ("start_s", "stop_s"))
    order = np.argsort(-energies)[:_MOST_EXCERPTS].tolist()
    centre_hz, parts, usable, tones_hz = centres_hz[order[0]], [], [], set()
    if stops[order[0]] - starts[order[0]] < _SHORT_FRAMES * BINS:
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
        if is_strong and shared_hz < _SAME_BAND * widest_hz:
            start, stop = (round(time_s * rate_hz) - first for time_s in (start_s, stop_s))
            free[max(start - BINS, 0) : stop + BINS] = False
    return free | (free.mean() < 0.2)


def _tones_on(burst: np.void, others: Bursts, bin_hz: float) -> list[Span]:
    """The bands of lasting narrow signals, whose lines would pass for the burst's own."""
    widths_hz = others["high_hz"] - others["low_hz"]
    is_tone = widths_hz < _TONE_WIDTH * (burst["high_hz"] - burst["low_hz"])
    is_tone &= _lengths_s(others) * bin_hz > _SHORT_FRAMES
    is_tone &= others["power"] > _TONE_POWER * burst["power"]
    tones = others[is_tone]
    skirts_hz = 1.5 * bin_hz * np.log10(1 + tones["power"] / burst["power"])
    return list(zip(tones["low_hz"] - skirts_hz, tones["high_hz"] + skirts_hz, strict=True))


def _weighted(bursts: Bursts, values: np.ndarray) -> float:
    return float(np.average(values, weights=_energies(bursts)))


def _lengths_s(bursts: Bursts) -> np.ndarray:
    return bursts["stop_s"] - bursts["start_s"]


def _energies(bursts: Bursts) -> np.ndarray:
    return bursts["power"] * _lengths_s(bursts)


def _centres_hz(bursts: Bursts) -> np.ndarray:
    return (bursts["low_hz"] + bursts["high_hz"]) / 2


def by_band(bursts: Bursts, bin_hz: float, most: int = MOST_EMITTERS) -> list[Bursts]:
    """Bursts that share a band. Brief ones are measured roughly, and need only lie within it."""
    groups: list[Bursts] = []
    bursts = bursts[np.argsort(-_energies(bursts))]
    while len(bursts) and len(groups) < most:
        low_hz, high_hz = bursts["low_hz"], bursts["high_hz"]
        shared_hz = np.minimum(high_hz, high_hz[0]) - np.maximum(low_hz, low_hz[0]) + bin_hz
        widths_hz = high_hz - low_hz + bin_hz
        same = shared_hz >= _SAME_BAND * np.maximum(widths_hz, widths_hz[0])
        is_brief = _lengths_s(bursts) * bin_hz < _SHORT_FRAMES
        is_alike = (bursts["power"] < 4 * bursts["power"][0]) | is_brief[0]
        same |= is_brief & is_alike & (shared_hz >= _SAME_BAND * widths_hz)
        groups.append(bursts[same])
        bursts = bursts[~same]
    return groups


def _without_fragments(channels: list[Emitter], frame_s: float) -> list[Emitter]:
    """Gives an emitter the few stray boxes that touch its bursts and are brief or of its kind."""
    kept: list[Emitter] = []
    for part in _by_energy(channels):
        is_brief = part.on_s < _FRAGMENT_FRAMES * frame_s * len(part.bursts)
        for i, whole in enumerate(kept):
            is_alike = family(part.kind) == family(whole.kind) != "cw"
            if (
                (is_alike or is_brief)
                and abs(part.centre_hz - whole.centre_hz)
                < (part.bandwidth_hz + whole.bandwidth_hz) / 2
                and part.power < 2 * whole.power
                and part.on_s < whole.on_s / 4
            ):
                both = join_bursts(np.concatenate([whole.bursts, part.bursts]), 2 * frame_s)
                if len(both) <= len(whole.bursts) + (len(part.bursts) if is_brief else 0) / 2:
                    kept[i] = replace(whole, bursts=both) if not is_brief else whole
                    break
        else:
            kept.append(part)
    return kept


def _with_whole_chirps(emitters: list[Emitter]) -> list[Emitter]:
    """A slow chirp falls into many boxes, and some of them pass for other emitters."""
    kept: list[Emitter] = []
    for part in _by_energy(emitters):
        for i, whole in enumerate(kept):
            if _is_chirped(whole) and part.on_s < whole.on_s / 2 and part.power < 2 * whole.power:
                apart_hz = np.abs(np.subtract.outer(part.channels_hz, whole.channels_hz)).min(1)
                both = _rejoined(whole, part.bursts)
                if apart_hz.max() < 0.6 * whole.bandwidth_hz and len(both) <= len(whole.bursts):
                    kept[i] = replace(whole, bursts=both)
                    break
        else:
            kept.append(replace(part, bursts=_rejoined(part)) if _is_chirped(part) else part)
    return kept


def _is_chirped(emitter: Emitter) -> bool:
    has_slope = family(emitter.kind) == "sweep" and bool(emitter.waveform.slope_hz_per_s)
    return has_slope and len(emitter.bursts) > 1


def _rejoined(chirps: Emitter, pieces: Bursts = _NO_BURSTS) -> Bursts:
    """Its bursts and `pieces`, joined in each channel across pauses of half a chirp."""
    bursts = np.concatenate([chirps.bursts, pieces])
    pause_s = chirps.bandwidth_hz / abs(chirps.waveform.slope_hz_per_s or np.inf) / 2
    channels = np.abs(_centres_hz(bursts)[:, None] - chirps.channels_hz).argmin(1)
    packets = [join_bursts(bursts[channels == c], pause_s) for c in np.unique(channels)]
    return np.sort(np.concatenate(packets), order="start_s")


def _with_hoppers(recording: Recording, channels: list[Emitter]) -> list[Emitter]:
    """Channels of one width and power that take turns, and never send at once, are one emitter."""
    emitters = []
    slack_hz = 2 * recording.sample_rate_hz / BINS
    while channels:
        first, *rest = channels
        members, bursts, power = [first], first.bursts, first.far_end.power
        for other in rest:
            kinds = {family(member.kind) for member in (*members, other)} - {"wgn", "unknown"}
            if (
                abs(other.bandwidth_hz - first.bandwidth_hz) < 0.3 * first.bandwidth_hz + slack_hz
                and len(kinds) < 2
                and min(abs(np.log([other.power / first.power, other.far_end.power / power])))
                < np.log(16)
                and all(
                    abs(other.centre_hz - m.centre_hz) > first.bandwidth_hz / 2 for m in members
                )
            ):
                both = np.concatenate([bursts, other.bursts])
                overlap_s = _lengths_s(both).sum() - _lengths_s(join_bursts(both, 0)).sum()
                if overlap_s < 0.1 * other.on_s:
                    members, bursts = [*members, other], both
        if len(members) < _LEAST_HOPS:
            members = [first]
        else:
            bursts = np.sort(bursts, order="start_s")
            centres_hz = tuple(sorted(member.centre_hz for member in members))
            width_hz = float(np.median([member.bandwidth_hz for member in members]))
            waveform = identify(recording, bursts)
            if waveform.kind == "sweep" and waveform.slope_hz_per_s:  # with a long preamble
                waveform = waveform._replace(kind="chirp", period_s=None)
            first = Emitter(waveform, bursts, centres_hz, width_hz)
        emitters.append(first)
        channels = [other for other in rest if all(other is not member for member in members)]
    return emitters
