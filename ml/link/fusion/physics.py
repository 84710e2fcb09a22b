"""What follows from a link's telemetry by physics alone, whatever the model."""

from math import inf, log10

from ml.link.fusion.encoder import WindowEstimate
from ml.link.types import CLEAN, QUIET_DROP_DB, THREAT_CUTS_DB, UNKNOWN, Telemetry

HIDDEN_NOTE = (
    "The capture looks clean, but the telemetry shows a degraded link that has not faded. "
    "The interference is taken to lie on the link's own channel."
)
STALE_NOTE = (
    "The capture shows a drowned link or none, but `snr_db` is at its baseline. Check that the "
    "telemetry is from the moment of the capture."
)
_LEAST_RISE = 0.26  # of the baseline noise: a drop of 1 dB, under which a radio's readings blur
_UNEXPLAINED_DB = 7.0
_DEGRADED_DROP_DB = 6.0
_DEGRADED_SNR_DB = 10.0
_DEGRADED_BER = 1e-4
_USUAL_LOCK_LOSS_SNR_DB = 1.0
_AGC_CHANGE = 0.05  # of its baseline


def snr_margin_db(snr_db: float, baseline_snr_db: float, lock_loss_snr_db: float) -> float:
    """How much the interference at the detector may grow, once the baseline noise is taken off.

    With s, b and t the noise-to-signal ratios now, when quiet and at lock loss, it is
    10 log10((t - b) / (s - b)). An infinite baseline SNR gives the plain difference of SNRs.
    """
    quiet = _noise(baseline_snr_db) if baseline_snr_db < inf else 0.0
    limit = _noise(lock_loss_snr_db)
    return 10 * log10(
        max(limit - quiet, 0.05 * limit) / max(_noise(snr_db) - quiet, _LEAST_RISE * quiet)
    )


def _noise(snr_db: float) -> float:
    return float(10 ** (-min(max(snr_db, -100), 100) / 10))


def agc_trend(telemetry: Telemetry) -> int:
    """1 if the received power rose from its baseline, -1 if it fell, else 0."""
    if telemetry.agc is None or telemetry.baseline_agc is None:
        return 0
    change, notable = telemetry.agc - telemetry.baseline_agc, _AGC_CHANGE * telemetry.baseline_agc
    return (change > abs(notable)) - (change < -abs(notable))


def shows_link(estimate: WindowEstimate, lock_loss_snr_db: float | None) -> bool:
    """A link that barely stands over the noise does not show that it holds."""
    least_db = _USUAL_LOCK_LOSS_SNR_DB if lock_loss_snr_db is None else lock_loss_snr_db
    return estimate.link is not None and estimate.floor_snr_db >= least_db + THREAT_CUTS_DB[1]


def hidden_interferer(estimate: WindowEstimate, telemetry: Telemetry, trend: int) -> str:
    """Names what degrades a link whose capture looks clean, or answers `none` for a weak link.

    A weak link looks as noisy as its telemetry says, and the receiver hears no more power than
    before. A signal that looks far better than the telemetry says is not the link alone.
    """
    snr_db, drop_db = telemetry.snr_db, telemetry.snr_drop_db
    lock_db, ber = telemetry.lock_loss_snr_db, telemetry.ber
    degraded = (ber or 0) > _DEGRADED_BER
    if snr_db is not None and lock_db is not None:
        degraded |= snr_db - lock_db < THREAT_CUTS_DB[0]
    if drop_db is not None:
        degraded = drop_db > (QUIET_DROP_DB if degraded else _DEGRADED_DROP_DB)
    elif snr_db is not None:
        degraded |= snr_db < _DEGRADED_SNR_DB
    if not degraded or trend < 0:
        return CLEAN
    reported_db = _DEGRADED_SNR_DB / 2 if snr_db is None else snr_db
    if estimate.link is not None and estimate.floor_snr_db > reported_db + _UNEXPLAINED_DB:
        if estimate.dc_db > -10:
            return "cw"
        return UNKNOWN if estimate.link == "qam" else estimate.link
    return "wgn" if trend > 0 else CLEAN


def as_hidden(probabilities: dict[str, float], kind: str) -> dict[str, float]:
    """Hand the probability of a clean capture to the interferer that the telemetry gave away."""
    moved = probabilities.get(kind, 0.0) + probabilities[CLEAN]
    return probabilities | {CLEAN: 0.0, kind: round(moved, 4)}
