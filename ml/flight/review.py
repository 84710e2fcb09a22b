"""A flight replayed through the monitor: its timeline, its events, and the warning of each loss."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf

from ml.flight.monitor import Monitor
from ml.flight.radios import Radio
from ml.flight.track import usual_step
from ml.flight.types import STALE_AFTER_S, Cause, LinkThreat, Sample, Verdict
from ml.link.policy import ALARMS, WARNINGS, Hysteresis

# ExpressLRS reports to an autopilot at 100 Hz, far faster than its readings change.
_LEAST_STEP_S = 0.075
_SLOW_SHARE, _STALE_STEPS = 0.6, 2.5
_BUFFERED_S = 0.5
_DOWN = ("lost", "stale")


@dataclass(frozen=True)
class ThreatSpan:
    start_s: float
    end_s: float
    threat: LinkThreat
    cause: Cause
    min_fade_margin_db: float | None


@dataclass(frozen=True)
class Loss:
    start_s: float
    end_s: float
    cause: Cause
    recovered: bool
    warning_s: float  # of unbroken warning before it
    risky_warning_s: float  # the part of that which was risky or worse


@dataclass(frozen=True)
class Review:
    timeline: list[Verdict]
    events: list[ThreatSpan]
    losses: list[Loss]
    end_s: float


def review(
    samples: Sequence[Sample], radio: Radio, stale_after_s: float = STALE_AFTER_S, end_s: float = 0
) -> Review:
    """`end_s` is when the log ends. In a slow log, one step of its own is no silence."""
    if radio.sensitivity_dbm and {sample.snr_db for sample in samples} - {None} == {0}:
        # An SNR that is never anything but 0 is from a chip that measures none.
        samples = [sample._replace(snr_db=None, remote_snr_db=None) for sample in samples]
    step_s = usual_step([sample.time_s for sample in samples])
    is_slow = step_s > _SLOW_SHARE * stale_after_s
    monitor = Monitor(radio, _STALE_STEPS * step_s if is_slow else stale_after_s)
    timeline = replay(samples, monitor, hindsight=True)
    if (silence := monitor.silence_before(end_s)) is None or timeline[-1].threat == "lost":
        end_s = samples[-1].time_s
    elif timeline[-1].threat != "stale":
        timeline.append(silence)
    events = _events(timeline, end_s)
    return Review(timeline, events, _losses(events, timeline), end_s)


def replay(
    samples: Sequence[Sample], monitor: Monitor, *, hindsight: bool = False
) -> list[Verdict]:
    """A live link counts as `losing_lock` for a while after a loss, in case it drops again.

    With `hindsight`, it does so only where it did drop again.
    """
    # A log often starts before the aircraft is on. A link that had not come up yet was not lost.
    up = _first_up(samples)
    timeline = [Verdict(s.time_s, "stale", "unknown") for s in samples[:up] if s.is_lost]
    if timeline:
        timeline[0] = timeline[0]._replace(time_s=samples[0].time_s)
        monitor.memory.up_since_s = samples[up].time_s
    lost_s = [*(sample.time_s for sample in samples if sample.is_lost), inf]
    taken: Sample | None = None
    for sample in samples[up:]:
        if taken and sample.time_s - taken.time_s < _LEAST_STEP_S and sample.lost == taken.lost:
            continue
        silence, was_lost = monitor.silence_before(sample.time_s), taken and taken.is_lost
        if hindsight and was_lost and not sample.is_lost:
            next_loss_s = lost_s[bisect(lost_s, sample.time_s)]
            if next_loss_s - sample.time_s > 2 * max(monitor.stale_after_s, STALE_AFTER_S):
                monitor.memory.warnings = Hysteresis()
        verdict = monitor.update(sample)
        if silence and timeline[-1].threat != "stale" and not (was_lost and sample.is_lost):
            timeline.append(silence)
        if verdict:
            timeline.append(verdict)
            taken = sample
    return timeline


def _first_up(samples: Sequence[Sample]) -> int:
    """Reports that a serial port had buffered arrive at once, and show no live link."""
    first = next((i for i, s in enumerate(samples) if s.has_readings and not s.is_lost), 0)
    lost = next((i for i, s in enumerate(samples) if s.is_lost), first)
    if first < lost and samples[lost].time_s - samples[0].time_s < _BUFFERED_S:
        return next((i for i in range(lost, len(samples)) if not samples[i].is_lost), first)
    return first


def _events(timeline: Sequence[Verdict], end_s: float) -> list[ThreatSpan]:
    # In hindsight, the first moments of trouble share the cause that then showed itself.
    states = [(verdict.threat, verdict.cause) for verdict in timeline]
    for i in reversed(range(len(states) - 1)):
        (threat, cause), (next_threat, next_cause) = states[i : i + 2]
        if cause == "unknown" and next_cause and threat in (*WARNINGS, next_threat):
            states[i] = threat, next_cause

    times_s, events, stop = [*(verdict.time_s for verdict in timeline), end_s], [], 0
    for (threat, cause), run in groupby(states):
        start, stop = stop, stop + len(list(run))
        if cause is not None:
            margins = (v.fade_margin_db for v in timeline[start:stop])
            least_db = min((db for db in margins if db is not None), default=None)
            events.append(ThreatSpan(times_s[start], times_s[stop], threat, cause, least_db))
    return events


def _losses(events: Sequence[ThreatSpan], timeline: Sequence[Verdict]) -> list[Loss]:
    last_up = next((v for v in reversed(timeline) if v.threat not in _DOWN), None)
    return [
        Loss(
            event.start_s,
            event.end_s,
            event.cause,
            recovered=last_up.time_s > event.start_s,
            warning_s=_warning_s(events, i, WARNINGS),
            risky_warning_s=_warning_s(events, i, ALARMS),
        )
        for i, event in enumerate(events)
        if event.threat == "lost" and last_up
    ]


def _warning_s(events: Sequence[ThreatSpan], loss: int, threats: Sequence[str]) -> float:
    first = loss
    while (
        first
        and events[first - 1].threat in threats
        and events[first - 1].end_s == events[first].start_s
    ):
        first -= 1
    return events[loss].start_s - events[first].start_s


def seconds_by_threat(timeline: Sequence[Verdict], end_s: float) -> dict[LinkThreat, float]:
    seconds: dict[LinkThreat, float] = {}
    for verdict, stop_s in zip(timeline, [*(v.time_s for v in timeline[1:]), end_s], strict=True):
        seconds[verdict.threat] = seconds.get(verdict.threat, 0.0) + stop_s - verdict.time_s
    return seconds
