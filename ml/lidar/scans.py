"""Records from two scans of one scene: a quiet reference, and one under exposure."""

from dataclasses import dataclass

import numpy as np

from ml.errors import InputError
from ml.lidar.effects import PAPER_EDGES_M
from ml.readers.lidar_scan import Scan
from ml.records.types import Floats

_SAME_ANGLE_DEG = 0.005
_WIDEST_GAP_STEPS = 2.5
_NOISE_M = 0.005


@dataclass(frozen=True)
class Matched:
    angle_deg: Floats
    distance_m: Floats  # of the reference
    error_m: Floats
    lost_count: int  # no return under exposure, where the reference had one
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


def _lost_count(reference: Scan, angle_deg: Floats) -> int:
    """Some drivers write a lost return as 0, and others leave it out."""
    quiet = np.unique(reference.angle_deg[reference.distance_m > 0])
    seen = np.sort(np.concatenate([angle_deg - 360, angle_deg, angle_deg + 360]))
    after = np.searchsorted(seen, quiet)
    gaps = np.minimum(seen[after] - quiet, quiet - seen[after - 1])
    return int((gaps > 0.9 * np.median(np.diff(quiet, append=quiet[0] + 360))).sum())


def match_scans(reference: Scan, exposed: Scan, *, align: bool = False) -> Matched:
    """`align` takes a turn of the LiDAR between the scans out, which is otherwise only reported."""
    for name, scan in (("reference", reference), ("exposed", exposed)):
        if not scan.distance_m.any():
            raise InputError(
                f"The {name} scan has no returns: every distance is 0, so there is no range "
                "error to record. Check that the LiDAR was running, or lower the field."
            )
    returned = exposed.distance_m > 0
    angle_deg, distance_m = exposed.angle_deg[returned], exposed.distance_m[returned]
    turn_deg = _turn_deg(reference, angle_deg, distance_m)
    facing_deg = (angle_deg - turn_deg) % 360 if align else angle_deg
    quiet_m = _reference_at(reference, facing_deg)
    known = ~np.isnan(quiet_m)
    if not known.any():
        raise InputError(
            "The two scans share no angle at which the reference has a steady return. "
            "Take both with the LiDAR and the scene unmoved."
        )
    return Matched(
        angle_deg[known],
        quiet_m[known].round(6),
        (distance_m - quiet_m)[known].round(6),
        lost_count=_lost_count(reference, facing_deg),
        unmatched_count=int((~known).sum()),
        turn_deg=turn_deg,
    )
