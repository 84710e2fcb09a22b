from datetime import datetime
from operator import not_
from typing import Annotated, Literal

from pydantic import Field

from emigauge.schemas.common import ColumnPair, FileQuery, Input, Paging, Schema, example
from emigauge.schemas.live_links import Cause, LinkThreat, Name, StaleAfter

LinkEnd = Literal["aircraft", "ground"]
Tag = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]*$")]
Column = list[float | None]


def _is_unset(value: object) -> bool:
    """Such an option stays out of what identifies a repeated request."""
    return value is None


class ReviewOptions(Input):
    radio: Name | None = None
    """A profile from `/v1/radios`, where the log cannot tell. It overrides the log. `receiver`
    reviews the RC link of a log that also holds a telemetry radio's."""
    stale_after_s: StaleAfter = 5
    """How many seconds without a sample count as `stale`. A log that is about as slow as this is
    allowed 2.5 of its own steps."""
    column: list[ColumnPair] = Field([], max_length=64, exclude_if=not_)
    """`meaning=Header`, such as `time_s=Clock (ms)`, for a table's column that is not recognised.
    `meaning=` leaves that meaning out."""
    tx_power_dbm: float | None = Field(None, ge=-60, le=60, exclude_if=_is_unset)
    """For the free-space line, in place of the radio profile's, in dBm. A power in the log comes
    first."""
    frequency_hz: float | None = Field(None, ge=1e6, le=1e12, exclude_if=_is_unset)
    """For the free-space line, in place of the radio profile's, in Hz."""
    local_end: LinkEnd | None = Field(None, exclude_if=_is_unset)
    """Which end wrote the log: by default the aircraft for a ULog or a DataFlash log, and the
    ground for the others."""


class FlightTags(Input):
    model_config = example(site="north field", airframe="quad 2")

    site: Tag | None = Field(None, exclude_if=_is_unset)
    """Where it was flown, in your own words."""
    airframe: Tag | None = Field(None, exclude_if=_is_unset)
    """Which aircraft flew, in your own words."""


class FlightUpload(FlightTags, ReviewOptions, FileQuery):
    pass


class FlightQuery(FlightTags, Paging):
    pass


class SkippedLog(Schema):
    name: str
    """Its path in the archive."""
    reason: str
    """The cause and the cure."""


class Reviewed(Schema):
    flight_id: str
    """Of an archive, the first."""
    flight_ids: list[str] = []
    """One for each log that was reviewed."""
    skipped: list[SkippedLog] = []
    """The files of an archive that could not be reviewed."""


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
    """The lowest link quality that the log holds for the span, in percent."""
    end: LinkEnd | None = None
    """The end whose receiver suffered most."""
    direction: Literal["uplink", "downlink"] | None = None
    """The uplink goes to the aircraft, and the downlink comes from it."""
    signal_drop_db: float | None = None
    """How far the signal was under its median while stable, at equal transmit power, in dB. This
    and what follows are of the span's worst moment, or of the last one before a loss."""
    noise_rise_db: float | None = None
    """How far the noise was over the flight's quiet level, in dB."""
    tx_power_dbm: float | None = None
    """Of the ground's transmitter, where the log holds it, in dBm."""
    distance_m: float | None = None
    """Over the ground, from where the aircraft first stood, in metres."""
    height_m: float | None = None
    """Over the place of take-off, in metres."""
    latitude_deg: float | None = None
    """In degrees north."""
    longitude_deg: float | None = None
    """In degrees east."""
    bank_deg: float | None = None
    """The steepest in the 5 s before, in degrees."""
    armed: bool | None = None
    """Whether the motors were armed."""
    failsafe: bool | None = None
    """Whether the autopilot was in a failsafe, then or later in the span."""


class FlightFinding(Schema):
    kind: str = Field(examples=["noise_with_height"])
    """`noise_with_height`, `noise_with_throttle`, `noise_in_flight` (one of those two),
    `noise_at_place`, `noisy_aircraft`, `noisy_ground`, `weak_signal`, `null_with_bank`,
    `null_with_heading`, `null_with_bearing`, `short_range`, `downlink_only`, `never_linked` or
    `gnss_interference`."""
    size_db: float | None
    """What it costs, where that is measured in dB."""
    detail: str
    """What was found, with its evidence. A ± is a 95% interval."""
    advice: str
    """What to try."""
    end: LinkEnd | None
    """The end that it concerns, if only one."""
    latitude_deg: float | None
    """In degrees north."""
    longitude_deg: float | None
    """In degrees east."""
    radius_m: float | None
    """Of a place: where half of the rise is left, in metres."""


class GnssSummary(Schema):
    median_jamming_indicator: float | None
    """From 0 to 255. PX4's guideline is 40 or less."""
    max_jamming_indicator: float | None
    """The highest single reading."""
    median_noise_per_ms: float | None
    """In the receiver's own unit."""
    min_satellites: float | None
    """The fewest in use."""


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
    """The profile that it was reviewed with, or `none` for a log of GNSS alone."""
    site: str | None = None
    """Where it was flown."""
    airframe: str | None = None
    """Which aircraft flew."""
    sample_count: int
    duration_s: float
    """From the first link sample to the last, or to the log's end if they stop early, in
    seconds."""
    loss_count: int
    """How often the link was lost."""
    worst_threat: LinkThreat
    """Over the whole flight."""
    finding_kinds: list[str] = []
    """The kinds of its findings."""
    created_at: datetime


class Flight(FlightSummary):
    started_at: str | None
    """The first link sample's time in ISO 8601. A handset's clock has no zone."""
    events: list[FlightEvent]
    """Every span that was not stable."""
    findings: list[FlightFinding] = []
    """What to fix. One that chance could explain is left out."""
    range_m: float | None = None
    """At which the margin would run out for a quarter of the time, in free space, in metres."""
    gnss: GnssSummary | None = None
    """Where the log holds the GNSS receiver's noise readings."""
    local_end: LinkEnd | None = None
    """The end that the timeline calls `local`."""
    cuts_db: list[float] | None = None
    """The fade margins below which the threat was `minor`, `risky` and `losing_lock`, in dB."""
    options: ReviewOptions | None = None
    """What it was reviewed with. Null where an earlier release kept no log and no track."""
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
    aircraft_signal_dbm: Column = []
    """As logged, like those that follow, in dBm."""
    aircraft_noise_dbm: Column = []
    """Where the radio measures it, in dBm."""
    aircraft_quality_pct: Column = []
    """Of the uplink, in percent."""
    ground_signal_dbm: Column = []
    """In dBm."""
    ground_noise_dbm: Column = []
    """Where the radio measures it, in dBm."""
    ground_quality_pct: Column = []
    """Of the downlink, in percent."""
    receiver_rssi: Column = []
    """On an RC receiver's own scale."""
    agc: Column = []
    """In the modem's own unit."""
    ber: Column = []
    """The bit error rate, from 0 to 1."""


class FlightTrack(Schema):
    """The aircraft at up to 4,001 even steps, as columns of equal length."""

    time_s: list[float]
    """In seconds from the first link sample."""
    latitude_deg: Column
    """In degrees north."""
    longitude_deg: Column
    """In degrees east."""
    east_m: Column
    """From where the aircraft first stood, in metres."""
    north_m: Column
    """From the same place, in metres."""
    height_m: Column
    """Over the place of take-off, in metres."""
    slant_range_m: Column
    """The straight distance from where the aircraft first stood, in metres."""
    throttle_pct: Column
    """From 0 to 100, in percent."""
    current_a: Column
    """From the battery."""
    fade_margin_db: Column
    """At the weaker end, in dB."""
    signal_dbm: Column
    """At the aircraft if it reports, and as at the highest transmit power in the log, in dBm."""
    free_space_dbm: Column
    """What isotropic antennas would receive at that distance, in dBm."""
    jamming_indicator: Column
    """Of the GNSS receiver, from 0 to 255."""
    noise_per_ms: Column
    """Of the GNSS receiver, in its own unit."""


class FlightGroup(Schema):
    name: str
    """The tag."""
    flight_count: int
    """How many flights have it."""
    loss_count: int
    """In all of them."""
    aircraft_floor_dbm: float | None
    """The aircraft's noise at its quietest, in dBm. Like the next two, a median over the
    flights."""
    aircraft_in_flight_dbm: float | None
    """The aircraft's usual noise in flight, in dBm."""
    ground_floor_dbm: float | None
    """The ground's noise at its quietest, in dBm."""
    finding_counts: dict[str, int]
    """How many of the flights have each kind of finding."""


class RecurringPlace(Schema):
    latitude_deg: float
    """In degrees north."""
    longitude_deg: float
    """In degrees east."""
    noise_rise_db: float | None
    """The median rise there, in dB. Null where the link was at risk with no rise of the noise."""
    flight_ids: list[str]
    """The flights that met trouble within 100 m of it."""


class FlightComparison(Schema):
    flight_count: int
    """How many flights were compared."""
    conclusions: list[str]
    """Which airframe and which site is noisier, each with the other allowed for."""
    airframes: list[FlightGroup]
    """By name."""
    sites: list[FlightGroup]
    """By name."""
    places: list[RecurringPlace]
    """Those of the most flights first."""
