"""Rohde & Schwarz .iq.tar: an XML description and a binary data file."""

from pathlib import PureWindowsPath
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import fromstring

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq.container import Members
from ml.readers.iq.raw import interleaved
from ml.readers.iq.stream import Stream, Values, datatype_of, positive
from ml.readers.span import Span

MAX_XML_BYTES = 16 << 20
NUMBERS = {"int8": "i1", "int16": "<i2", "int32": "<i4", "float32": "<f4", "float64": "<f8"}


def open_iqtar(xml: Span, members: Members, options: CaptureOptions) -> Stream:
    try:
        root = fromstring(xml.read(0, MAX_XML_BYTES))
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"The .iq.tar's XML cannot be read ({error}). Export it again.") from error
    form, number = _text(root, "Format"), NUMBERS.get(_text(root, "DataType"))
    if form not in ("complex", "real", "polar") or number is None:
        raise InputError(
            "The .iq.tar's Format must be complex, real or polar, and its DataType one of "
            f"{', '.join(NUMBERS)}. Export it again."
        )
    datatype = datatype_of(np.dtype(number), real=form == "real")
    channel_count = int(positive(_text(root, "NumberOfChannels")) or 1)
    stream = interleaved(_data(root, members), "iq.tar", datatype, channel_count, options.channel)
    if (stated := positive(_text(root, "Samples"))) and stated != stream.count:
        raise InputError(
            f"The .iq.tar states {stated:,.0f} samples and holds {stream.count:,}. Export it again."
        )

    volts = positive(_text(root, "ScalingFactor") or 1)
    if volts is None:
        raise InputError("The .iq.tar's ScalingFactor is not a positive number. Export it again.")
    if datatype.number.kind == "i":  # the factor is per count, and `stored` is per full scale
        volts *= 2.0 ** (datatype.number.itemsize * 8 - 1)
    stored = stream.read

    @np.errstate(over="ignore", invalid="ignore")  # check_finite names the cause
    def read(start: int, count: int) -> Values:
        values = stored(start, count)
        if form == "polar":
            phase = values[:, 1]
            values = values[:, :1] * np.column_stack((np.cos(phase), np.sin(phase)))
        return values * np.float32(volts)

    stream.read, stream.dataset = read, None
    stream.sample_rate_hz = positive(_text(root, "Clock"))
    stream.centre_frequency_hz = positive(_text(root, "UserData//{*}CenterFrequency"))
    return stream


def _text(root: Element, tag: str) -> str:
    return (root.findtext(f"{{*}}{tag}") or "").strip()


def _data(root: Element, members: Members) -> Span:
    """Instruments write non-ASCII member names in a code page, so the ending has to do."""
    named = PureWindowsPath(_text(root, "DataFilename"))
    matches = [path for path in members if path.name == named.name] or [
        path for path in members if path.suffix == named.suffix
    ]
    if len(matches) != 1:
        raise InputError(
            f"In the .iq.tar, the data file {named.name!r} is missing. Export it again.",
            code="data_file_missing",
        )
    return members[matches[0]]()
