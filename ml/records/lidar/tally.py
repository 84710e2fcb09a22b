"""Counts what each frame of a dwell showed, so that no frame has to be kept."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ml.readers.lidar.frames import SECTORS, USUAL_PERIOD_S, Frame
from ml.records.lidar.immunity import LIMITS
from ml.records.lidar.reference import Match, Reference, changed_share, period_of
from ml.records.types import Floats, Ints

_ERRORS_A_FRAME, _FRAMES_KEPT = 3000, 200  # in a reservoir sample
_FEWEST_ERRORS = 50  # for a frame to have a bias of its own
_LEAST_VIEW = 0.1  # of the sectors, where a fragment must show the scene to be a turn
_FROZEN = 0.03  # of the change between quiet frames


class Tally:
    """The lists have an entry for each whole frame. The others add ghosts and range errors."""

    def __init__(self, reference: Reference, frames: Iterable[Frame]) -> None:
        self._reference, self._rng = reference, np.random.default_rng(0)
        self.times_s: list[float] = []
        self.returned: list[Floats] = []  # the steady returns, by sector
        self.ghosts: list[Floats] = []  # by sector
        self.is_fresh: list[bool] = []  # whether it has returns, and not the last frame's again
        self.samples: list[tuple[Floats, Ints]] = []  # of range errors, with their sectors
        self.size = self.partial = 0.0  # in quiet frames' worth: of whole frames, and of others
        self.frame_bias_m = 0.0  # the largest
        self.worst: Match | None = None
        self._harm, last, ghosts = -np.inf, None, np.zeros(SECTORS)
        for seen, frame in enumerate(frames):
            match = reference.match(frame, last.bias if last and frame.is_fragment else None)
            ghosts += frame[match.is_ghost].by_sector()
            errors_m = self._sample(match, seen)
            if not self._is_turn(match):
                self.partial += (~match.is_ghost).sum() / reference.per_frame
                continue
            change = changed_share(frame, last.frame) if last else 1
            self.is_fresh.append(len(frame) > 0 and change >= _FROZEN * reference.change)
            self.ghosts.append(ghosts)
            self._add(match, errors_m)
            last, ghosts = match, np.zeros(SECTORS)
        if self.ghosts:
            self.ghosts[-1] += ghosts
        self.period_s = reference.period_s or period_of(self.times_s)

    def _sample(self, match: Match, seen: int) -> Floats:
        rows = np.flatnonzero(match.is_judged)
        if len(rows) > _ERRORS_A_FRAME:
            rows = rows[self._rng.integers(len(rows), size=_ERRORS_A_FRAME)]
        place = seen if seen < _FRAMES_KEPT else self._rng.integers(seen + 1)
        if place < _FRAMES_KEPT:
            self.samples[place : place + 1] = [(match.error_m[rows], match.frame[rows].sectors)]
        return match.error_m[rows]

    def _is_turn(self, match: Match) -> bool:
        frame = match.frame
        if not frame.is_fragment or not frame.is_whole:
            return frame.is_whole
        shows_scene = frame[match.is_judged].by_sector() > frame[match.is_ghost].by_sector()
        return bool(shows_scene[self._reference.due > 0].mean() > _LEAST_VIEW)

    def _add(self, match: Match, errors_m: Floats) -> None:
        reference = self._reference
        steady = match.counts * (reference.expected > 0)
        self.times_s.append(match.frame.time_s)
        self.returned.append(np.bincount(reference.cell_sectors, steady, SECTORS).astype(float))
        self.size += len(match.frame) / reference.per_frame
        if len(errors_m) >= _FEWEST_ERRORS:
            self.frame_bias_m = max(self.frame_bias_m, abs(float(np.median(errors_m))))
        harm = 100 * abs(1 - match.counts.sum() / reference.per_frame) / LIMITS.max_lost_pct
        harm += 100 * match.is_ghost.sum() / reference.per_frame / LIMITS.max_ghost_pct
        harm += np.abs(errors_m).sum() / max(len(errors_m), 1) / LIMITS.max_error_m
        if harm > self._harm:
            self.worst, self._harm = match, harm

    def each_second(self, counts: list[Floats]) -> Floats:
        """(n, SECTORS): the mean over a second's frames, from each frame on."""
        width = int(np.clip(round(1 / (self.period_s or USUAL_PERIOD_S)), 1, len(counts)))
        return sliding_window_view(np.array(counts), width, axis=0).mean(2)

    def missing_frames(self, duration_s: float) -> int:
        """Judged by the whole span, since a recorder's stamps jitter."""
        if not self.period_s:
            return 0
        sent = len(self.times_s)
        within = np.nan_to_num(np.ptp(self.times_s)) / self.period_s + 1 - sent
        # A window holds a frame more or less, by where its ends fall.
        overall = duration_s / self.period_s - sent - self.partial
        return max(round(within - 0.25), round(overall) if overall >= 1.5 else 0, 0)

    def outage_s(self, duration_s: float) -> float:
        """The longest time with no new returns: between two frames, or at both ends together."""
        period_s, times_s = self.period_s or USUAL_PERIOD_S, np.array(self.times_s)
        if not period_of(self.times_s):
            times_s = np.arange(len(times_s)) * period_s
        fresh_s = times_s[self.is_fresh]
        ends_s = max(duration_s - period_s, np.ptp(times_s)) - np.ptp(fresh_s)
        longest_s = max(ends_s, np.diff(fresh_s).max(initial=0) - period_s)
        # A recorder that stalls and catches up has missed nothing.
        missed = self.missing_frames(duration_s) + self.is_fresh.count(False)
        return round(float(min(longest_s, missed * period_s)), 2)
