"""`fusion` as the link family sees it. Numba and ONNX Runtime load only when they are needed."""

from typing import Any

from ml.card import read_card
from ml.family import Files, Json
from ml.link import ENCODER_FILE
from ml.link.architecture import Architecture, LinkSettings
from ml.link.types import LinkModel


def _fit(*arguments: Any) -> Json:
    from ml.link.fusion.fit import fit

    return fit(*arguments)


def _load(files: Files) -> LinkModel:
    from ml.link.fusion.card import FusionCard, StarterCard
    from ml.link.fusion.encoder import Encoder
    from ml.link.fusion.model import ARRAYS_FILE, FusionModel
    from ml.link.fusion.starter import StarterModel

    if ARRAYS_FILE in files:
        return FusionModel(read_card(files, FusionCard).campaign.model_dump(), files)
    read_card(files, StarterCard)
    return StarterModel(Encoder(files[ENCODER_FILE]))


ARCHITECTURE = Architecture(LinkSettings, _fit, _load)
