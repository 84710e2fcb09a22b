from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from emigauge.schemas.common import NAME_PATTERN, Input, ModelReference, Schema, example

LinkThreat = Literal["stable", "minor", "risky", "losing_lock", "lost", "stale", "unknown"]
Cause = Literal["fade", "interference", "unknown"]
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
StaleAfter = Annotated[float, Field(ge=0.1, le=3600)]

MAX_BATCH = 1000

_Byte = Annotated[int, Field(ge=0, le=255)]
_Counter = Annotated[int, Field(ge=0, le=65535)]
_Dbm = Annotated[float, Field(ge=-200, le=30)]
_Db = Annotated[float, Field(ge=-300, le=300)]
_Percent = Annotated[float, Field(ge=0, le=100)]
_Agc = Annotated[float, Field(ge=-1e9, le=1e9)]
_Ber = Annotated[float, Field(ge=0, le=1)]


class LinkSettings(Input):
    model_config = example(radio="sik", stale_after_s=10)

    radio: Name | None = Field(None, examples=["sik"])
    """A profile from `/v1/radios`. Without one, the first `radio_status` tells, and readings in
    physical units are judged as `generic`."""
    stale_after_s: StaleAfter = 5
    """How many seconds of silence make the link `stale`."""
    model: ModelReference | None = None
    """A link model trained on this link. It judges each sample's readings, and captures."""
    lock_loss_snr_db: _Db | None = None
    """The SNR at which this link loses lock, in dB. It overrides the radio's."""
    baseline_agc: _Agc | None = None
    """For the model: `agc` when the link is quiet."""
    baseline_snr_db: _Db | None = None
    """For the model: `snr_db` when the link is quiet, in dB."""
    baseline_ber: _Ber | None = None
    """For the model: `ber` when the link is quiet."""
    baseline_quality_pct: _Percent | None = None
    """For the model: `quality_pct` when the link is quiet, in percent."""
    baseline_rssi_dbm: _Dbm | None = None
    """For the model: `rssi_dbm` when the link is quiet, in dBm."""
    baseline_noise_dbm: _Dbm | None = None
    """For the model: `noise_dbm` when the link is quiet, in dBm."""


class NewLink(LinkSettings):
    model_config = example(name="survey-1", radio="sik")

    name: Name
    """How the link is addressed from now on."""


class RadioStatus(Input):
    """MAVLink's `RADIO_STATUS` as it was sent. The link's radio profile scales it."""

    # Generators name the field `status` of a `Radio` RadioStatus too.
    model_config = ConfigDict(title="MavlinkRadioStatus")

    rssi: _Byte
    """In the radio's own units, as are the next three. 255 usually means no reading."""
    remrssi: _Byte = 255
    """The far end's signal."""
    noise: _Byte = 255
    """This end's noise."""
    remnoise: _Byte = 255
    """The far end's noise."""
    rxerrors: _Counter = 0
    """The count of receive errors."""
    txbuf: _Byte | None = None
    """Free buffer, in percent. Stored only."""
    fixed: _Counter | None = None
    """The count of corrected packets. Stored only."""
    system_id: _Byte | None = None
    """The sender's MAVLink system id, which helps to recognise the radio."""


class LinkSample(Input):
    """Either `radio_status`, or any of the other readings."""

    model_config = example(rssi_dbm=-80, noise_dbm=-105)

    time_s: float | None = Field(None, ge=0, le=1e10)
    """When it was measured, in Unix seconds. Under 1e9, it counts from any start.
    A single sample may leave it out, and is then timed on arrival."""
    radio_status: RadioStatus | None = None
    """From a MAVLink radio, in place of the readings."""
    rssi_dbm: _Dbm | None = Field(None, examples=[-80])
    """The signal at the end that reports, in dBm."""
    noise_dbm: _Dbm | None = Field(None, examples=[-105])
    """The noise there, in dBm."""
    snr_db: _Db | None = None
    """The signal-to-noise ratio there, in dB."""
    quality_pct: _Percent | None = None
    """The share of packets that arrive there, in percent."""
    remote_rssi_dbm: _Dbm | None = None
    """The signal at the far end, in dBm."""
    remote_noise_dbm: _Dbm | None = None
    """The noise at the far end, in dBm."""
    remote_snr_db: _Db | None = None
    """The signal-to-noise ratio at the far end, in dB."""
    remote_quality_pct: _Percent | None = None
    """The share of packets that arrive at the far end, in percent."""
    agc: _Agc | None = None
    """The AGC reading, in the modem's own unit."""
    ber: _Ber | None = None
    """The bit error ratio, from 0 to 1."""
    rx_errors: float | None = Field(None, ge=0, le=1e15)
    """The radio's count of receive errors."""
    rf_mode: _Byte | None = None
    """ExpressLRS's `RFMD`, which sets its sensitivity."""
    lost: bool = False
    """Whether the radio says that the link is down."""
    receiver_rssi: float | None = Field(None, ge=0, le=255)
    """The far end's RSSI on an RC receiver's own scale, such as FrSky's."""
    tx_power_dbm: float | None = Field(None, ge=-60, le=60)
    """The transmit power of the end that reports, in dBm. A change of it is then not taken for a
    fade."""

    @model_validator(mode="after")
    def _holds_one_kind_of_reading(self) -> Self:
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        readings = given - {"time_s", "radio_status", *(() if self.lost else ("lost",))}
        if bool(readings) == (self.radio_status is not None):
            raise ValueError("give either radio_status or readings such as rssi_dbm and snr_db")
        return self


class LinkState(Schema):
    time_s: float | None = None
    """The moment that this describes, by the sender's clock, in seconds."""
    threat: LinkThreat = "stale"
    """`stale` after silence, before the first sample, and where old samples give no warning.
    `unknown` where the readings give no basis, such as RSSI alone from a radio of unknown
    sensitivity."""
    cause: Cause | None = "unknown"
    """Null while there is nothing to explain."""
    fade_margin_db: float | None = None
    """How far the signal may still fall at the weaker end, in dB."""
    local_fade_margin_db: float | None = None
    """At the end that reports, in dB."""
    remote_fade_margin_db: float | None = None
    """At the far end, in dB."""
    quality_pct: float | None = None
    """The share of packets that arrive at the worse end, in percent."""
    noise_rise_db: float | None = None
    """How far the noise stands above its quiet baseline at the noisier end, in dB."""
    trend: Literal["falling", "steady", "rising"] | None = None
    """Of the fade margin. Null for the first few seconds."""
    trend_db_per_s: float | None = None
    """Its slope over the last 10 s or so, in dB per second."""
    time_to_loss_s: float | None = None
    """How many seconds until a falling margin reaches `losing_lock` at that rate. Given only in a
    steady fade, and while the threat is `minor` or `risky`."""
    interference: str | None = None
    """What the link's model or a fresh capture found."""
    margin_db: float | None = None
    """From the same source: how much stronger the interference may grow, in dB."""
    receiver: Literal["listening", "stale"] | None = None
    """Whether samples come from `emigauge listen`. Null if none ever did."""
    judged_pct: float | None = None
    """The share of those samples that was judged in the last 10 s or so, in percent."""


class Link(Schema):
    id: str
    name: str
    radio: str | None
    """The profile in use. Null until it is known."""
    settings: LinkSettings
    state: LinkState
    sample_count: int
    event_count: int
    """The `number` of the latest event."""
    last_received_s: float | None = None
    """When its latest sample arrived, in the service's Unix seconds. Null if none has."""
    clock_set_s: float = 0
    """When the sender's clock last went back, in the service's Unix seconds. 0 if it never did."""
    created_at: datetime


class Posted(Schema):
    accepted: int = 0
    """Samples that were stored and moved the state on."""
    late: int = 0
    """Stored, but older than the state, which they leave alone."""
    repeated: int = 0
    """Dropped, as a sample with that `time_s` and those readings is stored already."""
    state: LinkState
    notes: list[str] = []
    """Why samples were not judged or count as old, or why the link's model was not used."""


class LinkEvent(LinkState):
    link: str
    """The link's name."""
    number: int
    """Counts a link's events from 1. It is also the event's id in the stream."""
    kind: Literal["threat", "cause", "capture"]
    """What changed, or `capture` for an assessed capture that left the threat as it was."""
    previous_threat: LinkThreat
    """The threat before this event."""
    prediction_id: str | None = None
    """The stored assessment, where a capture led to the event."""


class StoredSample(Schema):
    time_s: float
    """By the sender's clock, in seconds. Samples that share one are set a microsecond apart."""
    sample: LinkSample
    """As it was posted."""
    threat: LinkThreat | None
    """Null for a sample that came late."""
    fade_margin_db: float | None
    """In dB."""


class SampleFilter(Input):
    after_s: float | None = None
    """The first samples after this `time_s`. Without it, the latest ones. In seconds."""
    current_clock: bool = False
    """Only samples that arrived since the sender's clock last went back."""
    limit: int = Field(600, ge=1, le=10_000)
    """How many at most."""


class EventFilter(Input):
    after: int | None = Field(None, ge=0, lt=2**31)
    """The first events after this `number`. Without it, the latest ones."""
    limit: int = Field(100, ge=1, le=1000)
    """How many at most."""
