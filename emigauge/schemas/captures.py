from datetime import datetime
from typing import Literal

from pydantic import Field

from emigauge.schemas.assessments import Threat
from emigauge.schemas.common import Input, ModelReference, Schema
from emigauge.schemas.names import STARTER


class Capture(Schema):
    id: str
    filename: str | None
    """The upload's name, where it had one."""
    size_bytes: int
    """Of the file as it was sent. In bytes."""
    sha256: str
    """Of the file as it was sent."""
    format: str = Field(examples=["sigmf"])
    """`raw`, `sigmf`, `wav`, `iq.tar`, `mat`, `npy` or `csv`."""
    datatype: str = Field(examples=["ci16_le"])
    """How the samples were read, in SigMF's spelling."""
    sample_count: int
    sample_rate_hz: float
    """In samples per second."""
    sample_rate_source: Literal["request", "file"]
    """Where that rate came from."""
    duration_s: float
    """In seconds."""
    centre_frequency_hz: float | None
    """In Hz, where the file states it."""
    level_dbfs: float | None
    """The mean power, in dB over a magnitude of 1: full scale for integers, and 1 V for an
    `.iq.tar`. Null where every sample is zero. In dBFS."""
    peak_dbfs: float | None
    """The greatest I or Q value, on the same scale. In dBFS."""
    dc_dbc: float | None
    """The power at DC, in dB over all power. Null where there is none."""
    clipped_fraction: float
    """The share of I and Q values that lie on the converter's rail, from 0 to 1."""
    silent_fraction: float
    """The share of samples that are exactly zero, from 0 to 1."""
    notes: list[str]
    """What was assumed in reading it, and what may spoil an assessment."""
    created_at: datetime


class ScanQuery(Input):
    model: ModelReference = STARTER
    lock_loss_snr_db: float | None = Field(None, ge=-300, le=300)
    """The SNR at which this link loses lock, in dB. `starter` needs it to give a margin."""
    baseline_snr_db: float | None = Field(None, ge=-300, le=300)
    """The link's SNR when it is quiet, in dB."""
    merge_gap_s: float = Field(0.001, ge=0, le=1e6)
    """Interference that pauses for no longer than this many seconds is one event."""


class ScanEvent(Schema):
    start_s: float
    """In seconds from the first sample."""
    end_s: float
    """In seconds from the first sample."""
    start_sample: int
    """The first sample of the event, from 0."""
    end_sample: int
    """The first sample after the event."""
    interference: str = Field(examples=["cw"])
    confidence: float
    """The share of the windows examined that got this name, from 0 to 1."""
    low_offset_hz: float | None
    """The band's lower edge, in Hz from the centre of the capture."""
    high_offset_hz: float | None
    """The band's upper edge, in Hz from the centre of the capture."""
    low_frequency_hz: float | None
    """The lower edge in Hz, where the file states its centre frequency."""
    high_frequency_hz: float | None
    """The upper edge in Hz, where the file states its centre frequency."""
    power_db: float | None = None
    """The interferer's mean power while it is on, in dBFS. Null in scans by earlier releases."""
    worst_margin_db: float | None
    """The least margin to lock loss during the event, in dB. Null with no basis for a number."""
    margin_is_lower_bound: bool
    """True at the top of what the model knows: the margin is at least this."""
    threat: Threat
    """The worst during the event."""


class Scan(Schema):
    """The result of a scan. Its job's files are `events.csv`, `events.sigmf-meta` and
    `overview.png`."""

    job_id: str
    capture_id: str
    model: str
    version: int
    duration_s: float
    """Of the recording, in seconds."""
    events: list[ScanEvent]
    """In order of their starts. Those of different interferers may overlap."""
    notes: list[str]


class SpectrogramQuery(Input):
    start_s: float = Field(0, ge=0, le=1e9)
    """In seconds from the first sample."""
    end_s: float | None = Field(None, gt=0, le=1e9)
    """In seconds from the first sample. By default, the end."""
