from datetime import datetime
from typing import Literal

from pydantic import Field

from emigauge.schemas.common import CaptureQuery, Id, Paging, Schema, Text

SurveyFile = Literal["plot.png", "spectrogram.png", "channels.csv", "emitters.sigmf-meta"]
LevelUnit = Literal["dBFS", "dB", "dBm"]


class SurveyQuery(CaptureQuery):
    capture_id: Id | None = None
    """A stored capture to survey, in place of an upload."""
    centre_frequency_hz: float | None = Field(None, ge=0, le=1e12)
    """Where I/Q samples were tuned, in Hz. It overrides the file."""
    plan: Text | None = None
    """A channel plan, such as `wifi-2.4`, `wifi-5`, `sik-915`, `elrs-2.4` or `elrs-eu868`.
    `GET /v1/channel-plans` lists them all."""
    channel_width_hz: float | None = Field(None, gt=0, le=1e12)
    """In place of a plan: channels of this many Hz tile the band from its lower edge."""
    reference_id: Id | None = None
    """An earlier survey to compare with, such as one with the payload off."""
    dbm_offset_db: float | None = Field(None, ge=-300, le=300)
    """What to add to a level to get dBm at the antenna, from your own calibration. In dB."""
    gain_db: float | None = Field(None, ge=-300, le=300)
    """The receiver's gain setting, in dB. A difference from the reference's is allowed for."""


class SurveyFilter(Paging):
    capture_id: Id | None = None
    """Only the surveys of this capture."""


class Surveyed(Schema):
    survey_id: str


class ChannelPlan(Schema):
    name: str = Field(examples=["wifi-2.4"])
    title: str
    """Its radios and its band, in words."""
    centres_hz: list[float]
    """Of its channels, in Hz."""
    width_hz: float
    """Of one channel, in Hz."""
    hops: bool
    """Whether a radio uses all of its channels in turn."""


class ChannelPlans(Schema):
    items: list[ChannelPlan]
    """All the plans."""


class SurveyChannel(Schema):
    number: int
    """As the plan numbers it."""
    centre_hz: float
    """In Hz."""
    width_hz: float
    """In Hz."""
    power_db: float
    """The mean over all the time, with the noise. In dB of `level_unit`."""
    noise_floor_db: float
    """What stays between bursts and beside spurs, over the channel's width. In the same dB."""
    busy_pct: float | None
    """The percentage of the time in which an emitter is on in it, and adds 1% or more to its noise.
    Null for a single sweep."""
    is_usable: bool
    """Busy for 10% of the time at most, with a floor within 6 dB of the band's."""
    rank: int
    """1 is the best."""
    noise_rise_db: float | None = None
    """Of its floor over the reference's, in dB."""
    range_loss_pct: float | None = None
    """The percentage of a link's free-space range which that rise costs."""


class EmitterBurst(Schema):
    start_s: float
    """In seconds from the first sample."""
    end_s: float
    """In seconds from the first sample."""
    low_hz: float
    """The lower edge, in Hz."""
    high_hz: float
    """The upper edge, in Hz."""


class SurveyEmitter(Schema):
    kind: str = Field(examples=["fsk"])
    """`cw`, `wgn`, `pulse`, `sweep`, `chirp`, `fsk`, `fm`, `bpsk`, `psk`, `ofdm` or `unknown`.
    Sweeps cannot show it."""
    centre_hz: float
    """In Hz. For a hopper, the middle of its channels."""
    bandwidth_hz: float
    """In Hz. For a hopper, that of one channel."""
    power_db: float
    """The mean while it is on, without the noise. In dB of `level_unit`."""
    burst_count: int
    """How often it came on."""
    on_pct: float | None
    """The percentage of the time in which it is on. Null for a single sweep."""
    is_hopping: bool
    """Whether it takes turns on three channels or more."""
    channels_hz: list[float]
    """The centre of each channel that it was seen on, in Hz."""
    bursts: list[EmitterBurst]
    """The strongest 200 of an I/Q recording, in order of time. The SigMF export has more."""


class SurveyChange(Schema):
    reference_id: str
    """The survey that this one is compared with."""
    noise_rise_db: float
    """Of the floor, as the median over the band that both surveys cover. In dB."""
    range_loss_pct: float
    """The percentage of a link's free-space range which that rise costs."""
    new_spurs_hz: list[float]
    """Steady lines that are new, or 6 dB stronger. In Hz, rising."""
    new_spurs_db: list[float]
    """The power of each, in dB of `level_unit`."""
    spur_spacing_hz: float | None
    """The step of the grid on which most of them lie: a clock, or a converter's rate. In Hz."""
    gain_difference_db: float
    """The receiver's gain over the reference's, which was allowed for. In dB."""


class SurveySummary(Schema):
    id: str
    name: str
    """The file's name."""
    source: Literal["samples", "sweeps"]
    """What the file held."""
    capture_id: str | None
    """The stored capture that holds the samples, unless it has been deleted since."""
    low_hz: float
    """The band's lower edge, in Hz."""
    high_hz: float
    """The band's upper edge, in Hz."""
    best_channel_hz: float
    """The centre of the channel of rank 1, in Hz."""
    emitter_count: int
    """How many emitters were found, up to 256."""
    created_at: datetime


class Survey(SurveySummary):
    """Frequencies are offsets from the centre where `is_tuned` is false."""

    is_tuned: bool
    """Whether the radio frequency is known."""
    duration_s: float | None
    """In seconds. Null where the sweeps' times do not tell."""
    sweep_count: int | None
    """How many sweeps the file held. Null for samples."""
    level_unit: LevelUnit
    """`dBFS` for samples, and the tool's own `dB` for sweeps, unless an offset was given."""
    noise_floor_db: float
    """The noise where the band is quietest, over `noise_bandwidth_hz`. In dB of `level_unit`."""
    noise_bandwidth_hz: float
    """The whole band for samples, and one bin for sweeps. In Hz."""
    plan: str | None
    """Null where equal channels tile the band."""
    plan_title: str
    """The plan in words."""
    usable_pct: float | None
    """For the plan of a hopper, the percentage of its surveyed channels that are usable."""
    channels: list[SurveyChannel]
    """By rising frequency."""
    emitters: list[SurveyEmitter]
    """By falling energy."""
    change: SurveyChange | None
    """Against the reference, where one was given."""
    options: SurveyQuery
    """What it was made with."""
    notes: list[str]


class SurveySpectrum(Schema):
    """The mean spectrum. With a reference, what stays between bursts, in both surveys."""

    bin_hz: float
    """The width that each level is measured in. In Hz."""
    centres_hz: list[float]
    """In Hz, rising."""
    power_db: list[float | None]
    """In dB of the survey's `level_unit`."""
    reference_db: list[float | None] | None
    """The reference's, in dB on the same scale, with its gain allowed for."""
