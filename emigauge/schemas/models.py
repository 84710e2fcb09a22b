from datetime import datetime
from typing import Any

from pydantic import Field

from emigauge.schemas.common import Id, Input, Kind, Paging, Schema, Text, example


class Training(Input):
    model_config = example(dataset_id="DATASET_ID")

    dataset_id: Id
    architecture: Text | None = None
    """`fusion`, `mimt-cnn` or `packet` for link data, `smooth` or `stacking` for LiDAR data,
    `stacking` for a table. By default a link that sends packets gets `packet`, any other link
    `fusion`, and LiDAR data whichever validates better."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the split and the initial weights."""
    settings: dict[str, Any] = {}
    """The architecture's own settings."""


class NewVersion(Schema):
    """The result of a job that makes a version."""

    model: str
    version: int
    architecture: str
    aliases: list[str]
    metrics: dict[str, Any]
    """Measured on rows that were kept out of training."""
    shortfall: str | None = None
    """Why it can receive an alias only by `force`, if that is so."""


class ModelVersion(Schema):
    id: str
    model: str
    version: int
    kind: Kind
    architecture: str
    aliases: list[str] = []
    dataset_id: str | None
    """Null where it was trained elsewhere."""
    seed: int | None
    settings: dict[str, Any]
    split: dict[str, Any]
    """How rows were kept out of training."""
    preprocessing: dict[str, Any]
    """What is done to an input before the model sees it."""
    metrics: dict[str, Any]
    """Measured on rows that were kept out of training."""
    beats_constant: bool
    """Whether it does better there than always giving the same answer. With one class, there is no
    such answer to beat."""
    shortfall: str | None = None
    """Why it can receive an alias only by `force`, if that is so."""
    files: list[str] = []
    """Its weights, and its report's figures."""
    created_at: datetime


class Model(Schema):
    name: str
    kind: Kind
    versions: list[int]
    """The numbers of its versions."""
    aliases: dict[str, int]
    rollbacks: dict[str, int] = {}
    """The version that a rollback would move each alias to."""
    created_at: datetime


class ModelFilter(Input):
    kind: Kind | None = None
    limit: int = Field(50, ge=1, le=1000)
    """How many items a page holds at most."""
    cursor: Text | None = None
    """The `next_cursor` of the page before."""


class VersionFilter(Paging):
    architecture: Text | None = None
    dataset_id: Id | None = None
