"""What goes into a link assessment, what comes out, and what a served link model must offer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, Self

from ml.capture import Samples

Threat = Literal["stable", "minor", "risky", "losing_lock", "unknown"]

CLEAN = "none"
UNKNOWN = "unknown"
THREAT_CUTS_DB = (4.5, 2.0, 0.5)


class Telemetry(NamedTuple):
    """The link's own readings, now and when it was last quiet. Any of them can be missing."""

    agc: float | None = None
    snr_db: float | None = None
    ber: float | None = None
    baseline_agc: float | None = None
    baseline_snr_db: float | None = None
    baseline_ber: float | None = None
    lock_loss_snr_db: float | None = None

    @property
    def snr_drop_db(self) -> float | None:
        if self.snr_db is None or self.baseline_snr_db is None:
            return None
        return self.baseline_snr_db - self.snr_db


@dataclass(frozen=True)
class Interferer:
    """Measured from the samples."""

    offset_hz: float
    bandwidth_hz: float
    jsr_db: float | None  # None where no wanted signal is there to compare with
    duty_cycle: float


@dataclass(frozen=True)
class Assessment:
    """Holds plain Python numbers only, and no NaN."""

    interference: str
    probabilities: dict[str, float]
    threat: Threat
    margin_db: float | None = None
    margin_interval_db: tuple[float, float] | None = None
    margin_is_lower_bound: bool = False
    interferer: Interferer | None = None
    notes: tuple[str, ...] = ()  # why something is unknown, or what was assumed
    window_count: int = 0
    window_start_s: float | None = None  # of the worst window, which leads the answer

    def noted(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))


class LinkModel(Protocol):
    @property
    def window_samples(self) -> int: ...

    @property
    def sample_rate_hz(self) -> float | None:
        """The rate that windows must have, or None where any will do."""

    @property
    def threat_cuts_db(self) -> Sequence[float]: ...

    def assess_windows(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Assessment]:
        """One answer per telemetry row. `windows` is (rows, window_samples), at any scale.

        Raises `InputError` when an input that the model needs is missing.
        """


def threat_at(margin_db: float, cuts_db: Sequence[float] = THREAT_CUTS_DB) -> Threat:
    """The nearest of the paper's levels: 6, 3, 1 and 0 dB."""
    stable, minor, risky = cuts_db
    if margin_db >= stable:
        return "stable"
    if margin_db >= minor:
        return "minor"
    return "risky" if margin_db >= risky else "losing_lock"
