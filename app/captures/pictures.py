"""A stretch of a stored capture as a bare spectrogram, for a page to zoom into."""

import numpy as np

from app.captures import service as captures
from app.core.context import Context
from emigauge.schemas.captures import SpectrogramQuery
from ml.errors import InputError

_COLUMNS, _BINS = 1024, 256
_MOST_FRAMES = 32  # that are read for one column


def draw_spectrogram(ctx: Context, capture_id: str, wanted: SpectrogramQuery) -> bytes:
    from ml.plots.waterfall import bare_png
    from ml.spectrum.levels import stft_power

    recording = captures.open_stored(ctx, capture_id)
    count, rate_hz = recording.sample_count, recording.sample_rate_hz
    start, end = (
        round(wanted.start_s * rate_hz),
        round(min((wanted.end_s or np.inf) * rate_hz, count)),
    )
    if start >= end or count < _BINS:
        raise InputError(
            f"There are too few samples to draw. The capture ends at {count / rate_hz:g} s: give "
            "a `start_s` before that, and an `end_s` after it."
        )
    size = _BINS * min(-(-(end - start) // (_COLUMNS * _BINS)), _MOST_FRAMES)
    centres = start + (np.arange(_COLUMNS) + 0.5) * (end - start) / _COLUMNS
    firsts = np.clip(centres - size / 2, 0, count - size).astype(int).tolist()
    columns = [stft_power(recording.read(at, size).reshape(-1, _BINS)).max(0) for at in firsts]
    lowest = _BINS // 2 if recording.datatype.startswith("r") else 0
    return bare_png(np.array(columns)[:, lowest:])
