"""The inputs of the margin's regression, and their priors.

Stored models depend on every term and coordinate, and on their order. The priors and length scales
were chosen by cross-validation on simulated campaigns, and each fit adjusts them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import log
from typing import NamedTuple

from ml.link.fusion.encoder import WindowEstimate
from ml.link.fusion.physics import snr_margin_db
from ml.link.fusion.profile import Profile
from ml.link.types import Telemetry

# The source that each term needs, in the order of `Design.terms`.
_TERM_SOURCES = (None, None, "iq", "iq", "iq", "iq", "iq", "ber", "ber", "ber", "agc")
TERM_COUNT = len(_TERM_SOURCES)
# How much looser the priors are, as the physical estimate rests on poorer evidence.
_SLACK = {"snr": 1.0, "iq": 3.0, "ber": 5.0, None: 5.0}

# Length scales of the kernel: the change of each coordinate that makes an interferer another one.
_CLASS_SCALE = 2.5
_OFFSET_SCALE = 1.1  # in spans of the campaign's offsets
_EDGE_SCALE = 6.0  # the same
_LOG_BANDWIDTH_SCALE = 4.5
_DUTY_CYCLE_SCALE = 0.7
_LOCK_LOSS_JSR_SCALE_DB = 14.0
_ADJACENCY_SCALE = 1.5
_EXCESS_JSR_SCALE_DB = 25.0
_METER_GAP_SCALE_DB = 35.0
_BER_GAP_SCALE_DB = 12.0
_AGC_SCALE, _AGC_SCALE_WITH_CAPTURE = 2.0, 12.0  # in steps of the campaign's spread

# An interferer beside the channel must be strong to matter. It then acts through the front end's
# compression, and the SNR no longer falls one dB for each of its own. These are excesses of its JSR
# over that at which one within the channel breaks the link.
_ADJACENT_FROM_DB, _ADJACENT_OVER_DB = 4.0, 10.0
_STRONG_DB, _COMPRESSION_DB = 8.0, 20.0
_SURE_ERROR_COUNT = 100  # bit errors, from which a BER counts in full


class CaptureInputs(NamedTuple):
    """What a capture adds to the telemetry."""

    estimate: WindowEstimate
    shares: Sequence[float]  # of each of the campaign's kinds of interference
    sinr_db: float | None  # by the link's own meter
    jsr_db: float


@dataclass(frozen=True)
class Scales:
    """The ranges that a campaign covers."""

    lowest_db: float
    top_db: float
    offset: float  # the span of the interferers' offsets, in cycles per sample
    usual_jsr_db: float  # at which an interferer within the channel breaks the link
    heard_lock_loss_db: float  # the encoder's SNR at which lock is lost


class Design(NamedTuple):
    """margin = base_db + sum over t of slope_t(place) * terms[t]. What is missing is 0."""

    base_db: float  # what physics alone expects
    terms: list[float]
    place: list[float]  # the kernel's coordinates: the interferer's, then the BER's and the AGC's
    error_free_terms: list[float]  # as `terms`, had the BER been 0


def design_key(sources: Collection[str]) -> tuple[str | None, bool]:
    """The source of the physical estimate, and whether there is a capture.

    Sets of sources with the same key take their columns from the same `Design`.
    """
    return next((name for name in ("snr", "iq", "ber") if name in sources), None), "iq" in sources


def place_count(capture: CaptureInputs | None) -> int:
    return len(capture.shares) + 10 if capture else 2


def columns_of(sources: Collection[str], count: int) -> tuple[list[int], list[int]]:
    """Which terms and which of `count` coordinates a set of sources uses."""
    terms = [i for i, source in enumerate(_TERM_SOURCES) if source is None or source in sources]
    needs = ["iq"] * (count - 2) + ["ber", "agc"]
    # With no capture the BER's coordinate is always 0, and serves where there is no other.
    return terms, [i for i, source in enumerate(needs) if source in sources] or [count - 2]


def priors(sources: Collection[str]) -> list[tuple[float, float]]:
    """For each term, the standard deviations of its slope's varying part and its steady part."""
    slack = _SLACK[design_key(sources)[0]]
    return [
        (1.5 * slack**0.5, 5.0),  # the constant
        (0.1 * slack, 0.1 * slack),  # the level
        (0.25, 0.35 * slack),  # the meter's gap
        (0.15, 0.2),  # the encoder's gap
        (0.5 * slack, 0.5 * slack),  # compression
        (0.3, 0.3),  # the level, beside the channel
        (0.2, 0.2),  # its square
        (0.15 * slack, 0.15 * slack),  # the BER's gap
        (0.2, 0.3),  # the same, with many errors
        (0.4, 0.4),  # the same, beside the channel
        (0.4 * slack, 0.6 * slack),  # the AGC's rise
    ]


def design_row(
    key: tuple[str | None, bool],
    telemetry: Telemetry,
    capture: CaptureInputs | None,
    profile: Profile,
    scales: Scales,
) -> Design:
    """A gap is the margin by another instrument, less `base_db`. Gaps are clipped, as outliers."""
    source, has_capture = key
    place = [0.0] * (place_count(capture) - 2)
    capture = capture if has_capture else None
    by_ber_db, baseline_db = profile.by_ber_db(telemetry), profile.baseline_db(telemetry)
    by_encoder_db = 0.0
    if capture:
        lock_db = scales.heard_lock_loss_db
        by_encoder_db = snr_margin_db(capture.estimate.detector_snr_db, baseline_db, lock_db)
    if source == "snr":
        base_db = profile.by_snr_db(telemetry)
    else:
        base_db = by_encoder_db if source == "iq" else (by_ber_db or 0.0) if source else 0.0
    level_db = base_db - (scales.lowest_db + scales.top_db) / 2

    terms, adjacency = [1.0, level_db, 0.0, 0.0, 0.0, 0.0, 0.0], 0.0
    if capture:
        estimate, span = capture.estimate, scales.offset
        excess_db = capture.jsr_db - scales.usual_jsr_db
        adjacency = _between((excess_db + base_db - _ADJACENT_FROM_DB) / _ADJACENT_OVER_DB, 0, 1)
        meter_gap_db = 0.0
        if capture.sinr_db is not None:
            meter_gap_db = snr_margin_db(capture.sinr_db, baseline_db, lock_db) - base_db
        terms[2:] = [
            _within(meter_gap_db, 1.5 * _SLACK[source]),
            _within(by_encoder_db - base_db, 2.0),
            max(excess_db - _COMPRESSION_DB, 0.0) / 5,
            adjacency * level_db,
            adjacency * _within(level_db, 10.0) ** 2 / 10,
        ]
        place = [share / _CLASS_SCALE for share in capture.shares]
        place += [
            abs(estimate.offset) / span / _OFFSET_SCALE,
            max(abs(estimate.offset) - estimate.bandwidth / 2, -0.4 * span) / span / _EDGE_SCALE,
            log(estimate.bandwidth + 0.04 * span) / _LOG_BANDWIDTH_SCALE,
            min(estimate.duty_cycle, 1.0) / _DUTY_CYCLE_SCALE,
            (excess_db + base_db) / _LOCK_LOSS_JSR_SCALE_DB,
            adjacency / _ADJACENCY_SCALE,
            max(excess_db, _STRONG_DB) / _EXCESS_JSR_SCALE_DB,
            _between(meter_gap_db - 1.5, 0.0, 12.0) / _METER_GAP_SCALE_DB,
        ]

    gap_db = error_free_gap_db = sureness = 0.0
    if by_ber_db is not None and source != "ber":
        gap_db = _within(by_ber_db - base_db, 8.0)
        error_free_gap_db = _within(profile.error_free_db - base_db, 8.0)
        # `least_ber` is a third of one error.
        sureness = min((telemetry.ber or 0.0) / (3 * _SURE_ERROR_COUNT * profile.least_ber), 1.0)
    rise = profile.agc_rise(telemetry) or 0.0
    place += [
        adjacency * gap_db / _BER_GAP_SCALE_DB,  # impulses cost more SNR than bits
        rise / (_AGC_SCALE_WITH_CAPTURE if capture else _AGC_SCALE),
    ]
    return Design(
        base_db,
        [*terms, gap_db, sureness * _within(gap_db, 4.0), adjacency * gap_db, rise],
        place,
        [*terms, error_free_gap_db, 0.0, adjacency * error_free_gap_db, rise],
    )


def _between(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def _within(value: float, limit: float) -> float:
    return _between(value, -limit, limit)
