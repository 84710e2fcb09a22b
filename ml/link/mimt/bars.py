"""Visualised performance parameters (VPP): telemetry as the heights of three bars."""

from collections.abc import Sequence
from math import copysign, log10
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ml.link.types import Telemetry

Reading = Literal["agc", "snr_db", "ber"]

READINGS: tuple[Reading, ...] = get_args(Reading)
_BER_FLOOR = 1e-5
_TOLERANCE = 0.25  # of a reading's span in training


def _value(telemetry: Telemetry, name: str, ber_floor: float) -> float:
    value: float | None = getattr(telemetry, name)
    if value is None:
        return np.nan
    return log10(max(value, ber_floor)) if name.endswith("ber") else value


class Bar(BaseModel):
    """How one reading becomes a height in [0, 1]. A BER is held as its logarithm throughout."""

    reading: Reading
    own_baseline: bool  # whether a height starts at the row's baseline, or else at `quiet`
    quiet: float
    extreme: float
    known: dict[str, tuple[float, float]]  # each field that is needed, and the range it may have
    ber_floor: float = _BER_FLOOR

    @classmethod
    def fit(
        cls,
        reading: Reading,
        telemetry: Sequence[Telemetry],
        margin_db: NDArray[np.float64],
        own_baseline: bool,
    ) -> Self | None:
        """None where most rows lack the reading. A clean row's margin is infinite."""
        columns = {
            name: np.array([_value(row, name, _BER_FLOOR) for row in telemetry])
            for name in (reading, f"baseline_{reading}")
        }
        columns = {name: v for name, v in columns.items() if np.isfinite(v).mean() > 0.5}
        if reading not in columns:
            return None
        present = np.isfinite(columns[reading])
        values = columns[reading][present]
        low, high = np.quantile(values, (0.002, 0.998))
        rises = reading == "ber"
        if reading == "agc":  # which way it moves depends on the radio
            worst_first = values[np.argsort(margin_db[present])]
            rises = worst_first[: (len(values) + 1) // 2].mean() >= values.mean()
        slack = _TOLERANCE * max(high - low, 0.1 * abs(high), 1e-3)
        known = {name: (np.nanmin(v) - slack, np.nanmax(v) + slack) for name, v in columns.items()}
        quiet, extreme = (low, high) if rises else (high, low)
        own_baseline &= f"baseline_{reading}" in known
        return cls(
            reading=reading, own_baseline=own_baseline, quiet=quiet, extreme=extreme, known=known
        )

    def height(self, telemetry: Telemetry) -> float:
        """(reading - baseline) / (extreme - baseline), clipped: the paper's formula 2, unfolded."""
        name = f"baseline_{self.reading}"
        baseline = _value(telemetry, name, self.ber_floor) if self.own_baseline else self.quiet
        way = copysign(1, self.extreme - self.quiet)
        moved = way * (_value(telemetry, self.reading, self.ber_floor) - baseline)
        return min(max(moved / max(way * (self.extreme - baseline), 1e-9), 0.0), 1.0)

    def out_of_range(self, telemetry: Telemetry) -> list[str]:
        """The fields that lie far outside what the model was trained on."""
        return [
            name
            for name, (low, high) in self.known.items()
            if not low <= _value(telemetry, name, self.ber_floor) <= high
        ]
