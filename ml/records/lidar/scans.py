"""Records from two scans of one scene: a quiet reference, and one under exposure."""

from dataclasses import dataclass

import numpy as np

from ml.errors import InputError
from ml.readers.lidar_scan import Scan
from ml.records.lidar.effects import PAPER_EDGES_M
from ml.records.types import Floats, Mask

_SAME_ANGLE_DEG = 0.005
_WIDEST_GAP_STEPS = 2.5
_NOISE_M = 0.005
_FLICKER_SHARE = 0.1  # an undisturbed LiDAR loses a few returns in a hundred between turns
_BLIND_SECTOR_DEG = 5.0


@dataclass(frozen=True)
class Matched:
    angle_deg: Floats
    distance_m: Floats  # of the reference
    error_m: Floats
    lost_count: int  # no return under exposure, where the reference had one
    blinded_count: int  # those of them that are among the records, as a distance of 0
    unmatched_count: int  # a return under exposure, with no reference to judge it by
    turn_deg: float


def _reference_at(reference: Scan, angle_deg: Floats) -> Floats:
    """The quiet distance at each angle, or NaN where the reference cannot tell.

    Two turns never sample the same angles. Interpolating across the edge of an object, or a gap,
    would invent errors of metres, so only a smooth stretch between close returns counts.
    """
    has_return = reference.distance_m > 0
    angles, index = np.unique(reference.angle_deg[has_return], return_inverse=True)
    distances = np.bincount(index, reference.distance_m[has_return]) / np.bincount(index)
    steps = np.diff(angles, append=angles[0] + 360)
    slopes = (np.roll(distances, -1) - distances) / steps
    bends_m = np.minimum(*(np.abs(slopes - np.roll(slopes, side)) for side in (1, -1))) * steps
    is_smooth = (bends_m < PAPER_EDGES_M[0]) & (steps <= _WIDEST_GAP_STEPS * np.median(steps))

    before = np.searchsorted(angles, angle_deg, side="right") - 1
    past_deg = (angle_deg - angles[before]) % 360
    on_a_return = np.minimum(past_deg, steps[before] - past_deg) <= _SAME_ANGLE_DEG
    between = distances[before] + slopes[before] * past_deg
    return np.where(is_smooth[before] | on_a_return, between, np.nan)


def _turn_deg(reference: Scan, angle_deg: Floats, distance_m: Floats) -> float:
    """How far the LiDAR turned between the scans, or 0 unless that explains half of the error."""
    some = slice(None, None, len(angle_deg) // 1000 + 1)
    turns = np.arange(-1800, 1800)[:, None] / 10
    misses = np.abs(_reference_at(reference, (angle_deg[some] - turns) % 360) - distance_m[some])
    typical = np.median(np.nan_to_num(misses, nan=np.inf), axis=1)
    is_clear = typical.min() < typical[1800] / 2 and typical[1800] > _NOISE_M
    return float(turns[typical.argmin(), 0]) if is_clear else 0.0


def _lost(quiet_deg: Floats, seen_deg: Floats) -> tuple[Mask, Mask]:
    """Which of the rising quiet angles lost their return, and which by more than flicker.

    Some drivers write a lost return as 0, and others leave it out.
    """
    step_deg = np.median(np.diff(quiet_deg, append=quiet_deg[0] + 360))
    seen = np.sort(np.r_[-np.inf, seen_deg - 360, seen_deg, seen_deg + 360, np.inf])
    after = np.searchsorted(seen, quiet_deg)
    lost = np.minimum(seen[after] - quiet_deg, quiet_deg - seen[after - 1]) > 0.9 * step_deg
    run = np.bincount(after, lost)[after]  # how many were lost between the same two returns
    is_sector = (run > 2) & (run * step_deg >= _BLIND_SECTOR_DEG)
    return lost, lost & (is_sector | (lost.mean() > _FLICKER_SHARE))


def match_scans(reference: Scan, exposed: Scan, *, align: bool = False) -> Matched:
    """`align` takes a turn of the LiDAR between the scans out, which is otherwise only reported."""
    has_return = reference.distance_m > 0
    if not has_return.any():
        raise InputError(
            "The reference scan has no returns: every distance is 0, so there is no range error "
            "to record. Check that the LiDAR was running."
        )
    returned = exposed.distance_m > 0
    angle_deg, distance_m = exposed.angle_deg[returned], exposed.distance_m[returned]
    turn_deg = _turn_deg(reference, angle_deg, distance_m) if returned.any() else 0.0
    facing_deg = (angle_deg - turn_deg) % 360 if align else angle_deg
    quiet_m = _reference_at(reference, facing_deg)
    known = ~np.isnan(quiet_m)
    if returned.any() and not known.any():
        raise InputError(
            "The two scans share no angle at which the reference has a steady return. "
            "Take both with the LiDAR and the scene unmoved."
        )
    quiet_deg, first = np.unique(reference.angle_deg[has_return], return_index=True)
    lost, blinded = _lost(quiet_deg, facing_deg)
    unseen_m = reference.distance_m[has_return][first][blinded]
    return Matched(
        np.r_[angle_deg[known], (quiet_deg[blinded] + turn_deg * align) % 360],
        np.r_[quiet_m[known], unseen_m].round(6),
        np.r_[(distance_m - quiet_m)[known], -unseen_m].round(6),
        lost_count=int(lost.sum()),
        blinded_count=len(unseen_m),
        unmatched_count=int((~known).sum()),
        turn_deg=turn_deg,
    )
