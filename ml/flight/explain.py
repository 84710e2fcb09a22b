"""What each event cost, at which end, and where the aircraft was."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ml.flight.end import NOTABLE_DB
from ml.flight.history import EndHistory, History, least, median, most, rounded
from ml.flight.log import LinkEnd
from ml.flight.radios import Radio
from ml.flight.review import ThreatSpan
from ml.link.policy import SEVERITY, WARNINGS, radio_threat

_LAG_SAMPLES = 2  # by which the monitor's median trails the readings
_NOISE_SAMPLES = 8
_BANK_BEFORE_S = 5.0  # a radio gives the link up some seconds after its last packet


@dataclass(frozen=True)
class ExplainedEvent(ThreatSpan):
    """The figures are of the event's worst moment. For a loss, that is the last one heard."""

    min_quality_pct: float | None
    end: LinkEnd | None
    direction: Literal["uplink", "downlink"] | None
    signal_drop_db: float | None
    noise_rise_db: float | None
    tx_power_dbm: float | None
    distance_m: float | None
    height_m: float | None
    latitude_deg: float | None
    longitude_deg: float | None
    bank_deg: float | None
    armed: bool | None
    failsafe: bool | None


def explain(events: list[ThreatSpan], history: History, radio: Radio) -> list[ExplainedEvent]:
    usual_dbm = {}
    for name, end in history.ends.items():
        signal_dbm = end.full_power_signal_dbm
        usual_dbm[name] = median(signal_dbm[history.stable | ~history.stable.any()])
    return [_explain(event, history, radio, usual_dbm) for event in events]


def _explain(
    event: ThreatSpan, history: History, radio: Radio, usual_dbm: dict[LinkEnd, float]
) -> ExplainedEvent:
    times_s, track, is_warning = history.times_s, history.track, event.threat in WARNINGS
    first, stop = np.searchsorted(times_s, (event.start_s, event.end_s)).tolist()
    stop = len(times_s) if event.end_s >= times_s[-1] else max(stop, first + 1)
    span = slice(max(first - _LAG_SAMPLES, 0), stop if is_warning else first)
    name = max(history.ends, key=lambda name: _harm(history.ends[name], span, radio))
    if np.isfinite(history.readings["receiver_rssi"][span]).any():
        name = "aircraft"
    at = span.start + _worst(history, name, span, radio) if is_warning else max(first - 1, 0)
    near = slice(max(at - _LAG_SAMPLES, 0), at + 1)

    # The worst moment's own noise is high by selection. And what breaks a link at once shows only
    # after the loss.
    around = slice(max(at - _NOISE_SAMPLES, span.start), min(at + _NOISE_SAMPLES + 1, span.stop))
    after = slice(first, first + 1 + _LAG_SAMPLES) if event.threat == "lost" else around
    rises_db = {
        own: np.fmax(median(end.noise_dbm[around]), median(end.noise_dbm[after]))
        - end.noise_floor_dbm
        for own, end in history.ends.items()
    }
    noisier = max(rises_db, key=lambda own: np.nan_to_num(rises_db[own], nan=-np.inf))
    if not is_warning and event.cause == "interference" and rises_db[noisier] > NOTABLE_DB:
        name = noisier
    drop_db = usual_dbm[name] - median(history.ends[name].full_power_signal_dbm[near])
    is_heard = event.threat != "stale" and first + is_warning > 0
    known = name if is_heard and (is_warning or event.cause != "unknown") else None
    qualities = slice(span.start if is_warning else first, stop if is_heard else first)
    turn = slice(np.searchsorted(times_s, times_s[at] - _BANK_BEFORE_S), at + 1)
    armed, failsafe = track["armed"][at], most(track["failsafe"][at:stop])
    return ExplainedEvent(
        round(event.start_s, 3),
        round(event.end_s, 3),
        event.threat,
        event.cause,
        rounded(np.nan if event.min_fade_margin_db is None else event.min_fade_margin_db, 3),
        rounded(least(np.r_[*(end.quality_pct[qualities] for end in history.ends.values())])),
        known,
        known and ("uplink" if known == "aircraft" else "downlink"),
        rounded(drop_db) if is_heard else None,
        rounded(rises_db[name]) if is_heard else None,
        rounded(history.readings["tx_power_dbm"][at]),
        rounded(track.distance_m[at]),
        rounded(track["height_m"][at]),
        rounded(track["latitude_deg"][at], 7),
        rounded(track["longitude_deg"][at], 7),
        rounded(most(np.abs((track["roll_deg"][turn] + 180) % 360 - 180)), 0),
        None if np.isnan(armed) else bool(armed),
        None if np.isnan(failsafe) else bool(failsafe),
    )


def _harm(end: EndHistory, span: slice, radio: Radio) -> tuple[float, ...]:
    """What orders the ends: the threat, then packets lost, then the margin."""
    margin_db, quality_pct = rounded(least(end.margin_db[span])), least(end.quality_pct[span])
    threat = radio_threat(radio, margin_db, rounded(quality_pct), None, None)
    poor_pct = quality_pct if quality_pct < radio.quality_cuts_pct[0] else 100
    has_readings = threat is not None or np.isfinite(end.signal_dbm[span]).any()
    return bool(has_readings), SEVERITY[threat or "stable"], -poor_pct, -(margin_db or 0)


def _worst(history: History, name: LinkEnd, span: slice, radio: Radio) -> int:
    end = history.ends[name]
    is_poor = least(end.quality_pct[span]) < radio.quality_cuts_pct[0]
    signs = (end.quality_pct, end.margin_db) if is_poor else (end.margin_db, end.quality_pct)
    for values in (*signs, history.readings["receiver_rssi"]):
        if np.isfinite(values[span]).any():
            return int(np.nanargmin(values[span]))
    return 0
