"""A capture of any format as a SigMF pair."""

import json
from collections.abc import Iterator
from typing import Any

from ml.readers.iq.recording import CaptureFile
from ml.readers.span import BLOCK_BYTES


def sigmf_metadata(recording: CaptureFile, annotations: list[dict[str, Any]]) -> bytes:
    """Describes the bytes of `sigmf_dataset`."""
    from sigmf import SigMFFile

    captures = [
        {"core:sample_start": start, **({"core:frequency": hz} if hz else {})}
        for start, hz in [(0, recording.centre_frequency_hz), *recording.retunes]
    ]
    header = {
        "core:datatype": recording.datatype if recording.dataset else "cf32_le",
        "core:sample_rate": recording.sample_rate_hz,
    }
    metadata = SigMFFile({"global": header, "captures": captures, "annotations": annotations})
    return json.dumps(metadata.ordered_metadata(), indent=1).encode()


def sigmf_dataset(recording: CaptureFile) -> Iterator[bytes]:
    """The samples as they are stored where SigMF can describe that, and otherwise as floats."""
    if recording.dataset:
        yield from recording.dataset.blocks()
        return
    step = BLOCK_BYTES // 8
    for start in range(0, recording.sample_count, step):
        yield recording.read(start, step).astype("<c8").tobytes()


def sigmf_annotation(
    recording: CaptureFile,
    span: tuple[int, int],
    offsets_hz: tuple[float, float],
    label: str,
    comment: str,
    generator: str,
) -> dict[str, Any]:
    """SigMF takes offsets where there is no centre frequency."""
    centre_hz = recording.tuning_at(span[0]) or 0
    return {
        "core:sample_start": span[0],
        "core:sample_count": span[1] - span[0],
        "core:label": label,
        "core:comment": comment,
        "core:generator": generator,
        "core:freq_lower_edge": centre_hz + offsets_hz[0],
        "core:freq_upper_edge": centre_hz + offsets_hz[1],
    }
