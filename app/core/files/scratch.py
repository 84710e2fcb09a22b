"""Temporary folders that do not outlive their process, however it ends."""

import atexit
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from app.core.ids import new_id
from ml import disk


class Scratch:
    """On the data folder's disk, so that a finished file moves into the store by a rename."""

    def __init__(self, root: Path, reserve_bytes: int = 0) -> None:
        self._root, self._reserve_bytes = root, reserve_bytes
        self.path = root / new_id()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._held = FileLock(f"{self.path}.lock", thread_local=False)
        self._held.acquire()
        self.path.mkdir()
        atexit.register(self.close)

    def folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(dir=self.path, ignore_cleanup_errors=True)

    def adopt_temporary_files(self) -> None:
        """Libraries spool uploads to the system's folder, which may be small or held in memory."""
        tempfile.tempdir = str(self.path)
        disk.keep_free(self._root, self._reserve_bytes)

    def close(self) -> None:
        _remove(self.path, self._held)

    def remove_abandoned(self) -> None:
        """The system frees a dead process's lock, which tells its folder from a live one's."""
        for folder in self._root.glob("*/"):
            with suppress(Timeout):
                lock = FileLock(f"{folder}.lock", timeout=0)
                lock.acquire()
                _remove(folder, lock)


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    Path(lock.lock_file).unlink(missing_ok=True)
