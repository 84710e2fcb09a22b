"""Frames of a LiDAR in each format that one is recorded in. A writer returns the file's bytes."""

import io
import struct
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import dpkt
import laspy
import numpy as np
import polars as pl
from pypcd4 import Encoding, PointCloud
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ml.csv_export import csv_bytes
from ml.family import ReadOptions, family, files_in, no_progress
from ml.readers.lidar.frames import Frame, spherical, wrapped
from ml.records.lidar.immunity import LIMITS, judge, load_test
from ml.records.lidar.reference import joined
from ml.simulate.lidar_scans import scan_room

EPOCH_S, PERIOD_S = 1_700_000_000, 0.1
HEADER = "file", "frequency_ghz", "field_v_per_m"
_VLP_16_DEG = np.array([-15, 1, -13, 3, -11, 5, -9, 7, -7, 9, -5, 11, -3, 13, -1, 15.0])


def with_cluster(frame, rng, offset_m, spread_m=None):
    """With 2% more returns, `offset_m` in front of a surface.

    They form a ball, or with no `spread_m` a copy of that part of the surface.
    """
    count, is_behind = len(frame) // 50, frame.range_m > offset_m + 0.3
    aim = frame[[rng.choice(np.flatnonzero(is_behind))]]
    if spread_m:
        points = aim.xyz * (1 - offset_m / aim.range_m) + rng.normal(0, spread_m, (count, 3))
        return joined([frame, Frame(*spherical(*points.T))])
    some = frame[is_behind]
    off_deg = np.hypot(wrapped(some.azimuth - aim.azimuth), some.elevation - aim.elevation)
    some = some[np.argsort(off_deg)[:count]]
    return joined([frame, Frame(some.azimuth, some.elevation, some.range_m - offset_m)])


def _stamps(frames):
    return [n * PERIOD_S if np.isnan(f.time_s) else f.time_s for n, f in enumerate(frames)]


def _xyz(frames):
    return np.concatenate([frame.xyz for frame in frames]).astype(np.float32)


def _times(frames):
    spread = (t + np.arange(len(f)) / len(f) * PERIOD_S for t, f in zip(_stamps(frames), frames))  # noqa: B905
    return np.concatenate(list(spread))


def pcd(frames, encoding=Encoding.BINARY):
    PointCloud.from_xyz_points(_xyz(frames)).save(file := io.BytesIO(), encoding)
    return file.getvalue()


def las(frames, compress=False):
    cloud = laspy.create(point_format=1)
    cloud.header.scales = np.full(3, 0.001)
    cloud.x, cloud.y, cloud.z = _xyz(frames).T.astype(float)
    cloud.gps_time = 3e8 + _times(frames)
    cloud.write(file := io.BytesIO(), do_compress=compress)
    return file.getvalue()


def xyz_csv(frames, timed=False):
    table = pl.DataFrame(_xyz(frames), schema=["X", "Y", "Z"])
    table = table.with_columns(time_s=_times(frames)) if timed else table
    return table.write_csv(float_precision=5).encode()


def polar_csv(frames):
    columns = {
        "azimuth": np.concatenate([np.rint(f.azimuth % 360 * 100) for f in frames]).astype(int),
        "Elevation (deg)": np.concatenate([f.elevation for f in frames]),
        "Range (mm)": np.concatenate([1000 * f.range_m for f in frames]),
    }
    return pl.DataFrame(columns).write_csv(float_precision=2).encode()


def bag(frames, suffix=".bag", laser_scan=False, topics=("/points",)):
    """A LaserScan needs frames with a range at every half degree, 0 for none."""
    store = get_typestore(Stores.ROS1_NOETIC if suffix == ".bag" else Stores.LATEST)
    types, name = store.types, f"sensor_msgs/msg/{'LaserScan' if laser_scan else 'PointCloud2'}"

    def message(frame, stamp_ns):
        stamp = types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
        header = types["std_msgs/msg/Header"](*[0] * (suffix == ".bag"), stamp, "lidar")
        if laser_scan:
            angles = -np.pi, np.pi, np.radians(0.5)
            ranges = np.where(frame.range_m > 0, frame.range_m, np.inf).astype(np.float32)
            return types[name](header, *angles, 0, PERIOD_S, 0.1, 40, ranges, ranges[:0])
        fields = [types["sensor_msgs/msg/PointField"](a, 4 * n, 7, 1) for n, a in enumerate("xyz")]
        data = np.pad(_xyz([frame]), ((0, 0), (0, 1))).view(np.uint8).ravel()
        return types[name](header, 1, len(frame), fields, False, 16, len(data), data, True)

    with tempfile.TemporaryDirectory() as folder:
        if suffix == ".bag":
            writer, pack = rosbag1.Writer(Path(folder, "a.bag")), store.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if suffix == ".mcap" else "SQLITE3"]
            writer = rosbag2.Writer(Path(folder, "a"), version=9, storage_plugin=plugin)
            pack = store.serialize_cdr
        with writer:
            connections = [writer.add_connection(topic, name, typestore=store) for topic in topics]
            for frame, time_s in zip(frames, _stamps(frames), strict=True):
                stamp_ns = EPOCH_S * 10**9 + round(time_s * 1e9)
                for connection in connections:
                    writer.write(connection, stamp_ns, pack(message(frame, stamp_ns), name))
        return next(Path(folder).rglob(f"*{suffix}")).read_bytes()


WRITERS = {
    "pcd": pcd,
    "ascii.pcd": partial(pcd, encoding=Encoding.ASCII),
    "compressed.pcd": partial(pcd, encoding=Encoding.BINARY_COMPRESSED),
    "las": las,
    "laz": partial(las, compress=True),
    "xyz.csv": xyz_csv,
    "timed.csv": partial(xyz_csv, timed=True),
    "polar.csv": polar_csv,
    "bag": bag,
    "mcap": partial(bag, suffix=".mcap"),
    "db3": partial(bag, suffix=".db3"),
}


def vlp16_packets(turns, rng, model=b"\x22"):
    """A VLP-16 in the simulator's room at 10 turns a second, 75 packets to a turn."""
    blocks_deg = np.arange(round(turns * 75) * 12) * 0.4 % 360
    azimuth = (180 - (blocks_deg[:, None] + np.arange(32) // 16 * 0.2).ravel()) % 360 - 180
    frame = scan_room(azimuth, np.tile(_VLP_16_DEG, 2 * len(blocks_deg)), rng, flicker=0)
    block = [("flag", "<u2"), ("azimuth", "<u2"), ("beams", "<u2,u1", 32)]
    blocks = np.zeros(len(blocks_deg), block)
    blocks["flag"], blocks["azimuth"] = 0xEEFF, np.rint(blocks_deg * 100)
    blocks["beams"]["f0"] = frame.range_m.reshape(-1, 32) / 0.002
    return [
        twelve.tobytes() + struct.pack("<I", 1327 * n) + b"\x37" + model
        for n, twelve in enumerate(blocks.reshape(-1, 12))
    ]


def pcap(packets, writer=dpkt.pcap.Writer, packet_s=PERIOD_S / 75):
    """None is a packet that was never sent."""
    capture = writer(file := io.BytesIO())
    for number, data in enumerate(packets):
        if data:
            capture.writepkt(bytes(42) + data, EPOCH_S + number * packet_s)
    return file.getvalue()


def write_campaign(path, rows, files, header=HEADER):
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("log.csv", csv_bytes(header, rows))
        for name, content in files.items():
            zipped.writestr(name, content)
    return path


def import_campaign(folder, rows, files, header=HEADER):
    """What the import found, and the dataset's files."""
    upload = write_campaign(folder / "campaign.zip", rows, files, header)
    into = Path(tempfile.mkdtemp(dir=folder))
    return family("lidar").read(upload, ReadOptions(), into, no_progress), files_in(into)


def measure_files(folder, quiet, exposed):
    """The steps of a campaign with these recordings, each at a frequency of its own."""
    files = {f"scans/{n}.dat": content for n, content in enumerate([*quiet, *exposed])}
    rows = [(name, n + 1, 10 * (n >= len(quiet))) for n, name in enumerate(files)]
    report, dataset = import_campaign(folder, rows, files)
    assert not report.bad_rows, report.bad_rows
    return judge(load_test(dataset), LIMITS, None)["steps"]
