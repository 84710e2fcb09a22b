"""The card of a `packet` model. It is the whole model: there are no other files."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from ml.card import Card
from ml.link.architecture import ThreatCuts
from ml.link.packet.profile import LinkProfile
from ml.link.packet.receiver import ReceiverModel

FEATURE_COUNT = 9
MOST_WINDOW_SAMPLES = 1 << 21


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Doubt(_Strict):
    """How far margins err where one mechanism decides them, and what the radio's SNR adds."""

    sigma_db: PositiveFloat
    snr_gain: float = Field(ge=0, le=1)  # dB of margin for each dB of noise beyond the expected
    snr_bias_db: float = 0.0
    sigma_with_snr_db: PositiveFloat


# How far receivers differ in what they tolerate on their own channel.
UNTAUGHT = Doubt(sigma_db=1.4, snr_gain=0.3, sigma_with_snr_db=1.4)


class Example(_Strict):
    """A row of the campaign."""

    kind: str  # as measured
    label: str
    features: Annotated[list[float], Field(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)]
    weight: float  # in the Gaussian process


class Kernel(_Strict):
    """Standard deviations in dB, but for the length scale."""

    own_kind: PositiveFloat = 0.25
    length: PositiveFloat = 1.5
    any_kind: PositiveFloat = 0.3
    linear: PositiveFloat = 0.15
    kind_offset: PositiveFloat = 0.3
    run: PositiveFloat = 0.3
    row: PositiveFloat = 0.2


class PacketCard(Card):
    architecture: Literal["packet"]
    window_samples: int = Field(gt=0, le=MOST_WINDOW_SAMPLES)
    threat_cuts_db: ThreatCuts
    link: LinkProfile
    lock_loss_snr_db: float = Field(ge=-300, le=300)
    is_lock_loss_stated: bool
    receiver: ReceiverModel
    on_channel: Doubt = UNTAUGHT
    front_end: Doubt = Doubt(sigma_db=5.0, snr_gain=0.8, sigma_with_snr_db=1.8)
    kernel: Kernel = Kernel()
    examples: list[Example] = Field(default_factory=list)
