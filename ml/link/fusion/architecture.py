"""`fusion` as the link family sees it. Numba and ONNX Runtime load only when they are needed."""

import json
from typing import Any

from ml.family import MODEL_FILE, Files, Json
from ml.link import ENCODER_FILE
from ml.link.architecture import Architecture, LinkSettings
from ml.link.types import LinkModel


def _fit(*arguments: Any) -> Json:
    from ml.link.fusion.fit import fit

    return fit(*arguments)


def _load(files: Files) -> LinkModel:
    from ml.link.fusion.encoder import Encoder
    from ml.link.fusion.model import FusionModel
    from ml.link.fusion.starter import StarterModel

    about = json.loads(files[MODEL_FILE].read_bytes())
    if "campaign" in about:
        return FusionModel(about["campaign"], files)
    return StarterModel(Encoder(files[ENCODER_FILE]))


ARCHITECTURE = Architecture(LinkSettings, _fit, _load)
