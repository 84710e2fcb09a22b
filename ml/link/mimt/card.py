"""The card of a MIMT-CNN."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from ml.card import Card
from ml.link.architecture import ThreatCuts
from ml.link.mimt.footprint import Footprint
from ml.link.mimt.images import Painter
from ml.link.types import Margin, MarginBasis


class MarginScale(BaseModel):
    levels_db: list[float]  # the margins that training saw, rising
    reach_db: list[float]  # half the width of the 90% interval at each
    error_db: float  # nine in ten validation rows were no further off

    def at(self, margin_db: float, basis: MarginBasis) -> Margin:
        margin_db = min(max(margin_db, self.levels_db[0]), self.levels_db[-1])
        reach_db = float(np.interp(margin_db, self.levels_db, self.reach_db))
        at_top = margin_db + self.error_db >= self.levels_db[-1]
        return Margin(margin_db, margin_db - reach_db, margin_db + reach_db, at_top, basis)


class MimtCard(Card):
    architecture: Literal["mimt-cnn"] = "mimt-cnn"
    classes: list[str]
    painter: Painter
    margins: MarginScale | None  # None where the campaign taught none
    footprint: Footprint | None
    link_centre: float = 0.0  # in cycles per sample
    lock_loss_snr_db: float | None
    threat_cuts_db: ThreatCuts
    structure_version: int = 1  # of the second opinion's encoder, where the model has one
