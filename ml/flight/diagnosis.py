"""The whole review of one flight: its events, and what to fix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml.errors import InputError
from ml.flight.attribution import Place
from ml.flight.explain import ExplainedEvent, explain
from ml.flight.findings import FlightFinding, gnss_findings, noise_findings
from ml.flight.history import History, least
from ml.flight.link_budget import LinkBudget
from ml.flight.log import FlightLog
from ml.flight.radios import FULL_QUALITY_PCT, Radio
from ml.flight.review import Review, review
from ml.flight.track import GNSS_READINGS, Floats, Series, Track
from ml.flight.types import STALE_AFTER_S, Verdict
from ml.link.policy import WARNINGS

_TRACK_ROWS = 4000
_TRACK_STEP_S = 0.5


@dataclass(frozen=True)
class Diagnosis:
    log: FlightLog
    radio: Radio
    review: Review
    history: History
    budget: LinkBudget
    events: list[ExplainedEvent]
    findings: list[FlightFinding]
    noisy_places: list[Place]

    def timeline(self) -> dict[str, Sequence[object]]:
        """The monitor's verdicts by column, with what each end received."""
        verdicts = dict(zip(Verdict._fields, zip(*self.review.timeline, strict=True), strict=True))
        history, times_s = self.history, np.array(verdicts["time_s"])
        levels = {name: history.readings[name] for name in ("receiver_rssi", "agc", "ber")}
        for side, end in history.ends.items():
            levels[f"{side}_signal_dbm"] = end.signal_dbm
            levels[f"{side}_noise_dbm"] = end.noise_dbm * (1 if end.measures_noise else np.nan)
            levels[f"{side}_quality_pct"] = end.quality_pct
        columns: dict[str, Sequence[object]] = {}
        for name, own in verdicts.items():
            is_number = name.endswith(("_s", "_db", "_pct"))
            columns[name] = listed(np.array(own, float), 3) if is_number else own
        for name, values in levels.items():
            logged = Series(history.times_s, values).at(times_s, fresh_s=0)
            columns[name] = listed(logged, 9 if name == "ber" else 2)
        return columns

    def track(self) -> dict[str, Floats]:
        """The aircraft at even steps, with the link as it was there."""
        end_s, history = self.review.end_s, self.history
        count = min(int(end_s / _TRACK_STEP_S), _TRACK_ROWS) + 1
        track = Track.at(self.log.aircraft, times_s := np.linspace(0, end_s, count))
        index = (np.searchsorted(history.times_s, times_s, "right") - 1).clip(0)
        heard = np.ones(count)
        for event in self.events:
            if event.threat == "stale":
                heard[slice(*np.searchsorted(times_s, (event.start_s, event.end_s)))] = np.nan
        margin_db = np.fmin(*(end.margin_db for end in history.ends.values()))
        return {
            "time_s": times_s,
            "east_m": track.east_m,
            "north_m": track.north_m,
            "slant_range_m": track.slant_range_m,
            "fade_margin_db": margin_db[index] * heard,
            "signal_dbm": self.budget.signal_dbm[index] * heard,
            "free_space_dbm": self.budget.free_space_dbm(track.slant_range_m),
            **{str(name): values for name, values in track.values.items()},
        }


def listed(values: Floats, digits: int = 2) -> list[float | None]:
    return np.where(np.isnan(values), None, values.round(digits)).tolist()  # type: ignore[call-overload]


def diagnose(log: FlightLog, radio: Radio, stale_after_s: float = STALE_AFTER_S) -> Diagnosis:
    result = review(log.samples, radio, stale_after_s, log.end_s)
    if all(verdict.threat in ("unknown", "stale") for verdict in result.timeline):
        if not log.aircraft.keys() & GNSS_READINGS:
            raise InputError(
                "Nothing in the log shows how the link was doing. It needs SNR, noise, link "
                "quality or BER, or else RSSI and a `radio` whose sensitivity is known."
            )
        result = Review([Verdict(s.time_s, "unknown") for s in log.samples], [], [], log.end_s)
    history = History.of(log, radio, result)
    budget, events = LinkBudget.of(history, radio), explain(result.events, history, radio)
    of_noise, places = noise_findings(history)
    findings = [*of_noise, *budget.findings(radio), *_of_the_link(history, events)]
    findings.sort(key=lambda finding: -(finding.size_db or 0))
    findings = [*gnss_findings(log.aircraft), *findings]
    return Diagnosis(log, radio, result, history, budget, events, findings, places)


def _of_the_link(history: History, events: list[ExplainedEvent]) -> list[FlightFinding]:
    if history.lost.all():
        detail = "The far end never answered: each report in the log shows no link."
        advice = "Check that the other radio has power, and the same ID, air rate and channels."
        return [FlightFinding("never_linked", None, detail, advice)]
    # Switching the aircraft off after the flight takes both directions down.
    flying = history.track["armed"] != 0
    uplink_pct, downlink_pct = (least(end.quality_pct[flying]) for end in history.ends.values())
    ends = {e.end for e in events if e.threat in (*WARNINGS, "lost") and e.armed is not False}
    if ends == {"ground"} and uplink_pct >= FULL_QUALITY_PCT > downlink_pct:
        detail = (
            f"Only the telemetry direction, from the aircraft to the ground, dipped: to "
            f"{downlink_pct:.0f}% of packets. The control direction stayed at {uplink_pct:.0f}% "
            "or more."
        )
        advice = (
            "Control was not at risk. Raise the receiver's telemetry power, or move the handset "
            "away from other transmitters, such as Wi-Fi and goggles."
        )
        return [FlightFinding("downlink_only", None, detail, advice, "ground")]
    return []
