from sqlalchemy import JSON, Column, Float, Index, Integer, String, Table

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
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    # A queued job is published again at this time. A running job's lease ends at it.
    Column("due_at", Moment, index=True),
    Column("not_before", Moment),
    created_column(),
    Column("started_at", Moment),
    Column("finished_at", Moment, index=True),
    Index(None, "state", "id"),
    Index(None, "kind", "id"),
    Index(None, "kind", "state", "id"),
)
