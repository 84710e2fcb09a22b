from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    String,
    Table,
    false,
)

from app.core.db.columns import Moment, created_column, id_column, metadata

jobs = Table(
    "jobs",
    metadata,
    id_column(),
    Column("kind", String, nullable=False),
    Column("queue", String, nullable=False),
    Column("state", String, nullable=False, default="queued"),
    Column("params", JSON, nullable=False),
    Column("progress", Float, nullable=False, default=0.0),
    Column("stage", String, nullable=False, default=""),
    Column("curves", JSON, nullable=False, default=dict),
    Column("result", JSON(none_as_null=True)),
    Column("error", String),
    Column("error_code", String),
    Column("error_field", String),
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    # A queued job is published again at this time. A running job's lease ends at it.
    Column("due_at", Moment, index=True),
    Column("not_before", Moment),
    created_column(),
    Column("started_at", Moment),
    Column("finished_at", Moment, index=True),
    Column("outdates_cache", Boolean, nullable=False, server_default=false()),
    Index(None, "state", "id"),
    Index(None, "kind", "id"),
    Index(None, "kind", "state", "id"),
)

# The captures, datasets and versions that an active job needs, which cannot be deleted meanwhile.
job_resources = Table(
    "job_resources",
    metadata,
    Column("job_id", ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("resource_id", String, primary_key=True, index=True),
)
