"""Whatever a caller holds, as one upload: a file, a folder, a SigMF pair, bytes or an array."""

import io
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Source: TypeAlias = "str | os.PathLike[str] | bytes | NDArray[Any]"

SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")


@contextmanager
def opened(source: Source, query: dict[str, Any]) -> Iterator[IO[bytes]]:
    """A file to send. What the query must say about it is added to `query`."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif not isinstance(source, str | os.PathLike):
        if not hasattr(source, "dtype") or source.dtype.kind != "c" or source.squeeze().ndim != 1:
            raise TypeError("A capture must be a one-dimensional NumPy array of complex samples.")
        if query.setdefault("datatype", "cf32_le") != "cf32_le":
            raise TypeError("An array has a type of its own. Leave `datatype` out.")
        query["trust_datatype"] = True
        yield io.BytesIO(source.astype("<c8", copy=False).tobytes())
    elif (path := Path(source)).is_dir():
        query.setdefault("filename", _utf8(f"{path.resolve().name}.zip"))
        with _zipped(sorted(filter(Path.is_file, path.rglob("*"))), path) as file:
            yield file
    elif path.is_fifo():  # kept in a file, since a retry reads it again
        with path.open("rb") as pipe, tempfile.TemporaryFile() as file:
            shutil.copyfileobj(pipe, file)
            yield file
    elif path.suffix in SIGMF_PAIR and all(path.with_suffix(end).exists() for end in SIGMF_PAIR):
        query.setdefault("filename", _utf8(f"{path.stem}.zip"))
        with _zipped([path.with_suffix(end) for end in SIGMF_PAIR], path.parent) as file:
            yield file
    else:
        query.setdefault("filename", _utf8(path.name))
        with path.open("rb") as file:
            yield file


@contextmanager
def _zipped(members: list[Path], root: Path) -> Iterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(2**20) as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for member in members:
                archive.write(member, _utf8(str(member.relative_to(root))))
        yield file


def _utf8(name: str) -> str:
    """A name in another encoding, as old instruments write them, has its odd bytes escaped."""
    return os.fsencode(name).decode(errors="backslashreplace")
