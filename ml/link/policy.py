"""The one place that turns evidence and telemetry into a threat.

Each reading, and each margin that a model gives, is a sign of its own, and the worst sign decides.
So, with the model and the link's calibration fixed:

1. A worse reading never improves the threat.
2. A further reading never lowers a warning, or turns it into `unknown`.
3. Where inputs contradict each other, the threat is never `stable` or `minor`.
4. On a live link, a model can only add to the monitor's own warning.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ml.link.types import (
    CLEAN,
    THREAT_CUTS_DB,
    Calibration,
    Evidence,
    LinkAssessment,
    Margin,
    MarginBasis,
    Telemetry,
    Threat,
)

GRADES: tuple[Threat, ...] = ("stable", "minor", "risky", "losing_lock")
WARNINGS = GRADES[1:]
ALARMS = GRADES[2:]
# An unknown threat outranks a stable one, so that doubt is never hidden behind good news.
SEVERITY: dict[Threat, int] = {"stable": 0, "unknown": 1, "minor": 2, "risky": 3, "losing_lock": 4}

# The sign that a margin gives in each grade.
_MARGIN_SIGNS: dict[MarginBasis, Sequence[Threat | None]] = {
    "levels": GRADES,
    "receiver": GRADES,
    # A tone causes no bit errors until it is within 2 dB of breaking the link.
    "bit_errors": (None, None, "risky", "losing_lock"),
    # A network can answer a worse reading with a higher margin, so only the readings may warn.
    "network": ("stable", None, None, None),
}

QUALITY_CUTS_PCT = (90.0, 70.0, 55.0)  # the least shares of packets that are stable, minor, risky
BER_CUTS = (1e-3, 1e-2, 5e-2)  # above these, a link of unknown limit is minor, risky, losing lock
_BER_CUT_SHARES = (0.05, 0.2, 1.0)  # the same, as shares of a known BER at lock loss
_MOST_LOSS_WITH_MARGIN_PCT = 65.0  # half, and the scatter of a short count
_STRAY_BER = BER_CUTS[0]  # one error in a short count, which a healthy link makes now and then
# Where the SNR at lock loss is unknown:
_AMPLE_SNR_DB = 15.0
_NOTABLE_DROP_DB = 6.0
_RELEASE_S = 5.0


def worst(signs: Iterable[Threat | None]) -> Threat:
    """None is no sign. With no sign at all, the threat is `unknown`."""
    return max(filter(None, signs), key=SEVERITY.__getitem__, default="unknown")


def threat_at(value: float, cuts: Sequence[float] = THREAT_CUTS_DB) -> Threat:
    """`cuts` are the least values that are stable, minor and risky."""
    return GRADES[int(value < cuts[0]) + (value < cuts[1]) + (value < cuts[2])]


def _threat_above(value: float, cuts: Sequence[float]) -> Threat:
    return GRADES[int(value > cuts[0]) + (value > cuts[1]) + (value > cuts[2])]


def in_doubt(threat: Threat) -> Threat:
    """The threat when a loss of lock cannot be ruled out. A warning stays one, so `minor` rises."""
    return "unknown" if threat == "stable" else "risky" if threat == "minor" else threat


def decide(evidence: Evidence, telemetry: Telemetry, calibration: Calibration) -> LinkAssessment:
    """The answer to one assessment."""
    cuts_db, margin, notes = calibration.cuts_db, evidence.margin, evidence.notes
    signs = {
        "snr_db": _snr_sign(telemetry, calibration),
        "ber": _ber_sign(telemetry, calibration),
        "quality_pct": _quality_sign(telemetry.quality_pct),
    }
    if evidence.interference != CLEAN:
        # Under interference, only a margin can give the all-clear.
        signs = {name: sign for name, sign in signs.items() if sign in WARNINGS}
    partial = worst(_margin_sign(part, cuts_db) for part in evidence.partial_margins)
    loss_pct = evidence.packet_loss_pct
    # These can warn, but not vouch.
    for name, sign in (
        ("a part of the inputs", partial),
        ("the expected packet loss", None if loss_pct is None else _quality_sign(100 - loss_pct)),
        ("rssi_dbm over noise_dbm", _rssi_sign(telemetry, calibration)),
    ):
        signs[name] = sign if sign in WARNINGS else None
    if telemetry.quality_pct is not None:
        loss_pct = 100 - telemetry.quality_pct
    own = margin and _margin_sign(margin, cuts_db)

    threat = shown = worst([own, *signs.values()])
    if evidence.may_break_link:
        threat = in_doubt(threat)
    elif evidence.is_doubtful:
        threat = worst([threat, "unknown"])

    if (
        margin
        and shown in WARNINGS
        and SEVERITY[shown] > SEVERITY[level := threat_at(margin.db, cuts_db)]
    ):
        source = next(name for name, sign in signs.items() if sign == shown)
        # A hopper can lose nearly half its channels, and keep the rest with a wide margin.
        if (level, shown) == ("stable", "losing_lock") and not (
            evidence.channels and (loss_pct or 0) < _MOST_LOSS_WITH_MARGIN_PCT
        ):
            margin = None
            notes += (
                f"The inputs contradict each other: {source} alone shows lock being lost. Check "
                "that they are all from the same moment.",
            )
        else:
            notes += (f"The threat is worse than the margin, since {source} alone shows that.",)
    return LinkAssessment(
        evidence.interference,
        evidence.probabilities,
        threat,
        margin and margin.db,
        margin and (margin.low_db, margin.high_db),
        bool(margin and margin.is_lower_bound),
        evidence.interferer,
        notes,
        may_break_link=evidence.may_break_link,
        other_interferers=evidence.other_interferers,
        packet_loss_pct=loss_pct,
        channels=evidence.channels,
    )


def _margin_sign(margin: Margin, cuts_db: Sequence[float]) -> Threat | None:
    sign = _MARGIN_SIGNS[margin.basis][GRADES.index(threat_at(margin.db, cuts_db))]
    # Where little is known of the receiver, the interval may reach the middle of `minor`.
    is_unsure = margin.basis == "receiver" and margin.low_db < (cuts_db[0] + cuts_db[1]) / 2
    return "unknown" if sign == "stable" and is_unsure else sign


def _quality_sign(quality_pct: float | None) -> Threat | None:
    return None if quality_pct is None else threat_at(quality_pct, QUALITY_CUTS_PCT)


def _headroom_sign(
    snr_db: float | None, telemetry: Telemetry, calibration: Calibration
) -> Threat | None:
    """The caller's own `lock_loss_snr_db` overrides what the model learned."""
    lock_db = telemetry.lock_loss_snr_db
    if lock_db is None:
        lock_db = calibration.lock_loss_snr_db
    if snr_db is None or lock_db is None:
        return None
    return threat_at(snr_db - lock_db, calibration.cuts_db)


def _rssi_sign(telemetry: Telemetry, calibration: Calibration) -> Threat | None:
    """A hopper's noise is a mean over its channels, which a few jammed ones can raise at will.

    So only its RSSI over the quiet noise can show that lock is being lost.
    """
    sign = _headroom_sign(telemetry.rssi_over_noise_db, telemetry, calibration)
    if sign != "losing_lock" or not calibration.hops:
        return sign
    when_quiet = telemetry._replace(noise_dbm=telemetry.baseline_noise_dbm).rssi_over_noise_db
    return worst(["risky", _headroom_sign(when_quiet, telemetry, calibration)])


def _snr_sign(telemetry: Telemetry, calibration: Calibration) -> Threat | None:
    snr_db = telemetry.snr_db
    if (sign := _headroom_sign(snr_db, telemetry, calibration)) or snr_db is None:
        return sign
    if (telemetry.snr_drop_db or 0) > _NOTABLE_DROP_DB:
        return "unknown"
    return "stable" if snr_db >= _AMPLE_SNR_DB else None


def _ber_sign(telemetry: Telemetry, calibration: Calibration) -> Threat | None:
    ber, lock_ber = telemetry.ber, calibration.lock_loss_ber
    if ber is None:
        return None
    cuts: Sequence[float] = BER_CUTS
    if lock_ber:
        cuts = [max(share * lock_ber, min(_STRAY_BER, lock_ber)) for share in _BER_CUT_SHARES]
    threat = _threat_above(ber, cuts)
    return None if threat == "stable" and ber > _STRAY_BER else threat


class RadioCuts(Protocol):
    @property
    def cuts_db(self) -> Sequence[float]: ...

    @property
    def quality_cuts_pct(self) -> Sequence[float]: ...

    @property
    def ber_cuts(self) -> Sequence[float]: ...

    @property
    def error_cut_per_s(self) -> float | None: ...


def radio_threat(
    radio: RadioCuts,
    fade_margin_db: float | None,
    quality_pct: float | None,
    ber: float | None,
    errors_per_s: float | None,
    slack_db: float = 0.0,
) -> Threat | None:
    """The sign of one end of a live link, or None where its readings show nothing.

    A reading must clear its cut by `slack_db`. One dB counts as three points of link quality, as
    the BER once more, and as half the error rate once more.
    """
    signs: list[Threat] = []
    if fade_margin_db is not None:
        signs.append(threat_at(fade_margin_db - slack_db, radio.cuts_db))
    if quality_pct is not None:
        signs.append(threat_at(quality_pct - 3 * slack_db, radio.quality_cuts_pct))
    if ber is not None:
        signs.append(_threat_above(ber * (1 + slack_db), radio.ber_cuts))
    if not signs:
        return None
    error_cut = radio.error_cut_per_s
    if errors_per_s and error_cut is not None and errors_per_s * (1 + slack_db / 2) >= error_cut:
        signs.append("minor")
    return max(signs, key=SEVERITY.__getitem__)


class ModelAnswer(Protocol):
    @property
    def threat(self) -> Threat: ...

    @property
    def may_break_link(self) -> bool: ...


def with_findings(
    threat: Threat | None, of_sample: ModelAnswer | None, of_capture: ModelAnswer | None
) -> Threat:
    """The monitor's own threat, joined with a model's answers for the sample and for a capture."""
    answers = (found.threat for found in (of_sample, of_capture) if found)
    threat = worst([threat, *(answer for answer in answers if answer != "unknown")])
    if of_capture and of_capture.may_break_link:
        return in_doubt(threat)
    return threat


@dataclass(slots=True)
class Hysteresis:
    """A warning counts at once, and ends only after the link has been clear of it for 5 s.

    Each warning keeps a time of its own, so that a worse one never shortens a milder one.
    """

    # The warnings in force, and since when the link has been clear of each.
    clear_since_s: dict[Threat, float | None] = field(default_factory=dict)

    def update(self, time_s: float, threat: Threat, with_slack: Threat) -> Threat:
        """`threat` raises warnings, and `with_slack` keeps those that are in force."""
        in_force = self.clear_since_s
        for warning in WARNINGS:
            level = SEVERITY[warning]
            if SEVERITY[threat] >= level or (warning in in_force and SEVERITY[with_slack] >= level):
                in_force[warning] = None
            elif warning in in_force:
                if (since_s := in_force[warning]) is None:
                    in_force[warning] = time_s
                elif time_s - since_s >= _RELEASE_S:
                    del in_force[warning]
        return worst([threat, *in_force]) if in_force else threat
