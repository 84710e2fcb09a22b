"""`fusion` as the link family knows it."""

import json

from ml.family import MODEL_FILE, Files
from ml.link.architecture import Architecture, LinkSettings
from ml.link.fusion.encoder import Encoder
from ml.link.fusion.fit import fit
from ml.link.fusion.layout import ENCODER_FILE
from ml.link.fusion.model import FusionModel
from ml.link.fusion.starter import StarterModel
from ml.link.types import LinkModel


def load(files: Files) -> LinkModel:
    about = json.loads(files[MODEL_FILE].read_bytes())
    if "campaign" in about:
        return FusionModel(about["campaign"], files)
    return StarterModel(Encoder(files[ENCODER_FILE]))


ARCHITECTURE = Architecture(settings=LinkSettings, fit=fit, load=load)
