"""What the levels of a capture's windows show. A model sees each at one scale, without DC."""

from collections.abc import Iterator, Sequence
from math import log10
from statistics import median
from typing import NamedTuple

import numpy as np

from ml.capture import Samples
from ml.dsp.passband import may_be_passband
from ml.link.types import CLEAN, UNKNOWN, Evidence, InterfererEstimate, Margin

_STEADY = 0.85  # of the time
_MOST_DC_RATIO = 10.0  # of the rest
# Of the link's own power:
_BURIED_RATIO = 2.0
_COVERED_RATIO = 4.0


class Window(NamedTuple):
    start_s: float
    power: float  # without DC
    dc_power: float
    evidence: Evidence


def measure_windows(
    starts_s: Sequence[float], samples: Samples, found: Sequence[Evidence]
) -> Iterator[Window]:
    """`samples` is (windows, samples)."""
    count = samples.shape[1]
    for start_s, window, evidence in zip(starts_s, samples, found, strict=True):
        dc_power = abs(complex(np.add.reduce(window)) / count) ** 2
        yield Window(
            start_s, complex(np.vdot(window, window)).real / count - dc_power, dc_power, evidence
        )


def against_the_link(windows: Sequence[Window], sample_rate_hz: float) -> Iterator[Evidence]:
    """Each window's evidence, corrected by how its power compares with the link's.

    Noise that buries the link looks like an idle band, but an idle band is quieter than the link.
    A signal that covers the link looks like the link, but a link that never pauses keeps its level.
    """
    powers = [link_power(window) for window in windows if window.evidence.shows_link]
    usual_power = median(powers) if powers else None
    lone = [w.power for w in windows if w.evidence.shows_link and not w.evidence.interferer]
    # Packets fill their windows more or less, so their level says nothing.
    is_continuous = bool(lone) and min(window.power for window in windows) >= min(lone) / 2
    steady_power = sorted(lone)[len(lone) // 10] if is_continuous else None
    for window in windows:
        _, power, dc_power, evidence = window
        if evidence.shows_link:
            if dc_power > _MOST_DC_RATIO * power:
                evidence = evidence._replace(may_break_link=True).noted(
                    "The capture's DC is so strong that it may be a tone at the centre frequency. "
                    "Tune beside the link to tell the two apart."
                )
            elif steady_power and link_power(window) > _COVERED_RATIO * steady_power:
                evidence = _covered(evidence, 10 * log10(power / steady_power - 1), sample_rate_hz)
        elif evidence.interferer or evidence.may_break_link:
            pass
        elif usual_power is None:
            evidence = evidence._replace(may_break_link=True).noted(
                "The capture does not show the link clearly, so it may be idle or buried in noise."
            )
        elif power > _BURIED_RATIO * usual_power:
            jsr_db = 10 * log10(power / usual_power - 1)
            note = "For a part of the capture, wideband noise buries the link."
            evidence = _renamed(evidence, "wgn", jsr_db, sample_rate_hz).noted(note)
        yield evidence


def as_idle(windows: Sequence[Window], sample_rate_hz: float) -> Sequence[Window]:
    """A receiver's filter makes a band of its own noise: wide, even about the centre, and steady.

    Where a capture shows nothing else, that band is no interferer.
    """
    found = [w.evidence.interferer for w in windows if w.evidence.interferer]
    if not found or any(
        w.evidence.shows_link or w.evidence.interference not in (CLEAN, "wgn") for w in windows
    ):
        return windows
    powers = [window.power for window in windows]
    band = np.median([(noise.offset_hz, noise.bandwidth_hz) for noise in found], 0) / sample_rate_hz
    if max(powers) > _BURIED_RATIO * min(powers) or not may_be_passband(*band):
        return windows
    if any(noise.jsr_db is not None or noise.duty_cycle < _STEADY for noise in found):
        return windows
    idle = Evidence(CLEAN, {CLEAN: 1.0}, shows_link=False)
    return [
        w._replace(evidence=idle._replace(partial_margins=w.evidence.partial_margins))
        for w in windows
    ]


def link_power(window: Window) -> float:
    interferer = window.evidence.interferer
    if interferer is None or interferer.jsr_db is None:
        return window.power
    return window.power / (1 + 10 ** (interferer.jsr_db / 10))


def _covered(evidence: Evidence, jsr_db: float, sample_rate_hz: float) -> Evidence:
    """With no second signal beneath it, the recorder's gain may have changed instead."""
    if evidence.interferer and (evidence.interferer.jsr_db or 0) < 0:
        margins = [*evidence.partial_margins, Margin.exactly(-jsr_db)]
        evidence = evidence._replace(partial_margins=margins)
    kind = evidence.interference if evidence.interferer else UNKNOWN
    return _renamed(evidence, kind, jsr_db, sample_rate_hz).noted(
        "For a part of the capture, a signal far stronger than the link covers it."
    )


def _renamed(evidence: Evidence, kind: str, jsr_db: float, sample_rate_hz: float) -> Evidence:
    return evidence._replace(
        interference=kind,
        probabilities=dict.fromkeys(evidence.probabilities, 0.0) | {kind: 1.0},
        interferer=InterfererEstimate(0.0, sample_rate_hz, round(jsr_db, 1), 1.0),
        margin=None,
        partial_margins=[*evidence.partial_margins, *filter(None, [evidence.margin])],
        may_break_link=True,
        notes=(),
    )
