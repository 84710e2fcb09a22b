"""Gives SQLite's free pages back to the disk, and keeps room in which live links can still warn."""

import math
import sqlite3
import time
from contextlib import suppress
from typing import Any

import structlog

from app.core.context import Context
from app.core.files import ballast
from app.core.settings import MB

_BALLAST_FILE = "reserve"
_BALLAST_BYTES = 12 * MB
# What the ballast becomes, both in the database and in its log. No other program can take that.
_KEPT_BYTES = 5 * MB
_FLOOR_MB = 16  # over the ballast, so that samples do not use it up
_LOG_PAGES, _SHORT_LOG_PAGES = 1000, 16  # the first is SQLite's default
_STEP_PAGES = 256
_PAUSE_S = 0.01
_QUICK_REWRITE_BYTES = 100 * MB

log = structlog.get_logger()


def has_room_for_samples(ctx: Context) -> bool:
    """Without it, the ballast makes room for states and events."""
    floor_bytes = min(ctx.settings.min_free_mb, _FLOOR_MB) * MB
    if not ctx.db.is_sqlite or (free_bytes := ctx.free_bytes()) > floor_bytes:
        return True
    with ctx.db.maintain_sqlite() as sqlite:
        if free_bytes + _bytes(sqlite, "freelist_count") > floor_bytes + _KEPT_BYTES:
            return True
        with suppress(FileNotFoundError, sqlite3.OperationalError):
            (ctx.settings.data_dir / _BALLAST_FILE).unlink()
            with sqlite:
                sqlite.executescript(
                    f"BEGIN IMMEDIATE; CREATE TABLE room AS SELECT zeroblob({_KEPT_BYTES}); "
                    "DROP TABLE room; COMMIT; PRAGMA wal_checkpoint"
                )
    return False


def keep_writable(ctx: Context) -> None:
    """Deleting writes to the log too, so on a full disk each process keeps the log short."""
    if not ctx.db.is_sqlite:
        return
    has_room = has_room_for_samples(ctx)
    with ctx.db.maintain_sqlite() as sqlite, suppress(sqlite3.OperationalError):
        sqlite.execute(f"PRAGMA wal_autocheckpoint={_LOG_PAGES if has_room else _SHORT_LOG_PAGES}")
        if not has_room:
            sqlite.executescript("PRAGMA wal_checkpoint")


def give_space_back(ctx: Context) -> None:
    """A few pages at a time, so that live samples wait little."""
    if not ctx.db.is_sqlite:
        return
    keep_writable(ctx)
    make_shrinkable(ctx, _QUICK_REWRITE_BYTES)
    while _can_shrink(ctx):
        with ctx.db.maintain_sqlite() as sqlite:
            sqlite.executescript(f"PRAGMA incremental_vacuum({_STEP_PAGES}); PRAGMA wal_checkpoint")
        time.sleep(_PAUSE_S)
    ballast.fill(ctx.settings.data_dir / _BALLAST_FILE, _BALLAST_BYTES, ctx.settings.min_free_mb)


def make_shrinkable(ctx: Context, most_bytes: float = math.inf) -> None:
    """A database of release 0.1.0 must be rewritten once for it. Writers wait meanwhile."""
    if not ctx.db.is_sqlite:
        return
    with ctx.db.read() as connection:
        sqlite: Any = connection.connection.driver_connection
        used_bytes = _bytes(sqlite, "page_count") - _bytes(sqlite, "freelist_count")
        if _pragma(sqlite, "auto_vacuum") or used_bytes > most_bytes:
            return
    # One copy is temporary, and one goes through the log.
    if 2 * used_bytes + _FLOOR_MB * MB < ctx.free_bytes():
        log.info("rewriting the database so that it can shrink", size_mb=used_bytes // MB)
        try:
            with ctx.db.maintain_sqlite() as sqlite:
                sqlite.executescript(
                    "PRAGMA auto_vacuum=INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
                )
        except sqlite3.OperationalError as error:
            log.warning("the database stays as it was", cause=str(error))


def _can_shrink(ctx: Context) -> bool:
    with ctx.db.read() as connection:
        sqlite = connection.connection.driver_connection
        spare_bytes = _bytes(sqlite, "freelist_count") - _KEPT_BYTES
        return spare_bytes > MB and _pragma(sqlite, "auto_vacuum") > 0


def _pragma(sqlite: Any, name: str) -> int:
    return sqlite.execute(f"PRAGMA {name}").fetchone()[0]


def _bytes(sqlite: Any, count: str) -> int:
    return _pragma(sqlite, count) * _pragma(sqlite, "page_size")
