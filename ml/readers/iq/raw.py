"""Interleaved samples with no header: a raw file, or the data part of another format."""

from pathlib import PurePath

import numpy as np

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq.stream import (
    LARGEST_VALUE,
    Datatype,
    Stream,
    Values,
    choose_channel,
    parse_datatype,
    to_float,
)
from ml.readers.span import Span

DATATYPE_BY_ENDING = {
    ".cu8": "cu8",
    ".cs8": "ci8",
    ".ci8": "ci8",
    ".cs16": "ci16_le",
    ".ci16": "ci16_le",
    ".sc16": "ci16_le",
    ".cf32": "cf32_le",
    ".fc32": "cf32_le",
    ".cfile": "cf32_le",
    ".cf64": "cf64_le",
    # Universal Radio Hacker counts the bits of I and Q together.
    ".complex": "cf32_le",
    ".complex16s": "ci8",
    ".complex16u": "cu8",
    ".complex32s": "ci16_le",
    ".complex32u": "cu16_le",
}
MAX_CHANNELS = 64


def open_raw(span: Span, name: str, options: CaptureOptions) -> Stream:
    datatype = options.datatype or DATATYPE_BY_ENDING.get(PurePath(name).suffix.lower())
    if datatype is None:
        cause = (
            "The SigMF metadata file is missing. Send both files in one zip or .sigmf archive, or"
            if name.lower().endswith(".sigmf-data")
            else "The file has no header, and its name does not say how samples are stored. Please"
        )
        raise InputError(
            f"{cause} give `datatype` (such as ci8, cu8, ci16_le or cf32_le) and `sample_rate_hz`.",
            code="datatype_needed",
        )
    return interleaved(span, "raw", parse_datatype(datatype), channel=options.channel)


def interleaved(
    span: Span, format: str, datatype: Datatype, channel_count: int = 1, channel: int | None = None
) -> Stream:
    if not 1 <= channel_count <= MAX_CHANNELS:
        raise InputError(
            f"The file claims {channel_count} channels, and 1 to {MAX_CHANNELS} can be read. "
            "Save the channel that you want on its own."
        )
    frame_bytes = datatype.number.itemsize * datatype.parts * channel_count
    count, extra = divmod(span.size, frame_bytes)
    if extra:
        raise InputError(
            f"{span.size:,} bytes are not a whole number of {datatype.name} samples "
            f"({frame_bytes} bytes each): {extra} trailing byte(s) are left over. Either the "
            "datatype is wrong, or the file was cut short: then remove those last bytes.",
            code="partial_sample",
        )
    if datatype.number.itemsize == 8:
        _refuse_single_precision(span, datatype)
    chosen, notes = choose_channel(channel, channel_count)

    def read(start: int, count: int) -> Values:
        data = span.read(start * frame_bytes, count * frame_bytes)
        frames = np.frombuffer(data, datatype.number).reshape(-1, channel_count, datatype.parts)
        return to_float(frames[:, chosen])

    real = datatype.parts == 1
    dataset = span if channel_count == 1 and not real else None
    return Stream(format, datatype.name, count, read, real, notes=notes, dataset=dataset)


def _refuse_single_precision(span: Span, datatype: Datatype) -> None:
    """Catch float32 data labelled as float64, which otherwise reads as finite nonsense.

    The low half of a true double is mantissa. Seen as a float32 it is zero or wild, and never of
    a size with the high half, as I is with Q.
    """
    if datatype.number.kind != "f":
        return
    probes = b"".join(span.read(span.size // 8 * part // 16 * 8, 1024) for part in range(16))
    order = datatype.number.str[0]
    words = np.frombuffer(probes, f"{order}u4").reshape(-1, 2)
    words = words[words.any(axis=1)]
    sizes = np.abs(words.view(f"{order}f4"))
    if len(words) < 32 or not (sizes < LARGEST_VALUE).all():
        return
    low = 0 if order == "<" else 1
    low_size, high_size = sizes[:, low].mean(), sizes[:, 1 - low].mean()
    if (words[:, low] & 0x3FFF_FFFF).any() and (
        high_size == 0 or high_size / 100 < low_size < high_size * 100
    ):
        single = datatype.name.replace("64", "32")
        raise InputError(
            f"The samples are labelled {datatype.name} but look like {single}. NumPy's complex64 "
            f"is cf32: SigMF counts the bits of one part. Give `datatype={single}`.",
            code="wrong_datatype",
        )
