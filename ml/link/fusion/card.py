"""The cards of `starter`, and of a `fusion` model that was fitted to a campaign."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, field_validator

from ml.card import Card
from ml.dsp.structure import LEAST_WINDOW_SAMPLES, WINDOW_SAMPLES
from ml.link.architecture import StructureVersion, ThreatCuts
from ml.link.fusion.design import Scales
from ml.link.fusion.front_end import Tuning
from ml.link.fusion.profile import Profile
from ml.link.types import CLEAN


class CampaignFit(BaseModel):
    """What a campaign taught, apart from its arrays."""

    model_config = ConfigDict(extra="allow")

    structure_version: StructureVersion
    window_samples: Annotated[int, Field(ge=LEAST_WINDOW_SAMPLES, le=WINDOW_SAMPLES)]
    sample_rate_hz: PositiveFloat | None
    tuning: Tuning | None  # None, like the rate, where the campaign had no captures
    classes: list[str]
    foreign_kinds: list[str]
    threat_cuts_db: ThreatCuts
    profile: Profile
    margin_scales: Scales
    margin_sources: list[str]

    @field_validator("classes")
    @classmethod
    def _clean_first(cls, classes: list[str]) -> list[str]:
        if classes[:1] != [CLEAN]:
            raise ValueError(f"the first class must be {CLEAN}")
        return classes


class FusionCard(Card):
    architecture: Literal["fusion"]
    campaign: CampaignFit


class StarterCard(Card):
    """Also of a model that clean captures alone have told its link's limit."""

    lock_loss_snr_db: float | None = Field(default=None, ge=-300, le=300)
    architecture: Literal["fusion"]
    structure_version: StructureVersion
