"""One turn of a LiDAR: RPLIDAR's text dump, or a table of angle and distance."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError, LimitError
from ml.readers.table import Column, read_table
from ml.readers.text import decode

MAX_SCAN_BYTES = 16 << 20

_COLUMNS = (
    Column("angle_deg", ("angule", "azimuth", "bearing", "theta"), "deg", low=-720, high=720),
    Column("distance_m", ("range", "dist"), "m", blank_ok=True, needs_unit=True, low=0, high=1e5),
)
_NUMBER = r"(\d{1,9}(?:[.,]\d{1,20})?)"
_RPLIDAR_LINE = re.compile(rf"{_NUMBER}\s+{_NUMBER}(?:\s+\d+)?")


@dataclass(frozen=True)
class Scan:
    angle_deg: NDArray[np.float64]  # from 0 to 360
    distance_m: NDArray[np.float64]  # 0 where there was no return


def _rplidar(text: str) -> Scan:
    points = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if found := _RPLIDAR_LINE.fullmatch(line):
            points.append([float(value.replace(",", ".")) for value in found.groups()])
        elif line and not line.startswith("#"):
            raise InputError(
                f"Line {number}, {line[:40]!r}, is not an angle in degrees, a distance in "
                "millimetres and a quality. Correct it or remove it."
            )
    promised = sum(int(count) for count in re.findall(r"#COUNT=(\d{1,9})", text))
    if not points or len(points) < promised:
        raise InputError(
            f"It holds {len(points)} points, and its header counts {promised}. "
            "It may be cut short: save the scan again."
        )
    angle_deg, distance_mm = np.array(points).T
    return Scan(angle_deg % 360, distance_mm / 1000)


def _read(path: Path) -> Scan:
    text = decode(path.read_bytes()).text
    if text.lstrip().upper().startswith("#RPLIDAR"):
        return _rplidar(text)
    records = read_table(path, _COLUMNS)
    for bad in records.bad_rows[:1]:
        raise InputError(f"Row {bad.row}: {bad.cause}. Correct it or remove it.")
    return Scan(records["angle_deg"] % 360, np.nan_to_num(records["distance_m"]))


def read_scan(path: Path, name: str) -> Scan:
    """`name` says in messages which scan it is."""
    if path.stat().st_size > MAX_SCAN_BYTES:
        raise LimitError(f"The {name} scan is over {MAX_SCAN_BYTES >> 20} MiB. Send a few turns.")
    try:
        return _read(path)
    except InputError as error:
        raise InputError(f"The {name} scan cannot be read. {error}", code=error.code) from None
