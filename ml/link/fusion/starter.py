"""The model that needs no campaign: the encoder's own classes, and a margin from physics."""

from collections.abc import Sequence
from math import inf, log10

from ml.capture import Samples
from ml.dsp.structure import WINDOW_SAMPLES
from ml.link.fusion import physics
from ml.link.fusion.encoder import Encoder, Encoding, WindowEstimate, in_batches, softmax
from ml.link.fusion.layout import KINDS
from ml.link.types import (
    CLEAN,
    LOCK_LOSS_SPREAD_DB,
    QUIET_DROP_DB,
    THREAT_CUTS_DB,
    UNKNOWN,
    Calibration,
    Evidence,
    Margin,
    Telemetry,
)

LEAST_PROBABILITY = 0.5
TOP_MARGIN_DB = 20.0
SAMPLES_SPREAD_DB = 4.0  # the half-width of the interval where the SNR is estimated
PULSE_SPREAD_DB = 5.0  # more, since a link rides out much of what comes in short pulses
_BLOCKING_JSR_DB = 12.0
_SAMPLES_TOP_SNR_DB = 17.0  # the encoder reads no higher
_UNCANCELLED_DOUBT_DB = 2.0  # by which the encoder may read the JSR low while the link covers it
_LEAST_DUTY_CYCLE = 0.05  # that the encoder can measure
_STEADY_DUTY_CYCLE = 0.6


class StarterModel:
    window_samples = WINDOW_SAMPLES
    sample_rate_hz = None

    def __init__(self, encoder: Encoder, lock_loss_snr_db: float | None = None) -> None:
        self._encoder = encoder
        self.calibration = Calibration(lock_loss_snr_db=lock_loss_snr_db, link="any")

    def examine(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Evidence]:
        if (lock_db := self.calibration.lock_loss_snr_db) is not None:
            telemetry = [
                t._replace(lock_loss_snr_db=lock_db) if t.lock_loss_snr_db is None else t
                for t in telemetry
            ]
        if windows is None or sample_rate_hz is None:
            return [_for_radio(_from_telemetry(readings), readings) for readings in telemetry]
        found = []
        for few, readings in in_batches(windows, telemetry):
            encoding = self._encoder.encode(few)
            found += [
                _for_radio(_from_capture(encoding, i, sample_rate_hz, t), t)
                for i, t in enumerate(readings)
            ]
        return found


def _for_radio(evidence: Evidence, telemetry: Telemetry) -> Evidence:
    """A packet radio's SNR covers only the packets that arrived, so its margin can only warn."""
    if telemetry.quality_pct is None or evidence.margin is None:
        return evidence
    partial = [*evidence.partial_margins, evidence.margin]
    return evidence._replace(margin=None, partial_margins=partial).noted(
        "For the margin of a packet link, train a model on clean captures of it."
    )


def _from_telemetry(telemetry: Telemetry) -> Evidence:
    if _is_quiet(telemetry) or (
        telemetry.snr_drop_db is not None and physics.agc_trend(telemetry) < 0
    ):
        return _by_snr(Evidence(CLEAN, {CLEAN: 1.0}), telemetry)
    note = "Without a capture, this model cannot name the interference."
    return _by_snr(Evidence(UNKNOWN, {UNKNOWN: 1.0}, notes=(note,)), telemetry)


def _from_capture(
    encoding: Encoding, row: int, sample_rate_hz: float, telemetry: Telemetry
) -> Evidence:
    shares, estimate = softmax(encoding.kind_logits[row].tolist()), encoding.estimates[row]
    probabilities = {name: round(share, 4) for name, share in zip(KINDS, shares, strict=True)}
    likeliest = KINDS[shares.index(max(shares))]
    kind = likeliest if max(shares) >= LEAST_PROBABILITY else UNKNOWN
    evidence = Evidence(
        kind, probabilities, shows_link=physics.shows_link(estimate, telemetry.lock_loss_snr_db)
    )
    if kind == CLEAN:
        kind = physics.hidden_interferer(estimate, telemetry, physics.agc_trend(telemetry))
        if kind != CLEAN:
            hidden = physics.as_hidden(probabilities, kind)
            evidence = evidence._replace(interference=kind, probabilities=hidden)
            evidence = evidence.noted(physics.HIDDEN_NOTE)
        return _by_snr(evidence, telemetry)

    evidence = evidence._replace(interferer=encoding.interferer(row, kind, sample_rate_hz))
    if estimate.link is None or _why_no_margin(telemetry):
        evidence = evidence._replace(may_break_link=True)
    elif likeliest != CLEAN:
        evidence = _by_samples(evidence, telemetry, estimate)
        if telemetry.snr_db is None:
            return evidence
    if evidence.may_break_link and _is_quiet(telemetry) and not _why_no_margin(telemetry):
        return evidence.noted(physics.STALE_NOTE)
    return _by_snr(evidence, telemetry)


def _is_quiet(telemetry: Telemetry) -> bool:
    drop_db = telemetry.snr_drop_db
    return drop_db is not None and drop_db <= QUIET_DROP_DB


def _why_no_margin(telemetry: Telemetry) -> str | None:
    lock_db, baseline_db = telemetry.lock_loss_snr_db, telemetry.baseline_snr_db
    if lock_db is None:
        return "For a margin, state `lock_loss_snr_db` or train a model on your own link."
    if baseline_db is not None and baseline_db <= lock_db:
        return "`baseline_snr_db` is not above `lock_loss_snr_db`, so there is no margin."
    return None


def _by_snr(evidence: Evidence, telemetry: Telemetry) -> Evidence:
    """Adds the margin by the radio's own SNR, unless the link is clean."""
    reason = _why_no_margin(telemetry)
    if reason or telemetry.snr_db is None:
        reason = reason or "A margin needs `snr_db`, or a capture that shows link and interferer."
        return evidence if evidence.interference == CLEAN else evidence.noted(reason)
    margin = _margin(evidence, telemetry, telemetry.snr_db, LOCK_LOSS_SPREAD_DB)
    if margin.db < LOCK_LOSS_SPREAD_DB + _pulse_peak_db(evidence):
        evidence = evidence._replace(may_break_link=True)
        if margin.db >= THREAT_CUTS_DB[1]:
            evidence = evidence.noted("Some links lose lock this far above `lock_loss_snr_db`.")
    if evidence.interference == CLEAN:
        return evidence
    return _with_margin(evidence, telemetry, margin)


def _by_samples(evidence: Evidence, telemetry: Telemetry, estimate: WindowEstimate) -> Evidence:
    """What the capture shows alone. It cannot show what a receiver filters, or is blocked by."""
    snr_db = min(estimate.detector_snr_db, _SAMPLES_TOP_SNR_DB)
    margin = _margin(evidence, telemetry, snr_db, SAMPLES_SPREAD_DB)
    if estimate.residual_db is None:
        worst_jsr_db = estimate.jsr_db + _UNCANCELLED_DOUBT_DB
    else:
        worst_jsr_db = max(estimate.jsr_db, estimate.residual_db)
    peak_db, is_blocking = _pulse_peak_db(evidence), estimate.jsr_db > _BLOCKING_JSR_DB
    needs_filter = -worst_jsr_db - peak_db < (telemetry.lock_loss_snr_db or 0.0)
    evidence = evidence._replace(
        partial_margins=[margin],
        may_break_link=is_blocking
        or margin.db < peak_db
        or (needs_filter and margin.db < THREAT_CUTS_DB[0]),
    )
    if is_blocking:
        return evidence.noted(
            "So strong a signal may block the receiver. Only a model trained on this link can "
            "rule that out."
        )
    if telemetry.snr_db is not None:
        return evidence
    if needs_filter and margin.db >= max(THREAT_CUTS_DB[1], peak_db):
        return evidence.noted(
            "The interferer may be strong enough to break the link unless the receiver filters it "
            "out, which only `snr_db` can show."
        )
    if snr_db == _SAMPLES_TOP_SNR_DB:
        margin = margin._replace(is_lower_bound=True)
    note = "With no `snr_db`, the SNR at the detector was estimated from the samples."
    return _with_margin(evidence.noted(note), telemetry, margin)


def _with_margin(evidence: Evidence, telemetry: Telemetry, margin: Margin) -> Evidence:
    if telemetry.baseline_snr_db is None:
        evidence = evidence.noted(
            "With no `baseline_snr_db`, all noise counts as interference: the margin errs low."
        )
    return evidence._replace(margin=margin)


def _margin(evidence: Evidence, telemetry: Telemetry, snr_db: float, spread_db: float) -> Margin:
    assert telemetry.lock_loss_snr_db is not None
    baseline_db = inf if telemetry.baseline_snr_db is None else telemetry.baseline_snr_db
    margin_db = physics.snr_margin_db(snr_db, baseline_db, telemetry.lock_loss_snr_db)
    is_lower_bound = margin_db > TOP_MARGIN_DB or baseline_db - snr_db < 1
    margin_db = round(min(max(margin_db, 0.0), TOP_MARGIN_DB), 2)
    low_db = margin_db - max(spread_db, _pulse_peak_db(evidence))
    high_db = margin_db + spread_db + PULSE_SPREAD_DB * (evidence.interference == "pulse")
    return Margin(margin_db, round(low_db, 2), round(high_db, 2), is_lower_bound)


def _pulse_peak_db(evidence: Evidence) -> float:
    """How far pulses or bursts rise above their mean power. It is 0 for a steady interferer."""
    if evidence.interferer is None or evidence.interferer.duty_cycle > _STEADY_DUTY_CYCLE:
        return 0.0
    return -10 * log10(max(evidence.interferer.duty_cycle, _LEAST_DUTY_CYCLE))
