"""Measures one dwell, the frames under one field, against the quiet reference."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ml.readers.lidar.frames import Frame
from ml.records.lidar.immunity import LIMITS, TAIL, Measurement
from ml.records.lidar.motion import Motion, find_motion, find_object
from ml.records.lidar.reference import SECTOR_DEG, SECTORS, Match, Reference, sectors_of
from ml.records.types import Floats, Ints, Mask

_ERRORS_A_FRAME, _ERRORS_KEPT = 3000, 200  # the second counts frames
_SIGMAS = 4  # by which a sector must differ from the whole, to have a value of its own
_SIGMA_PER_MAD = 1.86  # of a median, times the root of the count
_FEWEST_IN_SECTOR = 8
_BLIND = 0.9
_OVERFULL = 1.25
_FULL_CELL = 4
_MOTION_LOSS_PCT = 15  # the most that a motion would explain


@dataclass(frozen=True)
class Dwell:
    measured: Measurement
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


def measure(reference: Reference, frames: Iterable[Frame], duration_s: float = 0) -> Dwell:
    """`duration_s` is how long the LiDAR should have been sending, where that is known."""
    rng, is_steady = np.random.default_rng(0), reference.expected > 0
    counts, ghosts = np.zeros(len(is_steady)), np.zeros(SECTORS)
    samples: list[tuple[Floats, Ints]] = []
    times_s, returns, partial, worst, most_harm = [], 0, 0.0, None, -np.inf
    for seen, frame in enumerate(frames, 1):
        match = reference.match(frame)
        ghosts += np.bincount(sectors_of(frame[match.is_ghost]), minlength=SECTORS)
        rows = np.flatnonzero(match.is_judged)
        if len(rows) > _ERRORS_A_FRAME:
            rows = rows[rng.integers(len(rows), size=_ERRORS_A_FRAME)]
        sample = match.error_m[rows], sectors_of(frame[rows])
        if (place := seen - 1 if seen <= _ERRORS_KEPT else rng.integers(seen)) < _ERRORS_KEPT:
            samples[place : place + 1] = [sample]  # a reservoir
        if not frame.is_whole:
            partial += match.counts.sum() / reference.per_frame
            continue
        times_s.append(frame.time_s)
        counts += match.counts
        returns += len(frame)
        harm = abs(1 - match.counts.sum() / reference.per_frame) / LIMITS.max_lost_pct
        harm += match.is_ghost.sum() / reference.per_frame / LIMITS.max_ghost_pct
        harm += np.abs(sample[0]).sum() / max(len(rows), 1) / LIMITS.max_error_m / 100
        if harm > most_harm:
            worst, most_harm = match, harm

    missing = _missing_frames(np.array(times_s), reference.period_s, duration_s, partial)
    if worst is None or not returns:
        is_short = worst is None and 0 < duration_s < 2 * reference.period_s
        note = "The step is too short to hold a whole frame." if is_short else ""
        note = note or ("The LiDAR gave no returns." if worst else "The LiDAR sent no whole frame.")
        silent = Measurement(lost_pct=100, ghost_pct=0, unscored=is_short, note=note)
        return Dwell(silent, np.full(SECTORS, silent.equivalent_m()), np.ones(SECTORS, bool))

    expected = reference.expected * (len(times_s) + missing)
    due, came = (
        np.bincount(reference.cell_sectors, n * is_steady, SECTORS) for n in (expected, counts)
    )
    is_full = reference.expected >= _FULL_CELL
    emptied = expected[is_full & (counts == 0)].sum() / expected.sum()
    lost = max(1 - came.sum() / due.sum(), emptied, 0)
    is_telling = due / (len(times_s) + missing) >= _FEWEST_IN_SECTOR
    is_blind = is_telling & (due >= np.median(due[due > 0]) / 2) & (came <= (1 - _BLIND) * due)
    passes = max(len(times_s), returns / reference.per_frame // _OVERFULL) + partial
    ghost = max(ghosts.sum() / (passes * reference.per_frame) - reference.ghost_share, 0)
    errors_m, sectors = map(np.concatenate, zip(*samples, strict=True))
    bias_m, error_m, peak_m, sector_m = _range_errors(errors_m, sectors, reference)

    measured = Measurement(
        error_m=round(error_m, 5),
        bias_m=round(bias_m, 5) + 0.0,
        peak_error_m=round(float(peak_m), 5),
        lost_pct=round(100 * float(lost), 2),
        ghost_pct=round(100 * float(ghost), 2),
        blind_deg=SECTOR_DEG * int(is_blind.sum()),
        frame_count=len(times_s),
        note=f"The LiDAR left out {missing} of {len(times_s) + missing} frames." * (missing > 0),
    )
    ratios = (
        _by_sector(lost, LIMITS.max_lost_pct / 100, due - came, due),
        _by_sector(ghost, LIMITS.max_ghost_pct / 100, ghosts, due),
        is_blind * 100 / LIMITS.max_lost_pct,
    )
    sector_m = np.maximum(sector_m, np.max(ratios, axis=0) * LIMITS.max_error_m)
    # What a motion does not explain is still scored: a fall in the number of returns, or a bias.
    fewer_pct = 100 * (1 - returns / reference.per_frame / (len(times_s) + missing))
    rest = Measurement(frame_count=len(times_s), unscored=True)
    is_affected = measured.equivalent_m() >= LIMITS.max_error_m / 2
    if motion := find_motion(reference, worst) if is_affected else None:
        measured, rest.note = rest, f"The LiDAR has {motion} since the quiet reference."
        rest.lost_pct = round(fewer_pct, 2) if fewer_pct > _MOTION_LOSS_PCT else None
    elif 200 * ghost > LIMITS.max_ghost_pct and (azimuth_deg := find_object(worst)) is not None:
        measured, rest.note = (
            rest,
            f"Something has moved in the scene, near {azimuth_deg:.0f} degrees.",
        )
        rest.lost_pct = round(fewer_pct, 2) if fewer_pct > 200 * ghost else None
        rest.error_m = rest.peak_error_m = round(abs(bias_m), 5)
    elif came.sum() > _OVERFULL * due.sum():
        measured.unscored = True
        measured.note = "A frame has far more returns than a quiet one, so no loss can be counted."
    if measured is rest:
        sector_m = np.full(SECTORS, rest.equivalent_m())
    return Dwell(measured, sector_m, is_blind, worst, motion)
