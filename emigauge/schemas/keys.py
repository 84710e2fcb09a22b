from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from emigauge.schemas.common import NAME_PATTERN, Input, Schema, example

Scope = Literal["read", "predict", "train", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


class NewApiKey(Input):
    model_config = example(name="ground-station-1", scopes=["read", "predict"])

    name: str = Field(pattern=NAME_PATTERN)
    scopes: list[Scope] = Field(min_length=1, max_length=4)
    """`read` fetches, `predict` asks models, `train` makes datasets and models, and
    `admin` does all."""


class ApiKey(Schema):
    id: str
    name: str
    scopes: list[Scope]
    """What it may do."""
    created_at: datetime
    revoked_at: datetime | None
    """Null while it works."""


class CreatedApiKey(ApiKey):
    key: str
    """Shown only this once: the service keeps its hash."""
