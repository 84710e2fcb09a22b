"""What active jobs use, and which jobs change a cached row"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "jobs",
        sa.Column("outdates_cache", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE jobs SET outdates_cache = true WHERE kind = 'model.promote'")
    job_resources = op.create_table(
        "job_resources",
        sa.Column(
            "job_id", sa.String(), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("resource_id", sa.String(), primary_key=True, index=True),
    )
    active = sa.text("SELECT id, params FROM jobs WHERE state IN ('queued', 'running')")
    used = [
        {"job_id": job_id, "resource_id": resource_id}
        for job_id, params in op.get_bind().execute(active.columns(params=sa.JSON))
        for resource_id in _resources_in(params)
    ]
    op.bulk_insert(job_resources, used)


def _resources_in(params: dict[str, Any]) -> set[str]:
    given = params | params.get("query", {}) | params.get("wanted", {})
    ids = [given.get(name) for name in ("capture_id", "dataset_id", "version_id")]
    return {id for id in ids + given.get("version_ids", []) if id}
