"""The card of a MIMT-CNN."""

from typing import Literal

from ml.card import Card
from ml.link.architecture import ThreatCuts
from ml.link.mimt.runtime import ModelCard


class MimtCard(ModelCard, Card):
    architecture: Literal["mimt-cnn"] = "mimt-cnn"
    threat_cuts_db: ThreatCuts
    structure_version: int = 1  # of the second opinion's encoder, where the model has one
