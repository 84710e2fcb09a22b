"""From suspect frames to events, each confirmed, named, timed and scored on its own samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf

import numpy as np
from numpy.typing import NDArray

from ml.capture import Recording
from ml.link.policy import SEVERITY
from ml.link.types import CLEAN, Assessment, Threat
from ml.scan.contrast import Contrast, clean_sides, edge, mean_spectrum
from ml.scan.spectra import FRAME, Powers, band_powers, in_steps
from ml.scan.verdicts import Ask, Frames, centre_of, commonest_kind, interfered_share, spread

LEAST_VOTES, MOST_VOTES, FRAMES_PER_VOTE = 7, 512, 32
SPECTRUM_FRAMES = 16
LASTING_FRAMES = 3


@dataclass(frozen=True)
class Event:
    start_sample: int
    end_sample: int  # the first one after it
    interference: str
    confidence: float  # the share of the windows examined that got this name
    low_offset_hz: float | None
    high_offset_hz: float | None
    worst_margin_db: float | None
    margin_is_lower_bound: bool
    threat: Threat


def runs(frames: Frames, gap: int) -> list[Frames]:
    """Split where more than `gap` frames are missing."""
    return np.split(frames, np.flatnonzero(np.diff(frames) > gap + 1) + 1) if len(frames) else []


def split_by_kind(recording: Recording, run: Frames, kinds: NDArray[np.int16]) -> list[Frames]:
    """Cut where one lasting kind gives way to another, and the spectrum clearly changes too."""
    stretches = np.split(run, np.flatnonzero(np.diff(kinds[run])) + 1)
    lasting = [frames for frames in stretches if len(frames) >= LASTING_FRAMES]
    cuts = []
    for before, after in pairwise(lasting):
        if kinds[before[0]] != kinds[after[0]]:
            then, now = (
                in_steps(band_powers(mean_spectrum(recording, frames)))
                for frames in (before[-LASTING_FRAMES:], after[:LASTING_FRAMES])
            )
            if np.abs(now - then).max() > 2:
                cuts.append(after[0])
    return np.split(run, np.searchsorted(run, cuts))


@dataclass(frozen=True)
class Examiner:
    ask: Ask
    recording: Recording
    kinds: NDArray[np.int16]  # of each frame
    powers: Powers  # of each frame
    clean: Frames  # those that are surely clean

    def examine(self, run: Frames) -> Event | None:
        """None where the suspicion does not hold."""
        first, last = int(run[0]), int(run[-1])
        inner = run[1:-1] if len(run) > 2 else run
        sides = clean_sides(self.recording, self.clean, first, last)
        sampled = spread(inner, SPECTRUM_FRAMES)
        contrast = Contrast(mean_spectrum(self.recording, sampled), sides) if sides else None
        if contrast and not contrast.power_was_added(len(sampled)):
            return None
        start, end = self._edges(first, last, sides)
        answers = list(self.ask(self._centres(inner, start, end)))
        if interfered_share(answers) < 0.5:
            return None

        kind = commonest_kind(answers)
        named = [answer for answer in answers if answer.interference == kind]
        rate_hz = self.recording.sample_rate_hz
        band = contrast.band(len(sampled)) if contrast else _band_by_model(named, rate_hz)
        low_hz, high_hz = (band[0] * rate_hz, band[1] * rate_hz) if band else (None, None)
        worst = _worst([answer for answer in answers if answer.interference != CLEAN])
        return Event(
            start,
            end,
            kind,
            len(named) / len(answers),
            low_hz,
            high_hz,
            worst.margin_db,
            worst.margin_is_lower_bound,
            worst.threat,
        )

    def _edges(self, first: int, last: int, sides: list[Powers]) -> tuple[int, int]:
        coarse = first * FRAME, min((last + 1) * FRAME, self.recording.sample_count)
        start, end = coarse
        if (before := self._beyond(first, -1, sides[:1])) is not None:
            start = edge(self.recording, first, before, rising=True)
        if (after := self._beyond(last, 1, sides[-1:])) is not None:
            end = edge(self.recording, last, after, rising=False)
        return (start, end) if start < end else coarse

    def _beyond(self, frame: int, step: int, clean_side: list[Powers]) -> Powers | None:
        """The spectrum on the far side of an edge: clean, or that of the event which adjoins."""
        if 0 <= frame + 2 * step < len(self.kinds) and self.kinds[frame + step]:
            return mean_spectrum(self.recording, np.array([frame + 2 * step]))
        return clean_side[0] if clean_side else None

    def _centres(self, frames: Frames, start: int, end: int) -> list[int]:
        """Of windows spread through the event, and of three where it is strongest."""
        if end - start <= FRAME:
            return [(start + end) // 2]
        peak = int(self.powers[frames].argmax())
        count = min(max(len(frames) // FRAMES_PER_VOTE, LEAST_VOTES), MOST_VOTES)
        chosen = np.union1d(spread(frames, count), frames[max(peak - 1, 0) : peak + 2])
        lowest, highest = start + FRAME // 2, end - FRAME // 2
        return sorted({min(max(centre_of(frame), lowest), highest) for frame in chosen})


def _band_by_model(answers: Sequence[Assessment], rate_hz: float) -> tuple[float, float] | None:
    """In cycles per sample, for a recording with nothing clean to compare with."""
    found = [(i.offset_hz, i.bandwidth_hz) for answer in answers if (i := answer.interferer)]
    if not found:
        return None
    offset, width = (np.median(found, axis=0) / rate_hz).tolist()
    return max(offset - width / 2, -0.5), min(offset + width / 2, 0.5)


def _gravity(threat: Threat, margin_db: float | None) -> tuple[int, float]:
    return SEVERITY[threat], -inf if margin_db is None else -margin_db


def _worst(answers: Sequence[Assessment]) -> Assessment:
    """Of the medians of three in a row: the lowest of many single answers is mostly noise."""

    def gravity(answer: Assessment) -> tuple[int, float]:
        return _gravity(answer.threat, answer.margin_db)

    if len(answers) < 3:
        return max(answers, key=gravity)
    triples = zip(answers, answers[1:], answers[2:], strict=False)
    return max((sorted(triple, key=gravity)[1] for triple in triples), key=gravity)


def merged(events: Sequence[Event], gap_samples: int) -> Iterator[Event]:
    """Join neighbours of one kind, and part the others where they overlap."""
    held: Event | None = None
    for event in events:
        if held is None:
            held = event
        elif held.interference == event.interference and (
            event.start_sample - held.end_sample <= gap_samples
        ):
            held = _joined(held, event)
        else:
            if held.start_sample < event.start_sample < held.end_sample:
                held = replace(held, end_sample=event.start_sample)
            yield held
            held = event
    if held is not None:
        yield held


def _joined(a: Event, b: Event) -> Event:
    lows = [e.low_offset_hz for e in (a, b) if e.low_offset_hz is not None]
    highs = [e.high_offset_hz for e in (a, b) if e.high_offset_hz is not None]
    lengths = [e.end_sample - e.start_sample for e in (a, b)]
    return replace(
        max(a, b, key=lambda event: _gravity(event.threat, event.worst_margin_db)),
        start_sample=min(a.start_sample, b.start_sample),
        end_sample=max(a.end_sample, b.end_sample),
        confidence=float(np.average([a.confidence, b.confidence], weights=lengths)),
        low_offset_hz=min(lows, default=None),
        high_offset_hz=max(highs, default=None),
    )
