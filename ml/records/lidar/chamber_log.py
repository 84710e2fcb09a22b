"""The table of a campaign of scans: which recording, or which part of one, each step is."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from ml.errors import InputError, LimitError
from ml.readers.campaign.folder import Folder
from ml.readers.span import Span
from ml.readers.table import Column, Records
from ml.readers.table.columns import header_test, split_unit
from ml.readers.table.records import open_table, read_records
from ml.readers.table.units import key
from ml.records.lidar.immunity import MAX_STEPS
from ml.records.types import Floats

FREQUENCY = Column("frequency_ghz", ("freq", "f"), "GHz", needs_unit=True, low=1e-6, high=1e3)
FIELD = Column(
    "field_v_per_m",
    ("e", "e field", "field strength", "electric field", "field intensity", "field level"),
    "V/m",
    vague_aliases=("level", "test level"),
    low=0,
    high=1e7,
)


def _optional(meaning: str, *aliases: str, unit: str | None = None) -> Column:
    return Column(meaning, aliases, unit, text=not unit, required=False, blank_ok=True)


_NEEDED = (
    Column("file", ("filename", "path", "recording", "scan", "scan file", "capture"), text=True),
    replace(FREQUENCY, low=0, blank_ok=True),  # a quiet row has none
    FIELD,
)
_TIMES = (
    _optional("start_s", "start time", "t start", "from", "begin", "time", unit="s"),
    _optional("end_s", "end time", "t end", "to", "stop", "stop time", unit="s"),
)
_OTHERS = (
    replace(_optional("dwell_s", "dwell time", "duration", unit="s"), low=0),
    _optional("polarisation", "polarization", "pol", "antenna polarisation"),
    _optional("modulation", "mod"),
    _optional("topic"),
)
_POLARISATIONS = {"h": "horizontal", "hor": "horizontal", "v": "vertical", "ver": "vertical"}
_BAG_INDEX = "metadata.yaml"


class TimeSpan(NamedTuple):
    row: int  # an index into the log
    start_s: float
    end_s: float


@dataclass(frozen=True)
class LidarRecording:
    name: str
    files: list[Span]
    topic: str
    windows: list[TimeSpan]  # in order of time

    @property
    def cuts_s(self) -> Floats:
        edges_s = np.unique([window[1:] for window in self.windows])
        return edges_s[np.isfinite(edges_s)]


def _dates_s(log: Records, meaning: str) -> Floats:
    times_s = np.full(len(log), np.nan)
    for row, cell in enumerate(log.texts(meaning)):
        try:
            if cell:
                moment = datetime.fromisoformat(cell)
                times_s[row] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            log.causes[row].append(
                f"{cell[:60]!r} is neither seconds nor like 2025-04-18T08:42:57Z"
            )
    return times_s


def read_log(folder: Folder, mapping: Mapping[str, str]) -> Records | None:
    """None where no table of the folder names files."""

    def read(span: Span) -> Records:
        table = open_table(span, [*_NEEDED, *_TIMES, *_OTHERS], mapping)
        if len(table.rows) > MAX_STEPS:
            raise LimitError(f"The table has over {MAX_STEPS:,} steps. Send it in parts.")
        as_text = [replace(column, text=True) for column in _TIMES]
        log = read_records(table, [*_NEEDED, *as_text, *_OTHERS], mapping, others=True)
        is_dated = any(":" in cell for cell in log.texts("start_s"))
        # Where steps have files of their own, a date or a bare "time" only says when each was made.
        is_stamp = is_dated or key(split_unit(log.headers.get("start_s", ""))[0]) == "time"
        if is_stamp and len(set(log["file"])) > len(log) / 2:
            log.values |= {column.meaning: np.full(len(log), np.nan) for column in _TIMES}
        elif is_dated:
            log.values |= {column.meaning: _dates_s(log, column.meaning) for column in _TIMES}
        else:
            return read_records(table, [*_NEEDED, *_TIMES, *_OTHERS], mapping, others=True)
        return log

    if log := folder.read_table(read, header_test(_NEEDED, mapping)):
        is_exposed = log["field_v_per_m"] > 0
        log.reject(is_exposed & ~(log["frequency_ghz"] > 0) & log.good, "the frequency is missing")
        spelled = [cell.lower().rstrip(".") for cell in log.texts("polarisation")]
        log.values["polarisation"] = np.array([_POLARISATIONS.get(s, s) for s in spelled], object)
        first: dict[str, str] = {}
        same = [first.setdefault(key(cell), cell) for cell in log.texts("modulation")]
        log.values["modulation"] = np.array(same, object)
    return log


def _files_under(folder: Folder, name: str) -> list[Span]:
    """A folder of frames, or a ROS 2 bag, with 2 before 10."""
    part = "/" + name.replace("\\", "/").strip("./") + "/"
    inside = [m for m in folder.files if part in f"/{m}" and not m.endswith(_BAG_INDEX)]
    if len({f"/{member}".partition(part)[0] for member in inside}) > 1:
        return []
    inside.sort(key=lambda member: re.sub(r"\d+", lambda digits: digits[0].zfill(20), member))
    return [folder.files[member] for member in inside]


def _windows(log: Records, rows: list[int]) -> list[TimeSpan]:
    """A step with no end lasts its dwell, or until the next one starts."""
    start_s, end_s = log.numbers("start_s"), log.numbers("end_s")
    rows = sorted(rows, key=lambda row: start_s[row])
    windows = []
    for row, next_s in zip(rows, [*start_s[rows[1:]], np.inf], strict=True):
        ends_s = np.array([end_s[row], start_s[row] + log.numbers("dwell_s")[row], next_s])
        window = TimeSpan(row, start_s[row], ends_s[~np.isnan(ends_s)][0])
        if window.start_s < window.end_s <= next_s + 1e-3:
            windows.append(window)
        else:
            log.causes[row].append("the step must end after it starts, and before the next starts")
    return windows


def find_recordings(log: Records, folder: Folder) -> list[LidarRecording]:
    """Rows with a start share their recording. Any other row is all of its own."""
    members, is_timed = folder.find_all(log["file"].tolist()), ~np.isnan(log.numbers("start_s"))
    shared = defaultdict(list)
    for row in np.flatnonzero(log.good).tolist():
        shared[log["file"][row], log.texts("topic")[row], is_timed[row] or ~row].append(row)
    recordings = []
    for (name, topic, _), rows in shared.items():
        member = members[name]
        files = (
            _files_under(folder, name) if isinstance(member, InputError) else [folder.files[member]]
        )
        if not files:
            log.reject(np.isin(np.arange(len(log)), rows), str(member))
        elif (
            windows := _windows(log, rows)
            if is_timed[rows[0]]
            else [TimeSpan(rows[0], -np.inf, np.inf)]
        ):
            recordings.append(LidarRecording(name, files, topic, windows))
    return recordings
