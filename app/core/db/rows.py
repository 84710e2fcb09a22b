"""Fetching, paging and deleting by id, alike for every table."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, RowMapping, Select, Table, select
from sqlalchemy.exc import IntegrityError

from app.core.errors import ConflictError, NotFoundError
from app.core.files.store import release
from app.core.ids import id_at
from emigauge.schemas.common import Page, Paging

Item = TypeVar("Item", bound=BaseModel)
Query = Select[*tuple[Any, ...]]


def fetch(connection: Connection, table: Table, id: str) -> RowMapping:
    row = connection.execute(select(table).where(table.c.id == id)).mappings().first()
    if row is None:
        raise not_found(table, id)
    return row


def not_found(table: Table, id: str) -> NotFoundError:
    noun = table.name.removesuffix("s").replace("_", " ")
    return NotFoundError(f"There is no {noun} with the id {id!r}. List them to find the right id.")


def matching(table: Table, **wanted: Any) -> list[ColumnElement[bool]]:
    """A condition for each filter that was given."""
    return [table.c[name] == value for name, value in wanted.items() if value is not None]


def within(id: ColumnElement[str], paging: Paging) -> list[ColumnElement[bool]]:
    ends = [end for end in (paging.cursor, paging.until and id_at(paging.until)) if end]
    conditions = [id < min(ends)] if ends else []
    return [*conditions, id >= id_at(paging.since)] if paging.since else conditions


def newest_first(query: Query, paging: Paging) -> Query:
    """A page, and one more row if there is another page. The query must select an `id`."""
    id = query.selected_columns.id
    return query.where(*within(id, paging)).order_by(id.desc()).limit(paging.limit + 1)


def page(
    connection: Connection,
    query: Query,
    paging: Paging,
    read: Callable[[RowMapping], Item],
) -> Page[Item]:
    rows = connection.execute(newest_first(query, paging)).mappings().all()
    return Page(
        items=[read(row) for row in rows[: paging.limit]],
        next_cursor=rows[paging.limit - 1]["id"] if len(rows) > paging.limit else None,
    )


def delete(connection: Connection, table: Table, id: str, *, in_use: str = "It is in use.") -> None:
    """Deletes a row with its files. `in_use` is the error where another row refers to it."""
    try:
        deleted = connection.execute(table.delete().where(table.c.id == id)).rowcount
    except IntegrityError as error:
        raise ConflictError(in_use, code="in_use") from error
    if not deleted:
        raise not_found(table, id)
    release(connection, [id])
