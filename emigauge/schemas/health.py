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


class Storage(Schema):
    """The disk of the data folder. PostgreSQL's and a bucket's are not seen."""

    free_bytes: int
    """As the system reports it, in bytes."""
    reserve_bytes: int
    """How many bytes of that only live links may use."""
    left_bytes: int
    """How many bytes are left until other writes are refused."""
    lasts_s: int | None
    """How many seconds that is at the last hour's rate. Null unless the disk is filling."""
