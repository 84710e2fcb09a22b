"""The model that needs no campaign: the encoder's own classes, and a margin from physics."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, log10

from ml.capture import Samples
from ml.dsp.structure import WINDOW_SAMPLES
from ml.link.fusion import physics
from ml.link.fusion.encoder import Encoder, Seen, Sight, in_fours, shares_of
from ml.link.fusion.layout import KINDS
from ml.link.health import telemetry_threat
from ml.link.types import CLEAN, THREAT_CUTS_DB, UNKNOWN, Assessment, Telemetry, threat_at

LEAST_PROBABILITY = 0.5
TOP_MARGIN_DB = 20.0
# Half-widths of the interval. The SNR at which a link loses lock differs by interferer.
TELEMETRY_SPREAD_DB = 2.5
SAMPLES_SPREAD_DB = 4.0
PULSE_SPREAD_DB = 5.0  # more, since a link rides out much of what comes in short pulses
_BLOCKING_JSR_DB = 12.0
_SAMPLES_TOP_SNR_DB = 17.0  # the encoder reads no higher
_UNCANCELLED_DOUBT_DB = 2.0  # by which the encoder may read the JSR low while the link covers it
_LEAST_DUTY_CYCLE = 0.05  # that the encoder can measure
_STEADY_DUTY_CYCLE = 0.6
_ALL_CLEAR = ("stable", "minor")


class StarterModel:
    window_samples = WINDOW_SAMPLES
    sample_rate_hz = None
    threat_cuts_db = THREAT_CUTS_DB

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def assess_windows(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Assessment]:
        if windows is None or sample_rate_hz is None:
            return [_from_telemetry(readings) for readings in telemetry]
        answers = []
        for few, readings in in_fours(windows, telemetry):
            seen = self._encoder.look(few)
            answers += [_conclude(seen, row, sample_rate_hz, t) for row, t in enumerate(readings)]
        return answers


def _conclude(seen: Seen, row: int, sample_rate_hz: float, telemetry: Telemetry) -> Assessment:
    shares, sight = shares_of(seen.kind_logits[row].tolist()), seen.sights[row]
    probabilities = {name: round(share, 4) for name, share in zip(KINDS, shares, strict=True)}
    likeliest = KINDS[shares.index(max(shares))]
    kind = likeliest if max(shares) >= LEAST_PROBABILITY else UNKNOWN
    if kind != CLEAN:
        interferer = seen.interferer(row, kind, sample_rate_hz)
        answer = Assessment(kind, probabilities, "unknown", interferer=interferer)
        return _with_margin(answer, telemetry, None if likeliest == CLEAN else sight)
    kind = physics.hidden_interferer(sight, telemetry, physics.agc_trend(telemetry))
    if kind == CLEAN:
        return Assessment(CLEAN, probabilities, telemetry_threat(telemetry))
    answer = Assessment(kind, physics.as_hidden(probabilities, kind), "unknown")
    return _with_margin(answer.noted(physics.HIDDEN_NOTE), telemetry)


def _from_telemetry(telemetry: Telemetry) -> Assessment:
    drop_db, has_faded = telemetry.snr_drop_db, physics.agc_trend(telemetry) < 0
    if drop_db is not None and (drop_db <= physics.QUIET_DROP_DB or has_faded):
        return Assessment(CLEAN, {CLEAN: 1.0}, telemetry_threat(telemetry))
    note = "Without a capture, this model cannot name the interference."
    return _with_margin(Assessment(UNKNOWN, {UNKNOWN: 1.0}, "unknown", notes=(note,)), telemetry)


def _with_margin(
    answer: Assessment, telemetry: Telemetry, sight: Sight | None = None
) -> Assessment:
    lock_db, baseline_db = telemetry.lock_loss_snr_db, telemetry.baseline_snr_db
    if lock_db is None:
        reason = "For a margin, state lock_loss_snr_db or train a model on your own link."
    elif baseline_db is not None and baseline_db <= lock_db:
        reason = "baseline_snr_db is not above lock_loss_snr_db, so there is no margin."
    elif telemetry.snr_db is not None:
        return _by_snr(answer, telemetry, telemetry.snr_db, lock_db, TELEMETRY_SPREAD_DB)
    elif sight is not None and sight.link is not None:
        return _by_samples(answer, telemetry, sight, lock_db)
    else:
        reason = "A margin needs snr_db, or a capture that shows both link and interferer."
    return _without_margin(answer, telemetry, reason)


def _by_snr(
    answer: Assessment, telemetry: Telemetry, snr_db: float, lock_db: float, spread_db: float
) -> Assessment:
    baseline_db, notes = telemetry.baseline_snr_db, answer.notes
    if baseline_db is None:
        baseline_db = inf
        notes += (
            "With no baseline_snr_db, all noise counts as interference: the margin errs low.",
        )
    margin_db = physics.snr_margin_db(snr_db, baseline_db, lock_db)
    is_lower_bound = margin_db > TOP_MARGIN_DB or baseline_db - snr_db < 1
    margin_db = round(min(max(margin_db, 0.0), TOP_MARGIN_DB), 2)
    peak_db = _pulse_peak_db(answer)
    low_db = margin_db - max(spread_db, peak_db)
    high_db = margin_db + spread_db + PULSE_SPREAD_DB * (answer.interference == "pulse")
    threat = threat_at(margin_db)
    if telemetry_threat(telemetry) == "losing_lock":
        threat = "losing_lock"
    elif threat in _ALL_CLEAR and margin_db < peak_db:
        threat = physics.threat_without_margin(telemetry, None, THREAT_CUTS_DB)
        notes += ("Each pulse takes the SNR below lock_loss_snr_db, which not every link bears.",)
    return replace(
        answer,
        threat=threat,
        margin_db=margin_db,
        margin_interval_db=(round(low_db, 2), round(high_db, 2)),
        margin_is_lower_bound=is_lower_bound,
        notes=notes,
    )


def _by_samples(
    answer: Assessment, telemetry: Telemetry, sight: Sight, lock_db: float
) -> Assessment:
    """Samples cannot show what the receiver filters out, or what blocks it."""
    snr_db = min(sight.detector_snr_db, _SAMPLES_TOP_SNR_DB)
    note = "With no snr_db, the SNR at the detector was estimated from the samples."
    found = _by_snr(answer.noted(note), telemetry, snr_db, lock_db, SAMPLES_SPREAD_DB)
    if sight.jsr_db > _BLOCKING_JSR_DB:
        reason = "So strong a signal may block the receiver: only snr_db can show it."
        blocked = _without_margin(answer, telemetry, reason)
        return replace(blocked, threat="losing_lock") if found.margin_db == 0 else blocked
    if sight.residual_db is None:
        worst_jsr_db = sight.jsr_db + _UNCANCELLED_DOUBT_DB
    else:
        worst_jsr_db = max(sight.jsr_db, sight.residual_db)
    if found.threat in _ALL_CLEAR and -worst_jsr_db - _pulse_peak_db(answer) < lock_db:
        reason = (
            "The interferer may be strong enough to break the link unless the receiver filters it "
            "out, which only snr_db can show."
        )
        return _without_margin(answer, telemetry, reason)
    return replace(found, margin_is_lower_bound=True) if snr_db == _SAMPLES_TOP_SNR_DB else found


def _pulse_peak_db(answer: Assessment) -> float:
    """How far pulses or bursts rise above their mean power. It is 0 for a steady interferer."""
    if answer.interferer is None or answer.interferer.duty_cycle > _STEADY_DUTY_CYCLE:
        return 0.0
    return -10 * log10(max(answer.interferer.duty_cycle, _LEAST_DUTY_CYCLE))


def _without_margin(answer: Assessment, telemetry: Telemetry, reason: str) -> Assessment:
    threat = physics.threat_without_margin(telemetry, None, THREAT_CUTS_DB)
    return replace(answer.noted(reason), threat=threat)
