"""What a user may set when training the stack."""

from typing import Literal

from pydantic import Field

from ml.settings import TrainingSettings


class StackSettings(TrainingSettings):
    remove_outliers: bool = True
    smote: bool = True
    grid_search: bool = False
    folds: int = Field(3, ge=2, le=10)
    meta_learner: Literal["knn", "decision_tree"] = "knn"

    @property
    def learns_error(self) -> bool:
        return False

    @property
    def folds_by_exposure(self) -> bool:
        return False
