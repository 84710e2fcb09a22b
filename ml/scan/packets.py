"""The events on a packet link, whose model judges a few packets at once and lists the rest."""

from itertools import pairwise

import numpy as np

from ml.capture import IqCapture, Recording
from ml.family import Progress
from ml.link.assess import assess
from ml.link.types import CLEAN, LinkAssessment, LinkModel, Telemetry
from ml.scan.events import Event, new_event
from ml.spectrum import Bursts, by_band, during, identify, join_bursts
from ml.spectrum.bursts import BINS
from ml.spectrum.overview import Overview

_NOTABLE = 0.1  # of the power of the link, or of another signal
_LEAST_SAMPLES = 8 * BINS


def find_events(
    model: LinkModel,
    recording: Recording,
    telemetry: Telemetry,
    seen: Overview,
    gap_s: float,
    progress: Progress,
) -> tuple[list[Event], Bursts]:
    """The events, and the link's bursts. The finder times what the model finds in each window."""
    count, rate_hz = recording.sample_count, recording.sample_rate_hz
    span = model.window_samples * rate_hz / (model.sample_rate_hz or rate_hz)
    edges = np.linspace(0, count, max(int(count / span), 1) + 1).astype(int).tolist()
    windows = []
    for start, end in pairwise(edges):
        progress(start / count, "judging")
        capture = IqCapture(recording.read(start, end - start), rate_hz)
        windows.append((start, end, assess(model, capture, telemetry)))
    is_link = _on_channels(seen, [answer for *_, answer in windows])
    link, others = seen.bursts[is_link], seen.bursts[~is_link]
    link_power = float(np.median(link["power"]) if len(link) else seen.mean.sum())

    events = []
    for start, end, answer in windows:
        if answer.interference == CLEAN or not answer.interferer:
            continue
        beside, own = (during(bursts, start / rate_hz, end / rate_hz) for bursts in (others, link))
        for found in (answer.interferer, *answer.other_interferers):
            half_hz = max(found.bandwidth_hz, seen.bin_hz) / 2
            band_hz = found.offset_hz - half_hz, found.offset_hz + half_hz
            shared_hz = beside["high_hz"].clip(*band_hz) - beside["low_hz"].clip(*band_hz)
            widths_hz = np.maximum(
                beside["high_hz"] - beside["low_hz"] - 3 * seen.bin_hz, 2 * half_hz
            )
            hiding = own[(own["low_hz"] < band_hz[1]) & (own["high_hz"] > band_hz[0])]
            trains = _trains(beside[shared_hz > widths_hz / 2], hiding, gap_s)
            # Under the link's own packets, it may have made no burst.
            whole = 0, np.inf, link_power * 10 ** ((found.jsr_db or 0) / 10)
            kind = None if found is answer.interferer else found.kind
            for start_s, stop_s, power in trains or [whole]:
                samples = round(max(start_s * rate_hz, start)), round(min(stop_s * rate_hz, end))
                events.append(new_event(samples, band_hz, power, [answer], kind))
    strong = others[(others["power"] > _NOTABLE * link_power) & ~_are_pieces(others, link)]
    return events + _unjudged(recording, strong, events, gap_s), link


def _trains(bursts: Bursts, hiding: Bursts, gap_s: float) -> list[tuple[float, float, float]]:
    """The start, stop and power of each. A pause does not count while packets are `hiding` it."""
    if not len(bursts):
        return []
    pause_s = float(np.median(hiding["stop_s"] - hiding["start_s"])) / 2 if len(hiding) else 0.0
    trains = []
    for start_s, stop_s, *_ in join_bursts(np.r_[bursts, hiding], max(gap_s, pause_s)).tolist():
        if len(own := during(bursts, start_s, stop_s)):
            (train,) = join_bursts(own, np.inf)
            trains.append((train["start_s"], train["stop_s"], train["power"]))
    return trains


def _are_pieces(bursts: Bursts, link: Bursts) -> np.ndarray:
    """Which lie within a channel, and are shorter and no stronger than the link's packets."""
    if not len(link):
        return np.zeros(len(bursts), bool)
    slack_hz = np.median(link["high_hz"] - link["low_hz"]) / 10
    is_inside = np.zeros(len(bursts), bool)
    for low_hz, high_hz in np.unique(link[["low_hz", "high_hz"]]).tolist():
        is_inside |= (bursts["low_hz"] > low_hz - slack_hz) & (
            bursts["high_hz"] < high_hz + slack_hz
        )
    is_brief = bursts["stop_s"] - bursts["start_s"] < np.median(link["stop_s"] - link["start_s"])
    return is_inside & is_brief & (bursts["power"] < 2 * np.median(link["power"]))


def _unjudged(
    recording: Recording, bursts: Bursts, events: list[Event], gap_s: float
) -> list[Event]:
    """Other signals that the model passed over, as it may where one is on for part of a window."""
    rate_hz, found = recording.sample_rate_hz, []
    judged = [
        (e.start_sample, e.end_sample, e.low_offset_hz, e.high_offset_hz, e.power_db)
        for e in events
    ]
    starts, ends, lows_hz, highs_hz, powers_db = np.reshape(judged, (-1, 5)).T
    for group in by_band(bursts, rate_hz / BINS):
        kind = identify(recording, join_bursts(group, 0)).kind
        for start_s, stop_s, low_hz, high_hz, power in join_bursts(group, gap_s).tolist():
            start, end = round(start_s * rate_hz), round(stop_s * rate_hz)
            is_known = (starts < end) & (ends > start) & (lows_hz < high_hz) & (highs_hz > low_hz)
            is_known &= 10 ** (powers_db / 10) > _NOTABLE * power
            if end - start >= _LEAST_SAMPLES and not is_known.any():
                answers = [LinkAssessment(kind, {}, "unknown")]
                found.append(new_event((start, end), (low_hz, high_hz), power, answers))
    return found


def _on_channels(seen: Overview, answers: list[LinkAssessment]) -> np.ndarray:
    """Which bursts are centred on a channel of the link, and about as wide as most such are."""
    bursts = seen.bursts
    channels_hz = np.unique([c.offset_hz for answer in answers[:100] for c in answer.channels])
    widths_hz = bursts["high_hz"] - bursts["low_hz"] + seen.bin_hz
    centres_hz = (bursts["high_hz"] + bursts["low_hz"]) / 2
    is_link = np.zeros(len(bursts), bool)
    for hz in channels_hz:
        is_link |= np.abs(centres_hz - hz) < widths_hz / 4
    if is_link.any():
        is_link &= np.abs(np.log2(widths_hz / np.median(widths_hz[is_link]))) < 0.7
    return is_link
