from sqlalchemy import JSON, Boolean, Column, String, Table

from app.core.db.columns import Moment, created_column, id_column, metadata

api_keys = Table(
    "api_keys",
    metadata,
    id_column(),
    Column("name", String, nullable=False),
    Column("digest", String, nullable=False, unique=True),
    Column("scopes", JSON, nullable=False),
    created_column(),
    Column("revoked_at", Moment),
)

# A browser's sign-in, or a one-time ticket for one. It lasts no longer than its key.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", String, primary_key=True),
    Column("key_digest", String, nullable=False),
    Column("is_ticket", Boolean, nullable=False),
    Column("expires_at", Moment, nullable=False),
)
