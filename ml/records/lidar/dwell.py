"""Measures one dwell, the frames under one field, against the quiet reference."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ml.readers.lidar.frames import Frame
from ml.records.lidar.immunity import LIMITS, TAIL, StepMeasurement
from ml.records.lidar.motion import Motion, find_motion, find_object
from ml.records.lidar.reference import SECTOR_DEG, SECTORS, Match, Reference, sectors_of
from ml.records.types import Floats, Ints, Mask

_ERRORS_A_FRAME, _FRAMES_KEPT = 3000, 200  # in a reservoir sample
_WORTH_A_LOOK = 0.5  # of a limit
_SIGMAS = 4  # by which a sector must differ from the whole, to have a value of its own
_SIGMA_PER_MAD = 1.86  # of a median, times the root of the count
_FEWEST_IN_SECTOR = 8
_BLIND = 0.9
_OVERFULL = 1.25
_FULL_CELL = 4
_MOTION_LOSS_PCT = 15.0  # the most that a motion would explain


@dataclass(frozen=True)
class Dwell:
    measured: StepMeasurement
    sector_error_m: Floats  # the range error that is as bad as each sector's worst effect
    is_blind: Mask  # by sector
    worst: Match | None = None  # of its frames
    motion: Motion | None = None


def _missing_frames(times_s: Floats, period_s: float, duration_s: float, partial: float) -> int:
    """Judged by the whole span, since a recorder's stamps jitter."""
    if not period_s > 0 and (np.diff(times_s) > 0).any():
        period_s = float(np.median(np.diff(np.unique(times_s))))
    if not period_s > 0:
        return 0
    within = np.nan_to_num(np.ptp(times_s)) / period_s + 1 - len(times_s) if len(times_s) else 0
    # A window holds a frame more or less, by where its ends fall.
    overall = duration_s / period_s - len(times_s) - partial
    return max(round(within - 0.25), round(overall) if overall >= 1.5 else 0)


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
    """Sums over a dwell's frames, in memory that does not grow with their number."""

    def __init__(self, reference: Reference, frames: Iterable[Frame]) -> None:
        self.counts, self.ghosts = np.zeros(len(reference.expected)), np.zeros(SECTORS)
        self.samples: list[tuple[Floats, Ints]] = []  # of range errors, with their sectors
        self.times_s: list[float] = []  # of the whole frames
        self.returns = self.partial = 0.0  # in quiet frames' worth: of whole frames, and of others
        self.worst: Match | None = None
        rng, most_harm = np.random.default_rng(0), -np.inf
        for seen, frame in enumerate(frames):
            match = reference.match(frame)
            self.ghosts += np.bincount(sectors_of(frame[match.is_ghost]), minlength=SECTORS)
            rows = np.flatnonzero(match.is_judged)
            if len(rows) > _ERRORS_A_FRAME:
                rows = rows[rng.integers(len(rows), size=_ERRORS_A_FRAME)]
            errors_m = match.error_m[rows]
            if (place := seen if seen < _FRAMES_KEPT else rng.integers(seen + 1)) < _FRAMES_KEPT:
                self.samples[place : place + 1] = [(errors_m, sectors_of(frame[rows]))]
            share = match.counts.sum() / reference.per_frame
            if not frame.is_whole:
                self.partial += share
                continue
            self.times_s.append(frame.time_s)
            self.counts += match.counts
            self.returns += len(frame) / reference.per_frame
            harm = 100 * abs(1 - share) / LIMITS.max_lost_pct
            harm += 100 * match.is_ghost.sum() / reference.per_frame / LIMITS.max_ghost_pct
            harm += np.abs(errors_m).sum() / max(len(rows), 1) / LIMITS.max_error_m
            if harm > most_harm:
                self.worst, most_harm = match, harm


def _without_returns(has_frames: bool, is_too_short: bool) -> Dwell:
    note = "The LiDAR gave no returns." if has_frames else "The LiDAR sent no whole frame."
    measured = StepMeasurement(lost_pct=100, ghost_pct=0, note=note)
    if is_too_short and not has_frames:
        measured = StepMeasurement(
            unscored=True, note="The step is too short to hold a whole frame."
        )
    return Dwell(measured, np.full(SECTORS, measured.equivalent_m()), np.ones(SECTORS, bool))


def _unless_moved(reference: Reference, dwell: Dwell, fewer_pct: float) -> Dwell:
    """What a motion does not explain is still scored: far fewer returns, or a bias."""
    measured, worst = dwell.measured, dwell.worst
    rest = StepMeasurement(frame_count=measured.frame_count, unscored=True)
    ratios = measured.ratios(LIMITS)
    if not worst or max(ratios.values()) < _WORTH_A_LOOK:
        return dwell
    if motion := find_motion(reference, worst):
        rest.note = f"The LiDAR has {motion} since the quiet reference."
        explained_pct = _MOTION_LOSS_PCT
    elif ratios["ghosts"] >= _WORTH_A_LOOK and (azimuth_deg := find_object(worst)) is not None:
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
    sent, counts = len(tally.times_s), tally.counts * (reference.expected > 0)
    if not tally.returns:
        return _without_returns(sent > 0, 0 < duration_s < 2 * reference.period_s)
    missing = _missing_frames(
        np.array(tally.times_s), reference.period_s, duration_s, tally.partial
    )
    expected = reference.expected * (sent + missing)
    due, came = (np.bincount(reference.cell_sectors, n, SECTORS) * 1.0 for n in (expected, counts))
    # More returns in one place must not make up for none in another.
    emptied = expected[(reference.expected >= _FULL_CELL) & (counts == 0)].sum() / due.sum()
    lost = float(max(1 - came.sum() / due.sum(), emptied))
    least_due = max(_FEWEST_IN_SECTOR * (sent + missing), np.median(due[due > 0]) / 2)
    is_blind = (due >= least_due) & (came <= (1 - _BLIND) * due)
    passes = max(sent, tally.returns // _OVERFULL) + tally.partial
    ghost = max(float(tally.ghosts.sum() / passes / reference.per_frame) - reference.ghost_share, 0)
    errors_m, sectors = map(np.concatenate, zip(*tally.samples, strict=True))
    bias_m, error_m, peak_m, sector_m = _range_errors(errors_m, sectors, reference)

    measured = StepMeasurement(
        error_m=round(error_m, 5),
        bias_m=round(bias_m, 5) + 0.0,
        peak_error_m=round(float(peak_m), 5),
        lost_pct=round(100 * lost, 2),
        ghost_pct=round(100 * ghost, 2),
        blind_deg=SECTOR_DEG * int(is_blind.sum()),
        frame_count=sent,
        note=f"The LiDAR left out {missing} of {sent + missing} frames." if missing else "",
    )
    if came.sum() > _OVERFULL * due.sum():
        measured.unscored = True
        measured.note = "A frame has far more returns than a quiet one, so no loss can be counted."
    ratios = (
        _by_sector(lost, LIMITS.max_lost_pct / 100, due - came, due),
        _by_sector(ghost, LIMITS.max_ghost_pct / 100, tally.ghosts, due),
        is_blind * 100 / LIMITS.max_lost_pct,
    )
    sector_m = np.maximum(sector_m, np.max(ratios, axis=0) * LIMITS.max_error_m)
    dwell = Dwell(measured, sector_m, is_blind, tally.worst)
    return _unless_moved(reference, dwell, 100 * (1 - tally.returns / (sent + missing)))
