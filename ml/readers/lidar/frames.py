"""A frame is one pass over the scene: a turn of a spinning LiDAR, or a message of any other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]

SECTOR_DEG, SECTORS = 5, 72
SILENCE_S = 1.0  # by which other traffic outlasts a LiDAR that stopped
USUAL_PERIOD_S = 0.1
BACKLASH_DEG = 30.0  # staggered beams step back a little; a longer step back is a gap forwards
_EPOCH_S = 1e6  # later times are dates, and not seconds from the start
_ROUNDING_S = 5e-4
_FEWEST_RETURNS = 50  # in a frame, on average
_IN_ORDER_RUN = 7
_LEAST_IN_ORDER, _MOST_BEHIND = 0.05, 0.4  # shares of the points
_WITHIN_A_TURN, _LEAST_VARIANCE = 0.65, 1e-5  # of the variance of the directions; in rad^2
_FARTHEST_M = 5000.0
_LEAST_SENTINEL_M = 30.0
_FARTHEST_NEAREST_M = 300.0


@dataclass(frozen=True)
class Frame:
    """Returns only. Angles are in degrees, and the azimuth runs from x towards y."""

    azimuth: Floats
    elevation: Floats
    range_m: Floats
    time_s: float = np.nan
    is_whole: bool = True  # or else the recording began or ended within it
    is_fragment: bool = False  # a short lap of a list: a turn with few returns, or stray points

    def __len__(self) -> int:
        return len(self.range_m)

    def __getitem__(self, rows: slice | Ints | NDArray[np.bool_]) -> "Frame":
        columns = self.azimuth[rows], self.elevation[rows], self.range_m[rows]
        return Frame(*columns, self.time_s, self.is_whole, self.is_fragment)

    def thinned(self, count: int) -> "Frame":
        """At random, since every nth return would pick a few beams."""
        rng = np.random.default_rng(0)
        return self[rng.choice(len(self), count, replace=False)] if len(self) > count else self

    @property
    def sectors(self) -> Ints:
        return (self.azimuth / SECTOR_DEG + SECTORS).astype(int) % SECTORS

    def by_sector(self) -> Ints:
        return np.bincount(self.sectors, minlength=SECTORS)

    @property
    def is_shuffled(self) -> bool:
        """Whether successive returns lie far apart, so that their order shows no turns."""
        steps = np.abs(np.diff(self.azimuth))
        return len(self) > 1 and bool(np.median(steps) > self.azimuth.std() / 10)

    @property
    def xyz(self) -> Floats:
        azimuth, elevation = np.radians(self.azimuth), np.radians(self.elevation)
        flat = self.range_m * np.cos(elevation)
        height = self.range_m * np.sin(elevation)
        return np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), height])


NO_RETURNS = Frame(*np.empty((3, 0), np.float32))


@dataclass
class Playback:
    """How one recording is read, and what was found on the way."""

    cuts_s: Floats = field(default_factory=lambda: np.empty(0))  # rising; no frame spans one
    topic: str = ""
    formats: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    _origin_s: float | None = None

    def start(self, stamp_s: float) -> float:
        """The stamp at which the clock of `cuts_s` reads 0, given the recording's first.

        The cuts are on the recording's own clock if they can be, and otherwise from its start.
        """
        if self._origin_s is None:
            is_own = not len(self.cuts_s) or self.cuts_s[0] >= min(
                stamp_s - USUAL_PERIOD_S, _EPOCH_S
            )
            self._origin_s = (0 if is_own else stamp_s) - _ROUNDING_S
        return self._origin_s


def wrapped(angle_deg: Floats) -> Floats:
    """Into -180 to 180."""
    return angle_deg - 360 * np.rint(angle_deg / 360)


def spherical(x: Floats, y: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    with np.errstate(all="ignore"):
        x, y, z = (np.asarray(axis, np.float32) for axis in (x, y, z))
        flat = x * x + y * y
        elevation = np.arctan2(z, np.sqrt(flat))
        return np.degrees(np.arctan2(y, x)), np.degrees(elevation), np.sqrt(flat + z * z)


def _is_return(azimuth: Floats, elevation: Floats, range_m: Floats) -> NDArray[np.bool_]:
    """No return is 0, negative, infinite, NaN, or a sentinel: one far value beyond all others."""
    is_return = (range_m > 0) & (range_m < np.inf) & np.isfinite(azimuth) & np.isfinite(elevation)
    farthest_m = range_m.max(where=is_return, initial=0)
    if farthest_m > _LEAST_SENTINEL_M:
        far = range_m[is_return & (range_m > 0.8 * farthest_m)]
        if len(far) > 2 and np.ptp(far) < 1e-5 * farthest_m:
            is_return &= range_m < far.min()
    if _FARTHEST_NEAREST_M < range_m.min(where=is_return, initial=np.inf) < np.inf:
        raise InputError(
            f"No point lies within {_FARTHEST_NEAREST_M:g} m of the origin. Save the points in the "
            "LiDAR's own coordinates, and in metres or with their unit in the header."
        )
    return is_return & (range_m < _FARTHEST_M)


def one_frame(azimuth: Floats, elevation: Floats, range_m: Floats, time_s: float) -> Frame:
    return Frame(azimuth, elevation, range_m, time_s)[_is_return(azimuth, elevation, range_m)]


def _laps(phase_deg: Floats, lead_deg: float) -> list[Ints]:
    """The points that follow a phase as it turns one way, lap by lap. It may have gaps."""
    steps = wrapped(np.diff(phase_deg))
    is_small = np.abs(steps) < BACKLASH_DEG
    leaps = np.cumsum(~is_small)
    in_order = np.flatnonzero(leaps[_IN_ORDER_RUN:] == leaps[:-_IN_ORDER_RUN]) + 1
    turning = phase_deg[in_order] * np.sign(steps[is_small].sum())
    steps = np.diff(turning, prepend=turning[:1]).astype(float)
    turned = (steps - 360 * np.floor((steps + BACKLASH_DEG) / 360)).cumsum()
    reached = np.maximum.accumulate(turned)
    is_chance = len(in_order) <= _LEAST_IN_ORDER * len(phase_deg)
    if is_chance or np.mean(reached - turned > BACKLASH_DEG / 3) > _MOST_BEHIND:  # it swings
        return [in_order]
    return np.split(in_order, np.flatnonzero(np.diff((reached + lead_deg) // 360)) + 1)


def _are_turns(cloud: Frame, parts: Sequence[Ints]) -> bool:
    """Whether the parts each spread over the whole view, as no ring or packet does."""
    parts = [part[:: len(part) // 300 | 1] for part in parts if len(part)]
    some, ends = cloud[np.concatenate(parts)], np.cumsum([len(part) for part in parts])[:-1]
    for places in (np.exp(1j * np.radians(some.azimuth)), np.radians(some.elevation)):
        within = sum(len(part) * part.var() for part in np.split(places, ends)) / len(places)
        if within + _LEAST_VARIANCE < _WITHIN_A_TURN * places.var():
            return False
    return True


def _turn_starts(cloud: Frame) -> list[int]:
    """Turns in a list of points that is in firing order, or ring by ring. It may show none."""
    phases = [(cloud.azimuth, 1e-3)]
    if (span := np.ptp(cloud.elevation)) > 1:
        phases.append((cloud.elevation * (270 / span), BACKLASH_DEG / 2))
    for phase_deg, lead_deg in phases:
        if len(laps := _laps(phase_deg, lead_deg)) > 1 and _are_turns(cloud, laps):
            return [lap[0] for lap in laps[1:]]
    return []


def with_overlap_apart(frame: Frame) -> list[Frame]:
    """A driver's turn may run past its start, which would count those directions twice."""
    laps = _laps(frame.azimuth, 0)
    if len(laps) != 2 or (again := laps[1][0]) < 0.9 * len(frame):
        return [frame]
    return [frame[:again], replace(frame[again:], is_whole=False)]


def _runs(rows: Ints, values: Floats) -> list[Ints]:
    """`rows` cut where their value changes, unless it does so too often to be a frame's."""
    starts = np.flatnonzero(np.diff(values)) + 1
    return np.split(rows, starts) if len(starts) * _FEWEST_RETURNS < len(rows) else [rows]


def _frames_of(
    cloud: Frame, is_return: NDArray[np.bool_], time_s: Floats, rows: Ints, marks: Floats
) -> Iterator[Frame]:
    """By the frame numbers or shared times in `marks`, or by turns, or by slices of time."""

    def frame(some: Ints, *, is_whole: bool = True, is_fragment: bool = False) -> Frame:
        start_s, returns = float(time_s[some[0]]), cloud[some[is_return[some]]]
        return replace(returns, time_s=start_s, is_whole=is_whole, is_fragment=is_fragment)

    stated, rows = _runs(rows, marks[rows]), rows[is_return[rows]]
    returns = [some[is_return[some]] for some in stated]
    if not len(rows) or (len(stated) > 1 and _are_turns(cloud, returns)):
        return map(frame, stated)
    for order in (np.sort(rows), rows):  # as listed first, since times may start anew each turn
        if starts := _turn_starts(cloud[order]):
            turns = np.split(order, starts)
            fullest = max(map(len, turns))
            return (frame(some, is_fragment=2 * len(some) < fullest) for some in turns)
    if not np.ptp(time_s[rows]) > 2.5 * USUAL_PERIOD_S:
        return iter([frame(rows)])
    slices = _runs(rows, (time_s[rows] - time_s[rows[0]]) // USUAL_PERIOD_S)
    return (frame(some, is_whole=some is slices[0] or some is not slices[-1]) for some in slices)


def split_frames(
    polar: tuple[Floats, Floats, Floats],
    playback: Playback,
    time_s: Floats | None = None,
    number: Floats | None = None,
) -> Iterator[Frame]:
    """A list of points as frames, none of which spans a cut."""
    cloud, is_return = Frame(*polar), _is_return(*polar)
    if time_s is None or not len(cloud) or not np.isfinite(time_s).all():
        time_s = np.full(len(cloud), np.nan)
        parts = [np.arange(len(cloud))]
    else:
        time_s = time_s - playback.start(time_s.min())
        order = np.argsort(time_s, kind="stable")
        parts = np.split(order, time_s[order].searchsorted(playback.cuts_s))
    for rows in filter(len, parts):
        if number is not None:
            rows = rows[np.argsort(number[rows], kind="stable")]
        yield from _frames_of(cloud, is_return, time_s, rows, time_s if number is None else number)


def _is_cut(end: Frame, other: Frame) -> bool:
    """Whether all that `end` lacks of `other` is one arc, on one side of where turns begin."""
    if not 0 < len(end) < len(other):
        return False
    seen, present = other.by_sector() > 0, end.by_sector() > 0
    from_seam = np.roll(np.arange(SECTORS), -other.sectors[0])
    lacking = np.flatnonzero(~present[from_seam[seen[from_seam]]])
    lacking = lacking[(lacking > 0) & (lacking < seen.sum() - 1)]  # which the seam itself blurs
    if len(lacking) < 2 or np.ptp(lacking) >= 1.25 * len(lacking):
        return False
    return bool(lacking[0] <= 2 or lacking[-1] >= seen.sum() - 3)


def mark_partial_ends(frames: Iterable[Frame]) -> Iterator[Frame]:
    """A recording starts and stops within a turn, which is no loss of returns."""

    def beside(end: Frame, other: Frame) -> Frame:
        return replace(end, is_whole=False) if _is_cut(end, other) else end

    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return
    last = first
    for place, (earlier, later) in enumerate(pairwise(chain([first], frames))):
        yield earlier if place else beside(earlier, later)
        first, last = earlier, later
    yield beside(last, first)
