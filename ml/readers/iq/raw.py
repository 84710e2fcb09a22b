"""Interleaved samples with no header: a raw file, or the data part of another format."""

from pathlib import PurePath

import numpy as np

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq.plausibility import likelier_datatype
from ml.readers.iq.stream import Datatype, Stream, Values, choose_channel, parse_datatype, to_float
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
            field="datatype",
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
            field="datatype",
        )
    chosen, notes = choose_channel(channel, channel_count)

    def read(start: int, count: int) -> Values:
        data = span.read(start * frame_bytes, count * frame_bytes)
        frames = np.frombuffer(data, datatype.number).reshape(-1, channel_count, datatype.parts)
        return to_float(frames[:, chosen])

    dataset = span if channel_count == 1 and datatype.parts == 2 else None
    stream = Stream(format, datatype, count, read, notes=notes, dataset=dataset)
    if format != "iq.tar":  # an instrument wrote that description, and nothing overrides it
        own = span if channel_count == 1 else _channel(span, frame_bytes, channel_count, chosen)
        stream.likelier = likelier_datatype(own, datatype, same_width=format == "wav")
    return stream


def _channel(span: Span, frame_bytes: int, channel_count: int, chosen: int) -> Span:
    """The bytes of one channel, to be read in whole samples."""

    def fetch(offset: int, count: int) -> bytes:
        data = np.frombuffer(span.read(offset * channel_count, count * channel_count), np.uint8)
        return data.reshape(-1, channel_count, frame_bytes // channel_count)[:, chosen].tobytes()

    return Span(span.size // channel_count, fetch)
