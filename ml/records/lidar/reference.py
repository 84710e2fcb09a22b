"""The quiet scene as a range image, and how one frame differs from it.

Directions are the only key, so beams need no numbers and a pattern need not repeat. Each occupied
pixel is a node with a range and the slope of its surface. A return is judged by the node nearest
in direction. Nodes are grouped into cells of a few returns a frame, where lost ones are counted.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from ml.errors import InputError
from ml.readers.lidar.frames import NO_RETURNS, SECTORS, Frame, wrapped
from ml.records.lidar.immunity import TAIL
from ml.records.types import Floats, Ints, Mask

_PIXELS_PER_DEG, _COLUMNS = 10, 3600
_NEIGHBOURS = 6
_FEWEST_NODES = 30
_CELL_RETURNS = 6
_DRAWN_RETURNS = 20_000
_SMOOTH_M = 0.02  # or three times the usual misfit of a node's plane
_SAME_DIRECTION_DEG = 0.02
_NEARBY_M, _NEARBY_SHARE = 0.1, 0.01  # of a surface: this far, and this share of the range
_CLEARLY_OFF = 2  # times that, beyond which a return is neither a range error nor flicker
_UNSEEN_FLICKER = 0.005  # the most of the returns that faint surfaces add to those of one frame
_CROWDED = 1.5  # times the returns in the fullest square of the quiet view
_ON_BEAM = 0.7  # of the reach of a node
_NOISIEST_M = 0.15
_SHORTEST_S = 0.002  # of a frame
_FEWEST_JUDGED = 0.25
_WANDERING = 0.05  # the share of new directions that shows a pattern not to repeat
_PARALLAX_DEG_M = 0.4  # a beam starts some millimetres from the origin
_PATCH_M, _PATCH_POINTS = 0.15, 10  # the grid and the size of the patches that give normals
_QUANTISATION = 0.35  # the variance of a count that alternates between two whole numbers
_ONE_FRAME = (
    "The quiet reference is one turn or frame, which does not show what flickers anyway, so the "
    "comparison is less sensitive. Record three or more."
)


def joined(frames: Sequence[Frame]) -> Frame:
    columns = [np.array([f.azimuth, f.elevation, f.range_m], np.float32) for f in frames]
    azimuth, elevation, range_m = np.hstack(columns)
    return Frame(azimuth, elevation, range_m)


def period_of(times_s: Sequence[float]) -> float:
    """From one frame to the next, or 0 where that is not known, as when each starts at 0."""
    steps_s = np.diff(times_s)
    return float(np.median(steps_s)) if len(steps_s := steps_s[steps_s > _SHORTEST_S]) else 0


def changed_share(frame: Frame, earlier: Frame) -> float:
    """Of the returns, those that `earlier` does not hold to the last digit."""
    if not len(frame) or not len(earlier):
        return 1
    new, old = (np.sort(f.range_m + f.azimuth) for f in (frame[:: len(frame) // 500 | 1], earlier))
    return float((old[old.searchsorted(new).clip(max=len(old) - 1)] != new).mean())


def _pixels(frame: Frame) -> tuple[Ints, Ints]:
    """In one precision, so that a return and its node round to the same pixel."""
    angles = np.array([frame.elevation, frame.azimuth], np.float32)
    rows, columns = np.rint(angles * _PIXELS_PER_DEG).astype(np.int32)
    return rows + _COLUMNS // 4, (columns + _COLUMNS // 2) % _COLUMNS


def _squares(frame: Frame, side: int) -> Ints:
    """The number of each return's square of pixels."""
    rows, columns = _pixels(frame)
    return rows // side * (_COLUMNS // side + 1) + columns // side


def _cubes(points: Floats, side_m: float) -> Ints:
    return np.rint(points / side_m).astype(np.int64) @ [1 << 40, 1 << 20, 1]


class Bias(NamedTuple):
    """A range error that a whole frame shares: offset_m + gain * the measured range."""

    offset_m: float = 0
    gain: float = 0

    def at(self, range_m: Floats) -> Floats:
        return self.offset_m + self.gain * range_m


@dataclass(frozen=True)
class Match:
    """A frame beside the reference. The arrays but `counts` have an entry for each return."""

    frame: Frame
    error_m: Floats  # its range, less the quiet range in its direction; NaN if there is none
    is_judged: Mask  # whether that is a range error, and not a far ghost or an object's edge
    is_ghost: Mask
    cells: Ints
    counts: Floats  # of the beams that came back, by cell
    bias: Bias


class Reference:
    noise_m: float  # the median of an undisturbed return's error
    tail_noise_m: float

    def __init__(self, frames: Sequence[Frame], *, calibrate: bool = True) -> None:
        turns = [frame for frame in frames if frame.is_whole and not frame.is_fragment]
        self.frames = [*filter(len, turns)] or [*frames]
        cloud = joined(self.frames) if self.frames else None
        if cloud is None or len(self._place_nodes(cloud)) < _FEWEST_NODES:
            raise InputError(
                "The quiet reference has no returns, or too few to compare with. Check that the "
                "LiDAR was running, and record it again."
            )
        points = cloud.xyz  # thinned, since a k-d tree is slow among many that are nearly equal
        points = points[np.unique(_cubes(points, _SMOOTH_M), return_index=True)[1]]
        self.surface = KDTree(points, balanced_tree=False)
        self._fit_planes()
        self._learn_cells()
        self.period_s = period_of([frame.time_s for frame in self.frames])
        self.change = changed_share(self.frames[-1], self.frames[0])
        # One frame does not show which faint surfaces come and go, so a few returns are excused.
        self._excused = int(_UNSEEN_FLICKER * self.per_frame) if len(self.frames) == 1 else 0
        self.notes = [_ONE_FRAME] if len(self.frames) == 1 else []
        self.ghost_share = 0.0
        if calibrate:
            self._calibrate()

    def _calibrate(self) -> None:
        """The noise and the ghosts of an undisturbed frame: the last, as the others see it.

        A lone frame is split into halves, which shows its noise and nothing of its ghosts.
        """
        *earlier, last = self.frames
        if not earlier:
            is_held = np.random.default_rng(0).random(len(last)) < 0.5
            earlier, last = [last[~is_held]], last[is_held]
        with suppress(InputError):
            match = Reference(earlier, calibrate=False).match(last)
            # Ghosts that crowd together are someone walking by, and excuse none in a step.
            crowds = np.bincount(match.cells[match.is_ghost])
            self.ghost_share = crowds[crowds <= 2].sum() / len(last) * (1 - 1 / len(self.frames))
            errors_m = np.abs(np.r_[0, match.error_m[match.is_judged]])
            self.noise_m = max(self.noise_m, np.median(errors_m))
            self.tail_noise_m = max(self.tail_noise_m, np.quantile(errors_m, TAIL))
        if self.noise_m > _NOISIEST_M:
            raise InputError(
                f"The quiet reference's ranges scatter by {self.noise_m:.2g} m, which would hide "
                "any effect. Keep the LiDAR still, and save ranges in metres or with their unit."
            )

    @cached_property
    def normals(self) -> Floats:
        """Of `surface`. A LiDAR with one plane is taken to see upright walls."""
        points = self.surface.data
        coarse = points[np.unique(_cubes(points, _PATCH_M), return_index=True)[1]]
        tree = KDTree(coarse)
        patches = coarse[tree.query(coarse, range(1, min(_PATCH_POINTS, len(coarse)) + 1))[1]]
        patches -= patches.mean(1, keepdims=True)
        spread = np.einsum("nki,nkj->nij", patches, patches)
        spread[:, 2, 2] += 1e6 * (np.ptp(self.nodes.elevation) < 1)
        return np.linalg.eigh(spread)[1][tree.query(points)[1], :, 0]

    def _place_nodes(self, cloud: Frame) -> Frame:
        """Each pixel's return of median range."""
        rows, columns = _pixels(cloud)
        pixels = rows * _COLUMNS + columns
        order = np.lexsort((cloud.range_m, pixels))
        _, first, count = np.unique(pixels[order], return_index=True, return_counts=True)
        self.nodes = cloud[order[first + count // 2]]
        if len(self.nodes):
            rows, columns = _pixels(self.nodes)
            self._first_row = rows.min()
            image = np.full((np.ptp(rows) + 1, _COLUMNS), -1, np.int32)
            image[rows - self._first_row, columns] = np.arange(len(rows))
            nearest = distance_transform_edt(image < 0, return_distances=False, return_indices=True)
            self._image = image[tuple(nearest)]
        return self.nodes

    def _fit_planes(self) -> None:
        """On a plane, 1 / range is nearly linear in the direction. Fit that through each node."""
        nodes = self.nodes
        places = np.column_stack([nodes.azimuth, nodes.elevation])
        tree = KDTree(places.astype(float) % 360 % 360, boxsize=360)
        apart, others = tree.query(tree.data, range(2, _NEIGHBOURS + 2))
        offsets, ranges_m = wrapped(places[others] - places[:, None]), nodes.range_m[others]
        rises = nodes.range_m[:, None] / ranges_m - 1
        # A ring says nothing of the slope across it, so a ridge holds that at 0.
        normal = np.einsum("nki,nkj->nij", offsets, offsets)
        normal += (
            np.eye(2, dtype=np.float32) * 0.01 * np.trace(normal, axis1=1, axis2=2)[:, None, None]
        )
        inverse = np.linalg.inv(normal)
        slopes = inverse @ np.einsum("nki,nk->ni", offsets, rises)[..., None]
        self._leverage = np.array([inverse[:, 0, 0], 2 * inverse[:, 0, 1], inverse[:, 1, 1]])
        misfits_m = np.abs(rises - (offsets @ slopes)[..., 0]) * ranges_m
        rough_m = misfits_m.max(1)
        self._is_smooth = rough_m <= max(_SMOOTH_M, 3 * np.quantile(rough_m, 0.25))
        self._slopes = np.ascontiguousarray((slopes[..., 0] * self._is_smooth[:, None]).T)
        self._reach_deg = np.minimum(apart[:, -1], 3 * np.median(apart[:, -1])).astype(np.float32)
        self.noise_m, self.tail_noise_m = np.quantile(misfits_m[self._is_smooth], [0.5, TAIL])

    def _learn_cells(self) -> None:
        """A cell flickers if its count varies far more between quiet frames than is usual."""
        per_frame = np.mean([len(frame) for frame in self.frames])
        for self._side in np.geomspace(2, 200, 26).astype(int).tolist():
            keys = _squares(self.nodes, self._side)
            _, first, self._cells = np.unique(keys, return_index=True, return_inverse=True)
            if per_frame >= _CELL_RETURNS * len(first):
                break
        self._fullest = max(
            np.bincount(_squares(f, self._side)).max(initial=0) for f in self.frames
        )
        self.cell_sectors = self.nodes[first].sectors
        seen = (self._cells[self._nearest(frame)] for frame in self.frames)
        counts = np.array([np.bincount(cells, minlength=len(first)) for cells in seen])
        mean, variance = counts.mean(0), counts.var(0)
        usual = np.quantile(variance / mean, 0.6)
        is_steady = variance <= _QUANTISATION + 4 * usual * mean
        # The steady returns of one frame, by cell and by sector.
        self.expected = mean * is_steady
        self.due = np.bincount(self.cell_sectors, self.expected, SECTORS).astype(float)
        # The variance of a count over its mean. It is 1 for directions drawn at random.
        self.dispersion = 1.0
        if len(counts) > 1:
            self.dispersion = float(counts.var(0, ddof=1)[is_steady].sum() / self.expected.sum())
        self.per_frame = float(per_frame)

    def _nearest(self, frame: Frame) -> Ints:
        rows, columns = _pixels(frame)
        rows = (rows - self._first_row).clip(0, len(self._image) - 1)
        return self._image.ravel()[rows * _COLUMNS + columns].astype(np.intp)

    def errors_m(self, frame: Frame) -> tuple[Floats, Ints, Floats, Floats]:
        """Each return's range less its node's plane's, the node, and its two angles from that."""
        node = self._nearest(frame)
        across = wrapped(frame.azimuth - self.nodes.azimuth[node])
        up = frame.elevation - self.nodes.elevation[node]
        rise = (across * self._slopes[0][node] + up * self._slopes[1][node]).clip(-0.5, 0.5)
        return frame.range_m - self.nodes.range_m[node] / (1 + rise), node, across, up

    def _shared_bias(self, error_m: Floats, range_m: Floats) -> Bias:
        """An offset or a gain that most returns share is a range error, however large."""
        if not len(error_m):
            return Bias()
        fits = Bias(float(np.median(error_m))), Bias(0, float(np.median(error_m / range_m)))
        misses_m = [np.median(np.abs(error_m - fit.at(range_m))) for fit in fits]
        is_shared = min(misses_m) <= _NEARBY_M / 2 + self.noise_m
        return fits[int(np.argmin(misses_m))] if is_shared else Bias()

    def _margins_m(self, frame: Frame) -> Floats:
        """How far from a surface each return may lie.

        Where returns crowd more densely than the LiDAR fires, a surface explains only those on it.
        """
        squares = _squares(frame, self._side)
        most = _CROWDED * self._fullest * max(len(frame) / self.per_frame, 1)
        is_crowded = np.bincount(squares)[squares] > most
        nearby_m = np.where(is_crowded, _SMOOTH_M, _NEARBY_M + _NEARBY_SHARE * frame.range_m)
        return nearby_m + self.tail_noise_m

    def match(self, frame: Frame, bias: Bias | None = None) -> Match:
        """Ghosts are what lies off the quiet surfaces once the frame's `bias` is taken out."""
        error_m, node, across, up = self.errors_m(frame)
        off_deg = np.sqrt(across * across + up * up)
        is_placed = off_deg <= self._reach_deg[node]
        is_smooth = is_placed & self._is_smooth[node]
        if bias is None:
            some = np.flatnonzero(is_smooth)[:: len(frame) // 1000 | 1]
            bias = self._shared_bias(error_m[some], frame.range_m[some])
        # A plane through points on one line, as in a rosette, says little of what lies beside it.
        weights = [row[node] for row in self._leverage]
        leverage = across * (across * weights[0] + up * weights[1]) + up * up * weights[2]
        if len(some := leverage[is_smooth][:: len(frame) // 1000 | 1]):
            is_smooth &= leverage <= max(np.quantile(some, _FEWEST_JUDGED), 1)
        bias_m = bias.at(frame.range_m)
        margin_m = self._margins_m(frame)
        off = np.abs(error_m - bias_m) / margin_m
        is_close = off <= 1
        wanders = (~is_placed & is_close).sum() > _WANDERING * len(frame)  # a beam may go anywhere
        if wanders:  # the surface goes on in the gaps that the quiet beams left
            margin_m += np.minimum(frame.range_m * np.radians(off_deg), margin_m)

        # Where the quiet range is not sure, as at an edge, any surface nearby explains a return.
        rows = np.flatnonzero(~is_close & ~is_smooth)
        odd = replace(frame[rows], range_m=frame.range_m[rows] - bias_m[rows])
        reach_m = _CLEARLY_OFF * margin_m.max(initial=1e-3)
        off[rows] = self.surface.query(odd.xyz, distance_upper_bound=reach_m)[0] / margin_m[rows]
        is_ghost = off > 1
        is_ghost[rows[is_ghost[rows] & (off[rows] < _CLEARLY_OFF)][: self._excused]] = False

        # A ghost that took a return's place is no lost return too. One on top of it replaces none.
        is_real = is_placed & ~is_ghost
        real_off_deg = np.full(len(self.nodes), np.inf, np.float32)
        real_off_deg[node[is_real]] = off_deg[is_real]
        is_alone = np.abs(off_deg - real_off_deg[node]) > _SAME_DIRECTION_DEG / 10
        beam_deg = _ON_BEAM * self._reach_deg[node] + _PARALLAX_DEG_M / frame.range_m
        came_back = ~is_ghost | (is_alone & (off_deg < beam_deg))
        if wanders:
            came_back |= ~is_placed
        cells = self._cells[node]
        counts = np.bincount(cells, came_back, len(self.expected)).astype(float)
        is_judged = np.where(
            is_smooth, off < _CLEARLY_OFF, is_close & (off_deg < _SAME_DIRECTION_DEG)
        )
        error_m = np.where(is_placed, error_m, np.nan)
        return Match(frame, error_m, is_judged, is_ghost, cells, counts, bias)


def scene_of(reference: Reference, match: Match | None) -> dict[str, Any]:
    """Points to draw, each (n, 3): the quiet scene and a frame over it."""
    quiet, match = reference.frames[-1], match or reference.match(NO_RETURNS)
    parts = {
        "quiet": quiet,
        "exposed": match.frame[~match.is_ghost],
        "ghosts": match.frame[match.is_ghost],
    }
    share = min(_DRAWN_RETURNS / max(len(quiet), len(match.frame)), 1)
    return {name: part.thinned(round(share * len(part))).xyz for name, part in parts.items()}
