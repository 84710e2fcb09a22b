"""What each format's module returns, and how stored numbers become float32."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError
from ml.readers.span import Span

Values = NDArray[np.float32]

# Far above any voltage or ADC count, and low enough for sums of squares to fit in float32.
LARGEST_VALUE = 1e15


class Datatype(NamedTuple):
    name: str
    number: np.dtype[Any]
    parts: int


@dataclass
class Stream:
    """One channel as its file describes it, before the user's options are applied."""

    format: str
    datatype: Datatype
    count: int
    read: Callable[[int, int], Values]  # (start, count) to (count, datatype.parts)
    sample_rate_hz: float | None = None
    centre_frequency_hz: float | None = None
    notes: tuple[str, ...] = ()
    dataset: Span | None = None  # the stored bytes, where they are a plain SigMF dataset
    retunes: tuple[tuple[int, float], ...] = ()  # (first sample, new centre frequency in Hz)
    likelier: Datatype | None = None  # what the bytes plainly hold, if not `datatype`


@cache
def parse_datatype(name: str) -> Datatype:
    match = re.fullmatch(r"([cr])(f32|f64|[iu]32|[iu]16|[iu]8)(_le|_be)?", name.strip().lower())
    if match is None or (match[3] is None and not match[2].endswith("8")):
        raise InputError(
            f"{name[:40]!r} is not a datatype. Use SigMF's spelling: ci8, cu8, or one of ci16, "
            "cu16, ci32, cu32, cf32 and cf64 followed by _le or _be (the byte order; PCs write "
            "_le). Real samples start with r instead of c.",
            code="unknown_datatype",
        )
    number = np.dtype(f"{'>' if match[3] == '_be' else '<'}{match[2][0]}{int(match[2][1:]) // 8}")
    return datatype_of(number, real=match[1] == "r")


def datatype_of(number: np.dtype[Any], *, real: bool) -> Datatype:
    order = {"<": "_le", ">": "_be", "|": ""}[number.str[0]]
    name = f"{'r' if real else 'c'}{number.kind}{number.itemsize * 8}{order}"
    return Datatype(name, number, 1 if real else 2)


def to_float(stored: NDArray[Any]) -> Values:
    """Integers are scaled to a full scale of 1. Unsigned ones are centred between two codes."""
    kind, bits = stored.dtype.kind, stored.dtype.itemsize * 8
    if kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):  # check_finite names the cause
            return stored.astype(np.float32, order="C")
    exact = np.float32 if kind == "i" or bits <= 16 else np.float64
    values: NDArray[Any] = stored.astype(exact, order="C")
    if kind == "u":
        values -= 2.0 ** (bits - 1) - 0.5
    values *= 2.0 ** (1 - bits)
    return values.astype(np.float32, copy=False)


def check_finite(values: Values, start: int, datatype: str) -> None:
    if values.size == 0 or -LARGEST_VALUE < values.min() <= values.max() < LARGEST_VALUE:
        return
    finite = np.isfinite(values)
    if (huge := finite & (np.abs(values) >= LARGEST_VALUE)).any():
        raise InputError(
            f"Read as {datatype}, sample {start + huge.any(axis=1).argmax():,} has a size of "
            f"{np.abs(values[huge][0]):.0e}, which no receiver gives: the datatype or its byte "
            "order is wrong. Give the right `datatype`.",
            code="wrong_datatype",
        )
    bad = ~finite.all(axis=1)
    raise InputError(
        f"The capture holds NaN or infinite values, first at sample {start + bad.argmax():,}. "
        f"Cut that part out or replace it with zeros, or give the right `datatype` if it is not "
        f"{datatype}.",
        code="not_finite",
    )


def choose_channel(channel: int | None, channel_count: int) -> tuple[int, tuple[str, ...]]:
    """The channel to read, and what the user should be told about it."""
    if channel is not None and not 0 <= channel < channel_count:
        raise InputError(
            f"The file has {channel_count} channel(s), numbered from 0, so there is no channel "
            f"{channel}. Give another `channel`.",
            code="no_such_channel",
        )
    if channel is None and channel_count > 1:
        return 0, (f"Channel 0 of {channel_count} was read. `channel` selects another.",)
    return channel or 0, ()


def positive(value: object) -> float | None:
    """A rate or frequency from a file's header, or None where it holds nothing usable."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 < number < float("inf") else None
