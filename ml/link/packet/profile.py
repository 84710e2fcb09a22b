"""What clean captures teach of a packet link: its waveform, channels and timing."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from ml.spectrum.bursts import BINS

Floats = NDArray[np.float64]

PACKET_KINDS = ("fsk", "chirp", "ofdm")
FAINT = 10**-2.5  # of the link's power: a weaker signal is of no note


class LinkProfile(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    sample_rate_hz: PositiveFloat
    waveform: str
    bandwidth_hz: PositiveFloat
    channels_hz: list[float] = Field(min_length=1, max_length=512)  # offsets from the centre
    unseen_channels_hz: list[float] = Field(max_length=512)  # that the hop set may have besides
    packet_s: PositiveFloat
    short_packet_s: PositiveFloat  # such as an acknowledgement
    gap_s: PositiveFloat
    # As the search finds them, which shortens a packet and lengthens a gap:
    longest_packet_s: PositiveFloat | None = None
    longest_gap_s: PositiveFloat | None = None
    duty_cycle: float = Field(gt=0, le=1)
    near_share: float = Field(default=0, ge=0, le=1)  # of the packets' time, from a stronger end
    near_snr_db: float = 0.0  # the lowest of that end, when clean
    symbol_s: PositiveFloat | None  # of a chirp, or of OFDM without its prefix
    prefix_share: float = Field(ge=0, le=1)  # of `symbol_s`, for OFDM
    has_training_prefix: bool  # between OFDM's two training symbols; 802.11 has none
    slope_hz_per_s: float | None
    quiet_snr_db: tuple[float, float]  # the lowest and the highest of the far end, when clean
    floor_shape: list[PositiveFloat] = Field(min_length=BINS, max_length=BINS)  # spurs, roll-off
