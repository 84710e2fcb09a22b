"""A simulated LiDAR immunity campaign. The physics is invented, and describes no real device.

The field couples in through resonances of the housing, more from some sides than from others.
The receiver rectifies it, so the range error grows with its square until the receiver saturates.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.csv_export import write_csv
from ml.records.types import Floats

HEADER = ("exposure", "distance_m", "angle_deg", "frequency_ghz", "field_v_per_m", "error_m")
FREQUENCIES_GHZ = np.linspace(1.2, 2.5, 27)
FIELDS_V_PER_M = np.linspace(25, 200, 8)
_GLITCH_SHARE = 0.003


@dataclass(frozen=True)
class Device:
    resonances_ghz: tuple[float, ...] = (1.55, 2.15)
    half_widths_ghz: tuple[float, ...] = (0.09, 0.14)
    couplings: tuple[float, ...] = (1.0, 0.6)
    weakest_side_deg: float = 40.0
    knee_v_per_m: float = 90.0
    saturation_m: float = 0.17

    def error_m(self, inputs: Floats) -> Floats:
        """The noiseless size of the error for (n, 4) distance, angle, frequency and field."""
        distance_m, angle_deg, frequency_ghz, field_v_per_m = inputs.T
        detuning = (frequency_ghz[:, None] - self.resonances_ghz) / self.half_widths_ghz
        coupling = np.sqrt(0.02 + (np.square(self.couplings) / (1 + detuning**2)).sum(1))
        off_axis = np.radians(angle_deg - self.weakest_side_deg)
        pattern = 0.7 + 0.22 * np.cos(off_axis) + 0.08 * np.cos(2 * off_axis)
        drive = (field_v_per_m * coupling * pattern / self.knee_v_per_m) ** 2
        return 0.006 + 5e-5 * distance_m + self.saturation_m * drive / (1 + drive)


def simulate_records(
    count: int, seed: int = 0, *, between: bool = False, device: Device | None = None
) -> Floats:
    """(count, 6) rows under HEADER, in the order that a lab would record them.

    The exposures are the paper's 27 frequencies by 8 fields or, with `between`, as many at random
    settings inside that range. 0.3% of the records are glitches of up to 3 m.
    """
    rng = np.random.default_rng(seed)
    settings = np.stack(np.meshgrid(FREQUENCIES_GHZ, FIELDS_V_PER_M, indexing="ij"), -1)
    settings = settings.reshape(-1, 2)
    if between:
        settings = rng.uniform(settings[0], settings[-1], settings.shape)
    exposure = np.linspace(0, len(settings), count, endpoint=False).astype(int)
    scene = rng.uniform([1, 0], [150, 360], (count, 2)).round(2)
    inputs = np.column_stack([scene, settings.round(3)[exposure]])
    size_m = (device or Device()).error_m(inputs)
    size_m += rng.normal(0, 0.0007 + 0.012 * size_m)
    size_m = np.where(rng.random(count) < _GLITCH_SHARE, rng.uniform(0.2, 3, count), size_m)
    return np.column_stack([exposure, inputs, (size_m * rng.choice([-1, 1], count)).round(4)])


def write_campaign(path: Path, count: int, seed: int = 0, *, between: bool = False) -> None:
    records = simulate_records(count, seed, between=between)
    write_csv(path, HEADER, ([int(row[0]), *row[1:].tolist()] for row in records))
