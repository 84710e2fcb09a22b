"""Scans a recording of any length for interference, in bounded memory.

`ml.spectrum` finds the bursts. A link model then tells the user's link from the rest, and says
what each interferer does to it: `continuous` for a link that never pauses, and `packets` for one
that sends in bursts.
"""

from dataclasses import dataclass

from ml.capture import Reals, Recording
from ml.family import Progress, no_progress
from ml.link.types import LinkModel, Telemetry
from ml.progress import part
from ml.scan import continuous, packets
from ml.scan.events import Event, merged
from ml.scan.judge import Judge
from ml.spectrum import Bursts, overview

MERGE_GAP_S = 1e-3


@dataclass(frozen=True)
class ScanTimeline:
    events: list[Event]
    link: Bursts
    overview: Reals  # (columns, bins), from the lowest frequency up
    notes: tuple[str, ...]


def scan(
    recording: Recording,
    model: LinkModel,
    link: Telemetry,
    merge_gap_s: float = MERGE_GAP_S,
    progress: Progress = no_progress,
) -> ScanTimeline:
    """Interference that pauses for no longer than `merge_gap_s` is one event.

    `link` holds what is true of the link throughout, such as the SNR at which it loses lock.
    """
    if model.calibration.link == "packets":
        seen, gap_s = overview.take(recording, part(progress, 0, 0.3)), merge_gap_s
        judging = part(progress, 0.3, 1)
        events, link_bursts = packets.find_events(model, recording, link, seen, gap_s, judging)
    else:
        judge = Judge(model, recording, link)
        judge.ask([0])  # a model that cannot judge this recording says so at once
        seen, judging = overview.take(recording, part(progress, 0, 0.8)), part(progress, 0.8, 1)
        events, link_bursts, gap_s = continuous.find_events(judge, seen, merge_gap_s, judging)
    notes = []
    if gap_s > merge_gap_s:
        notes.append(
            f"There are so many bursts that those less than {gap_s:.3g} s apart were joined."
        )
    events = merged(events, gap_s * recording.sample_rate_hz)
    return ScanTimeline(events, link_bursts, seen.waterfall, tuple(notes))
