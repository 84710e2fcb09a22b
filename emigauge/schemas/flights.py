from datetime import datetime
from typing import Literal

from emigauge.schemas.common import FileQuery, Schema
from emigauge.schemas.live_links import Cause, LinkThreat, Name, StaleAfter


class FlightUpload(FileQuery):
    radio: Name | None = None
    """`sik`, `elrs`, `crossfire`, `mlrs`, `wfb`, `generic` or a profile of your own, where the log
    cannot tell. It overrides the log."""
    stale_after_s: StaleAfter = 5
    """How many seconds without a sample count as `stale`."""


class Reviewed(Schema):
    flight_id: str


class FlightEvent(Schema):
    start_s: float
    """In seconds from the first link sample."""
    end_s: float
    """In seconds from the first link sample."""
    threat: Literal["minor", "risky", "losing_lock", "lost", "stale"]
    cause: Cause
    min_fade_margin_db: float | None
    """The lowest in the span, in dB."""
    min_quality_pct: float | None
    """The lowest link quality in the span, in percent."""


class FlightLoss(Schema):
    start_s: float
    """In seconds from the first link sample."""
    end_s: float
    """When the link came back or the log ended, in seconds."""
    cause: Cause
    recovered: bool
    """Whether the link came back."""
    warning_s: float
    """For how many seconds before it the threat had been `minor` or worse without a break."""
    risky_warning_s: float
    """The same for `risky` or worse, in seconds."""


class FlightSummary(Schema):
    id: str
    name: str
    """The upload's file name."""
    format: Literal["tlog", "ulog", "dataflash", "edgetx", "table"]
    radio: str
    """The profile that it was reviewed with."""
    sample_count: int
    duration_s: float
    """From the first link sample to the last, in seconds."""
    loss_count: int
    """How often the link was lost."""
    worst_threat: LinkThreat
    """Over the whole flight."""
    created_at: datetime


class Flight(FlightSummary):
    started_at: str | None
    """The first link sample's time in ISO 8601. A handset's clock has no zone."""
    events: list[FlightEvent]
    """Every span that was not stable."""
    losses: list[FlightLoss]
    """Each loss of the link, with the warning before it."""
    seconds_by_threat: dict[LinkThreat, float]
    """How long each threat held, in seconds."""
    has_positions: bool
    """Whether the events can be had as GeoJSON."""
    notes: list[str]
    """What was assumed, and what was left out."""


class Timeline(Schema):
    """Columns of equal length, with the meanings that they have in a link's state."""

    time_s: list[float]
    """In seconds from the first link sample."""
    threat: list[LinkThreat]
    cause: list[Cause | None]
    fade_margin_db: list[float | None]
    """At the weaker end. In dB."""
    local_fade_margin_db: list[float | None]
    """At the end that reports. In dB."""
    remote_fade_margin_db: list[float | None]
    """At the far end. In dB."""
    noise_rise_db: list[float | None]
    """How far the noise stands above its quiet baseline. In dB."""
    quality_pct: list[float | None]
    """In percent."""
    trend_db_per_s: list[float | None]
    """In dB per second."""
    time_to_loss_s: list[float | None]
    """In seconds."""
