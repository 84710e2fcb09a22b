"""Zip and tar files from users, read under limits. No member is written under its own name."""

import bz2
import errno
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from math import inf
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ml import disk
from ml.errors import InputError, LimitError
from ml.family import Progress, no_progress
from ml.readers.span import Span, on_disk

MAX_UNPACKED_BYTES = 8 << 30
MAX_MEMBERS = 200_000
MAX_DEPTH = 32
MAX_PATH_CHARACTERS = 1000

_MAX_INDEX_BYTES = 64 << 20
_MAX_HEADER_BYTES = 1 << 20
_COMPRESSIONS: list[tuple[bytes, Any]] = [
    (rb"\x1f\x8b", gzip.open),
    (rb"BZh\d1AY&", bz2.open),
    (rb"\xfd7zXZ|\]\0\0", lzma.open),
]
_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "paxheader"}
_ROOT_OR_DRIVE = re.compile(r"^[/\\]|(^|[/\\])[A-Za-z]:")


def is_zip(source: Path | Span) -> bool:
    """By its first bytes, so that a zip that was cut short is still reported as a zip."""
    span = on_disk(source) if isinstance(source, Path) else source
    return span.read(0, 4) in (b"PK\x03\x04", b"PK\x05\x06")


def is_archive(path: Path) -> bool:
    """A zip, or a tar with or without compression. Workbooks and `.iq.tar` captures are too."""
    if is_zip(path):
        return True
    try:
        with path.open("rb") as file, _decompressed(file) as stream:
            tarfile.TarInfo.frombuf(stream.read(tarfile.BLOCKSIZE), "utf-8", "replace")
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError):
        return False
    return True


def path_of(name: str) -> PurePosixPath:
    return PurePosixPath(*_parts(name))


def is_system_file(name: str) -> bool:
    """Hidden files, lock files and thumbnails, which systems add without being asked."""
    parts = _parts(name.lower())
    return any(p in _SYSTEM_FILES or (p.startswith((".", "~$")) and p != "..") for p in parts)


def unpack(
    archive: Path,
    into: Path,
    progress: Progress = no_progress,
    *,
    max_bytes: int = MAX_UNPACKED_BYTES,
    max_members: int = MAX_MEMBERS,
) -> dict[str, Span]:
    """An archive's files by their paths, in its own order.

    They are written end to end as the one file `into`, since making and removing thousands of
    small files would take longer than reading them.
    """
    extents: dict[str, tuple[int, int]] = {}
    with into.open("wb") as packed:

        def add(name: str, source: IO[bytes]) -> None:
            path, start = _checked_path(name, extents), packed.tell()
            disk.copy(source, packed)
            extents[path] = start, packed.tell() - start

        if is_zip(archive):
            with open_zip(archive, max_bytes=max_bytes, max_members=max_members) as zipped:
                members = zip_files(zipped)
                disk.require_room(sum(member.file_size for member in members))
                for done, member in enumerate(members):
                    progress(done / len(members), "unpacking")
                    with zipped.open(member) as source:
                        add(member.filename, source)
        else:
            with archive.open("rb") as file, reporting_damage(), _decompressed(file) as stream:
                for entry, source in tar_files(stream, max_bytes, max_members):
                    disk.require_room(entry.size)
                    add(entry.name, source)
                _check_end(stream)
    whole = on_disk(into)
    return {path: whole.part(*extent) for path, extent in extents.items()}


@contextmanager
def open_zip(
    source: Path | io.BufferedIOBase,
    *,
    max_bytes: int = MAX_UNPACKED_BYTES,
    max_members: int = MAX_MEMBERS,
) -> Iterator[zipfile.ZipFile]:
    """Declared sizes can be trusted: `zipfile` never yields more than a member declares."""
    raw: Any = io.FileIO(source) if isinstance(source, Path) else source
    with reporting_damage(), _BoundedFile(raw) as file, zipfile.ZipFile(file) as zipped:
        file.bounded = False
        members = zipped.infolist()
        _check_limits(len(members), sum(m.file_size for m in members), max_members, max_bytes)
        if any(member.flag_bits & 1 for member in members):
            raise InputError("The zip has a password. Zip the files again without one.")
        # With the other methods, `zipfile` unpacks each block whole, however far it expands.
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError("The zip uses a compression other than Deflate. Zip it with Deflate.")
        yield zipped


def zip_files(zipped: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The members that hold the user's data."""
    members = [
        member
        for member in zipped.infolist()
        if not member.filename.endswith(("/", "\\")) and not is_system_file(member.filename)
    ]
    for member in members:
        if stat.S_ISLNK(member.external_attr >> 16):
            raise _not_a_file(member.filename)
    return members


def read_member(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with zipped.open(member) as file:
        return file.read(member.file_size)  # with no size, it would unpack past a false one


def tar_files(
    stream: io.BufferedIOBase, max_bytes: int, max_members: int
) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """The members that hold the user's data. A tar has no index, so limits hold as it is read."""
    file, size = _BoundedTarStream(stream), 0
    with tarfile.open(fileobj=file, mode="r:", errors="replace") as tar:
        for count, member in enumerate(tar, 1):
            if member.size < 0:
                raise tarfile.ReadError("negative size")
            size += member.size
            _check_limits(count, size, max_members, max_bytes)
            if not member.isdir() and not is_system_file(member.name):
                if not member.isreg():
                    raise _not_a_file(member.name)
                file.allowance = inf
                yield member, tar.extractfile(member) or io.BytesIO()
            file.allowance = _MAX_HEADER_BYTES
    if any(file.last_read):  # `tarfile` takes a damaged header for the archive's end
        raise tarfile.ReadError("a header is wrong")


def _check_end(stream: io.BufferedIOBase) -> None:
    """Zeros alone must follow a tar's last member, or files were lost at a header's edge.

    Reading on also reaches a compressed tar's checksum. Zeros may pad what follows that.
    """
    rest = b""
    with suppress(EOFError):
        while len(rest) < _MAX_HEADER_BYTES and (block := stream.read1(_MAX_HEADER_BYTES)):
            rest += block
    if any(rest) or not rest:
        raise tarfile.ReadError("its end mark is missing or out of place")


def _decompressed(file: io.BufferedReader) -> Any:
    start = file.peek(16)
    return next((open_(file) for mark, open_ in _COMPRESSIONS if re.match(mark, start)), file)


def _check_limits(count: int, size: int, max_members: int, max_bytes: int) -> None:
    if count > max_members:
        raise LimitError(f"The archive holds over {max_members:,} files. Send it in parts.")
    if size > max_bytes:
        raise LimitError(
            f"The archive unpacks to over {max_bytes / 2**20:,.0f} MiB. Send it in parts."
        )


def _parts(name: str) -> list[str]:
    """Windows tools write a member's folders with backslashes."""
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]


def _checked_path(name: str, taken: Container[str]) -> str:
    parts = _parts(name)
    if ".." in parts or _ROOT_OR_DRIVE.search(name):
        raise InputError(
            f"The archive member {name!r} points outside the archive. "
            "Pack the files again from inside their folder."
        )
    if len(parts) > MAX_DEPTH or len(name) > MAX_PATH_CHARACTERS:
        raise LimitError(f"The path {name[:80]!r} is too long or nested too deeply. Shorten it.")
    if not parts or "\0" in name:
        raise InputError(f"The archive member {name[:80]!r} has no usable name. Rename it.")
    if any(path in taken for path in accumulate(parts, "{}/{}".format)):
        raise InputError(f"The archive holds {name!r} twice. Pack the files again.")
    return "/".join(parts)


def _not_a_file(name: str) -> InputError:
    return InputError(f"The archive member {name!r} is a link or a device. Pack the file itself.")


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError(
            f"The zip cannot be unpacked ({error}). Zip it again with ordinary Deflate compression."
        ) from None
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        ValueError,  # of text, or of a number in a sparse file's map
        RecursionError,  # of a chain of extended headers
        OSError,
    ) as error:
        # Decompressors raise OSError with no number, and a damaged offset gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(
            f"The archive is damaged or cut short ({cause}). Pack it and send it again."
        ) from None


class _BoundedFile(io.BufferedReader):
    """`zipfile` loads a whole index, in one read, before its members can be counted."""

    bounded = True

    def read(self, size: int | None = -1, /) -> bytes:
        if self.bounded and size is not None and size > _MAX_INDEX_BYTES:
            raise LimitError(f"The archive holds over {MAX_MEMBERS:,} files. Send it in parts.")
        return super().read(size)


class _BoundedTarStream(io.BufferedIOBase):
    """Shows what `tarfile` reads. Left alone, it loads a header whole, however long."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self.allowance: float = _MAX_HEADER_BYTES
        self.last_read = b""

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= self.allowance:
            raise LimitError("A header of the tar is over 1 MiB. Pack the files again.")
        self.allowance -= size
        self.last_read = self._stream.read(size)
        return self.last_read
