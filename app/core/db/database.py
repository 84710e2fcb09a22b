"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import fcntl
import os
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import OperationalError

from app.core.db import driver
from app.core.priority import is_live

_LOCK_WAIT_S = 20
_KEPT_LOG_BYTES = 16 * 2**20

_SQLITE = {"timeout": _LOCK_WAIT_S, "isolation_level": None}
# The timeouts keep a frozen process from holding its locks for ever.
_POSTGRESQL = {
    "connect_timeout": 5,
    "tcp_user_timeout": 30_000,
    "options": f"-c lock_timeout={_LOCK_WAIT_S}s -c idle_in_transaction_session_timeout=60s",
}


def _tune_sqlite(connection: Any, _: Any) -> None:
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute(f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES}")


class _WriterLock:
    """SQLite makes a waiting writer sleep and poll. Here the kernel wakes the next one at once.

    Bulk writers first queue among themselves, so a live one waits for one of them per process.
    """

    def __init__(self, path: Path) -> None:
        self._bulk, self._threads = threading.Lock(), threading.Lock()
        self._descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
        weakref.finalize(self, os.close, self._descriptor)

    def __enter__(self) -> None:
        is_bulk = not is_live.get()
        if not is_bulk or self._bulk.acquire(timeout=_LOCK_WAIT_S):
            if self._threads.acquire(timeout=_LOCK_WAIT_S):
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
                return
            if is_bulk:
                self._bulk.release()
        raise OperationalError(None, None, TimeoutError("another writer holds the database"))

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self._threads.release()
        if not is_live.get():
            self._bulk.release()


class Database:
    def __init__(self, url: str | URL, answer_within_s: float | None = None) -> None:
        """`answer_within_s` is for requests. A restore may take as long as it needs."""
        url = make_url(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = self._open(url, answer_within_s, 8)
        # Only requests tell live work from bulk work.
        self._live_engine = self._open(url, answer_within_s, 4) if answer_within_s else self.engine
        self._writer_lock = _WriterLock(Path(f"{url.database}-turn")) if self.is_sqlite else None

    def _open(self, url: URL, answer_within_s: float | None, pool_size: int) -> Engine:
        engine = create_engine(
            url if self.is_sqlite else url.set(drivername="postgresql+psycopg"),
            connect_args=_SQLITE if self.is_sqlite else _POSTGRESQL,
            pool_size=pool_size,
            max_overflow=pool_size,
            pool_use_lifo=True,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
            json_deserializer=from_json,
        )
        if self.is_sqlite:
            event.listen(engine, "connect", _tune_sqlite)
        elif answer_within_s:
            from app.core.db.postgres import limit_waits

            limit_waits(engine, answer_within_s)
        return engine

    def read(self) -> Connection:
        """Each statement sees what is committed by then."""
        return (self._live_engine if is_live.get() else self.engine).connect()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every statement sees the same moment, and holds up no writer."""
        with self.read() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is durable when the block ends. Keep it short, and never nest it."""
        if self._writer_lock is None:
            with self.read() as connection, connection.begin():
                yield connection
            return
        with self._writer_lock, (connection := self._sqlite_writer).begin():
            driver.run(connection, "BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def maintain_sqlite(self) -> Iterator[Any]:
        """The driver's own connection, outside any transaction, while other writers wait."""
        assert self._writer_lock
        with self._writer_lock:
            yield self._sqlite_writer.connection.driver_connection

    def close(self) -> None:
        """SQLite then folds its log into the database file, which is whole only after that."""
        if writer := vars(self).pop("_sqlite_writer", None):
            writer.close()
        self.engine.dispose()
        self._live_engine.dispose()

    @cached_property
    def _sqlite_writer(self) -> Connection:
        """Writers take turns, so one connection serves them all, and its cache stays warm."""
        return self.engine.connect()


def lock(connection: Connection, name: str) -> None:
    """Take turns with other writers that name the same thing. On SQLite all writers take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))
