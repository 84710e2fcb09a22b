"""Flights' tags, and what is kept for comparing them"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("flights", sa.Column("site", sa.String(), nullable=True))
    op.add_column("flights", sa.Column("airframe", sa.String(), nullable=True))
    op.add_column("flights", sa.Column("overview", sa.JSON(), nullable=True))
