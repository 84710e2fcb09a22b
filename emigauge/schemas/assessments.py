from typing import Literal

from pydantic import Field

from emigauge.schemas.common import CaptureQuery, Id, ModelReference, Schema, TableOptions, example
from emigauge.schemas.names import STARTER

Threat = Literal["stable", "minor", "risky", "losing_lock", "unknown"]


class AssessmentQuery(CaptureQuery):
    model: ModelReference = STARTER
    capture_id: Id | None = None
    """A stored capture to assess, in place of an upload."""
    agc: float | None = Field(None, ge=-1e9, le=1e9)
    """The receiver's AGC reading, in the unit that the model was trained on."""
    snr_db: float | None = Field(None, ge=-300, le=300)
    """The demodulator's signal-to-noise ratio, in dB."""
    ber: float | None = Field(None, ge=0, le=1)
    """The bit error ratio, from 0 to 1."""
    baseline_agc: float | None = Field(None, ge=-1e9, le=1e9)
    """`agc` when the link was last quiet."""
    baseline_snr_db: float | None = Field(None, ge=-300, le=300)
    """`snr_db` when the link was last quiet, in dB."""
    baseline_ber: float | None = Field(None, ge=0, le=1)
    """`ber` when the link was last quiet."""
    quality_pct: float | None = Field(None, ge=0, le=100)
    """The share of packets received, in percent."""
    rssi_dbm: float | None = Field(None, ge=-300, le=300)
    """The strength of the packets received, in dBm."""
    noise_dbm: float | None = Field(None, ge=-300, le=300)
    """The noise that the radio hears between packets, in dBm."""
    baseline_quality_pct: float | None = Field(None, ge=0, le=100)
    """`quality_pct` when the link was last quiet, in percent."""
    baseline_rssi_dbm: float | None = Field(None, ge=-300, le=300)
    """`rssi_dbm` when the link was last quiet, in dBm."""
    baseline_noise_dbm: float | None = Field(None, ge=-300, le=300)
    """`noise_dbm` when the link was last quiet, in dBm."""
    lock_loss_snr_db: float | None = Field(None, ge=-300, le=300)
    """The SNR at which this link loses lock, in dB. `starter` needs it to give a margin."""


class BatchQuery(TableOptions):
    model: ModelReference = STARTER
    dataset_id: Id | None = None
    """A stored link dataset to assess, in place of an upload."""


class Interferer(Schema):
    offset_hz: float
    """From the centre of the capture, in Hz."""
    bandwidth_hz: float
    """In Hz."""
    jsr_db: float | None
    """Its power over the wanted signal's, in dB. Null where there is no wanted signal."""
    duty_cycle: float
    """The share of the time that it is on, from 0 to 1."""
    kind: str | None = None
    """Its waveform, where the whole capture was searched for emitters."""


class Channel(Schema):
    offset_hz: float
    """From the centre of the capture, in Hz."""
    packet_loss_pct: float
    """The share of its packets that the capture suggests are lost, in percent."""


class Assessment(Schema):
    model_config = example(
        id="019b7dd1c5a87c3e9f0a4b6d2e81f357",
        model="starter",
        version=1,
        interference="cw",
        probabilities={"cw": 0.99, "fsk": 0.01},
        margin_db=2.7,
        margin_interval_db=[2.2, 3.3],
        margin_is_lower_bound=False,
        threat="minor",
        interferer={"offset_hz": 1e6, "bandwidth_hz": 9800, "jsr_db": -2.0, "duty_cycle": 1},
        notes=[],
        window_count=1,
        window_start_s=0,
        sample_rate_hz=20e6,
        sample_rate_source="file",
        capture_id="019b7dd1c5a87c3e9f0a4b6d2e81f357",
    )

    id: str
    """The stored prediction."""
    model: str
    version: int
    interference: str = Field(examples=["cw"])
    """`none`, `cw`, `wgn`, `bpsk`, `sweep`, `pulse`, `fsk`, `ofdm`, `fm`, `chirp`,
    `psk`, `unknown`, or your own label."""
    probabilities: dict[str, float]
    """Of each kind of interference, from 0 to 1."""
    margin_db: float | None
    """How much stronger the interference may grow before lock is lost, in dB. Null where there is
    no interference, or no basis for a number."""
    margin_interval_db: tuple[float, float] | None
    """The margin's 90% interval, in dB."""
    margin_is_lower_bound: bool
    """True at the top of what the model knows: the margin is at least this."""
    packet_loss_pct: float | None = None
    """In percent: 100 less `quality_pct`, or else what the capture suggests. Null where the link
    sends no packets, or the loss is not known."""
    channels: list[Channel] = []
    """The channels of a packet link, from the lowest frequency up."""
    threat: Threat
    may_break_link: bool = False
    """True where the model cannot rule out a loss of lock, so the threat is never `stable` or
    `minor`."""
    interferer: Interferer | None
    """Measured from the capture, by models that can."""
    other_interferers: list[Interferer] = []
    """Weaker ones that the capture of a packet link also shows."""
    notes: list[str]
    """Why something is unknown, and what was assumed."""
    window_count: int
    """How many windows of the capture were assessed. The worst one leads the answer."""
    window_start_s: float | None
    """Where that window starts, in seconds."""
    sample_rate_hz: float | None
    """The rate that the capture was read at, in samples per second."""
    sample_rate_source: Literal["request", "file"] | None
    """Where that rate came from."""
    capture_id: str | None


class BatchResult(Schema):
    """The result of a batch job. Its file `results.csv` has a row for each item."""

    id: str
    """The stored prediction that stands for the whole batch."""
    model: str
    version: int
    row_count: int
    error_count: int
    """Items that could not be read or assessed. The file gives each one's cause."""
    interference_counts: dict[str, int]
    """How many items got each kind of interference."""
    threat_counts: dict[str, int]
    """How many items got each threat."""
