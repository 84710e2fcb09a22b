"""Gives an emitter back those of its boxes that passed for other emitters."""

from dataclasses import replace

import numpy as np

from ml.capture import Recording
from ml.spectrum.bursts import BINS, Bursts, join_bursts
from ml.spectrum.emitters import Emitter, by_energy, energies_of, lengths_of
from ml.spectrum.naming import identify
from ml.spectrum.waveforms import Span, family

_FRAGMENT_FRAMES = 6
_REMNANT = 0.4  # of a sweep's power: what its boxes leave over is weaker, and is timed roughly
_TAIL = 0.01
_PAUSE_FRAMES = 2.5  # a sweep may slip between the tiles for two frames


def without_fragments(channels: list[Emitter], frame_s: float) -> list[Emitter]:
    """Gives an emitter the few stray boxes that touch its bursts and are brief or of its kind."""
    kept: list[Emitter] = []
    for part in by_energy(channels):
        is_brief = _is_brief(part, frame_s)
        for i, whole in enumerate(kept):
            is_alike = family(part.kind) == family(whole.kind) != "cw"
            is_pulse = is_brief and whole.kind == "pulse"
            peak = whole.power / (whole.waveform.duty_cycle if is_pulse else 1)
            if (
                (is_alike or is_brief)
                and _gap_hz(part, whole) < 0
                and part.power < 2 * peak
                and part.on_s < whole.on_s / 4
            ):
                both = np.concatenate([whole.bursts, part.bursts])
                if is_pulse and _is_brief(whole, frame_s):  # pulses whose splatter widened them
                    kept[i] = replace(whole, bursts=join_bursts(both, 0))
                    break
                both = join_bursts(both, 2 * frame_s)
                if len(both) <= len(whole.bursts) + (len(part.bursts) if is_brief else 0) / 2:
                    kept[i] = replace(whole, bursts=both) if not is_brief else whole
                    break
        else:
            kept.append(part)
    return kept


def _is_brief(emitter: Emitter, frame_s: float) -> bool:
    return emitter.on_s < _FRAGMENT_FRAMES * frame_s * len(emitter.bursts)


def _gap_hz(one: Emitter, other: Emitter) -> float:
    return abs(one.centre_hz - other.centre_hz) - (one.bandwidth_hz + other.bandwidth_hz) / 2


def with_whole_sweeps(
    recording: Recording, channels: list[Emitter], others: Bursts
) -> list[Emitter]:
    """A sweep or a chirp falls into many boxes, each of which covers a part of its band."""
    rest, wholes = by_energy(channels), []
    while rest:
        whole = first = rest.pop(0)
        if family(first.kind) == "sweep":
            whole, rest = _gathered(first, rest, BINS / recording.sample_rate_hz)
            if first.bandwidth_hz < 0.8 * whole.bandwidth_hz:
                named = identify(recording, whole.bursts, others)
                if family(named.kind) == "sweep":  # a very slow one hardly moves in an excerpt
                    whole = replace(whole, waveform=named)
        wholes.append(whole)
    return wholes


def _gathered(first: Emitter, rest: list[Emitter], frame_s: float) -> tuple[Emitter, list[Emitter]]:
    """The whole of a sweep, and the emitters that are no part of it."""
    pieces, whole, count = first.bursts, _rejoined(first, first.bursts, frame_s), -1
    while count != len(rest):  # as it widens, it reaches more
        count, parts, rest = len(rest), rest, []
        for part in parts:
            if not _may_be_piece(part, whole, pieces):
                rest.append(part)
                continue
            more = np.concatenate([pieces, part.bursts])
            grown = _rejoined(whole, more, frame_s)
            alone = _rejoined(whole, part.bursts, frame_s)
            if len(grown.bursts) > len(whole.bursts) + len(alone.bursts) / 4:
                rest.append(part)
            elif part.power > _REMNANT * whole.power:
                whole, pieces = grown, more
    return whole, rest


def _may_be_piece(part: Emitter, sweep: Emitter, pieces: Bursts) -> bool:
    is_larger = part.power > 2 * sweep.power or part.bandwidth_hz > 2 * sweep.bandwidth_hz
    if is_larger or _gap_hz(part, sweep) > part.bandwidth_hz / 2:
        return False
    is_within = abs(part.centre_hz - sweep.centre_hz) < 0.6 * sweep.bandwidth_hz
    # A sweep is in one place at a time, so a signal that is on along with it is another one.
    added_s = _on_s(np.concatenate([pieces, part.bursts])) - _on_s(pieces)
    takes_turns = part.on_s - added_s < max(added_s, sweep.on_s / 25)
    if family(part.kind) == "sweep":
        return is_within or takes_turns
    if part.kind == "pulse" and part.bandwidth_hz < sweep.bandwidth_hz / 4:
        return is_within and added_s < sweep.on_s / 2  # as a sweep looks through a narrow band
    return is_within and takes_turns and part.on_s < sweep.on_s / 2


def _on_s(bursts: Bursts) -> float:
    return float(lengths_of(join_bursts(bursts, 0)).sum())


def _rejoined(sweep: Emitter, pieces: Bursts, frame_s: float) -> Emitter:
    """With `pieces` as its bursts, joined across pauses of half a ramp."""
    ramp_s = sweep.bandwidth_hz / abs(sweep.waveform.slope_hz_per_s or np.inf)
    pause_s = max((ramp_s or (sweep.waveform.period_s or 0) / 2) / 2, _PAUSE_FRAMES * frame_s)
    bursts = join_bursts(pieces, pause_s)
    if pieces is sweep.bursts:
        return replace(sweep, bursts=bursts)
    low_hz, high_hz = _filled_band(pieces)
    for edge in ("low_hz", "high_hz"):
        bursts[edge] = bursts[edge].clip(low_hz, high_hz)
    return Emitter(sweep.waveform, bursts, ((low_hz + high_hz) / 2,), high_hz - low_hz)


def _filled_band(pieces: Bursts) -> Span:
    """The band that holds nearly all their energy, and so not the splatter of a flyback."""
    edges_hz = np.r_[pieces["low_hz"], pieces["high_hz"]]
    densities = energies_of(pieces) / (pieces["high_hz"] - pieces["low_hz"])
    order = edges_hz.argsort()
    below = np.r_[
        0, (np.r_[densities, -densities][order].cumsum()[:-1] * np.diff(edges_hz[order])).cumsum()
    ]
    low_hz, high_hz = np.interp([_TAIL, 1 - _TAIL], below / below[-1], edges_hz[order])
    return float(low_hz), float(high_hz)
