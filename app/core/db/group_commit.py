"""Lets many small writes share one transaction, and so one flush to disk."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from app.core.batching import Batcher
from app.core.db.database import Database

Write = Callable[[Connection], Any]


class GroupCommit(Batcher[Write, Any]):
    """`submit(write)` resolves once that is durable. A write runs again if a neighbour fails."""

    def __init__(self, database: Database) -> None:
        def commit(writes: list[Write]) -> list[Any]:
            with database.write() as connection:
                return [write(connection) for write in writes]

        super().__init__(commit)
