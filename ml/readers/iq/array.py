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

Lane = Callable[[int, int], NDArray[Any]]  # (start, count) to real numbers along time


class Array(NamedTuple):
    """Time runs along the longest axis. A column is (real,) or (real, imaginary) lanes."""

    number: np.dtype[Any]
    length: int
    columns: list[tuple[Lane, ...]]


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


def stored_lanes(
    span: Span, number: np.dtype[Any], shape: tuple[int, ...], parts: int = 1
) -> list[tuple[Lane, ...]]:
    """The columns of a C-ordered array whose items are `parts` numbers each."""
    axis, length, width = time_axis(shape)
    if span.size < length * width * parts * number.itemsize:
        raise InputError("The array is cut short. Copy or save the file again.")
    planar = prod(shape[:axis]) > 1
    stride = parts if planar else width * parts

    def lane(column: int, part: int) -> Lane:
        first, within = (column * length, part) if planar else (0, column * parts + part)

        def read(start: int, count: int) -> NDArray[Any]:
            size = stride * number.itemsize
            return np.frombuffer(span.read((first + start) * size, count * size), number)[
                within::stride
            ]

        return read

    return [tuple(lane(column, part) for part in range(parts)) for column in range(width)]


def as_stream(array: Array, format: str, options: CaptureOptions, *, known_real: bool) -> Stream:
    length, columns = array.length, array.columns
    asked_parts = parse_datatype(options.datatype).parts if options.datatype else None
    if len(columns[0]) == 1 and asked_parts != 1 and not known_real:
        if len(columns) == 2:
            columns = [(columns[0][0], columns[1][0])]
        elif len(columns) == 1 and asked_parts == 2 and length % 2 == 0:
            length, columns = length // 2, [_deinterleaved(columns[0][0])]
        else:
            name = datatype_of(array.number, real=True).name
            raise InputError(
                f"The array holds {len(columns)} column(s) of {length:,} real numbers. Give "
                f"`datatype={name}` if that is a real signal, or `datatype=c{name[1:]}` if I and "
                "Q alternate in one column of even length.",
                code="datatype_needed",
            )
    chosen, notes = choose_channel(options.channel, len(columns))
    lanes = columns[chosen]

    def read(start: int, count: int) -> Values:
        return to_float(np.column_stack([lane(start, count) for lane in lanes]))

    real = len(lanes) == 1
    return Stream(
        format, datatype_of(array.number, real=real).name, length, read, real, notes=notes
    )


def _deinterleaved(lane: Lane) -> tuple[Lane, Lane]:
    return (
        lambda start, count: lane(2 * start, 2 * count)[0::2],
        lambda start, count: lane(2 * start, 2 * count)[1::2],
    )
