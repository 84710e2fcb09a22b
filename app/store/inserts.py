"""INSERTs for the live path, where SQLAlchemy takes longer over a row than the database does."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Dialect, Table

_Convert = Callable[[Any], Any]


def insert_whole(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row names every column, since no default is applied."""
    statement, columns = _prepared(connection.dialect, table)
    values = [
        tuple([convert(row[name]) if convert else row[name] for name, convert in columns])
        for row in rows
    ]
    connection.exec_driver_sql(statement, values)


@cache
def _prepared(dialect: Dialect, table: Table) -> tuple[str, list[tuple[str, _Convert | None]]]:
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(table.c))
    columns = [(c.name, c.type.dialect_impl(dialect).bind_processor(dialect)) for c in table.c]
    names = ", ".join(dialect.identifier_preparer.quote(c.name) for c in table.c)
    return f"INSERT INTO {table.name} ({names}) VALUES ({marks})", columns
