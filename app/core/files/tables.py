from sqlalchemy import BigInteger, Column, String, Table

from app.core.db.columns import Moment, id_column, metadata

# The owner is a row of any table: ids are unique across them.
files = Table(
    "files",
    metadata,
    Column("owner_id", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("digest", String, nullable=False, index=True),
    Column("size_bytes", BigInteger, nullable=False),
)

# Content that may have no owner. It is kept until its pins expire, and then removed if it has none.
pins = Table(
    "pins",
    metadata,
    id_column(),
    Column("digest", String, nullable=False, index=True),
    Column("expires_at", Moment, nullable=False),
)
