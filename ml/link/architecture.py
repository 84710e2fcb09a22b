"""The link architectures: their settings, and how their models open.

Each is imported only when it is needed, since they load Numba and ONNX Runtime.
"""

from typing import Annotated

from pydantic import AfterValidator, Field

from ml.card import architecture_of, read_card, require_version
from ml.family import Files, Json
from ml.link import ENCODER_FILE
from ml.link.split import Basis
from ml.link.types import THREAT_CUTS_DB, LinkModel
from ml.settings import TrainingSettings, check_architecture

ARCHITECTURES = ("fusion", "mimt-cnn", "packet")


def _falling(cuts_db: tuple[float, float, float]) -> tuple[float, float, float]:
    if not cuts_db[0] > cuts_db[1] > cuts_db[2]:
        raise ValueError("the cuts must fall, as in [4.5, 2, 0.5]")
    return cuts_db


def require_structure(stored: int) -> int:
    """An encoder reads the measurements of one version of `ml.dsp.structure`."""
    from ml.dsp import structure  # which loads Numba

    return require_version("structure_version", stored, [structure.VERSION])


Cut = Annotated[float, Field(ge=-20, le=60)]
ThreatCuts = Annotated[tuple[Cut, Cut, Cut], AfterValidator(_falling)]
StructureVersion = Annotated[int, AfterValidator(require_structure)]


class LinkTrainingSettings(TrainingSettings):
    """The settings that every architecture has."""

    split: Basis = Field("run", description="Keep whole runs out of training, or random rows.")
    threat_cuts_db: ThreatCuts = Field(
        THREAT_CUTS_DB, description="The least margins that are stable, minor and risky."
    )


def parse_settings(architecture: str | None, settings: Json) -> LinkTrainingSettings:
    from ml.link.mimt.settings import MimtSettings

    check_architecture(architecture or None, ARCHITECTURES, "link data")
    return (MimtSettings if architecture == "mimt-cnn" else LinkTrainingSettings).parse(settings)


def load_model(files: Files) -> LinkModel:
    loaders = {"fusion": _load_fusion, "mimt-cnn": _load_mimt, "packet": _load_packet}
    return loaders[architecture_of(files, ARCHITECTURES)](files)


def _load_packet(files: Files) -> LinkModel:
    from ml.link.packet.card import PacketCard
    from ml.link.packet.model import PacketModel

    return PacketModel(read_card(files, PacketCard))


def _load_fusion(files: Files) -> LinkModel:
    from ml.link.fusion.card import FusionCard, StarterCard
    from ml.link.fusion.encoder import Encoder
    from ml.link.fusion.model import ARRAYS_FILE, FusionModel
    from ml.link.fusion.starter import StarterModel

    if ARRAYS_FILE in files:
        return FusionModel(read_card(files, FusionCard).campaign.model_dump(), files)
    return StarterModel(
        Encoder(files[ENCODER_FILE]), read_card(files, StarterCard).lock_loss_snr_db
    )


def _load_mimt(files: Files) -> LinkModel:
    from ml.link.mimt.card import MimtCard
    from ml.link.mimt.runtime import MimtModel

    card = read_card(files, MimtCard)
    if ENCODER_FILE in files:
        require_structure(card.structure_version)
    return MimtModel(card, files)
