"""Cuts a capture into the windows that a model takes, in training and in service alike."""

from collections.abc import Iterator
from math import ceil, isclose, log10

import numpy as np

from ml.capture import IqCapture, Samples
from ml.dsp.resample import resample
from ml.errors import InputError

LEAST_BAND_SHARE = 0.8
MOST_POWER_LOST = 0.1


def same_rate(a_hz: float, b_hz: float) -> bool:
    return isclose(a_hz, b_hz, rel_tol=1e-4)


def _is_silent(window: Samples) -> bool:
    """Whether the converter rests at one level, but for brief flickers of one code."""
    if np.count_nonzero(window[:64] != window[1:65]) > 48:
        return False  # as nearly every window does, for next to nothing
    parts = np.ascontiguousarray(window).view(np.float32).reshape(-1, 2)
    stirs = parts - np.median(parts, 0)
    count = int(stirs.any(1).sum())
    changes = int((window[1:] != window[:-1]).sum())
    return count <= min(changes, len(window) // 4) and len(np.unique(stirs)) <= 3


def cut_windows(
    capture: IqCapture, window_samples: int, sample_rate_hz: float | None
) -> Iterator[tuple[float, Samples]]:
    """Yield the start in seconds and the samples of each window that is not silent.

    Windows cover the whole capture: the last overlaps the one before it. They are at
    `sample_rate_hz`, or at the capture's own rate where that is None.
    """
    samples, rate_hz = capture.samples, capture.sample_rate_hz
    wanted_hz = sample_rate_hz or rate_hz
    span = window_samples
    if not same_rate(rate_hz, wanted_hz):
        if rate_hz < LEAST_BAND_SHARE * wanted_hz:
            raise InputError(
                f"A capture at {rate_hz / 1e6:g} MS/s leaves {1 - rate_hz / wanted_hz:.0%} of the "
                f"model's {wanted_hz / 1e6:g} MHz band empty. Check `sample_rate_hz`, record at "
                f"{wanted_hz / 1e6:g} MS/s, or use a model trained at this sample rate.",
                code="sample_rate_too_low",
            )
        span = round(window_samples * rate_hz / wanted_hz)
    if len(samples) < span:
        raise InputError(
            f"The capture is too short: it has {len(samples):,} samples, and the model needs "
            f"{span:,} at {rate_hz / 1e6:g} MS/s. Send a longer capture, and check its `datatype` "
            "and sample_rate_hz.",
            code="capture_too_short",
        )
    for index in range(ceil(len(samples) / span)):
        start = min(index * span, len(samples) - span)
        window = samples[start : start + span]
        if _is_silent(window):
            continue
        if span != window_samples:
            window, lost = resample(window, window_samples)
            if lost > MOST_POWER_LOST:
                raise InputError(
                    f"Resampling from {rate_hz / 1e6:g} to the model's {wanted_hz / 1e6:g} MS/s "
                    f"would cut off a strong signal ({10 * log10(lost):+.0f} dB against what is "
                    f"kept) beyond ±{wanted_hz / 2e6:g} MHz. Check `sample_rate_hz`, or use a "
                    "model trained at this sample rate.",
                    code="signal_outside_band",
                )
        yield start / rate_hz, window
