"""Groups bursts by their band into emitters, and joins the channels of a hopper."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mode

import numpy as np

from ml.capture import Recording
from ml.spectrum.bursts import BINS, Bursts, join_bursts
from ml.spectrum.emitters import (
    MOST_EMITTERS,
    NO_BURSTS,
    SAME_BAND,
    SHORT_FRAMES,
    Emitter,
    band_of,
    by_energy,
    energies_of,
    lengths_of,
)
from ml.spectrum.naming import MOST_EXCERPTS, identify
from ml.spectrum.pieces import with_whole_sweeps, without_fragments
from ml.spectrum.waveforms import family

_NAMED_CELLS = 2000
_LEAST_HOPS = 3


def group_emitters(recording: Recording, blocks: Sequence[Bursts]) -> list[Emitter]:
    """The emitters that the bursts of `detect_blocks` belong to, by falling energy."""
    frame_s = BINS / recording.sample_rate_hz
    everything = np.concatenate([NO_BURSTS, *blocks])
    channels = []
    for group in by_band(everything, 1 / frame_s):
        low_hz, high_hz = band_of(group)
        group, width_hz = join_bursts(group, frame_s / 2), high_hz - low_hz
        # One band may serve several emitters in turn, so a few long bursts are named one by one.
        is_few = len(group) <= MOST_EXCERPTS and lengths_of(group).min() * width_hz > _NAMED_CELLS
        kinds = defaultdict(list)
        for bursts in np.split(group, len(group) if is_few else 1):
            waveform = identify(recording, bursts, everything)
            kinds[family(waveform.kind)].append((waveform, bursts))
        for named in kinds.values():
            kind = mode(waveform.kind for waveform, _ in named)
            waveform = next(waveform for waveform, _ in named if waveform.kind == kind)
            bursts = np.concatenate([bursts for _, bursts in named])
            if len(kinds) > 1:
                low_hz, high_hz = band_of(bursts)
            channels.append(Emitter(waveform, bursts, ((low_hz + high_hz) / 2,), high_hz - low_hz))
    channels = without_fragments(with_whole_sweeps(recording, channels, everything), frame_s)
    return by_energy(_with_hoppers(recording, channels))


def by_band(bursts: Bursts, bin_hz: float, most: int = MOST_EMITTERS) -> list[Bursts]:
    """Bursts that share a band. Brief ones are measured roughly, and need only lie within it."""
    groups: list[Bursts] = []
    bursts = bursts[np.argsort(-energies_of(bursts))]
    while len(bursts) and len(groups) < most:
        low_hz, high_hz = bursts["low_hz"], bursts["high_hz"]
        shared_hz = np.minimum(high_hz, high_hz[0]) - np.maximum(low_hz, low_hz[0]) + bin_hz
        widths_hz = high_hz - low_hz + bin_hz
        same = shared_hz >= SAME_BAND * np.maximum(widths_hz, widths_hz[0])
        is_brief = lengths_of(bursts) * bin_hz < SHORT_FRAMES
        is_alike = (bursts["power"] < 4 * bursts["power"][0]) | is_brief[0]
        same |= is_brief & is_alike & (shared_hz >= SAME_BAND * widths_hz)
        groups.append(bursts[same])
        bursts = bursts[~same]
    return groups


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
                overlap_s = lengths_of(both).sum() - lengths_of(join_bursts(both, 0)).sum()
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
