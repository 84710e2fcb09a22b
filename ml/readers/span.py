"""A run of bytes with random access, wherever it lies: memory, a file, or part of either.

Files are read and never mapped, since mapped pages count as resident memory.
"""

import io
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from ml import disk

BLOCK_BYTES = 1 << 22


class Span(NamedTuple):
    size: int
    fetch: Callable[[int, int], bytes]
    path: Path | None = None  # where the span is a whole file

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes: fewer at the end, as from a file."""
        count = min(count, self.size - offset)
        return self.fetch(offset, count) if count > 0 else b""

    def part(self, start: int, size: int | None = None) -> "Span":
        rest = max(self.size - start, 0)
        return Span(
            rest if size is None else min(size, rest),
            lambda offset, count: self.fetch(start + offset, count),
        )

    def blocks(self) -> Iterator[bytes]:
        return (self.read(at, BLOCK_BYTES) for at in range(0, self.size, BLOCK_BYTES))

    def file(self) -> io.BufferedReader:
        """For libraries that want a file object."""
        return io.BufferedReader(_SpanIO(self))


def in_memory(data: bytes) -> Span:
    return Span(len(data), lambda offset, count: data[offset : offset + count])


def on_disk(path: Path) -> Span:
    def fetch(offset: int, count: int) -> bytes:
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(count)

    return Span(path.stat().st_size, fetch, path)


def joined(whole: Span, extents: Sequence[tuple[int, int]]) -> Span:
    """The (offset, size) extents of `whole`, end to end."""
    starts = [0, *accumulate(size for _, size in extents)]

    def fetch(offset: int, count: int) -> bytes:
        pieces, stop = [], offset + count
        index = bisect_right(starts, offset) - 1
        while offset < stop:
            end = min(stop, starts[index + 1])
            pieces.append(whole.read(extents[index][0] + offset - starts[index], end - offset))
            offset, index = end, index + 1
        return b"".join(pieces)

    return Span(starts[-1], fetch)


def spooled(blocks: Iterable[bytes]) -> Span:
    """Give random access to a stream, through a temporary file that lives as long as the span."""
    file = tempfile.SpooledTemporaryFile(BLOCK_BYTES)  # noqa: SIM115
    lock = threading.Lock()

    def fetch(offset: int, count: int) -> bytes:
        with lock:
            file.seek(offset)
            return file.read(count)

    weakref.finalize(fetch, file.close)
    for block in disk.while_room(blocks):
        file.write(block)
    return Span(file.tell(), fetch)


class _SpanIO(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span, self._at = span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._span.size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._span.read(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
