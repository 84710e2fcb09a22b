"""LiDAR campaigns and their models, behind the interface that services and workers know."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ml.family import Files, Findings, Json, Progress, ReadOptions, Trained
from ml.records.family import RecordFamily
from ml.records.lidar.campaign import load_campaign
from ml.records.lidar.evaluation import evaluate
from ml.records.lidar.model import LidarModel
from ml.records.lidar.settings import ARCHITECTURES, LidarSettings
from ml.records.types import Answers, Floats
from ml.settings import check_architecture

if TYPE_CHECKING:
    from ml.readers.table import Records


class LidarFamily(RecordFamily[LidarModel]):
    has_exposures = True

    def read(self, upload: Path, options: ReadOptions, into: Path, progress: Progress) -> Findings:
        from ml.records.lidar.reading import read_campaign

        return read_campaign(upload, options, into)

    def check(self, architecture: str | None, settings: Json) -> None:
        check_architecture(architecture, ARCHITECTURES, "LiDAR records")
        LidarSettings.parse(settings)

    def train(
        self,
        dataset: Files,
        architecture: str | None,
        settings: Json,
        seed: int,
        into: Path,
        progress: Progress,
    ) -> Trained:
        from ml.records.lidar.training import train

        self.check(architecture, settings)
        return train(dataset, architecture, LidarSettings.parse(settings), seed, into, progress)

    def load(self, model: Files) -> LidarModel:
        return LidarModel(model)

    def predict(self, model: LidarModel, inputs: Floats) -> Answers:
        return model.predict(inputs)

    def evaluate(self, model: LidarModel, dataset: Files, progress: Progress) -> Json:
        return evaluate(model, load_campaign(dataset))

    def read_inputs(self, model: LidarModel, upload: Path, mapping: Mapping[str, str]) -> "Records":
        from ml.records.lidar.reading import read_inputs

        return read_inputs(upload, mapping)

    def compare(
        self, dataset: Files, split: str, settings: Json, seed: int, into: Path, progress: Progress
    ) -> Json:
        from ml.records.lidar.training import compare

        return compare(dataset, split, LidarSettings.parse(settings), seed, into, progress)


LIDAR = LidarFamily()
