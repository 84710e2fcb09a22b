"""The card of a LiDAR model."""

from typing import Literal

from ml.card import Card
from ml.records.lidar.coverage import Coverage


class LidarCard(Card):
    architecture: Literal["smooth", "stacking"]
    edges_m: tuple[float, float, float]
    coverage: Coverage
