"""Lets a program keep part of its disk free, whatever a file unpacks to."""

import errno
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

_STEP_BYTES = 1 << 20

_reserve: tuple[Path, int] | None = None


def keep_free(folder: Path, size_bytes: int) -> None:
    """For the whole process, which must keep its temporary files on that folder's disk."""
    global _reserve
    _reserve = folder, size_bytes


def require_room(size_bytes: int) -> None:
    """Fails as a full disk does, so that no reader blames the file for it."""
    if _reserve and shutil.disk_usage(_reserve[0]).free - size_bytes < _reserve[1]:
        raise OSError(errno.ENOSPC, "The disk has no room beyond its reserve")


def while_room(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same blocks, for as long as there is room to write them."""
    unchecked_bytes = 0
    for block in blocks:
        if (unchecked_bytes := unchecked_bytes + len(block)) >= _STEP_BYTES:
            require_room(len(block))
            unchecked_bytes = 0
        yield block


def copy(source: IO[bytes], target: IO[bytes]) -> None:
    target.writelines(while_room(iter(lambda: source.read(_STEP_BYTES), b"")))
