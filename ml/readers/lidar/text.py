"""Scans as text: what RPLIDAR's tools print, and tables in polar or Cartesian form."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from ml.errors import InputError
from ml.readers.lidar.frames import Floats, Frame, Playback, spherical, split_frames, wrapped
from ml.readers.span import Span, in_memory
from ml.readers.table import Column, Records
from ml.readers.table.grid import check_size
from ml.readers.table.records import open_table, read_records
from ml.readers.table.units import convert
from ml.readers.text import decode, decode_start

_NO_RETURN = dict.fromkeys(("inf", "-inf", "infinity", "-infinity"), 0.0)


def _column(meaning: str, unit: str | None, *aliases: str) -> Column:
    return Column(meaning, aliases, unit, required=False, blank_ok=True, named_values=_NO_RETURN)


_CARTESIAN = [
    replace(_column(f"{axis}_m", "m", f"point {axis}", f"pos {axis}"), required=axis != "z")
    for axis in "xyz"
]
_ANGLE = Column(
    "angle_deg", ("angule", "azimuth", "az", "bearing", "theta", "yaw"), "deg", blank_ok=True
)
_POLAR = [
    _ANGLE,
    replace(_column("distance_m", "m", "range", "dist", "r"), required=True, needs_unit=True),
    _column("elevation_deg", "deg", "el", "elev", "vertical angle", "pitch"),
    _column("ring", None, "laser id", "laser", "channel", "beam"),
]
_ORDER = [
    replace(_column("time_s", "s", "t", "timestamp", "gps time"), any_unit=True),
    _column("frame", None, "frame id", "turn", "revolution", "scan", "scan id", "sweep"),
]
_NUMBER = r"(\d{1,9}(?:[.,]\d{1,20})?)"
_RPLIDAR_LINE = re.compile(
    rf"(?:S?\s*theta:\s*)?{_NUMBER}\s+(?:Dist:\s*)?{_NUMBER}(?:\s+[Q:\s\d]+)?"
)
_IS_RPLIDAR = re.compile(r"^\W*#RPLIDAR|theta:\s*[\d.,]+\s+Dist:", re.IGNORECASE)
_RINGS_PER_RADIAN = 30
_HEAD_BYTES = 1 << 14


def _polar(azimuth: Floats, elevation: Floats, range_m: Floats) -> tuple[Floats, Floats, Floats]:
    return wrapped(azimuth), np.where(abs(elevation) <= 90, elevation, np.nan), range_m


def _rplidar(text: str) -> tuple[Floats, Floats, Floats]:
    """The dump of `frame_grabber`, or what `ultra_simple` prints between its messages."""
    points, is_dump = [], "theta:" not in text
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if found := _RPLIDAR_LINE.fullmatch(line):
            points.append([float(value.replace(",", ".")) for value in found.groups()])
        elif is_dump and line and not line.startswith("#"):
            raise InputError(
                f"Line {number}, {line[:40]!r}, is not an angle in degrees, a distance in "
                "millimetres and a quality. Correct it or remove it."
            )
    promised = sum(int(count) for count in re.findall(r"#COUNT=(\d{1,9})", text))
    if len(points) < promised:
        raise InputError(
            f"It holds {len(points)} points, and its header counts {promised}. "
            "It may be cut short: save the scan again."
        )
    angle_deg, distance_mm = np.reshape(points, (-1, 2)).T
    return _polar(angle_deg, 0 * angle_deg, distance_mm / 1000)


def _angles_deg(records: Records, playback: Playback) -> tuple[Floats, Floats]:
    """An angle with no unit shows it by its size, since a LiDAR sweeps more than 7 degrees."""
    azimuth, found = records["angle_deg"], records.values
    elevation = found.get("elevation_deg", np.zeros_like(azimuth))
    largest, scale = np.abs(azimuth).max(where=np.isfinite(azimuth), initial=0), 1.0
    if "angle_deg" in records.assumed and not 2.01 * np.pi < largest <= 720:
        unit, scale = (
            ("hundredths of a degree", 0.01) if largest > 720 else ("radians", 180 / np.pi)
        )
        playback.notes.add(f"{records.headers['angle_deg']!r} states no unit, and is in {unit}.")
    if "elevation_deg" in records.assumed and (scale > 1 or (np.abs(elevation) > 90).any()):
        elevation = elevation * scale
    if (
        "ring" in found and "elevation_deg" not in found
    ):  # any elevations will do that keep the rings apart
        elevation = np.degrees(np.arctan(found["ring"] / _RINGS_PER_RADIAN))
    return azimuth * scale, elevation


def _columns(span: Span) -> Records:
    table = open_table(span, [*_CARTESIAN, *_POLAR])

    def has(column: Column) -> bool:
        return any(column.unit_in(header) is not None for header in table.headers.values())

    is_cartesian = all(map(has, _CARTESIAN[: 2 + has(_ANGLE)]))
    records = read_records(table, _CARTESIAN if is_cartesian else _POLAR, {})
    for bad in records.bad_rows[:1]:
        raise InputError(f"Row {bad.row}: {bad.cause}. Correct it or remove it.")
    order = read_records(table, _ORDER, {})
    for name in filter(lambda name: np.isfinite(order[name]).all(), order.values):
        records.values[name], records.headers[name] = order[name], order.headers[name]
        records.units[name] = order.units[name]
    return records


def _plain_columns(span: Span) -> Records | None:
    """Several times as fast, for a long CSV that holds nothing but a header and numbers."""
    if span.size < 4 * _HEAD_BYTES:
        return None
    with suppress(InputError, pl.exceptions.PolarsError):
        records = _columns(in_memory(span.read(0, _HEAD_BYTES).rpartition(b"\n")[0]))
        floats = dict.fromkeys(records.headers.values(), pl.Float64)
        cells = pl.read_csv(span.read(0, span.size), schema_overrides=floats, infer_schema=False)
        for column in (c for c in (*_CARTESIAN, *_POLAR, *_ORDER) if c.meaning in records):
            values, unit = cells[records.headers[column.meaning]], records.units[column.meaning]
            if values.null_count():
                return None
            records.values[column.meaning] = values.to_numpy()
            if column.unit and unit and column.accepts(unit):
                records.values[column.meaning] = convert(values.to_numpy(), unit, column.unit)
        return records
    return None


def read_text(span: Span, playback: Playback) -> Iterator[Frame]:
    check_size(size=span.size)
    if _IS_RPLIDAR.search(decode_start(span).text):
        return split_frames(_rplidar(decode(span.read(0, span.size)).text), playback)
    try:
        records = _plain_columns(span) or _columns(span)
    except InputError as error:
        if error.code == "no_rows":
            return iter(())
        raise InputError(
            f"It is no pcap, ROS bag, PCD or LAS, so it must be a table. {error}"
        ) from None
    found = records.values
    if "x_m" in found:
        polar = spherical(found["x_m"], found["y_m"], found.get("z_m", np.zeros_like(found["x_m"])))
    else:
        polar = _polar(*_angles_deg(records, playback), found["distance_m"])
    return split_frames(polar, playback, found.get("time_s"), found.get("frame"))
