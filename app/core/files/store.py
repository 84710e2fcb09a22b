"""Named files that belong to rows. Content that no row owns is removed, and nothing else is.

Content is pinned before it is written and unpinned in the transaction that gives it an owner, so a
crash in between leaves a pin that expires, never a file that nobody knows of.
"""

import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Select, exists, select
from sqlalchemy.exc import SQLAlchemyError

from app.core.db.database import Database, lock
from app.core.errors import EXPECTED_ERRORS, NotFoundError, UnavailableError
from app.core.files.blobs import Blobs, digest_of
from app.core.files.tables import files, pins
from app.core.ids import new_id, now

_PIN_S = 3600
_EVERYTHING = "*"


@dataclass(frozen=True)
class StoredFile:
    digest: str
    size_bytes: int
    pin_id: str | None = None


class FileStore:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self.blobs = database, blobs

    def put(self, source: Path, digest: str | None = None) -> StoredFile:
        """Moves a scratch file into the store. Call it before the transaction that attaches it."""
        digest, size_bytes = digest or digest_of(source), source.stat().st_size
        stored = StoredFile(digest, size_bytes, self._pin(digest, _PIN_S))
        self.blobs.put(source, digest)
        return stored

    def put_folder(self, folder: Path) -> dict[str, StoredFile]:
        return {path.name: self.put(path) for path in sorted(folder.iterdir())}

    def paths(self, owner_id: str, *, verify: bool = False) -> dict[str, Path]:
        with self._database.read() as connection:
            owned = owned_by(connection, owner_id)
        return {name: self.blobs.path(file.digest, verify=verify) for name, file in owned.items()}

    def path(self, owner_id: str, name: str) -> Path:
        with self._database.read() as connection:
            owned = owned_by(connection, owner_id)
        if name not in owned:
            raise NotFoundError(f"There is no file {name!r}. There are: {sorted(owned)}.")
        return self.blobs.path(owned[name].digest)

    @contextmanager
    def abandoned_on_error(self, stored: StoredFile | None) -> Iterator[None]:
        """Content that a refused request brought goes at once, not when its pin expires."""
        try:
            yield
        except EXPECTED_ERRORS:
            if stored and stored.pin_id:
                with self._database.write() as connection:
                    abandon(connection, [stored])
            raise

    @contextmanager
    def kept(self) -> Iterator[None]:
        """No content is removed during the block, nor for long after its process was killed."""
        own, done = pins.c.id == self._pin(_EVERYTHING, _PIN_S), threading.Event()

        def renew() -> None:
            while not done.wait(_PIN_S / 20):
                with suppress(SQLAlchemyError), self._database.write() as connection:
                    connection.execute(pins.update().where(own).values(expires_at=now(_PIN_S)))

        threading.Thread(target=renew, name="pin", daemon=True).start()
        try:
            yield
        finally:
            done.set()
            with self._database.write() as connection:
                connection.execute(pins.delete().where(own))

    def collect_garbage(self) -> None:
        with self._database.read() as connection:
            if _is_pinned(connection, _EVERYTHING):
                return
            due = connection.scalars(select(pins.c.digest).where(pins.c.expires_at <= now())).all()
        if due:
            self.blobs.check()  # or other writers would wait with us for a bucket that is down
        for digest in set(due):
            with self._database.write() as connection:
                lock(connection, "pins")
                if _is_pinned(connection, digest):
                    continue
                connection.execute(pins.delete().where(pins.c.digest == digest))
                if not connection.scalar(select(exists().where(files.c.digest == digest))):
                    self.blobs.delete(digest)

    def _pin(self, digest: str, for_s: float) -> str:
        pin_id = new_id()
        with self._database.write() as connection:
            lock(connection, "pins")
            connection.execute(
                pins.insert().values(id=pin_id, digest=digest, expires_at=now(for_s))
            )
        return pin_id


def _is_pinned(connection: Connection, digest: str) -> bool:
    holding = pins.c.digest.in_([digest, _EVERYTHING]) & (pins.c.expires_at > now())
    return bool(connection.scalar(select(exists().where(holding))))


def owned_by(connection: Connection, owner_id: str) -> dict[str, StoredFile]:
    rows = connection.execute(select(files).where(files.c.owner_id == owner_id).order_by("name"))
    return {row.name: StoredFile(row.digest, row.size_bytes) for row in rows}


def attach(connection: Connection, owned: Mapping[str, Mapping[str, StoredFile]]) -> None:
    """Give each owner id its named files."""
    rows = [
        {"owner_id": owner_id, "name": name, "digest": file.digest, "size_bytes": file.size_bytes}
        for owner_id, named in owned.items()
        for name, file in named.items()
    ]
    if rows:
        connection.execute(files.insert(), rows)
        pin_ids = {file.pin_id for named in owned.values() for file in named.values()} - {None}
        if connection.execute(pins.delete().where(pins.c.id.in_(pin_ids))).rowcount < len(pin_ids):
            raise UnavailableError("Storing a file took so long that it was dropped. Try again.")


def abandon(connection: Connection, unused: Collection[StoredFile]) -> None:
    """For content that was put and then not needed."""
    for file in unused:
        connection.execute(pins.update().filter_by(id=file.pin_id).values(expires_at=now()))


def release(connection: Connection, owner_ids: Collection[str] | Select[str]) -> None:
    """Call it in the transaction that deletes the owners."""
    freed = files.delete().where(files.c.owner_id.in_(owner_ids)).returning(files.c.digest)
    for digest in set(connection.scalars(freed)):
        connection.execute(pins.insert().values(id=new_id(), digest=digest, expires_at=now()))
