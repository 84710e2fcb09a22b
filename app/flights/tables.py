from sqlalchemy import JSON, Column, Double, Integer, String, Table

from app.core.db.columns import created_column, id_column, metadata

flights = Table(
    "flights",
    metadata,
    id_column(),
    Column("name", String, nullable=False),
    Column("format", String, nullable=False),
    Column("radio", String, nullable=False),
    Column("sample_count", Integer, nullable=False),
    Column("duration_s", Double, nullable=False),
    Column("loss_count", Integer, nullable=False),
    Column("worst_threat", String, nullable=False),
    created_column(),
    Column("details", JSON, nullable=False),
    Column("site", String),
    Column("airframe", String),
    Column("overview", JSON),  # for lists and comparisons, which need none of the details
)
