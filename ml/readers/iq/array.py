"""What the numeric arrays of NumPy and MATLAB files mean as samples."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq.raw import MAX_CHANNELS
from ml.readers.iq.stream import (
    Stream,
    Values,
    choose_channel,
    datatype_of,
    parse_datatype,
    to_float,
)
from ml.readers.span import Span


class Array(NamedTuple):
    """Time runs along the longest axis, and the other axis counts the columns."""

    number: np.dtype[Any]
    length: int
    column_count: int
    parts: int  # 2 for complex items, 1 for real ones
    read: Callable[[int, int, int], NDArray[Any]]  # (column, start, count) to (count, parts)


class Variable(NamedTuple):
    """A named array of a MATLAB file, which costs nothing until it is loaded."""

    size: int
    load: Callable[[], Array]


def time_axis(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The index and length of the time axis, and the number of columns."""
    sizes = [size for size in shape if size != 1]
    if not shape or len(sizes) > 2 or (len(sizes) == 2 and min(sizes) > MAX_CHANNELS):
        raise InputError(
            f"An array of shape {shape} is not one capture. Save a complex vector, or I and Q as "
            "two columns."
        )
    if 0 in shape:
        return 0, 0, 1
    axis = shape.index(max(shape))
    return axis, shape[axis], prod(shape) // shape[axis]


def stored_array(
    span: Span, number: np.dtype[Any], shape: tuple[int, ...], parts: int = 1
) -> Array:
    """A C-ordered array whose items are `parts` numbers each."""
    axis, length, column_count = time_axis(shape)
    if span.size < length * column_count * parts * number.itemsize:
        raise InputError("The array is cut short. Copy or save the file again.")
    planar = prod(shape[:axis]) > 1  # one column after another, and not interleaved
    width = 1 if planar else column_count
    frame_bytes = width * parts * number.itemsize

    def read(column: int, start: int, count: int) -> NDArray[Any]:
        plane, within = divmod(column, width)
        data = span.read((plane * length + start) * frame_bytes, count * frame_bytes)
        return np.frombuffer(data, number).reshape(-1, width, parts)[:, within]

    return Array(number, length, column_count, parts, read)


def as_stream(array: Array, format: str, options: CaptureOptions, *, known_real: bool) -> Stream:
    asked_parts = parse_datatype(options.datatype).parts if options.datatype else None
    if array.parts == 1 and asked_parts != 1 and not known_real:
        array = _as_complex(array, interleaved=asked_parts == 2)
    column, notes = choose_channel(options.channel, array.column_count)

    def read(start: int, count: int) -> Values:
        return to_float(array.read(column, start, count))

    datatype = datatype_of(array.number, real=array.parts == 1)
    return Stream(format, datatype, array.length, read, notes=notes)


def _as_complex(array: Array, interleaved: bool) -> Array:
    """Real numbers as I and Q: in two columns, or in turn in one."""
    number, length, column_count, _, read = array

    def side_by_side(_: int, start: int, count: int) -> NDArray[Any]:
        return np.hstack([read(0, start, count), read(1, start, count)])

    def in_turn(_: int, start: int, count: int) -> NDArray[Any]:
        return read(0, 2 * start, 2 * count).reshape(-1, 2)

    if column_count == 2:
        return Array(number, length, 1, 2, side_by_side)
    if column_count == 1 and interleaved and length % 2 == 0:
        return Array(number, length // 2, 1, 2, in_turn)
    name = datatype_of(number, real=True).name
    raise InputError(
        f"The array holds {column_count} column(s) of {length:,} real numbers. Give "
        f"`datatype={name}` if that is a real signal, or `datatype=c{name[1:]}` if I and "
        "Q alternate in one column of even length.",
        code="datatype_needed",
    )
