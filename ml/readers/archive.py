"""Zip and tar files from users, read under limits. No member is written under its own name."""

import errno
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
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, Self

from ml import disk
from ml.errors import InputError, LimitError
from ml.family import Progress, no_progress
from ml.readers.span import Span, on_disk

MAX_UNPACKED_BYTES = 8 << 30
MAX_MEMBERS = 200_000
MAX_DEPTH = 32
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")

_MAX_INDEX_BYTES = 64 << 20
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "paxheader"}
_ROOT_OR_DRIVE = re.compile(r"^[/\\]|(^|[/\\])[A-Za-z]:")


def is_zip(path: Path) -> bool:
    """By its first bytes, so that a zip that was cut short is still reported as a zip."""
    with path.open("rb") as file:
        return file.read(4) in ZIP_STARTS


def is_archive(path: Path) -> bool:
    """A zip, or a tar with or without compression. Workbooks and `.iq.tar` captures are too."""
    if is_zip(path):
        return True
    try:
        with tarfile.open(path, tarinfo=_CheckedTarInfo) as archive:
            return archive.next() is not None  # a run of zeros opens as an empty tar
    except (tarfile.TarError, EOFError, zlib.error):
        return False


def path_of(name: str) -> PurePosixPath:
    return PurePosixPath(*_parts(name))


def is_clutter(name: str) -> bool:
    """Hidden files, lock files and thumbnails, which systems add without being asked."""
    parts = _parts(name.lower())
    return any(p in _CLUTTER or (p.startswith((".", "~$")) and p != "..") for p in parts)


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
            with archive.open("rb") as file, open_tar(file) as tar:
                for entry in tar_files(tar, max_bytes, max_members):
                    disk.require_room(entry.size)
                    add(entry.name, tar.extractfile(entry) or io.BytesIO())
                # `tarfile` stops short of a compressed tar's checksum. Zeros may pad what follows.
                with suppress(EOFError):
                    tar.fileobj.read(1 << 20)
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
    with damage_reported(), _BoundedFile(raw) as file, zipfile.ZipFile(file) as zipped:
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
        if not member.filename.endswith(("/", "\\")) and not is_clutter(member.filename)
    ]
    for member in members:
        if stat.S_ISLNK(member.external_attr >> 16):
            raise _not_a_file(member.filename)
    return members


def read_member(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with zipped.open(member) as file:
        return file.read(member.file_size)  # with no size, it would unpack past a false one


@contextmanager
def open_tar(file: IO[bytes], mode: Literal["r:*", "r:"] = "r:*") -> Iterator[tarfile.TarFile]:
    with (
        damage_reported(),
        tarfile.open(fileobj=file, mode=mode, tarinfo=_CheckedTarInfo, errors="replace") as tar,
    ):
        yield tar


def tar_files(tar: tarfile.TarFile, max_bytes: int, max_members: int) -> Iterator[tarfile.TarInfo]:
    """The members that hold the user's data. A tar has no index, so limits hold as it is read."""
    size = 0
    for count, member in enumerate(tar, 1):
        size += member.size
        _check_limits(count, size, max_members, max_bytes)
        if member.isdir() or is_clutter(member.name):
            continue
        if not member.isreg():
            raise _not_a_file(member.name)
        yield member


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
    if len(parts) > MAX_DEPTH or len(name) > 1000:
        raise LimitError(f"The path {name[:80]!r} is too long or nested too deeply. Shorten it.")
    if not parts or "\0" in name:
        raise InputError(f"The archive member {name[:80]!r} has no usable name. Rename it.")
    if any(path in taken for path in accumulate(parts, "{}/{}".format)):
        raise InputError(f"The archive holds {name!r} twice. Pack the files again.")
    return "/".join(parts)


def _not_a_file(name: str) -> InputError:
    return InputError(f"The archive member {name!r} is a link or a device. Pack the file itself.")


@contextmanager
def damage_reported() -> Iterator[None]:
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
        UnicodeDecodeError,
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


class _CheckedTarInfo(tarfile.TarInfo):
    """`tarfile` takes a damaged header for the archive's end, and loads a long one whole."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        try:
            member = super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if any(buf):
                raise tarfile.ReadError(error) from None
            raise
        if member.size < 0 or (not member.isreg() and member.size > 1 << 20):
            raise LimitError("A header of the tar is over 1 MiB. Pack the files again.")
        return member
