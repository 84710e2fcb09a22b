"""The one monitor, for live links and for logs. It keeps time by its samples alone."""

from dataclasses import dataclass, field
from operator import attrgetter

from ml.flight.end import End, complete_readings, lesser
from ml.flight.radios import Radio
from ml.flight.types import NEW_FLIGHT_S, STALE_AFTER_S, Cause, Finding, Sample, Trend, Verdict
from ml.link.policy import ALARMS, WARNINGS, Hysteresis, with_findings, worst
from ml.link.types import CLEAN, UNKNOWN

_SLACK_DB = 2.0
_AFTERMATH_S = 3.0
_NOISE_JUMP_DB = 15.0  # more than single samples of a quiet band show
_NEW_CAUSE_S = 3.0
_STEADY_DB_PER_S = 0.05
_COUNTER_TOP = 65535

_LOCAL = ("rssi_dbm", "noise_dbm", "snr_db", "quality_pct")
_REMOTE = tuple(f"remote_{name}" for name in _LOCAL)
_local_readings, _remote_readings = attrgetter(*_LOCAL), attrgetter(*_REMOTE)


@dataclass(slots=True)
class Memory:
    """All that a monitor knows. Live links keep it as JSON, so give new fields a default."""

    local: End = field(default_factory=End)
    remote: End = field(default_factory=End)
    heard_s: float | None = None
    rx_errors: float | None = None
    cause: Cause | None = None
    warnings: Hysteresis = field(default_factory=Hysteresis)
    other_cause_since_s: float | None = None
    lost_since_s: float | None = None
    capture: Finding | None = None
    up_since_s: float | None = None  # after a loss
    tx_power_dbm: float | None = None


class Monitor:
    """Feed it samples in order of time."""

    def __init__(
        self, radio: Radio, stale_after_s: float = STALE_AFTER_S, memory: Memory | None = None
    ) -> None:
        self.radio = radio
        self.stale_after_s = stale_after_s
        self.memory = memory or Memory()

    def silence_before(self, time_s: float) -> Verdict | None:
        """The moment at which the link went stale, if it has been silent for that long."""
        heard_s = self.memory.heard_s
        if heard_s is None or time_s - heard_s <= self.stale_after_s:
            return None
        return Verdict(heard_s + self.stale_after_s, "stale", "unknown")

    def update(self, sample: Sample, finding: Finding | None = None) -> Verdict | None:
        """The verdict after `sample`, or None if it holds no reading and so ends no silence.

        `finding` is what the link's trained model made of this sample.
        """
        if not (sample.is_lost or sample.has_readings):
            return None
        elapsed_s = self._advance(sample)
        memory, radio = self.memory, self.radio
        errors_per_s = self._error_rate(sample.rx_errors, elapsed_s)
        if sample.is_lost:
            return self._lose(sample)
        if memory.lost_since_s is not None:
            if sample.time_s - memory.lost_since_s > self.stale_after_s:
                memory.local.forget_recent()
                memory.remote.forget_recent()
            memory.lost_since_s, memory.up_since_s = None, sample.time_s
        if memory.up_since_s is not None and sample.time_s - memory.up_since_s < radio.settling_s:
            sample = sample._replace(remote_rssi_dbm=None)
        if (power_dbm := sample.tx_power_dbm) is not None:
            if memory.tx_power_dbm is not None and power_dbm != memory.tx_power_dbm:
                memory.remote.shift_power(power_dbm - memory.tx_power_dbm)
            memory.tx_power_dbm = power_dbm
        if (
            radio.repeats_rssi_as_noise
            and sample.noise_dbm == sample.rssi_dbm is not None
            and memory.local.quiet_noise_dbm is None
        ):
            sample = sample._replace(noise_dbm=None)

        agc_db = None if sample.agc is None else sample.agc * radio.agc_db_per_unit
        local = complete_readings(radio, *_local_readings(sample), agc_db, sample.ber, errors_per_s)
        remote = complete_readings(
            radio, *_remote_readings(sample), None, None, None, sample.receiver_rssi
        )
        memory.local.observe(sample.time_s, local, radio, sample.rf_mode)
        memory.remote.observe(sample.time_s, remote, radio, sample.rf_mode)
        verdict = self._judge(sample.time_s, finding)
        if verdict.threat == "stable":
            memory.local.learn_usual(elapsed_s)
            memory.remote.learn_usual(elapsed_s)
        return verdict

    def add_capture(self, finding: Finding) -> Verdict:
        """Take in an assessed capture. It counts for as long as a sample stays fresh."""
        memory = self.memory
        memory.capture = finding
        if (
            memory.lost_since_s is not None
            and finding.time_s - (memory.heard_s or 0) < NEW_FLIGHT_S
        ):
            return Verdict(finding.time_s, "lost", memory.cause, interference=finding.interference)
        if self.silence_before(finding.time_s):
            self._forget_recent()
        return self._judge(finding.time_s, None)

    def _advance(self, sample: Sample) -> float:
        time_s, heard_s = sample.time_s, self.memory.heard_s
        still_lost = sample.is_lost and self.memory.lost_since_s is not None
        elapsed_s = 0.0 if heard_s is None else time_s - heard_s
        if elapsed_s > NEW_FLIGHT_S and elapsed_s > self.stale_after_s:
            self.memory = Memory(capture=self.memory.capture)
        elif elapsed_s > self.stale_after_s and not still_lost:
            self._forget_recent()
        self.memory.heard_s = time_s
        return elapsed_s

    def _forget_recent(self) -> None:
        memory = self.memory
        memory.local.forget_recent()
        memory.remote.forget_recent()
        memory.warnings = Hysteresis()
        memory.cause = memory.lost_since_s = memory.other_cause_since_s = None

    def _error_rate(self, count: float | None, elapsed_s: float) -> float | None:
        before, self.memory.rx_errors = self.memory.rx_errors, count
        if count is None or elapsed_s <= 0:
            return None
        if self.radio.error_counter == "cumulative":
            if before is None or count < before or count >= _COUNTER_TOP:
                return None
            count -= before
        return count / max(elapsed_s, 0.5)  # buffering bunches reports together

    def _lose(self, sample: Sample) -> Verdict:
        """A loss keeps the cause of its warning. A sudden one is judged by the last readings."""
        memory, radio = self.memory, self.radio
        if memory.lost_since_s is None:
            memory.lost_since_s = sample.time_s
        memory.cause = memory.cause or "unknown"
        memory.warnings.update(sample.time_s, "losing_lock", "losing_lock")
        if memory.cause == "unknown" and sample.time_s - memory.lost_since_s <= _AFTERMATH_S:
            # The local radio goes on measuring noise.
            before_dbm, now_dbm = memory.local.now.noise_dbm, sample.noise_dbm
            if before_dbm and now_dbm and now_dbm - before_dbm > _NOISE_JUMP_DB:
                memory.cause = "interference"
            for end, noise_dbm in ((memory.remote, None), (memory.local, sample.noise_dbm)):
                last = end.unsmoothed(noise_dbm, radio, sample.rf_mode)
                if last.threat(radio) in ALARMS and memory.cause == "unknown":
                    memory.cause = last.cause(radio, local=end is memory.local)
        return Verdict(sample.time_s, "lost", memory.cause)

    def _judge(self, time_s: float, finding: Finding | None) -> Verdict:
        memory, radio = self.memory, self.radio
        local, remote = memory.local, memory.remote
        weakest, other = (remote, local) if _margin(remote) < _margin(local) else (local, remote)
        signs = [weakest.threat(radio), other.threat(radio)]
        threat = worst(signs)
        cause: Cause = "unknown"
        if threat in WARNINGS:
            end = weakest if signs[0] == threat else other
            cause = end.cause(radio, local=end is local)

        if memory.capture is not None and abs(time_s - memory.capture.time_s) > self.stale_after_s:
            memory.capture = None
        found = memory.capture or finding
        if found:
            threat = with_findings(threat if any(signs) else None, finding, memory.capture)
            # Telemetry alone can make a fade look like interference to a model. A capture cannot.
            if _names_interference(memory.capture) or (
                cause != "fade" and _names_interference(finding)
            ):
                cause = "interference"
        with_slack = threat
        if memory.warnings.clear_since_s:
            with_slack = worst([local.threat(radio, _SLACK_DB), remote.threat(radio, _SLACK_DB)])
        threat = memory.warnings.update(time_s, threat, with_slack)
        self._settle_cause(time_s, cause if threat in WARNINGS else None)
        rise_db, other_db = local.noise_rise_db(radio), remote.noise_rise_db(radio)
        if rise_db is None or (other_db is not None and other_db > rise_db):
            rise_db = other_db
        return Verdict(
            time_s,
            threat,
            memory.cause,
            weakest.margin_db,
            local.margin_db,
            remote.margin_db,
            lesser(local.now.quality_pct, remote.now.quality_pct),
            rise_db,
            *_trend(weakest),
            weakest.time_to_loss_s(radio) if threat in ("minor", "risky") else None,
            found.interference if found else None,
            found.margin_db if found else None,
        )

    def _settle_cause(self, time_s: float, cause: Cause | None) -> None:
        memory = self.memory
        if cause is None or memory.cause in (None, "unknown"):
            memory.cause, memory.other_cause_since_s = cause, None
        elif cause in ("unknown", memory.cause):
            memory.other_cause_since_s = None
        elif memory.other_cause_since_s is None:
            memory.other_cause_since_s = time_s
        elif time_s - memory.other_cause_since_s >= _NEW_CAUSE_S:
            memory.cause, memory.other_cause_since_s = cause, None


def _trend(end: End) -> tuple[Trend | None, float | None]:
    if end.margin_db is None or (fit := end.slope.fit()) is None:
        return None, None
    slope, clear = fit
    if not clear or abs(slope) < _STEADY_DB_PER_S:
        return "steady", slope
    return "rising" if slope > 0 else "falling", slope


def _names_interference(found: Finding | None) -> bool:
    if found is None or found.interference == CLEAN:
        return False
    return found.margin_db is not None or found.interference != UNKNOWN


def _margin(end: End) -> float:
    return float("inf") if end.margin_db is None else end.margin_db
