"""What a user may set when training a LiDAR model."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from ml.records.lidar.effects import PAPER_EDGES_M
from ml.records.settings import StackSettings

ARCHITECTURES = ("smooth", "stacking")  # the first wins a tie

Edge = Annotated[float, Field(gt=0, le=1000)]


class LidarSettings(StackSettings):
    edges_m: tuple[Edge, Edge, Edge] | Literal["kmeans"] = PAPER_EDGES_M
    boosters_learn: Literal["error", "class"] = "error"
    fold_by: Literal["row", "exposure"] = "row"
    score_unseen_exposures: bool = True
    networks: int = Field(3, ge=1, le=10)
    steps: int | None = Field(None, ge=100, le=200_000)  # per network; None follows the row count

    @property
    def learns_error(self) -> bool:
        return self.boosters_learn == "error"

    @property
    def folds_by_exposure(self) -> bool:
        return self.fold_by == "exposure"

    @field_validator("edges_m")
    @classmethod
    def _rising(cls, edges_m: tuple[float, ...] | str) -> tuple[float, ...] | str:
        if not isinstance(edges_m, str) and sorted(set(edges_m)) != list(edges_m):
            raise ValueError("the three edges must rise, such as [0.03, 0.06, 0.09]")
        return edges_m
