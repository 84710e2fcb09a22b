"""What the LiDAR and table families offer beyond the interface of all families."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from ml.family import Family, Files, Json, Kind, Model, Progress, family
from ml.records.types import Answers, Floats

if TYPE_CHECKING:
    from ml.readers.table import Records


class RecordFamily(Family[Model, Floats, Answers], Protocol[Model]):
    has_exposures: bool

    def read_inputs(self, model: Model, upload: Path, mapping: Mapping[str, str]) -> "Records":
        """The model's columns of an uploaded table."""

    def compare(
        self, dataset: Files, split: str, settings: Json, seed: int, into: Path, progress: Progress
    ) -> Json:
        """Score every learner on one split, and write the table and figures of that."""


def record_family(kind: Kind) -> RecordFamily[Any]:
    return cast(RecordFamily[Any], family(kind))
