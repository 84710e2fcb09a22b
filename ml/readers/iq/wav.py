"""WAV and RF64.

The chunks are walked here because KiwiSDR writes hundreds of `data` chunks: `wave` and SciPy
return only the first, and libsndfile refuses the file.
"""

import re
import struct
from collections.abc import Iterator

import numpy as np

from ml.capture import CaptureOptions
from ml.errors import InputError, LimitError
from ml.readers.iq.raw import interleaved
from ml.readers.iq.stream import Stream, datatype_of, positive
from ml.readers.span import Span, joined

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
NUMBERS = {  # by coding and bytes per number
    (PCM, 1): "u1",
    (PCM, 2): "<i2",
    (PCM, 3): "<i4",
    (PCM, 4): "<i4",
    (FLOAT, 4): "<f4",
    (FLOAT, 8): "<f8",
}
MAX_CHUNKS = 500_000
MAX_TRAILING_BYTES = 4096  # any more after the last chunk are taken for lost samples
# What recorders put as the size when they write to a pipe, or are stopped before they close.
UNKNOWN_SIZES = (0, 0x7FFF_F000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)
CHUNK_NAME = re.compile(rb"[\w ]{4}")
AUXI_FREQUENCY_AT = 32  # after two Windows SYSTEMTIMEs
AUXI_XML_FREQUENCY = re.compile(r'RadioCenterFreq="(\d+)"')


def open_wav(span: Span, options: CaptureOptions) -> Stream:
    header, extents, centre_frequency_hz = b"", [], None
    for name, offset, size in _chunks(span):
        if name == b"data":
            extents.append((offset, size))
        elif name == b"fmt ":
            header = span.read(offset, min(size, 26))
        elif name == b"auxi":
            centre_frequency_hz = _auxi_frequency_hz(span.read(offset, min(size, 1 << 14)))
    if len(header) < 16:
        raise InputError("The WAV has no format header. Export the file again.")
    coding, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", header)
    if coding == EXTENSIBLE:
        coding = int.from_bytes(header[24:], "little")
    width = -(-bits // 8)
    if (coding, width) not in NUMBERS:
        raise InputError(
            "The WAV is compressed or companded, which distorts radio signals. Export it as PCM or "
            "floating point."
        )
    data = joined(span, extents)
    datatype = datatype_of(np.dtype(NUMBERS[coding, width]), real=channels % 2 == 1)
    samples = _widened(data) if width == 3 else data
    stream = interleaved(samples, "wav", datatype, channels // datatype.parts, options.channel)
    # A request overrides the header only where the samples agree with it, as a batch's one
    # `datatype` is meant for its raw files.
    if (likelier := stream.likelier) and likelier.name == (options.datatype or "").lower():
        stream = interleaved(samples, "wav", likelier, channels // likelier.parts, options.channel)
    if width == 3:
        stream.dataset = None
    stream.sample_rate_hz = positive(rate_hz)
    stream.centre_frequency_hz = centre_frequency_hz
    return stream


def _chunks(span: Span) -> Iterator[tuple[bytes, int, int]]:
    at, long_size, seen_data = 12, None, False
    riff_end = 8 + int.from_bytes(span.read(4, 4), "little")
    for _ in range(MAX_CHUNKS):
        head = span.read(at, 12)
        if len(head) < 8:
            return
        name, size = struct.unpack_from("<4sI", head)
        if not _is_chunk(span, at) and name != b"data":
            if seen_data and span.size - at > MAX_TRAILING_BYTES:
                raise InputError(
                    f"{span.size - at:,} bytes follow the samples that the WAV header accounts "
                    "for, so it was not closed properly or outgrew 4 GiB. Repair it, for example "
                    "with `sox --ignore-length`, or record as RF64."
                )
            return
        at += 8
        if name == b"ds64":
            long_size = int.from_bytes(span.read(at + 8, 8), "little")
        elif name == b"data":
            if size == 0xFFFF_FFFF and long_size is not None:
                size = long_size
            unfinished = size == 0 and not (riff_end == span.size and _is_chunk(span, at))
            if size in UNKNOWN_SIZES and (unfinished or at + size > span.size):
                size = span.size - at
            if at + size > span.size:
                raise InputError(
                    f"The WAV is cut short: {at + size - span.size:,} bytes of samples are "
                    "missing. Copy it again, or repair its header with `sox --ignore-length`."
                )
            seen_data = True
        yield name, at, size
        at += size + size % 2
    raise LimitError(f"The WAV has over {MAX_CHUNKS:,} chunks. Split the recording.")


def _is_chunk(span: Span, at: int) -> bool:
    head = span.read(at, 8)
    size = int.from_bytes(head[4:], "little")
    return bool(CHUNK_NAME.match(head)) and at + 8 + size <= span.size


def _auxi_frequency_hz(chunk: bytes) -> float | None:
    """SpectraVue, HDSDR and SDRuno write a structure, and SDR Console writes XML."""
    if chunk.lstrip(b"\xff\xfe").startswith(b"<"):
        match = AUXI_XML_FREQUENCY.search(chunk.decode("utf-16-le", "replace"))
        return positive(match[1]) if match else None
    return positive(int.from_bytes(chunk[AUXI_FREQUENCY_AT : AUXI_FREQUENCY_AT + 4], "little"))


def _widened(data: Span) -> Span:
    """24-bit numbers as the top bytes of 32-bit ones."""

    def fetch(offset: int, count: int) -> bytes:
        narrow = np.frombuffer(data.read(offset // 4 * 3, count // 4 * 3), np.uint8)
        return np.pad(narrow.reshape(-1, 3), ((0, 0), (1, 0))).tobytes()

    return Span(data.size // 3 * 4 + data.size % 3, fetch)
