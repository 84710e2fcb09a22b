"""MIMT-CNN as the link family sees it. Torch and ONNX Runtime load only when they are needed."""

from typing import Any

from ml.card import read_card
from ml.family import Files, Json
from ml.link import ENCODER_FILE
from ml.link.architecture import Architecture, require_structure
from ml.link.mimt.settings import MimtSettings
from ml.link.types import LinkModel


def _fit(*arguments: Any) -> Json:
    from ml.link.mimt.training import fit

    return fit(*arguments)


def _load(files: Files) -> LinkModel:
    from ml.link.mimt.card import MimtCard
    from ml.link.mimt.runtime import MimtModel

    card = read_card(files, MimtCard)
    if ENCODER_FILE in files:
        require_structure(card.structure_version)
    return MimtModel(files)


ARCHITECTURE = Architecture(MimtSettings, _fit, _load)
