"""The threat to a link on which no interference is seen, from its telemetry alone."""

from collections.abc import Sequence

from ml.link.types import THREAT_CUTS_DB, Telemetry, Threat, threat_at

# An unknown threat outranks a stable one, so that doubt is never hidden behind good news.
SEVERITY: dict[Threat, int] = {"stable": 0, "unknown": 1, "minor": 2, "risky": 3, "losing_lock": 4}

_BER_CEILINGS: tuple[tuple[float, Threat], ...] = (
    (1e-4, "stable"),
    (0.01, "minor"),
    (0.05, "risky"),
)
_STRAY_BER = 1e-3  # one error in a short count, which a link at its usual SNR makes now and then
_USUAL_DROP_DB = 1.0
_AMPLE_SNR_DB = 15.0
_NOTABLE_DROP_DB = 6.0


def telemetry_threat(
    telemetry: Telemetry,
    lock_loss_snr_db: float | None = None,
    cuts_db: Sequence[float] = THREAT_CUTS_DB,
) -> Threat:
    """The worst that any reading shows, or `unknown` where none shows anything.

    `lock_loss_snr_db` is what a model learned of the link. The caller's own figure overrides it.
    """
    if telemetry.lock_loss_snr_db is not None:
        lock_loss_snr_db = telemetry.lock_loss_snr_db
    snr_db, drop_db, ber = telemetry.snr_db, telemetry.snr_drop_db, telemetry.ber
    signs: list[Threat] = []
    if ber is not None and ber <= _STRAY_BER and drop_db is not None and drop_db <= _USUAL_DROP_DB:
        signs.append("stable")
    elif ber is not None:
        signs.append(next((t for ceiling, t in _BER_CEILINGS if ber <= ceiling), "losing_lock"))
    if snr_db is not None:
        if lock_loss_snr_db is not None:
            signs.append(threat_at(snr_db - lock_loss_snr_db, cuts_db))
        elif drop_db is not None and drop_db > _NOTABLE_DROP_DB:
            signs.append("unknown")
        elif snr_db >= _AMPLE_SNR_DB:
            signs.append("stable")
    return max(signs, key=SEVERITY.__getitem__, default="unknown")
