from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from emigauge.schemas.common import Id, Input, ModelReference, Schema, example
from emigauge.schemas.names import PRODUCTION

ALIAS_PATTERN = r"^[A-Za-z][A-Za-z0-9._-]{0,63}$"


class NewEvaluation(Input):
    model_config = example(dataset_id="DATASET_ID", models=["starter", "bench"])

    dataset_id: Id
    models: list[ModelReference] = Field(min_length=1, max_length=8)
    """One version to evaluate, or several to compare on the same rows."""


class Score(Schema):
    model: str
    version: int
    trained_on_it: bool
    """Whether this is the dataset that it learned from, which flatters it."""
    metrics: dict[str, Any]
    """`critical_missed` counts the lock losses, or severe effects, that it did not flag."""


class Evaluation(Schema):
    """The result of an evaluation job."""

    dataset_id: str
    scores: list[Score]
    """In the order that the versions were named."""


class _Move(Input):
    alias: str = Field(PRODUCTION, pattern=ALIAS_PATTERN)
    from_version: int | None = Field(None, ge=0)
    """The version that you saw the alias on, or 0 for none. If it is elsewhere by now, the move is
    refused as `alias_moved`."""


class Rollback(_Move):
    to_version: int | None = Field(None, ge=1)
    """Where you expect it to go, from the model's `rollbacks`. Any other move is refused."""


class NewPromotion(_Move):
    model_config = example(version=2)

    version: int = Field(ge=1, lt=10**9)
    dataset_id: Id | None = None
    """What to compare on: best a dataset that neither version learned from. By default the
    candidate must hold up on the training datasets of both."""
    force: bool = False
    """Move the alias without comparing."""


class Promotion(Schema):
    """One move of an alias. It is also the result of a promotion job."""

    id: str
    model: str
    alias: str
    action: Literal["first", "promoted", "forced", "rolled_back"]
    """How the alias came to move."""
    from_version: int | None
    """Null where the alias is new."""
    to_version: int
    """The version that has the alias afterwards."""
    actor: str
    """The name of the key that asked for it."""
    comparisons: list[Evaluation]
    """The current version first, then the candidate."""
    created_at: datetime
