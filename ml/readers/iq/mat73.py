"""The numeric arrays of a MATLAB v7.3 file, which is HDF5 behind a 512-byte header.

A file with two wrong bytes can corrupt the HDF5 library's heap and abort its process, so the
library runs in a process of its own, which is kept for the next file.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ml import disk
from ml.errors import InputError, LimitError
from ml.readers.iq.array import Array, Variable, time_axis
from ml.readers.iq.container import check_unpacked_size
from ml.readers.iq.mat5 import DAMAGED
from ml.readers.span import Span

MAX_CHUNK_BYTES = 64 << 20
MAX_REQUEST_SAMPLES = 1 << 20


class _Hdf5Process:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def request(self, request: dict[str, Any]) -> bytes:
        with self._lock:
            # A used process may have idled out, or been harmed by an earlier file.
            for _ in range(1 if self._process is None else 2):
                with suppress(OSError, ValueError):
                    return self._exchange(request)
                self._stop()
        raise InputError(DAMAGED)

    def _exchange(self, request: dict[str, Any]) -> bytes:
        self._process = process = self._process or subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("hdf5_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        size = int(process.stdout.readline())
        if len(answer := process.stdout.read(size)) != size:
            raise BrokenPipeError
        return answer

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with suppress(OSError):
                process.communicate()


_PROCESS = _Hdf5Process()


class _Hdf5File:
    """The span under a name that another process can open."""

    def __init__(self, span: Span) -> None:
        self.size = span.size
        if span.path is not None:
            self._path = span.path.absolute()
        else:
            handle, name = tempfile.mkstemp(suffix=".mat")
            self._path = Path(name)
            weakref.finalize(self, self._path.unlink, missing_ok=True)
            with os.fdopen(handle, "wb") as copy:
                copy.writelines(disk.while_room(span.blocks()))

    def request(self, **request: Any) -> bytes:
        return _PROCESS.request({"path": str(self._path), **request})


def variables(span: Span) -> dict[str, Variable]:
    file = _Hdf5File(span)
    return {
        name.replace("/", "."): Variable(prod(found["shape"]), partial(_load, file, name, **found))
        for name, found in json.loads(file.request()).items()
    }


def _load(
    file: _Hdf5File, name: str, shape: list[int], number: str, parts: int, chunk_bytes: int
) -> Array:
    check_unpacked_size(prod(shape) * parts * np.dtype(number).itemsize, file.size)
    if chunk_bytes > MAX_CHUNK_BYTES:
        raise LimitError(
            f"The array is stored in chunks of over {MAX_CHUNK_BYTES >> 20} MiB. "
            "Save it with smaller ones."
        )
    axis, length, column_count = time_axis(tuple(shape))

    def read(column: int, start: int, count: int) -> NDArray[Any]:
        ranges = [(column, column + 1) if size > 1 else (0, 1) for size in shape]
        pieces = []
        for at in range(start, start + count, MAX_REQUEST_SAMPLES):
            ranges[axis] = at, min(at + MAX_REQUEST_SAMPLES, start + count)
            pieces.append(file.request(name=name, ranges=ranges, number=number))
        return np.frombuffer(b"".join(pieces), number).reshape(-1, parts)

    return Array(np.dtype(number), length, column_count, parts, read)
