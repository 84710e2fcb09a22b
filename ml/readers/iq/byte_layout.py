"""A quick look at samples' bytes, which spares most captures the full check of their datatype."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 4096
_SIZES = np.abs(np.arange(256).astype(np.int8).astype(int))  # of each byte, read as signed
_NEAR_RAIL = (_SIZES >= 120) & (_SIZES < 127)  # and not on it, where clipped values lie
_LIKE_EXPONENT = np.abs(np.arange(256) % 128 - 64) < 24
_TALLIES = np.column_stack([_SIZES > 0, _SIZES, _NEAR_RAIL, _LIKE_EXPONENT]).astype(float)
_PLACES = np.arange(MAX_BYTES) % 8 * 256
EVEN_SIZES = (54, 76)  # the mean size of evenly spread bytes is 64
RAILED_SIZE = 90  # that of the top bytes of a full-scale tone is 81
SIGN_SIZE = 1.5  # that of bytes which only extend the sign is 1
MAX_EXPONENT_SHARE = 0.8  # in the middle of a double. Of evenly spread bytes, 0.37 look like one
MAX_NEAR_RAIL_SHARE = 0.02  # of top bytes. Of evenly spread ones, 0.055 lie there


def matches_byte_layout(data: NDArray[np.uint8], number: np.dtype[Any]) -> bool:
    """Whether the bytes are laid out as `number` lays out a signal.

    Each place in eight bytes is tallied apart: its bytes that are not zero, their total size, those
    near a rail, and those like an exponent. A number's tallies run from its top byte down.
    """
    counts = np.bincount(data + _PLACES[: len(data)], minlength=8 * 256)
    counts = counts.reshape(-1, number.itemsize, 256)[:, :: 1 if number.str[0] == ">" else -1]
    if number.kind == "u":
        counts[:, 0] = np.roll(counts[:, 0], 128, axis=1)
    is_laid_out = _is_float if number.kind == "f" else _is_integer
    return all(map(is_laid_out, (counts @ _TALLIES).tolist()))


def _is_float(tallies: list[list[float]]) -> bool:
    """An exponent leads. Two singles that pass for a double have another halfway down."""
    used, _, _, exponents = tallies[0]
    return 0 < used == exponents and all(
        byte[3] <= MAX_EXPONENT_SHARE * byte[0] for byte in tallies[4:5]
    )


def _is_integer(tallies: list[list[float]]) -> bool:
    """Bytes that extend the sign come first, then one that leads. The rest are even or unused."""
    used, _, near_rail, exponents = tallies[0]
    sizes = [total / max(count, 1) for count, total, *_ in tallies]
    if exponents == used or near_rail > MAX_NEAR_RAIL_SHARE * used or sizes[0] > RAILED_SIZE:
        return False
    for at, (above, size) in enumerate(pairwise([0, *sizes])):
        if size > max(SIGN_SIZE, 2 * above):
            return all(not low or EVEN_SIZES[0] < low < EVEN_SIZES[1] for low in sizes[at + 1 :])
    return False
