from sqlalchemy import Column, String, Table

from app.core.db.columns import metadata

radios = Table(
    "radios",
    metadata,
    Column("name", String, primary_key=True),
    Column("profile", String, nullable=False),
)
