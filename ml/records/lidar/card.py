"""The card of a LiDAR model."""

from typing import Literal

from ml.card import Card
from ml.records.lidar.coverage import Coverage


class LidarCard(Card):
    architecture: Literal["smooth", "stacking"]
    edges_m: tuple[float, float, float]
    coverage: Coverage
    # For each of its frequencies, the weakest field that was measured to be slight or worse,
    # moderate or worse, and severe. Earlier models lack it.
    failed_v_per_m: list[list[float | None]] | None = None
