from sqlalchemy import JSON, BigInteger, Column, Double, Index, LargeBinary, String, Table

from app.core.db.columns import created_column, id_column, metadata

captures = Table(
    "captures",
    metadata,
    id_column(),
    Column("origin", String, nullable=False),
    Column("digest", String, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("options", JSON, nullable=False),
    Column("first_sample", BigInteger, nullable=False),  # a batch's captures share one file
    Column("sample_count", BigInteger, nullable=False),
    Column("sample_rate_hz", Double, nullable=False),
    Column("details", JSON, nullable=False),
    created_column(),
    # A small file lives here, so that one commit makes it durable with its prediction.
    Column("content", LargeBinary),
    Index(None, "origin", "id"),
)
