"""Files that only hold space, so that no other program can take it before the service needs it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from app.core.settings import MB, ServiceSettings

_START_FILE = "start-reserve"
_START_BYTES = 8 * MB
_LEAST_TO_START_BYTES = MB // 4  # a few folders, and SQLite's index of its log


def fill(path: Path, size_bytes: int, kept_free_mb: float) -> None:
    has_room = shutil.disk_usage(path.parent).free > kept_free_mb * MB + size_bytes
    if has_room and not (path.exists() and path.stat().st_size == size_bytes):
        path.write_bytes(os.urandom(size_bytes))  # a disk may compress zeros away


def keep_room_to_start(settings: ServiceSettings) -> None:
    fill(settings.data_dir / _START_FILE, _START_BYTES, settings.min_free_mb)


def make_room_to_start(folder: Path) -> None:
    """Gives up half, since whatever filled the disk may take that too before the next start."""
    if shutil.disk_usage(folder).free < _LEAST_TO_START_BYTES:
        with suppress(FileNotFoundError):
            os.truncate(path := folder / _START_FILE, path.stat().st_size // 2)
