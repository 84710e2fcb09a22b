"""A flight log as the bridge's source."""

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from emigauge.bridge.sources import TICK_S, RadioReport
from ml.readers.flights import read_raw_log

_LONGEST_PAUSE_S = 600.0  # a longer one is a clock that was set, or the next flight


def read_reports(path: Path) -> list[RadioReport]:
    log = read_raw_log(path)
    if not log.statuses:
        raise typer.BadParameter("Only a log of RADIO_STATUS replays. Use `emigauge flight` on it.")
    statuses = (status._asdict() | {"system_id": log.system_id} for status in log.statuses)
    return list(zip(log.times_s, statuses, strict=True))


def paced(recorded: Sequence[RadioReport], speed: float) -> Iterator[RadioReport]:
    """A log's reports, `speed` times as fast as they were recorded.

    Their times count from the replay's start and keep the log's spacing. Dates would run into the
    future.
    """
    began_s, (before_s, _) = time.monotonic(), recorded[0]
    start_s = random.random()  # or a second replay would be dropped as a repeat of the first
    elapsed_s = last_s = 0.0
    for time_s, status in recorded:
        step_s, before_s = time_s - before_s, time_s
        elapsed_s += step_s if -1 < step_s < _LONGEST_PAUSE_S else 1
        time.sleep(max(began_s + elapsed_s / speed - time.monotonic(), 0))
        # Times that fell behind the clock would count as old.
        last_s = max(start_s + elapsed_s / min(speed, 1), last_s + TICK_S)
        yield last_s, status
