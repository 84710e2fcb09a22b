"""A capture inside a tar, zip or gzip file. Only the members that it needs are unpacked."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase
from pathlib import PurePosixPath
from typing import IO

from ml.errors import InputError, LimitError
from ml.readers import archive
from ml.readers.span import BLOCK_BYTES, Span, spooled

MAX_MEMBERS = 1000
# Noise packs by 3 at most, and a capture that is 99% zeros by about 200.
MAX_EXPANSION = 500
ALWAYS_UNPACKED_BYTES = 256 << 20

Members = dict[PurePosixPath, Callable[[], Span]]


@contextmanager
def tar_members(span: Span) -> Iterator[Members]:
    """In place, since `.sigmf` and `.iq.tar` files run to gigabytes."""
    max_bytes = max(span.size, archive.MAX_UNPACKED_BYTES)
    with archive.reporting_damage():
        files = [entry for entry, _ in archive.tar_files(span.file(), max_bytes, MAX_MEMBERS)]
    if any(entry.issparse() for entry in files):
        raise InputError("The tar holds a sparse file. Pack it again without --sparse.")
    yield {archive.path_of(e.name): partial(span.part, e.offset_data, e.size) for e in files}


@contextmanager
def zip_members(span: Span) -> Iterator[Members]:
    with archive.open_zip(span.file(), max_members=MAX_MEMBERS) as zipped:
        files = archive.zip_files(zipped)
        check_unpacked_size(sum(entry.file_size for entry in files), span.size)

        def member(name: str) -> Span:
            with zipped.open(name) as file:
                return spooled(_blocks(file))

        yield {archive.path_of(e.filename): partial(member, e.filename) for e in files}


def gunzipped(span: Span) -> Span:
    with archive.reporting_damage(), gzip.open(span.file()) as file:
        return UnpackBudget(span).unpack(_blocks(file))


class UnpackBudget:
    """Holds all that is unpacked from one file to that file's limit."""

    def __init__(self, packed: Span) -> None:
        self._packed_bytes, self._unpacked_bytes = packed.size, 0

    def unpack(self, blocks: Iterator[bytes]) -> Span:
        return spooled(map(self._counted, blocks))

    def _counted(self, block: bytes) -> bytes:
        self._unpacked_bytes += len(block)
        check_unpacked_size(self._unpacked_bytes, self._packed_bytes)
        return block


def _blocks(file: IO[bytes] | BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK_BYTES), b"")


def check_unpacked_size(unpacked_bytes: int, packed_bytes: int) -> None:
    limit = max(ALWAYS_UNPACKED_BYTES, packed_bytes * MAX_EXPANSION)
    if unpacked_bytes > (limit := min(limit, archive.MAX_UNPACKED_BYTES)):
        raise LimitError(
            f"The capture unpacks to over {limit >> 20:,} MiB, the limit for a file of this size. "
            "Send it uncompressed."
        )
