"""The numeric arrays of a MAT 5 file (MATLAB's -v6 and -v7), read in place.

SciPy's `loadmat` holds a whole variable in memory, several times over for a complex one, and a
file with two wrong bytes can crash its process.
"""

import struct
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError, LimitError
from ml.readers.iq.array import Array, Variable, stored_array
from ml.readers.iq.container import UnpackBudget
from ml.readers.span import BLOCK_BYTES, Span, in_memory

MAX_ELEMENTS = 10_000
MATRIX, COMPRESSED, STRUCT_CLASS = 14, 15, 2
COMPLEX_FLAG, LOGICAL_FLAG = 0x800, 0x200
STORED = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=6))
DAMAGED = "The MATLAB file is damaged or cut short. Copy or save it again."


def variables(span: Span) -> dict[str, Variable]:
    """Top-level arrays, and the fields of top-level structures as `name.field`."""
    order = ">" if span.read(126, 2) == b"MI" else "<"
    found: dict[str, Variable] = {}
    budget = UnpackBudget(span)
    for kind, element in _elements(span.part(128), order):
        if kind == MATRIX:
            found.update(_matrix(element, partial(element.part, 0), order))
        elif kind == COMPRESSED:
            head = in_memory(next(_inflate(element.part(0, 4096), 1024))).part(8)
            found.update(_matrix(head, cache(partial(_inflated, element, budget)), order))
        if len(found) > MAX_ELEMENTS:
            raise _too_many()
    return found


def _elements(span: Span, order: str) -> Iterator[tuple[int, Span]]:
    at = 0
    for _ in range(MAX_ELEMENTS):
        if at + 8 > span.size:
            return
        kind, size = struct.unpack(f"{order}II", span.read(at, 8))
        if kind >> 16:  # up to four bytes, packed into the tag
            yield kind & 0xFFFF, span.part(at + 4, kind >> 16)
            at += 8
        elif at + 8 + size > span.size:
            raise InputError(DAMAGED)
        else:
            yield kind, span.part(at + 8, size)
            at += 8 + size + (0 if kind == COMPRESSED else -size % 8)
    raise _too_many()


def _matrix(
    head: Span, whole: Callable[[], Span], order: str, field: str | None = None
) -> Iterator[tuple[str, Variable]]:
    """`head` need only reach past the name, so that listing inflates no samples."""
    parts = (part.read(0, 256) for _, part in _elements(head, order))
    flags = int.from_bytes(next(parts, b"")[:4], "little" if order == "<" else "big")
    if flags & LOGICAL_FLAG or flags & 0xFF not in (*CLASSES, STRUCT_CLASS):
        return
    sizes, own_name = next(parts, b""), next(parts, b"").decode("ascii", "replace")
    shape = tuple(np.frombuffer(sizes, f"{order}u4", len(sizes) // 4).tolist())
    name = field or own_name
    if flags & 0xFF in CLASSES and name:
        yield name, Variable(prod(shape), partial(_load, whole, order, flags, shape))
    elif name and field is None and prod(shape) == 1:
        for label, part in _fields(whole(), order):
            yield from _matrix(part, partial(part.part, 0), order, f"{name}.{label}")


def _fields(structure: Span, order: str) -> Iterator[tuple[str, Span]]:
    parts = [part for _, part in _elements(structure, order)][4:]
    for index, part in enumerate(parts[1:]):
        width = parts[0].size // (len(parts) - 1)
        label = parts[0].read(index * width, min(width, 64))
        yield label.rstrip(b"\0").decode("ascii", "replace"), part


def _load(whole: Callable[[], Span], order: str, flags: int, shape: tuple[int, ...]) -> Array:
    number = np.dtype(CLASSES[flags & 0xFF])
    parts = list(_elements(whole(), order))[3:]
    if len(parts) != (2 if flags & COMPLEX_FLAG else 1) or any(k not in STORED for k, _ in parts):
        raise InputError(DAMAGED)
    planes = [stored_array(part, np.dtype(order + STORED[k]), shape[::-1]) for k, part in parts]

    def read(*where: int) -> NDArray[Any]:
        # MATLAB stores doubles that are whole in the narrowest integer that holds them.
        return np.hstack([plane.read(*where).astype(number, copy=False) for plane in planes])

    return planes[0]._replace(number=number, parts=len(planes), read=read)


def _inflated(element: Span, budget: UnpackBudget) -> Span:
    return budget.unpack(_inflate(element, BLOCK_BYTES)).part(8)


def _inflate(element: Span, block_bytes: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    try:
        for block in element.blocks():
            while block and not inflater.eof:
                yield inflater.decompress(block, block_bytes)
                block = inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error as error:
        raise InputError(DAMAGED) from error


def _too_many() -> LimitError:
    return LimitError(
        f"The MATLAB file has over {MAX_ELEMENTS:,} variables. Save the samples alone."
    )
