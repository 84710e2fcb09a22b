from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, String, Table

from app.core.db.columns import created_column, id_column, metadata

links = Table(
    "links",
    metadata,
    id_column(),
    Column("name", String, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("radio", String),  # the one in the settings, or else the one that was recognised
    Column("memory", String, nullable=False),
    Column("state", JSON, nullable=False),  # with "clock", latest "levels", and "listening"
    Column("last_time_s", Double),  # by the sender's clock
    Column("last_received_s", Double),  # by ours, as is the next
    Column("stale_at_s", Double),
    Column("sample_count", BigInteger, nullable=False, default=0),
    Column("event_count", Integer, nullable=False, default=0),
    created_column(),
)

link_samples = Table(
    "link_samples",
    metadata,
    Column("link_id", ForeignKey(links.c.id, ondelete="CASCADE"), primary_key=True),
    Column("time_s", Double, primary_key=True),
    Column("received_s", Double, nullable=False),
    Column("sample", JSON, nullable=False),
    Column("threat", String),
    Column("fade_margin_db", Double),
    sqlite_with_rowid=False,
)

# Numbered per link under the link's row lock, so a reader never sees a gap that fills later.
link_events = Table(
    "link_events",
    metadata,
    Column("link_id", ForeignKey(links.c.id, ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("received_s", Double, nullable=False),
    Column("event", JSON, nullable=False),
)
