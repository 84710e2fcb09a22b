from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, String, Table

from app.core.db.columns import created_column, id_column, metadata

surveys = Table(
    "surveys",
    metadata,
    id_column(),
    Column("name", String, nullable=False),
    Column("source", String, nullable=False),
    Column("capture_id", String, ForeignKey("captures.id", ondelete="SET NULL"), index=True),
    Column("low_hz", Double, nullable=False),
    Column("high_hz", Double, nullable=False),
    Column("best_channel_hz", Double, nullable=False),
    Column("emitter_count", Integer, nullable=False),
    created_column(),
    Column("details", JSON, nullable=False),
)
