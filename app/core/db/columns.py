"""The pieces that every feature's SQL tables share."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, DateTime, Dialect, MetaData, String, TypeDecorator

from app.core.ids import now, time_of

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would hand it back without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def id_column() -> Column[str]:
    return Column("id", String, primary_key=True)


def _made_at(context: Any) -> datetime:
    """The id's own time, since that is what `since` and `until` filter by."""
    id = context.current_parameters.get("id")
    return time_of(id) if id else now()


def created_column() -> Column[datetime]:
    return Column("created_at", Moment, nullable=False, default=_made_at)
