"""File contents by SHA-256: in a folder, or in an S3 bucket with that folder as its cache."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.core.errors import DamagedFileError
from app.core.files.scratch import Scratch

_CACHE_S = 24 * 3600
_IN_USE_S = 600  # whoever asked for a path has opened it by then


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Blobs:
    def __init__(self, folder: Path, scratch: Scratch, bucket_url: str | None) -> None:
        self._folder, self._scratch = folder, scratch
        folder.mkdir(mode=0o700, exist_ok=True)
        self._bucket = None
        if bucket_url:
            from app.core.files.bucket import Bucket

            self._bucket = Bucket(bucket_url)

    def put(self, source: Path, digest: str) -> None:
        """Moves `source` in, durably. It replaces what is there, which mends a damaged copy."""
        if self._bucket:
            self._bucket.upload(digest, source)
        self._move_in(source, digest)

    def path(self, digest: str, *, verify: bool = False) -> Path:
        path = self._folder / digest
        if self._bucket is None:
            if not path.exists() or (verify and digest_of(path) != digest):
                raise _damaged(digest)
        elif path.exists() and not (verify and digest_of(path) != digest):
            os.utime(path)
        else:
            with self.borrowed(digest) as fetched:
                self._move_in(fetched, digest)
        return path

    @contextmanager
    def borrowed(self, digest: str) -> Iterator[Path]:
        """Verified content that stays out of the cache, for one pass over the whole store."""
        if self._bucket is None:
            yield self.path(digest, verify=True)
            return
        with self._scratch.folder() as folder:
            fetched = Path(folder, digest)
            if not self._bucket.download(digest, fetched) or digest_of(fetched) != digest:
                raise _damaged(digest)
            yield fetched

    def are_sound(self, digests: Iterable[str]) -> bool:
        try:
            return all(self.path(digest, verify=True) for digest in digests)
        except DamagedFileError:
            return False

    def delete(self, digest: str) -> None:
        if self._bucket:
            self._bucket.delete(digest)
        (self._folder / digest).unlink(missing_ok=True)

    def check(self) -> None:
        self._folder.stat()
        if self._bucket:
            self._bucket.check()

    def trim_cache(self, wanted_free_bytes: int) -> None:
        if self._bucket is None:
            return
        is_tight = shutil.disk_usage(self._folder).free < wanted_free_bytes
        unused_since = time.time() - (_IN_USE_S if is_tight else _CACHE_S)
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # another process was quicker
                if path.stat().st_mtime < unused_since:
                    path.unlink()

    def _move_in(self, source: Path, digest: str) -> None:
        sync(source)
        source.replace(self._folder / digest)
        sync(self._folder)


def _damaged(digest: str) -> DamagedFileError:
    return DamagedFileError(
        f"The stored file {digest} is missing or damaged. Restore it from a backup, "
        "or upload or import the same content again, which mends it."
    )
