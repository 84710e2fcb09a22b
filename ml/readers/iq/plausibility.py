"""Whether bytes plainly hold another datatype than the one stated.

This is model selection by minimum description length. Read rightly, samples are a signal, which
can be coded in fewer bits than it is stored in. Read with a wrong width, sign or byte order, they
are nearer to random numbers. Where two readings are about as short, the stated one stands.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ml.readers.iq.byte_layout import matches_byte_layout
from ml.readers.iq.stream import LARGEST_VALUE, Datatype, datatype_of
from ml.readers.span import Span

# Of two that tie, the earlier is named.
NUMBERS = [
    np.dtype(number)
    for number in "<i2 i1 u1 <f4 <i4 <f8 <u2 >i2 >f4 >i4 >f8 >u2".split()  # noqa: SIM905
]
SMALLEST_VALUE = 1e-30
FRAME_BYTES = 16  # a whole number of samples of every datatype
BLOCK_BYTES, MAX_BLOCKS = 512, 16
# Lengths are in bits for each stored byte.
LEAD_BITS = 0.2  # by which another reading must be shorter
SCATTER_BITS = 5.0  # and by this more, over the root of the number of different frames
TIE_BITS = 0.1
# Pieces of the file, and the bytes of each, for the quick check and for the full one.
QUICK_PROBE, FULL_PROBE = (8, 256), (64, 4096)
MAX_UNEVENNESS, MAX_RAIL_SHARE = 0.05, 0.025  # of bytes that count as uniform
GRID_TOLERANCE, MIN_ON_GRID_SHARE = 0.1, 0.7  # in steps, and of the gaps between values
MAX_CROWDED_SHARE = 0.07  # of values with under a quarter of the median headroom

Bytes = NDArray[np.uint8]
Reals = NDArray[np.float64]


def likelier_datatype(span: Span, stated: Datatype, same_width: bool = False) -> Datatype | None:
    """The datatype that fits far better than `stated`, if any. It reads about 256 KiB at most."""
    if span.size < BLOCK_BYTES:
        return None
    probe = _probe(span, *QUICK_PROBE)
    if not same_width and (wider := _sign_extended(probe, stated)):
        return wider
    if matches_byte_layout(probe, stated.number):
        return None
    data = _active_blocks(_probe(span, *FULL_PROBE))
    with np.errstate(invalid="ignore"):  # of a signalling NaN
        if not data.view(stated.number).any():  # a float's zeros have signs
            return None
    to_beat = _description_length(data, stated.number, stated)
    to_beat -= LEAD_BITS + SCATTER_BITS / len(np.unique(data.view(f"V{FRAME_BYTES}"))) ** 0.5
    lengths = {
        number: _description_length(data, number, stated)
        for number in NUMBERS
        if number != stated.number and (number.itemsize == stated.number.itemsize or not same_width)
    }
    shortest = min(lengths.values(), default=np.inf)
    if shortest >= to_beat:
        return None
    best = next(number for number in lengths if lengths[number] < shortest + TIE_BITS)
    return datatype_of(best, real=stated.parts == 1)


def _sign_extended(data: Bytes, stated: Datatype) -> Datatype | None:
    """The integers of twice the width, where each Q only repeats the sign of its I."""
    number, width = stated.number, stated.number.itemsize
    if data.item(2 * width - 1) not in (0, 255):
        return None  # as for nearly every capture, at next to no cost
    if number.str not in ("|i1", "<i2") or stated.parts != 2:
        return None
    low, high = data.view(number).reshape(-1, 2).T
    if low.min() < -1 and (low >> 8 * width - 1 == high).all():
        return datatype_of(np.dtype(f"<i{2 * width}"), real=False)
    return None


def _probe(span: Span, count: int, size: int) -> Bytes:
    """Whole frames, from `count` evenly spaced pieces of `size` bytes."""
    stride = span.size // count // FRAME_BYTES * FRAME_BYTES
    if stride <= size:
        data = span.read(0, span.size // FRAME_BYTES * FRAME_BYTES)
    else:
        data = b"".join([span.read(piece * stride, size) for piece in range(count)])
    return np.frombuffer(data, np.uint8)


def _active_blocks(data: Bytes) -> Bytes:
    """(blocks, BLOCK_BYTES), without the silence, which reads alike as any datatype."""
    frames = data.reshape(-1, FRAME_BYTES)
    words = frames.view(np.uint64)
    changed = words[1:] != words[:-1]
    active = frames[1:][changed[:, 0] | changed[:, 1]].ravel()
    blocks = active[: len(active) // BLOCK_BYTES * BLOCK_BYTES].reshape(-1, BLOCK_BYTES)
    return blocks[:: max(-(-len(blocks) // MAX_BLOCKS), 1)].copy()


def _description_length(data: Bytes, number: np.dtype[Any], described: Datatype) -> float:
    """The bits for each stored byte that it takes to code `data`, read as this number.

    The stated reading gets the benefit of every doubt: I and Q of unlike strength, scaled codes,
    rectangular symbols, a constant envelope and stray values. Its rivals do not.
    """
    parts, stated = described.parts, number == described.number
    with np.errstate(invalid="ignore"):  # of a signalling NaN
        lanes = data.view(number).reshape(-1, parts).T.astype(np.float64, order="C")
    words = data.view(f"{number.str[0]}u{number.itemsize}").reshape(-1, parts)
    used_bits = int(np.bitwise_or.reduce(words.ravel() ^ words[0, 0]))
    step: float = used_bits & -used_bits or 1
    stray_share, is_split = 0.0, False
    if number.kind == "f":
        sizes = np.abs(lanes)
        sound = (sizes > SMALLEST_VALUE) & (sizes < LARGEST_VALUE)
        stray_share = float(np.mean(~sound & (lanes != 0)))
        if not sound.any() or (stray_share and not stated):
            return np.inf
        lanes[~sound] = 0
        precision = min(step * float(np.finfo(number).eps), 1)
        step = precision * float(np.exp2(np.floor(np.log2(sizes[sound])).mean()))
    else:
        lanes -= 2.0 ** (8 * number.itemsize - 1) * (number.kind == "u")
        # A wider number's low part is unused, or fills its range.
        is_split = not words[:, 0].any() or any(map(_wraps, (words >> 8 * (number.itemsize - 1)).T))

    steps = [max(step, _grid_step(x)) if stated or number.kind == "f" else step for x in lanes]
    bits = []
    for lane, step in zip(lanes, steps, strict=True):
        low, high = lane.min(), lane.max()
        rate = _entropy_rate(lane / step, len(data))
        if stated and _may_be_keyed(lane, number):
            rate = min(rate, 1 + _entropy_rate(np.abs(lane - (low + high) / 2) / step, len(data)))
        bits.append(min(rate, _with_point_masses(lane, rate, {low, high, 0})))
    if not stated or is_split:
        # I and Q cost alike, and only Q is free where it is empty, as in a real signal.
        bits = [max(bits), *(rate and max(bits) for rate in bits[1:])]
    elif parts == 2:  # as a magnitude and a phase, which suits a constant envelope
        radii = np.hypot(*lanes) / min(steps)
        polar = [_entropy_rate(radii, len(data)), np.log2(1 + 2 * np.pi * radii.mean())]
        bits = min(bits, polar, key=sum)
    return sum(bits) / parts / number.itemsize + 8 * stray_share


def _entropy_rate(lane: Reals, block_count: int) -> float:
    """Bits a value, as a Gaussian process: the mean of log2(1 + 2 pi e PSD) / 2.

    Each block has its own periodogram, whose logarithm reads low by Euler's constant.
    """
    blocks = lane.reshape(block_count, -1)
    window = np.hanning(blocks.shape[1] + 2)[1:-1]
    spectra = np.fft.rfft((blocks - blocks.mean(axis=1, keepdims=True)) * window)[:, 1:]
    scale = 2 * np.pi * np.exp(1 + np.euler_gamma) / (window @ window)
    return float(np.log2(1 + scale * np.abs(spectra) ** 2).mean()) / 2


def _with_point_masses(lane: Reals, rate: float, masses: set[float]) -> float:
    """Bits a value, if these values, such as the rails of a clipped signal, take only a flag."""
    shares = [np.count_nonzero(lane == value) / len(lane) for value in masses]
    rest = max(1 - sum(shares), 0)
    return float(rest * rate - sum(share * np.log2(share) for share in [*shares, rest] if share))


def _wraps(top_bytes: NDArray[Any]) -> bool:
    """Whether values fill their range evenly and never clip, as a wider number's low bytes do."""
    shares = np.bincount(top_bytes.astype(np.uint8), minlength=256) / len(top_bytes)
    unevenness = np.abs(np.fft.rfft(shares)[1:4]).max()
    is_even = unevenness < MAX_UNEVENNESS + 2 / len(top_bytes) ** 0.5
    return bool(is_even and shares[[127, 255]].max() < MAX_RAIL_SHARE)


def _grid_step(lane: Reals) -> float:
    """The spacing of a converter's codes after scaling, or 0 where the values show none."""
    gaps = np.diff(np.unique(lane))
    if not len(gaps):
        return 0
    step = float((gaps[1:-1] if len(gaps) > 4 else gaps).min())  # a rail may lie off the grid
    # A gap of very many steps is a whole number of them by rounding alone.
    on_grid = (np.abs((gaps / step + 0.5) % 1 - 0.5) < GRID_TOLERANCE) & (gaps < step * 2**20)
    return step if on_grid.mean() > MIN_ON_GRID_SHARE or len(gaps) < len(lane) / 16 else 0


def _may_be_keyed(lane: Reals, number: np.dtype[Any]) -> bool:
    """Whether values may be coded as a size and a sign, which suits rectangular symbols.

    Two faults look like those too: floats read as integers of their width, and a signal that a
    wrong sign has cut in two, whose halves then crowd the rails without piling up on them.
    """
    if number.kind == "f" or number.itemsize == 4:
        return number.kind == "f"
    headroom = 2.0 ** (8 * number.itemsize - 1) - 0.5 - np.abs(lane + 0.5)
    counts = np.unique(lane, return_counts=True)[1]
    is_clipped = len(counts) > 3 and (counts[[0, -1]] > 8 * counts[[1, -2]]).all()
    return bool(is_clipped or np.mean(headroom <= np.median(headroom) / 4) < MAX_CROWDED_SHARE)
