from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    String,
    Table,
    UniqueConstraint,
)

from app.core.db.columns import created_column, id_column, metadata
from app.datasets.tables import datasets

models = Table(
    "models",
    metadata,
    Column("name", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("last_version", Integer, nullable=False),  # so that a number is never used twice
    created_column(),
)

versions = Table(
    "versions",
    metadata,
    id_column(),
    Column("model", ForeignKey(models.c.name), nullable=False),
    Column("version", Integer, nullable=False),
    Column("kind", String, nullable=False),
    Column("architecture", String, nullable=False),
    Column("dataset_id", ForeignKey(datasets.c.id), index=True),
    Column("seed", BigInteger),
    Column("settings", JSON, nullable=False),
    Column("split", JSON, nullable=False),
    Column("preprocessing", JSON, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("beats_constant", Boolean, nullable=False),
    created_column(),
    UniqueConstraint("model", "version"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("model", ForeignKey(models.c.name), primary_key=True),
    Column("alias", String, primary_key=True),
    Column("version_id", ForeignKey(versions.c.id), nullable=False),
)

promotions = Table(
    "promotions",
    metadata,
    id_column(),
    Column("model", ForeignKey(models.c.name, ondelete="CASCADE"), nullable=False, index=True),
    Column("alias", String, nullable=False),
    Column("action", String, nullable=False),
    Column("from_version", Integer),
    Column("to_version", Integer, nullable=False),
    Column("actor", String, nullable=False),
    Column("comparisons", JSON, nullable=False),
    created_column(),
)
