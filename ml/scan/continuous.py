"""The events on a link that never pauses, whose model judges one short window at a time."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from math import ceil, log10

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ml.family import Progress
from ml.link.levels import link_power
from ml.link.types import CLEAN, UNKNOWN, LinkAssessment
from ml.scan.events import Event, commonest_kind, is_interfered, joined, new_event
from ml.scan.judge import Judge
from ml.spectrum import BURST, Bursts, by_band, identify, join_bursts
from ml.spectrum.bursts import BINS
from ml.spectrum.overview import SLOT_SAMPLES, Overview
from ml.spectrum.rises import find_edge

MOST_TRAINS = 10_000

_LINK_VOTES = 48
_LEAST_VOTES, _MOST_VOTES, _SLOTS_PER_VOTE = 7, 512, 32
_PATROL_SLOTS = 128  # the model sees at least one window of so many
_SURE_SLOTS = 24  # in fewer, the model's word counts only where the power rose
_NEW_SPECTRUM_DB = 1.5
_LASTING_VOTES = 3
_FRAGMENT_DB = 6.0

Slots = NDArray[np.intp]
Mask = NDArray[np.bool_]


def find_events(
    judge: Judge, seen: Overview, gap_s: float, progress: Progress
) -> tuple[list[Event], Bursts, float]:
    """The events, the link's bursts, and the pause up to which bursts were joined."""
    slot_s = SLOT_SAMPLES / judge.recording.sample_rate_hz
    groups = by_band(seen.bursts, seen.bin_hz, MOST_TRAINS)
    link, clean = _find_link(judge, seen, groups)
    marked = judge.compare_with(seen, clean)
    link_bursts = np.empty(0, BURST)
    if link is not None:
        link_bursts, groups[link] = _part_overlaid(groups[link])
    gap_s = max(gap_s, slot_s / 16)
    while len(trains := _trains(groups, gap_s)) > max(MOST_TRAINS, len(groups)):
        gap_s *= 2

    link_on = np.zeros(len(marked), bool)
    for burst in link_bursts:
        link_on[round(burst["start_s"] / slot_s) : round(burst["stop_s"] / slot_s)] = True
    events: list[Event] = []
    owners = np.full(len(marked), -1)  # the strongest event in each slot
    energies = trains["power"] * (trains["stop_s"] - trains["start_s"])
    for done, train in enumerate(trains[np.argsort(-energies)]):
        progress(0.7 * done / len(trains), "naming")
        first = min(int(train["start_s"] / slot_s), len(marked) - 1)
        slots = np.arange(first, np.clip(ceil(train["stop_s"] / slot_s), first + 1, len(marked)))
        owner = int(np.sort(owners[slots])[len(slots) // 2])
        host = events[owner] if owner >= 0 else None
        for event in _examine_train(judge, seen, train, slots, link_bursts, host):
            if host and event.interference == host.interference and _are_cotimed(event, host):
                events[owner] = joined(host, event)  # such as the tones of FSK
                continue
            is_stronger = host is None or event.power_db > host.power_db
            owners[slots[is_stronger | (owners[slots] < 0)]] = len(events)
            events.append(event)
    progress(0.7, "looking within the link's band")
    events += _within_link(judge, seen, np.flatnonzero(owners < 0), link_on, marked)
    return events, link_bursts, gap_s


def _are_cotimed(a: Event, b: Event) -> bool:
    slack = 2 * SLOT_SAMPLES
    is_keyed = a.interference != "cw"
    return (
        is_keyed and abs(a.start_sample - b.start_sample) + abs(a.end_sample - b.end_sample) < slack
    )


def _find_link(judge: Judge, seen: Overview, groups: list[Bursts]) -> tuple[int | None, list[int]]:
    """The group that best accounts for the link's power, and some slots that are clean."""
    slots = _spread(np.arange(len(seen.levels)), _LINK_VOTES)
    scores, clean = np.zeros(len(groups)), []
    for slot, window in zip(slots.tolist(), judge.examine(_centres(slots)), strict=True):
        other = window.evidence.interferer
        if not window.evidence.shows_link or (other and other.jsr_db is None):
            continue
        if window.evidence.interference == CLEAN:
            clean.append(slot)
        for i, group in enumerate(groups):
            on = group[(group["start_s"] <= window.start_s) & (window.start_s < group["stop_s"])]
            if len(on) and (ratio := link_power(window) / on["power"].min()) > 1 / 30:
                is_other = (
                    other and min(_shares(on[0], other.offset_hz, other.bandwidth_hz, seen)) > 0.5
                )
                scores[i] += min(ratio, 1 / ratio) ** 0.5 / (8 if is_other else 1)
    return int(scores.argmax()) if scores.any() else None, clean


def _shares(
    burst: np.void, centre_hz: float, width_hz: float, seen: Overview
) -> tuple[float, float]:
    """What a burst has in common with a band, as a share of the burst and of the band."""
    half_hz = width_hz / 2 + seen.bin_hz
    shared_hz = min(burst["high_hz"], centre_hz + half_hz) - max(
        burst["low_hz"], centre_hz - half_hz
    )
    return shared_hz / (burst["high_hz"] - burst["low_hz"]), shared_hz / (2 * half_hz)


def _part_overlaid(bursts: Bursts) -> tuple[Bursts, Bursts]:
    """The link's own bursts, and those in its band that lie on top of them."""
    bursts = bursts[np.lexsort((-bursts["stop_s"], bursts["start_s"]))]
    is_overlaid = bursts["stop_s"] <= np.r_[-np.inf, np.maximum.accumulate(bursts["stop_s"])[:-1]]
    return bursts[~is_overlaid], bursts[is_overlaid]


def _trains(groups: Sequence[Bursts], gap_s: float) -> Bursts:
    return np.concatenate([np.empty(0, BURST), *(join_bursts(group, gap_s) for group in groups)])


def _spread(slots: Slots, count: int) -> Slots:
    count = min(count, len(slots))
    return slots[((np.arange(count) + 0.5) * len(slots) / count).astype(np.intp)]


def _centres(slots: Slots) -> list[int]:
    return (slots * SLOT_SAMPLES + SLOT_SAMPLES // 2).tolist()


def _voters(seen: Overview, slots: Slots, start: int, end: int) -> list[int]:
    """The centres of windows spread through a span of samples, and of three at its peak."""
    if end - start <= SLOT_SAMPLES:
        return [(start + end) // 2]
    peak = int(seen.levels[slots].sum(1).argmax())
    count = min(max(len(slots) // _SLOTS_PER_VOTE, _LEAST_VOTES), _MOST_VOTES)
    chosen = np.union1d(_spread(slots, count), slots[max(peak - 1, 0) : peak + 2])
    inside = np.clip(_centres(chosen), start + SLOT_SAMPLES // 2, end - SLOT_SAMPLES // 2)
    return np.unique(inside).tolist()


def _examine_train(
    judge: Judge, seen: Overview, train: np.void, slots: Slots, link: Bursts, host: Event | None
) -> list[Event]:
    """A model names the strongest interferer of a window. The finder names those beside it.

    `host` is an event that is on at the same time.
    """
    recording, power = judge.recording, float(train["power"])
    start, end = (round(train[edge] * recording.sample_rate_hz) for edge in ("start_s", "stop_s"))
    if recording.sample_count - end < BINS:
        end = recording.sample_count  # the finder leaves out a last, partial frame
    if host and _is_fragment(start, end, power, host):
        return []
    in_link = (0.0, 0.0)
    if len(link):
        _, _, low_hz, high_hz, usual_power = link[len(link) // 2].tolist()
        in_link = _shares(train, (low_hz + high_hz) / 2, high_hz - low_hz, seen)
        if in_link[0] > 0.5 and end - start < SLOT_SAMPLES and power < usual_power:
            return []  # the link's own symbols make such ripples
        if in_link[0] > 0.5 and len(slots) > _PATROL_SLOTS:  # they also blur a steady band's ends
            start, end = (find_edge(recording, seen.levels, slots, way) for way in (-1, 1))
    centres = _voters(seen, slots, start, end)
    answers = judge.ask(centres)
    if not is_interfered(answers):
        return []
    if not host and len(parts := _split_by_kind(seen, slots, centres, answers)) > 1:
        return [event for run in parts for event in _examine_run(judge, seen, run)]
    band_hz = float(train["low_hz"]), float(train["high_hz"])
    named = [
        _shares(train, i.offset_hz, i.bandwidth_hz, seen) for a in answers if (i := a.interferer)
    ]
    within, covers = np.median(named, axis=0) if named else (1, 1)
    is_cotimed = host is None or 2 * (end - start) > host.end_sample - host.start_sample
    is_named = within > 0.3 and (is_cotimed or covers > 0.3)
    if judge.covered_power[slots].any() and commonest_kind(answers) == UNKNOWN:
        is_named = False
    elif not is_named and len(link):
        if host and min(in_link) > 0.6:
            return []  # the link itself grew stronger
        is_named = not host and within > 0
    kind = None if is_named else identify(recording, _bursts_of(train, seen), seen.bursts).kind
    return [new_event((start, end), band_hz, power, answers, kind)]


def _is_fragment(start: int, end: int, power: float, host: Event) -> bool:
    """A lobe or a splash is weak, and either it or its host is brief."""
    length, host_length = end - start, host.end_sample - host.start_sample
    is_within = host.start_sample - BINS <= start and end <= host.end_sample + BINS
    is_brief = length < SLOT_SAMPLES or host_length < _SURE_SLOTS * SLOT_SAMPLES
    return is_within and is_brief and 10 * log10(power) < host.power_db - _FRAGMENT_DB


def _bursts_of(train: np.void, seen: Overview) -> Bursts:
    found = seen.bursts
    in_time = (found["start_s"] >= train["start_s"]) & (found["stop_s"] <= train["stop_s"])
    in_band = (found["low_hz"] >= train["low_hz"]) & (found["high_hz"] <= train["high_hz"])
    return join_bursts(found[in_time & in_band], 0)


def _split_by_kind(
    seen: Overview, slots: Slots, centres: list[int], answers: list[LinkAssessment]
) -> list[Slots]:
    """Cut where one lasting kind gives way to another, and the spectrum changes too."""
    votes = zip(centres, answers, strict=True)
    runs = [
        (kind, np.array([centre // SLOT_SAMPLES for centre, _ in run]))
        for kind, run in groupby(votes, lambda vote: vote[1].interference)
    ]
    lasting = [(kind, run) for kind, run in runs if kind != CLEAN and len(run) >= _LASTING_VOTES]
    cuts = [
        (before[-1] + after[0] + 1) // 2
        for (kind, before), (then, after) in pairwise(lasting)
        if kind != then and _differ(seen, before[:-1], after[:-1])
    ]
    return np.split(slots, np.searchsorted(slots, cuts))


def _within_link(
    judge: Judge, seen: Overview, slots: Slots, link_on: Mask, marked: Mask
) -> Iterator[Event]:
    """Interference that made no burst, since it is faint against the link or lasts for long.

    The model sees one window of each stretch, and votes on those near a finding.
    """
    if not len(slots):
        return
    states = np.column_stack(
        [link_on[slots], marked[slots], seen.rises[slots], slots // _PATROL_SLOTS]
    )
    stretches = np.split(slots, np.flatnonzero(np.diff(states, axis=0).any(1)) + 1)
    heard = np.array([link_on[s[0]] or marked[s[0]] for s in stretches])
    suspect = np.zeros(len(stretches), bool)
    middles = np.array([s[len(s) // 2] for s in stretches])
    suspect[heard] = [a.interference != CLEAN for a in judge.ask(_centres(middles[heard]))]
    suspect = heard & ndimage.binary_dilation(suspect, iterations=2)

    runs: list[list[Slots]] = [[]]
    kind = CLEAN
    for stretch, is_suspect in zip(stretches, suspect.tolist(), strict=True):
        answers = judge.ask(_centres(_spread(stretch, _LEAST_VOTES))) if is_suspect else []
        before, kind = (
            kind,
            commonest_kind(answers) if answers and is_interfered(answers) else CLEAN,
        )
        if runs[-1] and kind != before and (kind == CLEAN or _differ(seen, runs[-1][-1], stretch)):
            runs.append([])
        if kind != CLEAN:
            runs[-1].append(stretch)
    for run in (np.concatenate(run) for run in runs if run):
        if len(run) >= _SURE_SLOTS or seen.rises[run].any() or marked[run].any():
            yield from _examine_run(judge, seen, run)


def _differ(seen: Overview, a: Slots, b: Slots) -> bool:
    ratios = seen.levels[a].mean(0) / seen.levels[b].mean(0)
    scatter_db = 2 / min(len(a), len(b)) ** 0.5
    return bool(np.abs(10 * np.log10(ratios)).max() > _NEW_SPECTRUM_DB + scatter_db)


def _examine_run(judge: Judge, seen: Overview, run: Slots) -> Iterator[Event]:
    recording = judge.recording
    for _ in range(2):  # a stretch is voted on whole, so its outer part may be clean
        while len(run) > _SURE_SLOTS and not is_interfered(judge.ask(_centres(run[1:8:3]))):
            run = run[8:]
        run = run[::-1]
    start, end = (find_edge(recording, seen.levels, run, way) for way in (-1, 1))
    answers = judge.ask(_voters(seen, run, start, end))
    if start < end and is_interfered(answers):
        edge_hz, total = recording.sample_rate_hz / 2, float(seen.levels[run].sum(1).mean())
        found = [(i.offset_hz, i.bandwidth_hz, i.jsr_db) for a in answers if (i := a.interferer)]
        measured = np.array(found or [(0, 2 * edge_hz, None)], float)
        centre_hz, width_hz, jsr_db = np.median(np.nan_to_num(measured, nan=60.0), axis=0).tolist()
        power = total / (1 + 10 ** (-jsr_db / 10))
        if not found:  # noise, which is what the recording holds over its usual power
            power = max(total - float(np.percentile(seen.levels.sum(1), 10)), total / 2)
        half_hz = max(width_hz, seen.bin_hz) / 2
        band_hz = max(centre_hz - half_hz, -edge_hz), min(centre_hz + half_hz, edge_hz)
        yield new_event((start, end), band_hz, power, answers)
