"""One moment of a service as one file: a tar of a SQLite database and the files that it names.

The format is the same whatever the service runs on, so a backup also moves a service from SQLite
to PostgreSQL, or from a folder to S3.
"""

import shutil
import sqlite3
import tarfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Table, event, select, text

from app.core.context import Context
from app.core.db.database import Database
from app.core.db.schema import migrate, require_current
from app.core.errors import ConflictError, DamagedFileError
from app.core.files.blobs import sync
from app.core.files.store import StoredFile, abandon, release
from app.core.files.tables import files
from app.core.ttl_cache import settle
from app.core.types import Json
from app.operations import startup, withdrawals
from app.registry.tables import versions
from app.tables import metadata
from emigauge.schemas.names import STARTER
from ml.errors import InputError

_RequireSpace = Callable[[int], None]

_DATABASE = "emigauge.db"
_TAR = "backup.tar"
_DAMAGED = "damaged/"
_CHUNK_ROWS = 200  # a row can hold a capture, or thousands of records
_LEFT_OUT = ("pins", "sessions")
# What a service holds once it has started, before anyone has used it.
_STARTER_TABLES = ("files", "models", "versions", "aliases", "promotions")


def back_up(ctx: Context, target: Path) -> None:
    """A damaged file is reported, after everything else has been saved."""
    require_current(ctx.db)
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(
            f"Name a file in a folder that exists, such as emigauge.tar, not {target}."
        )
    # Beside the target, since the service's own disk may have no room for a copy of its rows.
    folder = target.with_name(f".{target.name}.partial")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        if folder.stat().st_dev == ctx.settings.data_dir.stat().st_dev:
            damaged = _write(ctx, folder, ctx.require_space)
        else:
            damaged = _write(ctx, folder, lambda size_bytes: None)
        sync(folder / _TAR)
        (folder / _TAR).replace(target)
        sync(target.parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if damaged:
        raise DamagedFileError(
            f"Saved {target}, but without {len(damaged)} stored file(s) that are missing or "
            f"damaged, such as {damaged[0]}. Uploading or importing the same content mends one."
        )


def _write(ctx: Context, folder: Path, require_space: _RequireSpace) -> list[str]:
    """Returns the digests of the files that it had to leave out."""
    damaged = []
    (folder / _TAR).touch(mode=0o600)
    with ctx.files.kept(), tarfile.open(folder / _TAR, "w") as tar:

        def add(path: Path, name: str) -> None:
            require_space(path.stat().st_size)
            tar.add(path, name)

        copy_rows = _copy_sqlite if ctx.db.is_sqlite else _copy_postgresql
        copy_rows(ctx.db, folder / _DATABASE, require_space)
        with closing(sqlite3.connect(folder / _DATABASE)) as copy:
            digests = [digest for (digest,) in copy.execute("SELECT DISTINCT digest FROM files")]
        add(folder / _DATABASE, _DATABASE)
        (folder / _DATABASE).unlink()
        for digest in digests:
            try:
                with ctx.files.blobs.borrowed(digest) as path:
                    add(path, f"files/{digest}")
            except DamagedFileError:
                damaged.append(digest)
                tar.addfile(tarfile.TarInfo(f"{_DAMAGED}{digest}"))
    return damaged


def _copy_sqlite(database: Database, target: Path, require_space: _RequireSpace) -> None:
    with database.read() as source:
        used = "(page_count - freelist_count) * page_size"
        pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        require_space(source.execute(text(f"SELECT {used} FROM {pragmas}")).scalar_one())
        source.exec_driver_sql("VACUUM INTO ?", (str(target),))
    with closing(sqlite3.connect(target)) as copy:
        emptied = "".join(f"DELETE FROM {name};" for name in _LEFT_OUT)
        copy.executescript(f"PRAGMA secure_delete=ON; PRAGMA synchronous=OFF; {emptied}")


def _copy_postgresql(database: Database, target: Path, require_space: _RequireSpace) -> None:
    with _opened(target) as copy, database.snapshot() as source:
        event.listen(copy.engine, "checkout", _skip_flushes)
        # One large transaction would take the same room again in the copy's log.
        for table, rows in _chunks(source):
            require_space(0)
            with copy.write() as into:
                into.execute(table.insert(), rows)


def _skip_flushes(connection: sqlite3.Connection, *_: object) -> None:
    connection.execute("PRAGMA synchronous=OFF")


def restore(ctx: Context, source: Path, *, replace: bool) -> list[str]:
    """All or nothing: the rows change in one transaction, after every file is in place.

    Returns notes for the operator.
    """
    with ctx.db.read() as connection:
        _require_unused(connection, replace)
    with ctx.files.kept(), ctx.scratch.folder() as folder:
        stored, left_out = _unpack(ctx, source, Path(folder))
        _require_sound(Path(folder, _DATABASE))
        with _opened(Path(folder, _DATABASE)) as copy, copy.read() as saved:
            if missing := set(saved.scalars(select(files.c.digest))) - stored.keys() - left_out:
                raise _damaged(f"{len(missing)} of its files are missing or changed")
            with ctx.db.write() as connection:
                _lock_out_writers(connection)
                _require_unused(connection, replace)
                with withdrawals.upheld(connection) as notes:
                    _replace_rows(connection, saved)
                abandon(connection, stored.values())
    startup.prepare(ctx)
    settle()
    return notes


def _tables() -> list[Table]:
    return [table for table in metadata.sorted_tables if table.name not in _LEFT_OUT]


@contextmanager
def _opened(path: Path) -> Iterator[Database]:
    database = Database(URL.create("sqlite", database=str(path)))
    try:
        migrate(database)
        yield database
    finally:
        database.close()


def _chunks(source: Connection) -> Iterator[tuple[Table, list[Json]]]:
    """Every row, after those that it refers to."""
    for table in _tables():
        found = source.execute(select(table), execution_options={"yield_per": _CHUNK_ROWS})
        for chunk in found.mappings().partitions():
            yield table, [dict(row) for row in chunk]


def _unpack(ctx: Context, source: Path, folder: Path) -> tuple[dict[str, StoredFile], set[str]]:
    """The files by digest, and the digests of those that were damaged before the backup."""
    stored, left_out = {}, set()
    try:
        with tarfile.open(source) as tar:
            for member in tar:
                if member.name.startswith(_DAMAGED):
                    left_out.add(member.name.removeprefix(_DAMAGED))
                elif member.isreg() and (content := tar.extractfile(member)):
                    ctx.require_space(member.size)
                    path = folder / (_DATABASE if member.name == _DATABASE else "file")
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    if member.name != _DATABASE:
                        kept = ctx.files.put(path)
                        stored[kept.digest] = kept
    except (tarfile.TarError, EOFError) as error:
        raise _damaged("it is not a whole tar file") from error
    if not (folder / _DATABASE).exists():
        raise _damaged("it holds no database")
    return stored, left_out


def _require_sound(path: Path) -> None:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM alembic_version")
        if connection.execute("PRAGMA quick_check").fetchone() == ("ok",):
            return
    raise _damaged("its database is damaged")


def _require_unused(connection: Connection, replace: bool) -> None:
    used = [select(table) for table in _tables() if table.name not in _STARTER_TABLES]
    used.append(select(versions).where(versions.c.model != STARTER))
    if not replace and any(connection.scalar(select(query.exists())) for query in used):
        raise ConflictError(
            "This service holds data, which a restore would discard. Restore into a new data "
            "folder or database, or pass --replace."
        )


def _lock_out_writers(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        names = ", ".join(table.name for table in _tables())
        connection.execute(text(f"LOCK TABLE {names} IN EXCLUSIVE MODE"))


def _replace_rows(connection: Connection, saved: Connection) -> None:
    release(connection, select(files.c.owner_id))
    for table in reversed(_tables()):
        connection.execute(table.delete())
    for table, rows in _chunks(saved):
        connection.execute(table.insert(), rows)


def _damaged(why: str) -> InputError:
    return InputError(f"This is not a sound backup: {why}. Nothing was restored.")
