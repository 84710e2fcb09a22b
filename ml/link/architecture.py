"""What the link family asks of an architecture."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, Field

from ml.card import architecture_of, require_version
from ml.family import Files, Json, Progress
from ml.link.campaign import Campaign
from ml.link.split import Basis, Rows
from ml.link.types import THREAT_CUTS_DB, LinkModel
from ml.settings import Settings, check_architecture

DEFAULT_ARCHITECTURE = "fusion"

_HOMES = {"fusion": "ml.link.fusion.architecture", "mimt-cnn": "ml.link.mimt.architecture"}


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


class LinkSettings(Settings):
    """The settings that every architecture has."""

    split: Basis = Field("run", description="Keep whole runs out of training, or random rows.")
    threat_cuts_db: ThreatCuts = Field(
        THREAT_CUTS_DB, description="The least margins that are stable, minor and risky."
    )


Own = TypeVar("Own", bound=LinkSettings)


@dataclass(frozen=True)
class Architecture(Generic[Own]):
    """Each architecture's home module holds one, as `ARCHITECTURE`, and imports no trainer.

    `fit(campaign, train_rows, validation_rows, settings, seed, into, progress)` writes the model's
    files, its card among them, and returns its preprocessing. It reads no other rows. Curves
    whose names end in `loss` are drawn in the report.
    """

    settings: type[Own]
    fit: Callable[[Campaign, Rows, Rows, Own, int, Path, Progress], Json]
    load: Callable[[Files], LinkModel]


def find_architecture(name: str) -> Architecture[Any]:
    check_architecture(name, _HOMES, "link data")
    found: Architecture[Any] = import_module(_HOMES[name]).ARCHITECTURE
    return found


def load_model(model: Files) -> LinkModel:
    return find_architecture(architecture_of(model, _HOMES)).load(model)
