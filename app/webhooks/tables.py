from sqlalchemy import JSON, Column, ForeignKey, Integer, String, Table

from app.core.db.columns import Moment, created_column, id_column, metadata

webhooks = Table(
    "webhooks",
    metadata,
    id_column(),
    Column("url", String, nullable=False),
    Column("events", JSON, nullable=False),
    Column("secret", String, nullable=False),
    Column("busy_until", Moment, nullable=False),  # one worker at a time calls a receiver
    created_column(),
)

webhook_deliveries = Table(
    "webhook_deliveries",
    metadata,
    id_column(),
    Column("webhook_id", ForeignKey(webhooks.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("type", String, nullable=False),
    Column("body", String, nullable=False),
    Column("state", String, nullable=False, default="pending"),
    Column("attempts", Integer, nullable=False, default=0),
    Column("error", String),
    Column("due_at", Moment, index=True),
    created_column(),
)
