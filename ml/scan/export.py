"""A scan's events as table rows, and as SigMF annotations for IQEngine and inspectrum."""

from dataclasses import asdict
from typing import Any

from ml.readers.iq import CaptureFile
from ml.readers.iq.export import sigmf_annotation
from ml.scan.events import Event


def describe(event: Event, recording: CaptureFile) -> dict[str, Any]:
    """The event in seconds, and in radio frequency where the tuning is known."""
    centre_hz = recording.tuning_at(event.start_sample)
    return {
        "start_s": event.start_sample / recording.sample_rate_hz,
        "end_s": event.end_sample / recording.sample_rate_hz,
        **asdict(event),
        "low_frequency_hz": None if centre_hz is None else centre_hz + event.low_offset_hz,
        "high_frequency_hz": None if centre_hz is None else centre_hz + event.high_offset_hz,
    }


def annotation(event: Event, recording: CaptureFile, generator: str) -> dict[str, Any]:
    comment = f"threat: {event.threat}"
    if event.worst_margin_db is not None:
        bound = "at least " if event.margin_is_lower_bound else ""
        comment += f", worst margin: {bound}{event.worst_margin_db:.1f} dB"
    span, band_hz = (
        (event.start_sample, event.end_sample),
        (event.low_offset_hz, event.high_offset_hz),
    )
    comment += f", power: {event.power_db:.1f} dBFS"
    return sigmf_annotation(recording, span, band_hz, event.interference, comment, generator)
