from typing import Literal

from emigauge.schemas.common import Schema


class Health(Schema):
    version: str
    """emigauge's release."""


class Readiness(Schema):
    ready: bool
    """Whether it can take requests."""
    parts: dict[str, Literal["up", "down"]]
    """`database`, `files`, `disk`, `broker`, `inference_workers` and `training_workers`. Live
    predictions go on without the last three, and jobs wait for them."""
