"""A survey's findings in decibels, as they are stored, and its emitters as SigMF annotations."""

from math import isfinite, log10
from typing import Any

import numpy as np

from ml.readers.iq import CaptureFile
from ml.readers.iq.export import sigmf_annotation
from ml.spectrum import Bursts, Emitter
from ml.survey.change import Change, range_loss_pct
from ml.survey.channels import ChannelUse
from ml.survey.plans import ChannelGrid
from ml.survey.site import Floats, Site, Spectrum, Trace

Json = dict[str, Any]

_LISTED_BURSTS, _EXPORTED_BURSTS = 200, 2000  # of each emitter
_SPECTRUM_POINTS = 2048


def summarise(
    site: Site,
    plan: ChannelGrid,
    channels: list[ChannelUse],
    change: Change | None,
    offset_db: float,
) -> Json:
    def level(power: float) -> float:
        return round(10 * log10(power) + offset_db, 2)

    def percent(share: float) -> float | None:
        return None if is_swept and site.span == 1 else round(100 * min(share, 1), 2)

    is_swept, notes = site.trace.is_swept, list(site.notes)
    if len(channels) < len(plan.centres_hz):
        notes.append(
            f"The band covers {len(channels)} of the plan's {len(plan.centres_hz)} channels."
        )
    if plan.width_hz < 2 * site.mean.bin_hz:
        notes.append(
            f"The spectrum has bins of {site.mean.bin_hz:,.0f} Hz, so a signal spreads into the "
            "channels beside its own. Record a narrower band, or sweep with narrower bins."
        )
    if not any(channel.is_usable for channel in channels):
        notes.append("No channel is free. The best is the one that holds the least power.")
    rises_db = change.channel_rises_db if change else [np.nan] * len(channels)
    noise_bandwidth_hz = site.mean.bin_hz * (1 if is_swept else len(site.mean.power))
    usable = np.mean([channel.is_usable for channel in channels])
    return {
        "is_tuned": site.trace.is_tuned,
        "noise_floor_db": level(site.noise_density * noise_bandwidth_hz),
        "noise_bandwidth_hz": noise_bandwidth_hz,
        "plan": plan.name,
        "plan_title": plan.title,
        "best_channel_hz": min(channels, key=lambda channel: channel.rank).centre_hz,
        "usable_pct": round(100 * float(usable), 2) if plan.hops else None,
        "channels": [
            {
                "number": channel.number,
                "centre_hz": channel.centre_hz,
                "width_hz": plan.width_hz,
                "power_db": level(channel.power),
                "noise_floor_db": level(channel.floor),
                "busy_pct": percent(channel.busy_share),
                "is_usable": channel.is_usable,
                "rank": channel.rank,
                **(_rise(rise_db) if isfinite(rise_db) else {}),
            }
            for channel, rise_db in zip(channels, rises_db, strict=True)
        ],
        "emitter_count": len(site.emitters),
        "emitters": [
            {
                "kind": emitter.kind,
                "centre_hz": round(emitter.centre_hz, 1),
                "bandwidth_hz": round(emitter.bandwidth_hz, 1),
                "power_db": level(emitter.power),
                "burst_count": len(emitter.bursts),
                "on_pct": percent(emitter.on_s / site.span),
                "is_hopping": emitter.is_hopping,
                "channels_hz": np.round(emitter.channels_hz, 1).tolist(),
                "bursts": [] if is_swept else _boxes(emitter),
            }
            for emitter in site.emitters
        ],
        "change": change
        and {
            **_rise(change.noise_rise_db),
            "new_spurs_hz": change.new_spurs[:, 0].round(1).tolist(),
            "new_spurs_db": [level(power) for power in change.new_spurs[:, 1]],
            "spur_spacing_hz": change.spur_spacing_hz and round(change.spur_spacing_hz, 1),
            "gain_difference_db": round(change.gain_db, 2),
        },
        "notes": notes + (change.notes if change else []),
    }


def _rise(rise_db: float) -> Json:
    return {"noise_rise_db": round(rise_db, 2), "range_loss_pct": round(range_loss_pct(rise_db), 1)}


def _strongest(bursts: Bursts, count: int) -> Bursts:
    energies = bursts["power"] * (bursts["stop_s"] - bursts["start_s"])
    return np.sort(bursts[np.argsort(-energies)[:count]], order="start_s")


def _boxes(emitter: Emitter) -> list[Json]:
    return [
        dict(zip(("start_s", "end_s", "low_hz", "high_hz"), burst, strict=False))
        for burst in _strongest(emitter.bursts, _LISTED_BURSTS).tolist()
    ]


def spectrum(site: Site, reference: Trace | None, gain_db: float, offset_db: float) -> Json:
    """Each point is the peak of its bins, so that spurs keep their height."""
    shown = site.trace.steady if reference else site.mean
    firsts = np.arange(0, len(shown.power), -(-len(shown.power) // _SPECTRUM_POINTS))

    def levels(power: Floats, offset_db: float) -> list[float | None]:
        peaks_db = 10 * np.log10(np.maximum(np.fmax.reduceat(power, firsts), 1e-36)) + offset_db
        return [round(db, 2) if isfinite(db) else None for db in peaks_db.tolist()]

    def resampled(other: Spectrum) -> Floats:
        half_hz = shown.bin_hz / 2
        return (
            other.between(shown.centres_hz - half_hz, shown.centres_hz + half_hz)[0] * shown.bin_hz
        )

    return {
        "bin_hz": shown.bin_hz,
        "centres_hz": (
            np.add.reduceat(shown.centres_hz, firsts) / np.diff(firsts, append=len(shown.power))
        ).tolist(),
        "power_db": levels(shown.power, offset_db),
        "reference_db": reference and levels(resampled(reference.steady), offset_db + gain_db),
    }


def annotations(site: Site, recording: CaptureFile, offset_db: float, unit: str) -> list[Json]:
    """One for each burst, in order of time, as SigMF asks."""
    centre_hz, marked = recording.centre_frequency_hz or 0, []
    for number, emitter in enumerate(site.emitters, 1):
        for *times_s, low_hz, high_hz, power in _strongest(
            emitter.bursts, _EXPORTED_BURSTS
        ).tolist():
            start, end = (round(time_s * recording.sample_rate_hz) for time_s in times_s)
            comment = f"emitter {number}, power: {10 * log10(power) + offset_db:.1f} {unit}"
            band_hz = low_hz - centre_hz, high_hz - centre_hz
            marked.append(
                sigmf_annotation(
                    recording, (start, end), band_hz, emitter.kind, comment, "emigauge"
                )
            )
    return sorted(marked, key=lambda annotation: annotation["core:sample_start"])
