"""Sends the live path's statements straight to the driver, in a third of SQLAlchemy's time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Dialect, Table
from sqlalchemy.exc import DBAPIError

_Column = tuple[str, Callable[..., Any] | None]


def run(connection: Connection, statement: str, rows: Sequence[Sequence[Any]] = ()) -> int:
    """Once, or once for each row of parameters. Returns how many rows it changed.

    It fails as SQLAlchemy's own calls do.
    """
    cursor, failure = connection.connection.cursor(), connection.dialect.loaded_dbapi.Error
    try:
        if rows:
            cursor.executemany(statement, rows)
        else:
            cursor.execute(statement)
    except failure as error:
        raise DBAPIError.instance(statement, None, error, failure) from error
    return cursor.rowcount


def insert(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, if_new: bool = False
) -> int:
    """Each row names every column, since no default is applied. Returns how many were new."""
    statement, columns = _insert(connection.dialect, table)
    values = [[to(row[name]) if to else row[name] for name, to in columns] for row in rows]
    return run(connection, statement + " ON CONFLICT DO NOTHING" * if_new, values) if values else 0


@cache
def _insert(dialect: Dialect, table: Table) -> tuple[str, list[_Column]]:
    names = ", ".join(dialect.identifier_preparer.quote(c.name) for c in table.c)
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(table.c))
    columns: list[_Column] = [
        (c.name, c.type.dialect_impl(dialect).bind_processor(dialect)) for c in table.c
    ]
    return f"INSERT INTO {table.name} ({names}) VALUES ({marks})", columns
