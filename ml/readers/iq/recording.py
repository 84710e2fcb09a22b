"""Apply the user's options to what a file says, the same way for every format."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ml.capture import CaptureOptions, Recording, Samples
from ml.dsp.analytic import REACH, analytic
from ml.errors import InputError
from ml.readers.iq.stream import Stream, Values, check_finite
from ml.readers.span import Span

SAMPLE_RATES_HZ = (1e-3, 1e13)


@dataclass(frozen=True, kw_only=True)
class CaptureFile(Recording):
    """A recording, and how its file was read."""

    datatype: str
    sample_rate_source: Literal["request", "file"]
    dataset: Span | None  # the stored bytes, where they are these samples as a SigMF dataset
    retunes: tuple[tuple[int, float], ...]  # (first sample, new centre frequency in Hz)

    def tuning_at(self, sample: int) -> float | None:
        index = bisect_right(self.retunes, sample, key=lambda retune: retune[0])
        return self.retunes[index - 1][1] if index else self.centre_frequency_hz


def as_recording(stream: Stream, options: CaptureOptions) -> CaptureFile:
    if stream.count == 0:
        raise InputError("The file holds no samples. Record or copy it again.", code="empty")
    notes = stream.notes + _check_datatype(stream, options)
    rate_hz = _sample_rate(stream, options)
    if stream.sample_rate_hz not in (None, rate_hz):
        notes += (
            f"The request's sample rate of {rate_hz:,.10g} Hz was used, not the file's "
            f"{stream.sample_rate_hz:,.10g} Hz.",
        )
    if real := stream.datatype.parts == 1:
        notes += ("The file holds a real signal, so its analytic signal was taken.",)
    floating = stream.datatype.number.kind == "f" or stream.format == "iq.tar"  # scaled to volts

    def values(start: int, stop: int) -> Values:
        block = stream.read(start, stop - start)
        if floating:
            check_finite(block, start, stream.datatype.name)
        return block

    def read(start: int, count: int) -> Samples:
        stop = min(start + count, stream.count)
        if stop <= start:
            return np.empty(0, np.complex64)
        if real:
            first, last = max(start - REACH, 0), min(stop + REACH, stream.count)
            padding = (first - start + REACH, stop + REACH - last)
            return analytic(np.pad(values(first, last)[:, 0], padding))
        block = values(start, stop)
        if options.swap_iq:
            block = np.ascontiguousarray(block[:, ::-1])
        return block.view(np.complex64)[:, 0]

    return CaptureFile(
        stream.count,
        rate_hz,
        read,
        stream.format,
        stream.centre_frequency_hz,
        notes,
        datatype=stream.datatype.name,
        sample_rate_source="file" if options.sample_rate_hz is None else "request",
        dataset=None if options.swap_iq else stream.dataset,
        retunes=stream.retunes,
    )


def _check_datatype(stream: Stream, options: CaptureOptions) -> tuple[str, ...]:
    if stream.likelier is None:
        return ()
    stated, likelier = stream.datatype.name, stream.likelier.name
    if options.trust_datatype:
        return (f"The samples were read as {stated}, although they look like {likelier}.",)
    raise InputError(
        f"The samples are described as {stated} but look like {likelier}, and a wrong datatype "
        f"can hide interference. Give `datatype={likelier}`, or `trust_datatype` if you are sure "
        f"of {stated}.",
        code="wrong_datatype",
        field="datatype",
    )


def _sample_rate(stream: Stream, options: CaptureOptions) -> float:
    rate_hz = stream.sample_rate_hz if options.sample_rate_hz is None else options.sample_rate_hz
    if rate_hz is None:
        raise InputError(
            "The file does not state its sample rate, and there is no default. Give "
            "it, as in `sample_rate_hz=20e6` for 20 MS/s.",
            code="sample_rate_needed",
            field="sample_rate_hz",
        )
    if not SAMPLE_RATES_HZ[0] <= rate_hz <= SAMPLE_RATES_HZ[1]:
        raise InputError(
            f"{rate_hz:g} Hz is not a possible sample rate. Give the right one, as in "
            "`sample_rate_hz=20e6` for 20 MS/s.",
            field="sample_rate_hz",
        )
    return float(rate_hz)
