"""The option that a failed job's error points to"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("error_field", sa.String(), nullable=True))
