"""Records from two recordings of one scene: a quiet reference, and one under exposure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.errors import InputError, LimitError
from ml.readers.lidar import Frame, Playback, read_frames
from ml.readers.span import on_disk
from ml.records.lidar.dwell import Dwell, measure
from ml.records.lidar.immunity import LIMITS
from ml.records.lidar.reference import Match, Reference
from ml.records.types import Floats

MAX_SCAN_BYTES = 16 << 20
MAX_RECORDS = 50_000


@dataclass(frozen=True)
class ScanPair:
    """The records and the counts are those of the exposed recording's worst frame."""

    reference: Reference
    dwell: Dwell
    records: Floats  # (n, 3): the quiet distance, the angle and the error
    lost_count: int
    unmatched_count: int
    turn_deg: float


def read_scan(path: Path, name: str, playback: Playback) -> list[Frame]:
    """`name` says in messages which scan it is."""
    if path.stat().st_size > MAX_SCAN_BYTES:
        raise LimitError(f"The {name} scan is over {MAX_SCAN_BYTES >> 20} MiB. Send a few turns.")
    try:
        return list(read_frames([on_disk(path)], playback))
    except InputError as error:
        raise InputError(f"The {name} scan cannot be read. {error}", code=error.code) from None


def _lost_returns(reference: Reference, match: Match, count: int) -> Frame:
    """The quiet returns that were missed: those farthest in direction from any that came back."""
    quiet = reference.frames[-1]
    try:
        off_deg = np.hypot(*Reference([match.frame], calibrate=False).errors_m(quiet)[2:])
    except InputError:
        return quiet
    return quiet[np.sort(np.argsort(-off_deg)[:count])]


def compare_scans(
    quiet: Sequence[Frame], exposed: Sequence[Frame], align: bool = False
) -> ScanPair:
    """`align` takes out a motion between the scans, which is otherwise only reported."""
    reference = Reference(quiet)
    dwell = measure(reference, exposed)
    if (motion := dwell.motion) and align:
        dwell = measure(reference, map(motion.undo, exposed))
    match, measured = dwell.worst or reference.match(reference.nodes[:0]), dwell.measured
    lost_count = round((measured.lost_pct or 0) / 100 * reference.per_frame)
    lost = _lost_returns(reference, match, lost_count)
    if (measured.lost_pct or 0) < LIMITS.max_lost_pct:
        lost = lost[dwell.is_blind[lost.sectors]]
    has_ghosts = measured.ghost_pct is None or measured.ghost_pct >= LIMITS.max_ghost_pct
    is_record = match.is_judged | (match.is_ghost & has_ghosts)
    seen = match.frame[is_record]
    # A ghost in a direction where the quiet scene has nothing is wrong by its whole range.
    error_m = np.where(np.isnan(match.error_m), match.frame.range_m, match.error_m)[is_record]
    distance_m = seen.range_m - np.nan_to_num(match.error_m[is_record])
    records = np.c_[
        np.r_[distance_m, lost.range_m],
        np.r_[seen.azimuth, lost.azimuth] % 360,
        np.r_[error_m, -lost.range_m],
    ]
    records = records[:: len(records) // MAX_RECORDS + 1].astype(float).round(4) + 0.0
    turn_deg = motion.turn_deg if motion else 0.0
    return ScanPair(reference, dwell, records, lost_count, int((~is_record).sum()), turn_deg)
