"""Point cloud files: PCD, and LAS with its compressed form, LAZ."""

from collections.abc import Iterator

import laspy
import numpy as np
from pypcd4 import PointCloud

from ml.errors import InputError, LimitError
from ml.readers.lidar.frames import Frame, Playback, spherical, split_frames
from ml.readers.span import Span

MAX_CLOUD_BYTES = 256 << 20


def _check(size_bytes: int, promised: int = 0, found: int = 0) -> None:
    if size_bytes > MAX_CLOUD_BYTES:
        raise LimitError(
            f"A point cloud takes over {MAX_CLOUD_BYTES >> 20} MiB. Save a file for each step, "
            "or record a pcap or a ROS bag."
        )
    if found < promised:
        raise InputError(f"It holds {found:,} of its {promised:,} points. Save it again.")


def read_pcd(span: Span, playback: Playback) -> Iterator[Frame]:
    _check(span.size)
    cloud = PointCloud.from_fileobj(span.file())
    points = np.atleast_1d(cloud.pc_data)
    _check(points.nbytes, cloud.metadata.points, len(points))
    origin = cloud.metadata.viewpoint[:3]
    xyz = (points[axis] - at for axis, at in zip("xyz", origin, strict=True))
    return split_frames(spherical(*xyz), playback)


def read_las(span: Span, playback: Playback) -> Iterator[Frame]:
    with laspy.open(span.file()) as reader:
        _check(reader.header.point_count * reader.header.point_format.size)
        points = reader.read_points(-1)
        _check(0, reader.header.point_count, len(points))
    has_times = "gps_time" in points.point_format.dimension_names and points["gps_time"].any()
    time_s = np.array(points["gps_time"]) if has_times else None
    return split_frames(spherical(*(np.array(points[axis]) for axis in "xyz")), playback, time_s)
