from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from emigauge.schemas.assessments import Threat
from emigauge.schemas.common import Kind, Paging, Schema, Text

_BlankIsNull = BeforeValidator(lambda value: value or None)


class PredictionSummary(Schema):
    id: str
    created_at: datetime
    kind: Kind
    model: str
    version: int
    label: Annotated[str | None, _BlankIsNull]
    """The interference, the worst LiDAR effect, or a table's label."""
    threat: Annotated[Threat | None, _BlankIsNull]
    margin_db: float | None
    """How much stronger the interference may grow before lock is lost. In dB."""
    capture_id: str | None
    job_id: str | None
    """Null for a live request."""
    margin_is_lower_bound: Annotated[bool, BeforeValidator(bool)] = False
    """True at the top of what the model knows: the margin is at least `margin_db`."""
    filename: str | None = None
    """The name of the file that was sent."""


class Prediction(PredictionSummary):
    """Also holds every field of the answer as it was sent."""

    model_config = ConfigDict(extra="allow")

    inputs: dict[str, Any]
    """What the model was given."""
    files: list[str]
    """Inputs and results that are too large for this document."""


class PredictionFilter(Paging):
    kind: Kind | None = None
    model: Text | None = None
    """`name` for all of its versions, or `name@3` or `name@alias` for one."""
    label: Text | None = None
    """The interference, the worst LiDAR effect, or a table's label."""
    threat: Threat | None = None
