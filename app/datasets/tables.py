from sqlalchemy import JSON, Column, Integer, String, Table

from app.core.db.columns import created_column, id_column, metadata

datasets = Table(
    "datasets",
    metadata,
    id_column(),
    Column("kind", String, nullable=False),
    Column("name", String, nullable=False),
    Column("row_count", Integer, nullable=False),
    Column("findings", JSON, nullable=False),
    created_column(),
)
