from sqlalchemy import JSON, Column, Double, ForeignKey, Index, String, Table

from app.captures.tables import captures
from app.core.db.columns import created_column, id_column, metadata
from app.registry.tables import versions

predictions = Table(
    "predictions",
    metadata,
    id_column(),
    Column("version_id", ForeignKey(versions.c.id), nullable=False),
    Column("label", String, nullable=False),
    Column("threat", String, nullable=False),
    Column("margin_db", Double),
    Column("capture_id", ForeignKey(captures.c.id), index=True),
    Column("job_id", String),
    created_column(),
    Column("inputs", JSON, nullable=False),
    Column("output", JSON, nullable=False),
)
# No id is null. The odd order is one that the primary key cannot give, so that PostgreSQL never
# walks that in search of a rare group. SQLite orders nulls so by itself.
Index(None, *predictions.c["version_id", "label", "threat"], predictions.c.id.nulls_first())

# The combinations that occur in `predictions`. With them, its one index serves any mix of filters.
prediction_groups = Table(
    "prediction_groups",
    metadata,
    Column("version_id", ForeignKey(versions.c.id, ondelete="CASCADE"), primary_key=True),
    Column("label", String, primary_key=True),
    Column("threat", String, primary_key=True),
)
