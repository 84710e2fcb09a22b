from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from emigauge.schemas.common import Paging, Schema, Text

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobSummary(Schema):
    id: str
    kind: str
    """What the job does, such as `model.train`."""
    state: JobState = Field(examples=["succeeded"])
    progress: float = Field(examples=[1])
    """From 0 to 1."""
    stage: str = Field(examples=[""])
    """What it is doing now."""
    error: str | None = Field(examples=[None])
    """Why it failed, and what to do about it."""
    error_code: str | None = Field(examples=[None])
    """Stable, for programs to branch on."""
    error_field: str | None = Field(default=None, examples=[None])
    """The option to change, where the error is about one."""
    attempt: int = Field(examples=[1])
    """How often a worker has started it."""
    created_at: datetime
    started_at: datetime | None
    """When a worker took it."""
    finished_at: datetime | None
    """When it ended."""

    @property
    def is_finished(self) -> bool:
        return self.state not in ("queued", "running")


class Job(JobSummary):
    params: dict[str, Any] = Field(examples=[{}])
    """What it was asked to do."""
    result: dict[str, Any] | None
    """Set once it has succeeded. The route that starts the job says what it holds."""
    curves: dict[str, list[float | None]] = Field(examples=[{}])
    """Series that grow as it runs, such as the loss per epoch."""
    files: list[str] = Field(examples=[[]])
    """Results to download from `/v1/jobs/{id}/files/{name}`."""


class JobFilter(Paging):
    kind: Text | None = None
    """Only jobs of this kind, such as `model.train`."""
    state: JobState | None = None
    """Only jobs in this state."""
