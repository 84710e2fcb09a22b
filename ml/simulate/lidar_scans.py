"""A simulated chamber test of a 16-beam LiDAR in a room, as a zip of PCD files and their log.

The device is that of `ml.simulate.lidar`. As its receiver saturates, it also loses returns, and
reports ghosts when the field is horizontal.
"""

import io
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
from pypcd4 import Encoding, PointCloud

from ml.csv_export import csv_bytes
from ml.readers.lidar import Frame
from ml.records.types import Floats
from ml.simulate.lidar import Device

FREQUENCIES_GHZ = (1.2, 1.4, 1.55, 1.7, 1.9, 2.15, 2.4)
FIELDS_V_PER_M = (3, 10, 20, 30)
_COUPLINGS = {"vertical": 3.5, "horizontal": 2.5}
_WALLS_M = np.array([[-4, -3, -1.2], [6, 3.5, 1.8]])
_PILLAR_DEG, _PILLAR_M = (20, 32), 2.0
_NOISE_M = 0.006
_COLUMNS, _RINGS_DEG = 450, np.arange(-15, 16, 2.0)


def room_turn(rng: np.random.Generator) -> Frame:
    """An undisturbed turn, in firing order. No two turns sample the same azimuths."""
    columns_deg = (np.arange(_COLUMNS) + rng.random()) * 360 / _COLUMNS - 180
    return scan_room(columns_deg.repeat(len(_RINGS_DEG)), np.tile(_RINGS_DEG, _COLUMNS), rng)


def scan_room(
    azimuth: Floats, elevation: Floats, rng: np.random.Generator, flicker: float = 0.01
) -> Frame:
    beams = Frame(azimuth, elevation, np.ones(len(azimuth))).xyz
    range_m = (np.abs(np.where(beams > 0, *_WALLS_M[::-1])) / np.abs(beams).clip(1e-9)).min(1)
    range_m[(azimuth > _PILLAR_DEG[0]) & (azimuth < _PILLAR_DEG[1])] = _PILLAR_M
    range_m += rng.normal(0, _NOISE_M, len(range_m))
    return Frame(azimuth, elevation, range_m)[rng.random(len(range_m)) >= flicker]


def disturb(
    frame: Frame,
    rng: np.random.Generator,
    bias_m: Floats | float = 0,
    lost: float = 0,
    ghosts: float = 0,
) -> Frame:
    """A ghost takes the place of a return, at 30 to 70% of its range."""
    chance, range_m = rng.random(len(frame)), frame.range_m + bias_m
    range_m = np.where(chance < ghosts, range_m * rng.uniform(0.3, 0.7, len(frame)), range_m)
    return Frame(frame.azimuth, frame.elevation, range_m, frame.time_s)[chance < 1 - lost]


def pcd_bytes(frames: list[Frame]) -> bytes:
    cloud, file = np.concatenate([frame.xyz for frame in frames]), io.BytesIO()
    PointCloud.from_xyz_points(cloud.astype(np.float32)).save(file, Encoding.BINARY)
    return file.getvalue()


def _exposed(rng: np.random.Generator, frequency_ghz: float, field: float, pol: str) -> Frame:
    frame = room_turn(rng)
    inputs = np.broadcast_arrays(
        frame.range_m, frame.azimuth, frequency_ghz, field * _COUPLINGS[pol]
    )
    bias_m = Device().error_m(np.column_stack(inputs)) - 0.006
    overload = max(float(bias_m.max()) - 0.04, 0)
    return disturb(frame, rng, bias_m, 8 * overload, overload * (pol == "horizontal"))


def write_scan_campaign(path: Path, seed: int = 0) -> int:
    """Returns the number of steps."""
    rng = np.random.default_rng(seed)
    rows: list[tuple[str, float | str, float, str]] = [("quiet.pcd", "", 0, "")]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr("quiet.pcd", pcd_bytes([room_turn(rng) for _ in range(4)]))
        for pol, frequency, field in product(_COUPLINGS, FREQUENCIES_GHZ, FIELDS_V_PER_M):
            rows.append((f"{pol}/{frequency}GHz-{field}Vpm.pcd", frequency, field, pol))
            turns = [_exposed(rng, frequency, field, pol) for _ in range(2)]
            zipped.writestr(rows[-1][0], pcd_bytes(turns))
        header = "file", "frequency_ghz", "field_v_per_m", "polarisation", "Device"
        zipped.writestr("log.csv", csv_bytes(header, [(*row, "simulated") for row in rows]))
    return len(rows) - 1
