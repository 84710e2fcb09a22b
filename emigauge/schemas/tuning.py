from typing import Any

from pydantic import Field

from emigauge.schemas.common import Id, Input, Schema, example
from emigauge.schemas.models import NewVersion


class Search(Input):
    model_config = example(dataset_id="DATASET_ID", trials=20, minutes=30)

    dataset_id: Id
    """A link dataset."""
    trials: int = Field(20, ge=1, le=500)
    """How many settings to try at most. Each is one training."""
    minutes: float | None = Field(None, gt=0, le=7 * 24 * 60)
    """How long to search at most. The first trial and the final training always run to the end."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the split, the initial weights and the suggestions."""
    settings: dict[str, Any] = {}
    """MIMT-CNN's settings for the first trial. Those that are not searched hold for all."""


class Trial(Schema):
    settings: dict[str, Any]
    """The ten hyperparameters."""
    accuracy: float | None
    """On the validation runs, from 0 to 1."""
    rmse_db: float | None
    """Of the margin on the validation runs, in dB."""
    objective: float | None
    """`rmse_db` over `accuracy`. Null where training diverged, or gave too few margins."""


class Tuned(NewVersion):
    """The result of a search: a version trained with the best settings found."""

    settings: dict[str, Any]
    """Those settings, in full."""
    trials: list[Trial]
    """In the order they ran."""
