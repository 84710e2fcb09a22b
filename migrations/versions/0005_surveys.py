"""Surveys"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    capture = sa.ForeignKey("captures.id", ondelete="SET NULL")
    op.create_table(
        "surveys",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("capture_id", sa.String(), capture, index=True),
        sa.Column("low_hz", sa.Double(), nullable=False),
        sa.Column("high_hz", sa.Double(), nullable=False),
        sa.Column("best_channel_hz", sa.Double(), nullable=False),
        sa.Column("emitter_count", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
    )
