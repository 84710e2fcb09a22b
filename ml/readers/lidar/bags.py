"""ROS 1 bags, and the MCAP and SQLite files of ROS 2."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from ml import disk
from ml.errors import InputError
from ml.readers.lidar.frames import (
    NO_RETURNS,
    SILENCE_S,
    Frame,
    Playback,
    one_frame,
    spherical,
    with_overlap_apart,
    wrapped,
)
from ml.readers.lidar.velodyne import decode, new_decoder
from ml.readers.span import Span

_KINDS = ("PointCloud2", "CustomMsg", "VelodyneScan", "LaserScan")  # the fullest first
_SUFFIXES = {b"#": ".bag", b"\x89": ".mcap", b"S": ".db3"}
_FIELD_TYPES = (None, "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")  # of sensor_msgs/PointField


def _kind(connection: Any) -> str:
    return connection.msgtype.rpartition("/")[2]


def _choose(connections: Sequence[Any], topic: str) -> list[Any]:
    scans = [c for c in connections if _kind(c) in _KINDS]
    named = [c for c in scans if topic.strip("/") in ("", c.topic.strip("/"))]
    best = min(map(_kind, named), key=_KINDS.index, default="")
    chosen = [c for c in named if _kind(c) == best]
    if len({c.topic for c in chosen}) == 1 or not connections:
        return chosen
    if not scans:
        raise InputError(f"The bag has no topic of {', '.join(_KINDS)}. Record the LiDAR's topic.")
    topics = ", ".join(sorted({c.topic for c in scans})[:10])
    raise InputError(
        f"The bag's LiDAR topics are {topics}. Name one in the table's column `topic`."
    )


def _point_cloud(message: Any) -> Any:
    fields = {field.name: field for field in message.fields}
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    order = ">" if message.is_bigendian else "<"
    for field in (fields[name] for name in "xyz"):
        dtype = f"{order}{_FIELD_TYPES[field.datatype]}"
        yield np.ndarray(shape, dtype, message.data, field.offset, strides).ravel()


def _frame(kind: str, message: Any, time_s: float, decoder: Any) -> Frame:
    if kind == "LaserScan":
        range_m = message.ranges
        angle = np.degrees(message.angle_min + message.angle_increment * np.arange(len(range_m)))
        is_valid = (range_m >= message.range_min) & (range_m < (message.range_max or np.inf))
        return one_frame(wrapped(angle), 0 * angle, np.where(is_valid, range_m, 0), time_s)
    if kind == "PointCloud2" and len(message.data):
        return one_frame(*spherical(*_point_cloud(message)), time_s)
    if kind == "CustomMsg" and message.points:  # of Livox
        return one_frame(*spherical(*np.array([(p.x, p.y, p.z) for p in message.points]).T), time_s)
    if kind == "VelodyneScan" and message.packets:
        return decode(decoder, [(time_s, packet.data.tobytes()) for packet in message.packets])
    return replace(NO_RETURNS, time_s=time_s)


def read_bag(span: Span, playback: Playback) -> Iterator[Frame]:
    """Times are the recorder's, since a disturbed LiDAR's own clock cannot be trusted."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "recording").with_suffix(_SUFFIXES[span.read(0, 1)])
        with path.open("wb") as copy:
            disk.copy(span.file(), copy)
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            connections, decoder = _choose(bag.connections, playback.topic), new_decoder()
            if not any(connection.msgcount for connection in connections):
                return
            origin_s, time_s = playback.start(bag.start_time / 1e9), np.inf
            for connection, stamp_ns, raw in bag.messages(connections):
                message: Any = bag.deserialize(raw, connection.msgtype)
                time_s, stamp = stamp_ns / 1e9 - origin_s, message.header.stamp
                begun_s = stamp.sec + stamp.nanosec / 1e9 - origin_s
                spans_cut = np.ptp(playback.cuts_s.searchsorted([begun_s, time_s], "right"))
                if not (spans_cut and 0 < time_s - begun_s < SILENCE_S / 4):
                    yield from with_overlap_apart(
                        _frame(_kind(connection), message, time_s, decoder)
                    )
            if (end_s := bag.end_time / 1e9 - origin_s) > time_s + SILENCE_S:
                yield replace(NO_RETURNS, time_s=end_s)
