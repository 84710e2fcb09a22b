"""What the monitor reads and what it says.

The local end of a link is the one that reports: the ground radio in a tlog or a handset log, and
the aircraft's radio in a log written on board.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ml.link.types import Threat

LinkThreat = Literal["stable", "minor", "risky", "losing_lock", "lost", "stale", "unknown"]
Cause = Literal["fade", "interference", "unknown"]
Trend = Literal["falling", "steady", "rising"]

STALE_AFTER_S = 5.0
NEW_FLIGHT_S = 600.0  # after this much silence the site may have changed


class RawStatus(NamedTuple):
    """MAVLink's message as it was sent, in units that depend on the radio."""

    rssi: int
    remrssi: int = 255
    noise: int = 255
    remnoise: int = 255
    rxerrors: int = 0


class Sample(NamedTuple):
    """One moment of a link in physical units. Any reading can be missing."""

    time_s: float
    rssi_dbm: float | None = None
    noise_dbm: float | None = None
    snr_db: float | None = None
    quality_pct: float | None = None
    remote_rssi_dbm: float | None = None
    remote_noise_dbm: float | None = None
    remote_snr_db: float | None = None
    remote_quality_pct: float | None = None
    agc: float | None = None
    ber: float | None = None
    rx_errors: float | None = None
    rf_mode: int | None = None
    lost: bool = False
    receiver_rssi: float | None = None  # at the remote end, on an RC receiver's own scale
    tx_power_dbm: float | None = None  # of the local end

    @property
    def is_lost(self) -> bool:
        return self.lost or self.quality_pct == 0 or self.remote_quality_pct == 0

    @property
    def has_readings(self) -> bool:
        """Whether it holds any from `rssi_dbm` to `ber`, or `receiver_rssi`."""
        return self[1:11] != (None,) * 10 or self.receiver_rssi is not None


@dataclass(frozen=True, slots=True)
class Finding:
    """What a trained model made of telemetry or of a capture."""

    time_s: float
    threat: Threat
    interference: str
    margin_db: float | None = None
    may_break_link: bool = False


class Verdict(NamedTuple):
    """`cause` is None while there is nothing to explain."""

    time_s: float
    threat: LinkThreat
    cause: Cause | None = None
    fade_margin_db: float | None = None
    local_fade_margin_db: float | None = None
    remote_fade_margin_db: float | None = None
    quality_pct: float | None = None
    noise_rise_db: float | None = None
    trend: Trend | None = None
    trend_db_per_s: float | None = None
    time_to_loss_s: float | None = None
    interference: str | None = None
    margin_db: float | None = None
