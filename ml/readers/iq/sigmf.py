"""SigMF recordings.

The `sigmf` library writes what we export, but does not read for us: a read across captures
takes their headers for samples, and unsigned samples are centred on a code, which adds a DC tone.
"""

import hashlib
import json
import ntpath
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ml.capture import CaptureOptions
from ml.errors import InputError, LimitError, RefusalError
from ml.readers.iq.raw import interleaved
from ml.readers.iq.stream import Stream, parse_datatype, positive
from ml.readers.span import Span, joined

META, DATA = ".sigmf-meta", ".sigmf-data"
MAX_METADATA_BYTES = 32 << 20

Metadata = dict[str, Any]
FindSibling = Callable[[str], Span | None]  # a file in the same folder, by its name


def read_metadata(span: Span) -> Metadata:
    if span.size > MAX_METADATA_BYTES:
        raise LimitError(
            f"The SigMF metadata is over {MAX_METADATA_BYTES >> 20} MiB. Remove its annotations."
        )
    try:
        metadata = json.loads(span.read(0, span.size))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The SigMF metadata is not valid JSON ({error}). Correct it.") from error
    if not isinstance(metadata, dict) or not isinstance(metadata.get("global"), dict):
        raise InputError("The JSON is not SigMF metadata: it has no `global` object.")
    captures = metadata["captures"] = metadata.get("captures") or [{}]
    if not isinstance(captures, list) or not all(isinstance(c, dict) for c in captures):
        raise InputError("In SigMF metadata, `captures` must be a list of objects. Correct it.")
    return metadata


def metadata_name(name: str, find_sibling: FindSibling) -> str | None:
    """The name of the metadata, where `name` is either file of a pair."""
    stem, ending = ntpath.splitext(name)
    if ending.lower() == META:
        return name
    if not ending or (meta := find_sibling(stem + META)) is None:
        return None
    try:
        is_data = ending.lower() == DATA or name in _data_names(read_metadata(meta), stem + META)
    except RefusalError:
        return None
    return stem + META if is_data else None


def _data_names(metadata: Metadata, meta_name: str) -> list[str]:
    """What the data file may be called, best first. It always lies beside the metadata."""
    named = ntpath.basename(str(metadata["global"].get("core:dataset") or ""))
    return [name for name in (named, meta_name[: -len(META)] + DATA) if name]


def open_sigmf(
    meta: Span, meta_name: str, find_sibling: FindSibling, options: CaptureOptions
) -> Stream:
    metadata = read_metadata(meta)
    header, captures = metadata["global"], metadata["captures"]
    data = next(filter(None, map(find_sibling, _data_names(metadata, meta_name))), None)
    if data is None:
        raise InputError(
            "This is SigMF metadata, and the data file is missing. Keep the .sigmf-data file "
            "beside it, and upload both in one zip or .sigmf archive.",
            code="data_file_missing",
        )
    if not (name := options.datatype or header.get("core:datatype")):
        raise InputError(
            "The SigMF metadata has no `core:datatype`. Give `datatype`.", code="datatype_needed"
        )
    datatype = parse_datatype(str(name))
    if checksum := header.get("core:sha512"):
        _verify(data, str(checksum))

    channel_count = _whole_number(header, "core:num_channels", 1)
    frame_bytes = datatype.number.itemsize * datatype.parts * channel_count
    starts = _starts(captures, _whole_number(header, "core:offset"))
    end = data.size - _whole_number(header, "core:trailing_bytes")
    samples = _without_headers(data.part(0, max(end, 0)), captures, starts, frame_bytes)
    stream = interleaved(samples, "sigmf", datatype, channel_count, options.channel)
    if samples.size != data.size:
        stream.dataset = None

    stream.sample_rate_hz = positive(header.get("core:sample_rate"))
    rates = {positive(capture.get("sdrangel:sample_rate")) for capture in captures} - {None}
    if len(rates) > 1:
        raise InputError("The sample rate changes within this recording. Split it at the change.")
    tunings = [
        (start, frequency_hz)
        for start, capture in zip(starts, captures, strict=True)
        if (frequency_hz := positive(capture.get("core:frequency"))) and start < stream.count
    ]
    stream.centre_frequency_hz = tunings[0][1] if tunings else None
    stream.retunes = tuple(now for before, now in pairwise(tunings) if now[1] != before[1])
    if len(captures) > 1:
        retuned = " The centre frequency is that of the first." if stream.retunes else ""
        stream.notes += (f"{len(captures)} capture segments were read end to end.{retuned}",)
    return stream


def _whole_number(fields: Metadata, key: str, default: int = 0) -> int:
    value = fields.get(key)
    if value is None:
        return default
    if not isinstance(value, int | float) or not 0 <= value < 2**63 or value % 1:
        raise InputError(f"In SigMF metadata, `{key}` must be a whole number from 0. Correct it.")
    return int(value)


def _starts(captures: list[Metadata], offset: int) -> list[int]:
    """Where each segment begins in this file. SDRangel gives lengths in place of starts."""
    starts, expected = [], offset
    for capture in captures:
        starts.append(_whole_number(capture, "core:sample_start", expected))
        expected = starts[-1] + _whole_number(capture, "core:length")
    # Indices should count from `core:offset`, and some writers count from 0 regardless.
    origin = offset if starts[0] >= offset else 0
    return [start - origin for start in starts]


def _without_headers(
    data: Span, captures: list[Metadata], starts: list[int], frame_bytes: int
) -> Span:
    extents, at, skipped = [], 0, 0
    for capture, start in zip(captures, starts, strict=True):
        if header_bytes := _whole_number(capture, "core:header_bytes"):
            header_at = start * frame_bytes + skipped
            if header_at < at or header_at + header_bytes > data.size:
                raise InputError(
                    "The `core:header_bytes` and `core:sample_start` of the SigMF captures do not "
                    "fit the data file. Check that it is complete and the captures are in order."
                )
            extents.append((at, header_at - at))
            at, skipped = header_at + header_bytes, skipped + header_bytes
    return joined(data, [*extents, (at, data.size - at)]) if extents else data


def _verify(data: Span, checksum: str) -> None:
    if hashlib.file_digest(data.file(), "sha512").hexdigest() != checksum.strip().lower():
        raise InputError(
            "The data file does not match the `core:sha512` checksum in its metadata: it is "
            "damaged, cut short or from another recording. Copy it again, or remove the checksum "
            "if you edited the data on purpose.",
            code="checksum_mismatch",
        )
