"""What goes into a link assessment, what comes out, and what a served link model must offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from ml.capture import Samples

Threat = Literal["stable", "minor", "risky", "losing_lock", "unknown"]
# What a margin rests on: the levels that an SNR or a capture shows, a model of the receiver, bit
# errors alone, or a neural network that was given the readings.
MarginBasis = Literal["levels", "receiver", "bit_errors", "network"]

CLEAN = "none"
UNKNOWN = "unknown"
THREAT_CUTS_DB = (4.5, 2.0, 0.5)
QUIET_DROP_DB = 2.0  # an SNR this near its baseline shows no interference
LOCK_LOSS_SPREAD_DB = 2.5  # by which the SNR at lock loss differs between interferers


class Telemetry(NamedTuple):
    """The link's own readings, now and when it was last quiet. Any of them can be missing."""

    agc: float | None = None
    snr_db: float | None = None
    ber: float | None = None
    baseline_agc: float | None = None
    baseline_snr_db: float | None = None
    baseline_ber: float | None = None
    lock_loss_snr_db: float | None = None
    # Stored campaigns hold the fields in this order, so new ones come last.
    quality_pct: float | None = None  # the share of packets received
    rssi_dbm: float | None = None
    noise_dbm: float | None = None
    baseline_quality_pct: float | None = None
    baseline_rssi_dbm: float | None = None
    baseline_noise_dbm: float | None = None

    @property
    def rssi_over_noise_db(self) -> float | None:
        if self.rssi_dbm is None or self.noise_dbm is None:
            return None
        return self.rssi_dbm - self.noise_dbm

    @property
    def noise_rise_db(self) -> float | None:
        if self.noise_dbm is None or self.baseline_noise_dbm is None:
            return None
        return self.noise_dbm - self.baseline_noise_dbm

    @property
    def added_loss(self) -> float | None:
        """The share of packets lost, from 0 to 1, of those that arrive when the link is quiet."""
        if self.quality_pct is None:
            return None
        return max(1 - self.quality_pct / (self.baseline_quality_pct or 100), 0.0)

    @property
    def snr_drop_db(self) -> float | None:
        if self.snr_db is None or self.baseline_snr_db is None:
            return None
        return self.baseline_snr_db - self.snr_db


@dataclass(frozen=True)
class InterfererEstimate:
    """Measured from the samples."""

    offset_hz: float
    bandwidth_hz: float
    jsr_db: float | None  # None where no wanted signal is there to compare with
    duty_cycle: float
    kind: str | None = None  # its waveform, whatever a campaign calls it


class ChannelLoss(NamedTuple):
    offset_hz: float
    packet_loss_pct: float  # expected


class Calibration(NamedTuple):
    """What a model has learned of its link's limits."""

    cuts_db: Sequence[float] = THREAT_CUTS_DB  # the least margins that are stable, minor and risky
    lock_loss_snr_db: float | None = None
    lock_loss_ber: float | None = None
    link: Literal["continuous", "packets", "any"] = "continuous"
    hops: bool = False


class Margin(NamedTuple):
    """How much stronger the interference may grow before lock is lost, with its 90% interval."""

    db: float
    low_db: float
    high_db: float
    is_lower_bound: bool = False
    basis: MarginBasis = "levels"

    @classmethod
    def exactly(cls, db: float, basis: MarginBasis = "levels") -> "Margin":
        """For a partial margin, whose interval nobody reads."""
        return cls(db, db, db, basis=basis)

    @classmethod
    def around(
        cls, db: float, spread_db: float, basis: MarginBasis, *, is_lower_bound: bool = False
    ) -> "Margin":
        """With `spread_db` to each side, rounded to 0.01 dB."""
        low_db, high_db = round(db - spread_db, 2), round(db + spread_db, 2)
        return cls(round(db, 2), low_db, high_db, is_lower_bound, basis)


class Evidence(NamedTuple):
    """What a model makes of one window and its telemetry. `ml.link.policy` decides the threat.

    The policy's laws rest on two promises. `partial_margins` holds every margin that the model
    would give for fewer or better readings. And once `may_break_link` is set, no further or worse
    reading clears it.
    """

    interference: str
    probabilities: dict[str, float]
    margin: Margin | None = None
    interferer: InterfererEstimate | None = None
    notes: tuple[str, ...] = ()  # why something is unknown, or what was assumed
    partial_margins: Sequence[Margin] = ()
    may_break_link: bool = False  # the model cannot rule that out, whatever the margin
    is_doubtful: bool = False  # no all-clear, as for a reading far outside the model's campaign
    shows_link: bool = True  # false for a window in which the wanted signal cannot be seen
    other_interferers: tuple[InterfererEstimate, ...] = ()  # weaker than `interferer`
    packet_loss_pct: float | None = None  # expected from the capture and its margins
    channels: tuple[ChannelLoss, ...] = ()

    def with_interferers(self, found: Sequence[InterfererEstimate]) -> "Evidence":
        return self._replace(interferer=next(iter(found), None), other_interferers=(*found[1:],))

    def noted(self, note: str) -> "Evidence":
        return self._replace(notes=(*self.notes, note))


@dataclass(frozen=True)
class LinkAssessment:
    """Holds plain Python numbers only, and no NaN."""

    interference: str
    probabilities: dict[str, float]
    threat: Threat
    margin_db: float | None = None
    margin_interval_db: tuple[float, float] | None = None
    margin_is_lower_bound: bool = False
    interferer: InterfererEstimate | None = None
    notes: tuple[str, ...] = ()
    window_count: int = 0
    window_start_s: float | None = None  # of the worst window, which leads the answer
    may_break_link: bool = False
    other_interferers: tuple[InterfererEstimate, ...] = ()
    packet_loss_pct: float | None = None
    channels: tuple[ChannelLoss, ...] = ()


class LinkModel(Protocol):
    @property
    def window_samples(self) -> int: ...

    @property
    def sample_rate_hz(self) -> float | None:
        """The rate that windows must have, or None where any will do."""

    @property
    def calibration(self) -> Calibration: ...

    def examine(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Evidence]:
        """Evidence for each telemetry row. `windows` is (rows, window_samples), at any scale.

        A model of a packet link takes windows of other lengths too.

        Raises `InputError` when an input that the model needs is missing.
        """
