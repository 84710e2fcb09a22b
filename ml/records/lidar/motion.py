"""Tells a moved LiDAR or a moved object from interference, which is neither rigid nor solid."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ml.readers.lidar.frames import Frame, spherical
from ml.records.lidar.reference import Match, Reference
from ml.records.types import Floats

_SAMPLE, _TURN_SAMPLE = 400, 100
_ROUNDS = 20
_CAP_M = 0.1  # of one return's miss, so that ghosts do not outweigh the rest
_SEARCH_M = 1.0
_SETTLED = 2e-4  # in metres and radians
_EXPLAINED = 0.5  # the most of the misfit that a motion may leave
_REMAINS = 0.75  # the most of a limit, or of the effect where the misfit halves too
_LEAST_MISFIT_M = 0.002
_OBJECT_OFFSET_M, _OBJECT_OFFSET = 0.3, 0.1  # a surface that shifts by less is a range error
_SOLID = 0.05  # the spread of an object's ranges in one cell, relative
_OBJECT_SHARE, _SCENE_SHARE = 0.6, 0.5  # the least of the ghosts, and the most of the scene


@dataclass(frozen=True)
class Motion:
    """What takes the exposed points back onto the quiet ones."""

    rotation: Rotation
    shift_m: Floats

    @property
    def turn_deg(self) -> float:
        """By how much the scene's azimuths grew."""
        return round(-float(self.rotation.as_rotvec(degrees=True)[2]), 1) + 0.0

    def undo(self, frame: Frame) -> Frame:
        azimuth, elevation, range_m = spherical(*(self.rotation.apply(frame.xyz) + self.shift_m).T)
        return replace(frame, azimuth=azimuth, elevation=elevation, range_m=range_m)

    def __str__(self) -> str:
        angle_deg, size_m = np.degrees(self.rotation.magnitude()), np.linalg.norm(self.shift_m)
        return f"turned {angle_deg:.1f} degrees and shifted {size_m:.2f} m"


def _planes(reference: Reference, points: Floats) -> tuple[Floats, Floats]:
    """Each point's signed distance from the quiet surface, infinite if far, and its normal."""
    apart_m, nearest = reference.surface.query(points, distance_upper_bound=_SEARCH_M)
    nearest = nearest.clip(max=reference.surface.n - 1)
    normals = reference.normals[nearest]
    misses_m = np.einsum("ni,ni->n", points - reference.surface.data[nearest], normals)
    return np.where(np.isfinite(apart_m), misses_m, np.inf), normals


def _misfit_m(reference: Reference, frame: Frame) -> float:
    """The mean distance from the quiet surface, beyond the noise."""
    misses_m = np.abs(_planes(reference, frame.xyz)[0])
    return float((misses_m - reference.tail_noise_m).clip(0, _CAP_M).mean())


def _best_turn(reference: Reference, frame: Frame) -> Rotation:
    turns_deg, some = np.arange(-180, 180, dtype=np.float32), frame.thinned(_TURN_SAMPLE)
    turned = some[np.tile(np.arange(len(some)), len(turns_deg))]
    turned = replace(turned, azimuth=turned.azimuth + turns_deg.repeat(len(some)))
    error_m, _, across, up = reference.errors_m(turned)
    misses = np.fmin(np.abs(error_m) / turned.range_m + np.radians(np.hypot(across, up)), 0.2)
    costs = misses.reshape(len(turns_deg), -1).mean(1) + 1e-5 * np.abs(turns_deg)
    return Rotation.from_euler("z", turns_deg[costs.argmin()], degrees=True)


def _register(reference: Reference, some: Frame) -> Motion:
    """Point-to-plane ICP, from the best turn about the axis."""
    rotation, shift_m, points = _best_turn(reference, some), np.zeros(3), some.xyz
    for _ in range(_ROUNDS):
        moved = rotation.apply(points) + shift_m
        misses_m, normals = _planes(reference, moved)
        weights = 1 / (1 + (misses_m / (np.quantile(abs(misses_m).clip(1e-3, 1), 0.8))) ** 2)
        rows = np.column_stack([np.cross(moved, normals), normals]) * weights[:, None]
        step = np.linalg.lstsq(rows, -misses_m.clip(-1, 1) * weights, rcond=1e-3)[0]
        nudge = Rotation.from_rotvec(step[:3])
        rotation, shift_m = nudge * rotation, nudge.apply(shift_m) + step[3:]
        if np.abs(step).max() < _SETTLED:
            break
    return Motion(rotation, shift_m)


def find_motion(
    reference: Reference, match: Match, severity: Callable[[Frame], float]
) -> Motion | None:
    """A motion that explains what a bias does not: half the misfit, or else all of the effect.

    The misfit shows any large motion. Where beams graze a wall, a small one is an effect already.
    `severity` gives a frame's effect in units of the limit.
    """
    frame = match.frame
    if len(frame) < _TURN_SAMPLE:
        return None
    rivals = frame, replace(frame, range_m=frame.range_m - match.bias.at(frame.range_m))
    before_m = min(_misfit_m(reference, rival.thinned(_SAMPLE)) for rival in rivals)
    before = min(map(severity, rivals))
    if before_m < _LEAST_MISFIT_M and before < 1:
        return None
    motion = _register(reference, some := frame.thinned(_SAMPLE))
    after_m = _misfit_m(reference, motion.undo(some))
    is_halved = after_m < _EXPLAINED * before_m
    if is_halved and before_m >= _LEAST_MISFIT_M:
        return motion
    if before < 1 or after_m > before_m + _EXPLAINED * _LEAST_MISFIT_M:
        return None
    return (
        motion if severity(motion.undo(frame)) < _REMAINS * (before if is_halved else 1) else None
    )


def find_object(reference: Reference, match: Match, ghost_count: float) -> float | None:
    """The azimuth of ghosts that take the place of what lies behind, as a solid thing does."""
    ghosts, size = match.frame[match.is_ghost], len(match.counts)
    cells = match.cells[match.is_ghost]
    count, total, squares = (np.bincount(cells, ghosts.range_m**n, size) for n in range(3))
    is_solid = (count > 2) & (count >= 0.8 * np.bincount(match.cells, minlength=size))
    is_solid &= count <= 2 * np.maximum(reference.expected, reference.expected.mean())
    is_solid &= squares * count <= (1 + _SOLID**2) * total**2
    least_m = np.maximum(_OBJECT_OFFSET_M, _OBJECT_OFFSET * ghosts.range_m)
    on_object = is_solid[cells] & ~(np.abs(match.error_m[match.is_ghost]) < least_m)
    if (
        not _OBJECT_SHARE * max(len(ghosts), ghost_count)
        < on_object.sum()
        < _SCENE_SHARE * len(match.frame)
    ):
        return None
    if (ghosts[on_object].by_sector() > 0)[reference.due > 0].mean() > _SCENE_SHARE:
        return None
    return float(np.angle(np.exp(1j * np.radians(ghosts.azimuth[on_object])).sum(), deg=True) % 360)
