"""Measures one dwell, the frames under one field, against the quiet reference."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ml.readers.lidar.frames import SECTOR_DEG, SECTORS, Frame
from ml.records.lidar.immunity import LIMITS, TAIL, StepMeasurement
from ml.records.lidar.motion import Motion, find_motion, find_object
from ml.records.lidar.reference import Match, Reference
from ml.records.lidar.tally import Tally
from ml.records.types import Floats, Ints, Mask

_WORTH_A_LOOK = 0.5  # of a limit
_SIGMAS = 4  # by which a sector must differ from the whole, to have a value of its own
_SIGMA_PER_MAD = 1.86  # of a median, times the root of the count
_FEWEST_IN_SECTOR = 8
_BLIND = 0.9
_LEAST_DISPERSION = 0.3
_OVERFULL = 1.25
_OUTAGE_S = 0.5
_MOTION_LOSS_PCT = 15.0  # the most that a motion would explain


@dataclass(frozen=True)
class Dwell:
    measured: StepMeasurement
    sector_error_m: Floats  # the range error that is as bad as each sector's worst effect
    is_blind: Mask  # by sector
    worst: Match | None = None  # of its frames
    motion: Motion | None = None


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
    # A sector's median, and the ranks that bound it: glass may scatter far more than the rest.
    starts, reach = count.cumsum() - count, np.sqrt(count).astype(int) * [[-1], [0], [1]]
    ranks = (starts + (count // 2 + reach).clip(0, count - 1)).clip(0, len(errors_m) - 1)
    low_m, own_m, high_m = errors_m[np.lexsort((errors_m, sectors))[ranks]]
    doubt_m = _SIGMAS * _SIGMA_PER_MAD * reference.noise_m / np.sqrt(count.clip(1))
    doubt_m = np.maximum(doubt_m, high_m - low_m)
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


def _throughout(measured: StepMeasurement) -> Floats:
    return np.full(SECTORS, measured.equivalent_m())


def _without_returns(has_frames: bool, is_too_short: bool) -> Dwell:
    note = "The LiDAR gave no returns." if has_frames else "The LiDAR sent no whole frame."
    measured = StepMeasurement(lost_pct=100, ghost_pct=0, note=note)
    if is_too_short and not has_frames:
        measured = StepMeasurement(unscored=True, note="The step is too short for a whole frame.")
    return Dwell(measured, _throughout(measured), np.ones(SECTORS, bool))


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
    return Dwell(rest, _throughout(rest), dwell.is_blind, worst, motion)


def measure(reference: Reference, frames: Iterable[Frame], duration_s: float = 0) -> Dwell:
    """`duration_s` is how long the LiDAR should have been sending, where that is known."""
    tally = Tally(reference, frames)
    if not (sent := len(tally.times_s)) or not tally.worst or not tally.size:
        return _without_returns(sent > 0, 0 < duration_s < 2 * reference.period_s)
    missing = tally.missing_frames(duration_s)
    due = reference.due * (sent + missing)
    returned, ghosts = np.sum(tally.returned, 0), np.sum(tally.ghosts, 0)
    lost = max(1 - returned.sum() / due.sum(), 0)
    passes = max(sent, tally.size // _OVERFULL) + tally.partial
    ghost = max(ghosts.sum() / passes / reference.per_frame - reference.ghost_share, 0)

    # The worst second is what is judged, or a long dwell would dilute a short effect.
    returned_in, ghosts_in = tally.each_second(tally.returned), tally.each_second(tally.ghosts)
    peak_lost = max(lost, 1 - returned_in.sum(1).min() / reference.due.sum())
    peak_ghost = ghost + (ghosts_in.sum(1).max() - ghosts.sum() / sent) / reference.per_frame
    is_seen = reference.due >= max(_FEWEST_IN_SECTOR, np.median(reference.due[due > 0]) / 2)
    is_blind = is_seen & (returned_in.min(0) <= (1 - _BLIND) * reference.due)
    note = f"The LiDAR left out {missing} of {sent + missing} frames." if missing else ""
    if (outage_s := tally.outage_s(duration_s)) >= _OUTAGE_S:
        peak_lost, note = 1, f"The LiDAR sent no new returns for {outage_s:.1f} s."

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
    if returned.sum() > _OVERFULL * due.sum():
        doubt = "A frame has far more returns than a quiet one."
    if doubt:
        measured.lost_pct = measured.peak_lost_pct = None
        measured.unscored, measured.note = True, f"{doubt} No loss can be counted."
    means = measured.model_copy(update={"peak_lost_pct": None, "peak_ghost_pct": None})
    if means.effect() != measured.effect() and not measured.note:
        measured.note = f"The worst second had {peak_lost:.0%} lost and {peak_ghost:.1%} ghosts."
    ratios = (
        _by_sector(lost, LIMITS.max_lost_pct / 100, due - returned, due),
        _by_sector(ghost, LIMITS.max_ghost_pct / 100, ghosts, due),
        is_blind * 100 / LIMITS.max_lost_pct,
    )
    sector_m = np.maximum(sector_m, np.max(ratios, axis=0) * LIMITS.max_error_m)
    if 2 * sector_m.max() < measured.equivalent_m():  # a brief effect, in no sector's mean
        sector_m = _throughout(measured)
    dwell = Dwell(measured, sector_m, is_blind, tally.worst)
    return _unless_moved(reference, dwell, 100 * (1 - tally.size / (sent + missing)))
