"""Measures one dwell, the frames under one field, against the quiet reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ml.readers.lidar.frames import SECTOR_DEG, SECTORS, USUAL_PERIOD_S, Frame
from ml.records.lidar.immunity import LIMITS, TAIL, StepMeasurement
from ml.records.lidar.motion import Motion, find_motion, find_object
from ml.records.lidar.reference import Match, Reference, period_of
from ml.records.types import Floats, Ints, Mask

_ERRORS_A_FRAME, _FRAMES_KEPT = 3000, 200  # in a reservoir sample
_WORTH_A_LOOK = 0.5  # of a limit
_SIGMAS = 4  # by which a sector must differ from the whole, to have a value of its own
_SIGMA_PER_MAD = 1.86  # of a median, times the root of the count
_FEWEST_IN_SECTOR, _FEWEST_IN_FRAME = 8, 50
_BLIND = 0.9
_LEAST_DISPERSION = 0.3
_OVERFULL = 1.25
_PEAK_S = 1.0  # a long dwell must not dilute a short effect
_OUTAGE_S = 0.5
_LEAST_VIEW = 0.1  # of the sectors, where a fragment must show the scene to be a turn
_MOTION_LOSS_PCT = 15.0  # the most that a motion would explain


@dataclass(frozen=True)
class Dwell:
    measured: StepMeasurement
    sector_error_m: Floats  # the range error that is as bad as each sector's worst effect
    is_blind: Mask  # by sector
    worst: Match | None = None  # of its frames
    motion: Motion | None = None


def _missing_frames(times_s: Floats, period_s: float, duration_s: float, parts: float) -> int:
    """Judged by the whole span, since a recorder's stamps jitter."""
    within = np.nan_to_num(np.ptp(times_s)) / period_s + 1 - len(times_s)
    # A window holds a frame more or less, by where its ends fall.
    overall = duration_s / period_s - len(times_s) - parts
    return max(round(within - 0.25), round(overall) if overall >= 1.5 else 0, 0)


def _outage_s(times_s: Floats, is_fresh: Mask, period_s: float, duration_s: float) -> float:
    """The longest time with no new returns: between two frames, or at the ends together."""
    if np.isnan(times_s).any():
        times_s, duration_s = np.arange(len(times_s)) * period_s, 0
    ends_s = max(duration_s - period_s, np.ptp(times_s)) - np.ptp(times_s[is_fresh])
    return float(max(ends_s, np.diff(times_s[is_fresh]).max(initial=0) - period_s))


def _why_uncounted(reference: Reference, match: Match, lost: float) -> str:
    """A list with no order may hold more turns than the other, or fewer. Its cells show that.

    Losing a share p of the returns at random adds p to the variance of a count over its mean.
    """
    due = reference.expected * (1 - lost)
    dispersion = (((match.counts - due) * (due > 0)) ** 2).sum() / max(due.sum(), 1)
    is_uneven = dispersion > _LEAST_DISPERSION + 2 * reference.dispersion
    if 100 * lost < LIMITS.max_lost_pct and is_uneven and match.frame.is_shuffled:
        return "The points are in no order, and may be several turns that each lost some."
    is_even = lost > _LEAST_DISPERSION and dispersion < 0.75 * lost
    if is_even and len(reference.frames) == 1 and reference.frames[0].is_shuffled:
        return "The quiet points are in no order, and may be more turns than this step's."
    return ""


def _beyond(value: float, noise: float) -> float:
    return float(np.sqrt(max(value**2 - noise**2, 0)))


def _range_errors(
    errors_m: Floats, sectors: Ints, reference: Reference
) -> tuple[float, float, float, Floats]:
    """The bias, the typical error and the peak, beyond the quiet noise; and each sector's."""
    if len(errors_m) < _FEWEST_IN_SECTOR:
        return 0, 0, 0, np.zeros(SECTORS)
    bias_m = float(np.median(errors_m))
    typical_m = max(abs(bias_m), _beyond(np.median(np.abs(errors_m)), reference.noise_m))
    tail_m = np.quantile(np.abs(errors_m - bias_m), TAIL)
    tail_m = _beyond(tail_m, reference.tail_noise_m * (1 + _SIGMAS / np.sqrt(len(errors_m))))
    count = np.bincount(sectors, minlength=SECTORS)
    middles = (count.cumsum() - (count + 1) // 2).clip(max=len(errors_m) - 1)
    own_m = errors_m[np.lexsort((errors_m, sectors))[middles]]
    doubt_m = _SIGMAS * _SIGMA_PER_MAD * reference.noise_m / np.sqrt(count.clip(1))
    differs = (count >= _FEWEST_IN_SECTOR) & (np.abs(own_m - bias_m) > doubt_m + reference.noise_m)
    sector_m = np.where(differs, np.abs(own_m) - doubt_m / 2, abs(bias_m)).clip(0)
    peak_m = max(typical_m, tail_m, sector_m.max())
    if not differs.any() or tail_m > 2 * sector_m.max():  # scattered, and no sector's doing
        sector_m = np.maximum(sector_m, max(typical_m, tail_m))
    return bias_m, typical_m, peak_m, sector_m


def _by_sector(share: float, limit: float, counts: Floats, totals: Floats) -> Floats:
    """An effect's share in each sector, in units of its limit. Chance does not set one apart."""
    own = (counts / totals.clip(1)).clip(0)
    doubt = limit + _SIGMAS * np.sqrt(abs(share * (1 - share)) / totals.clip(1))
    differs = (share >= limit) & (totals * limit >= 1) & (np.abs(own - share) > doubt)
    return np.where(differs, own, share) / limit


class _Tally:
    """What each whole frame of a dwell showed, and a sample of the range errors of all."""

    def __init__(self, reference: Reference, frames: Iterable[Frame]) -> None:
        self._reference, self._rng = reference, np.random.default_rng(0)
        self.times_s: list[float] = []
        self.came: list[Floats] = []  # the steady returns, by sector
        self.ghosts: list[Floats] = []  # by sector. The next whole frame has those of a part
        self.is_fresh: list[bool] = []  # whether it has returns, and they are not the last frame's
        self.samples: list[tuple[Floats, Ints]] = []  # of range errors, with their sectors
        self.returns = self.partial = 0.0  # in quiet frames' worth: of whole frames, and of others
        self.frame_bias_m = 0.0  # the largest
        self.worst: Match | None = None
        self._harm, last, ghosts = -np.inf, None, np.zeros(SECTORS)
        for seen, frame in enumerate(frames):
            match = reference.match(frame, last.bias if last and frame.is_fragment else None)
            ghosts += np.bincount(frame[match.is_ghost].sectors, minlength=SECTORS)
            errors_m = self._sample(match, seen)
            if not self._is_turn(match):
                self.partial += (~match.is_ghost).sum() / reference.per_frame
                continue
            is_repeat = last and np.array_equal(frame.range_m, last.frame.range_m)
            self.is_fresh.append(len(frame) > 0 and not (is_repeat and reference.has_noise))
            self.ghosts.append(ghosts)
            self._add(match, errors_m)
            last, ghosts = match, np.zeros(SECTORS)
        if self.ghosts:
            self.ghosts[-1] += ghosts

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
        real, rest = (
            np.bincount(frame[rows].sectors, minlength=SECTORS)
            for rows in (match.is_judged, match.is_ghost)
        )
        return bool((real > rest).sum() > _LEAST_VIEW * len(set(self._reference.cell_sectors)))

    def _add(self, match: Match, errors_m: Floats) -> None:
        reference = self._reference
        steady = match.counts * (reference.expected > 0)
        self.times_s.append(match.frame.time_s)
        self.came.append(np.bincount(reference.cell_sectors, steady, SECTORS))
        self.returns += len(match.frame) / reference.per_frame
        bias_m = abs(float(np.median(errors_m))) if len(errors_m) >= _FEWEST_IN_FRAME else 0
        self.frame_bias_m = max(self.frame_bias_m, bias_m)
        harm = 100 * abs(1 - match.counts.sum() / reference.per_frame) / LIMITS.max_lost_pct
        harm += 100 * match.is_ghost.sum() / reference.per_frame / LIMITS.max_ghost_pct
        harm += np.abs(errors_m).sum() / max(len(errors_m), 1) / LIMITS.max_error_m
        if harm > self._harm:
            self.worst, self._harm = match, harm


def _without_returns(has_frames: bool, is_too_short: bool) -> Dwell:
    note = "The LiDAR gave no returns." if has_frames else "The LiDAR sent no whole frame."
    measured = StepMeasurement(lost_pct=100, ghost_pct=0, note=note)
    if is_too_short and not has_frames:
        measured = StepMeasurement(
            unscored=True, note="The step is too short to hold a whole frame."
        )
    return Dwell(measured, np.full(SECTORS, measured.equivalent_m()), np.ones(SECTORS, bool))


def _severity(reference: Reference, frame: Frame) -> float:
    """One frame's range error or its ghosts, whichever is worse, in units of the limit."""
    match = reference.match(frame)
    judged = match.is_judged
    peak_m = _range_errors(match.error_m[judged], frame[judged].sectors, reference)[2]
    return max(peak_m / LIMITS.max_error_m, 100 * match.is_ghost.mean() / LIMITS.max_ghost_pct)


def _unless_moved(reference: Reference, dwell: Dwell, fewer_pct: float) -> Dwell:
    """What a motion does not explain is still scored: far fewer returns, or a bias."""
    measured, worst = dwell.measured, dwell.worst
    rest = StepMeasurement(frame_count=measured.frame_count, unscored=True)
    ratios = measured.ratios(LIMITS)
    if not worst or max(ratios.values()) < _WORTH_A_LOOK:
        return dwell
    ghost_count = (measured.ghost_pct or 0) / 100 * reference.per_frame
    if motion := find_motion(reference, worst, partial(_severity, reference)):
        rest.note = f"The LiDAR has {motion} since the quiet reference."
        explained_pct = _MOTION_LOSS_PCT
    elif ratios["ghosts"] >= _WORTH_A_LOOK and (
        (azimuth_deg := find_object(reference, worst, ghost_count)) is not None
    ):
        rest.note = f"Something has moved in the scene, near {azimuth_deg:.0f} degrees."
        rest.error_m = rest.peak_error_m = abs(measured.bias_m or 0)
        explained_pct = 2 * (measured.ghost_pct or 0)
    else:
        return dwell
    rest.lost_pct = round(fewer_pct, 2) if fewer_pct > explained_pct else None
    return Dwell(rest, np.full(SECTORS, rest.equivalent_m()), dwell.is_blind, worst, motion)


def measure(reference: Reference, frames: Iterable[Frame], duration_s: float = 0) -> Dwell:
    """`duration_s` is how long the LiDAR should have been sending, where that is known."""
    tally = _Tally(reference, frames)
    sent, times_s = len(tally.times_s), np.array(tally.times_s)
    if not tally.worst or not tally.returns:
        return _without_returns(sent > 0, 0 < duration_s < 2 * reference.period_s)
    period_s = reference.period_s or period_of(times_s)
    missing = _missing_frames(times_s, period_s, duration_s, tally.partial) if period_s else 0
    period_s = period_s or USUAL_PERIOD_S
    each_due = np.bincount(reference.cell_sectors, reference.expected, SECTORS)
    due, came, ghosts = each_due * (sent + missing), np.sum(tally.came, 0), np.sum(tally.ghosts, 0)
    lost = max(1 - came.sum() / due.sum(), 0)
    passes = max(sent, tally.returns // _OVERFULL) + tally.partial
    ghost = max(ghosts.sum() / passes / reference.per_frame - reference.ghost_share, 0)

    # The means of each second's frames: (seconds, SECTORS).
    span = int(np.clip(round(_PEAK_S / period_s), 1, sent))
    came_by, ghosts_by = (
        sliding_window_view(np.array(rows), span, axis=0).mean(2)
        for rows in (tally.came, tally.ghosts)
    )
    is_seen = each_due >= max(_FEWEST_IN_SECTOR, np.median(each_due[each_due > 0]) / 2)
    is_blind = is_seen & (came_by.min(0) <= (1 - _BLIND) * each_due)
    peak_lost = max(lost, 1 - came_by.sum(1).min() / each_due.sum())
    peak_ghost = ghost + (ghosts_by.sum(1).max() - ghosts.sum() / sent) / reference.per_frame
    is_fresh = np.array(tally.is_fresh)
    outage_s = min(
        _outage_s(times_s, is_fresh, period_s, duration_s), (missing + (~is_fresh).sum()) * period_s
    )
    note = f"The LiDAR left out {missing} of {sent + missing} frames." if missing else ""
    if round(outage_s, 2) >= _OUTAGE_S:
        peak_lost, note = 1, f"The LiDAR sent no new returns for {outage_s:.1f} s."
    elif (
        max(peak_lost - lost, 5 * (peak_ghost - ghost)) > _WORTH_A_LOOK * LIMITS.max_lost_pct / 100
    ):
        note = f"The worst second had {peak_lost:.0%} lost and {peak_ghost:.1%} ghosts."

    errors_m, sectors = map(np.concatenate, zip(*tally.samples, strict=True))
    bias_m, error_m, peak_m, sector_m = _range_errors(errors_m, sectors, reference)
    measured = StepMeasurement(
        error_m=round(error_m, 5),
        bias_m=round(bias_m, 5) + 0.0,
        peak_error_m=round(max(peak_m, tally.frame_bias_m), 5),
        lost_pct=round(100 * lost, 2),
        peak_lost_pct=round(100 * peak_lost, 2),
        ghost_pct=round(100 * ghost, 2),
        peak_ghost_pct=round(100 * peak_ghost, 2),
        blind_deg=SECTOR_DEG * int(is_blind.sum()),
        frame_count=sent,
        note=note,
    )
    doubt = _why_uncounted(reference, tally.worst, lost) if sent == 1 else ""
    if came.sum() > _OVERFULL * due.sum():
        doubt = "A frame has far more returns than a quiet one."
    if doubt:
        measured.lost_pct = measured.peak_lost_pct = None
        measured.unscored, measured.note = True, f"{doubt} No loss can be counted."
    ratios = (
        _by_sector(lost, LIMITS.max_lost_pct / 100, due - came, due),
        _by_sector(ghost, LIMITS.max_ghost_pct / 100, ghosts, due),
        is_blind * 100 / LIMITS.max_lost_pct,
    )
    sector_m = np.maximum(sector_m, np.max(ratios, axis=0) * LIMITS.max_error_m)
    if 2 * sector_m.max() < measured.equivalent_m():  # a brief effect, in no sector's mean
        sector_m[:] = measured.equivalent_m()
    dwell = Dwell(measured, sector_m, is_blind, tally.worst)
    return _unless_moved(reference, dwell, 100 * (1 - tally.returns / (sent + missing)))
