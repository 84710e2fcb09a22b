"""What the link family asks of an architecture."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, field_validator

from ml.family import Files, Json, Progress
from ml.link.campaign import Campaign
from ml.link.split import Basis, Rows
from ml.link.types import THREAT_CUTS_DB, LinkModel
from ml.settings import Settings, check_architecture

DEFAULT_ARCHITECTURE = "fusion"

_HOMES = {"fusion": "ml.link.fusion.architecture", "mimt-cnn": "ml.link.mimt.architecture"}

Cut = Annotated[float, Field(ge=-20, le=60)]


class LinkSettings(Settings):
    """The settings that every architecture has."""

    split: Basis = Field("run", description="Keep whole runs out of training, or random rows.")
    threat_cuts_db: tuple[Cut, Cut, Cut] = Field(
        THREAT_CUTS_DB, description="The least margins that are stable, minor and risky."
    )

    @field_validator("threat_cuts_db")
    @classmethod
    def _falling(cls, cuts_db: tuple[float, float, float]) -> tuple[float, float, float]:
        if not cuts_db[0] > cuts_db[1] > cuts_db[2]:
            raise ValueError("the cuts must fall, as in [4.5, 2, 0.5]")
        return cuts_db


Own = TypeVar("Own", bound=LinkSettings)


@dataclass(frozen=True)
class Architecture(Generic[Own]):
    """Each architecture's home module holds one, as `ARCHITECTURE`, and imports no trainer.

    `fit(campaign, train_rows, validation_rows, settings, seed, into, progress)` writes the model's
    files, `MODEL_FILE` among them, and returns its preprocessing. It reads no other rows. Curves
    whose names end in `loss` are drawn in the report.
    """

    settings: type[Own]
    fit: Callable[[Campaign, Rows, Rows, Own, int, Path, Progress], Json]
    load: Callable[[Files], LinkModel]


def find_architecture(name: str) -> Architecture[Any]:
    check_architecture(name, _HOMES, "link data")
    found: Architecture[Any] = import_module(_HOMES[name]).ARCHITECTURE
    return found
