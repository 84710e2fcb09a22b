"""LiDAR campaigns and labelled tables, behind the interface that services and workers know.

Beyond it, `read_inputs` reads a model's columns of an uploaded table, and `compare` scores every
learner on one split and writes the table and figures of that.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ml.family import Family, Files, Json, Kind, Progress, ReadOptions, ReadReport, Train
from ml.records.examples import require_rows
from ml.records.lidar.campaign import load_campaign
from ml.records.lidar.evaluation import evaluate as evaluate_lidar
from ml.records.lidar.model import LidarModel
from ml.records.lidar.settings import ARCHITECTURES, LidarSettings
from ml.records.settings import StackSettings
from ml.records.table.dataset import load_dataset
from ml.records.table.evaluation import evaluate as evaluate_table
from ml.records.table.model import TableModel
from ml.records.types import RecordModel
from ml.settings import check_architecture

if TYPE_CHECKING:
    from ml.readers.table import Records

# (dataset, split, settings, seed, into, progress)
Compare = Callable[[Files, str, Json, int, Path, Progress], Json]


class LidarFamily(Family[LidarModel]):
    has_exposures = True
    load = LidarModel

    def read(
        self, upload: Path, options: ReadOptions, into: Path, progress: Progress
    ) -> ReadReport:
        from ml.records.lidar.reading import read_campaign

        return read_campaign(upload, options, into, progress)

    def check(self, architecture: str | None, settings: Json) -> None:
        check_architecture(architecture, ARCHITECTURES, "LiDAR records")
        LidarSettings.parse(settings)

    def check_dataset(self, dataset: Files) -> None:
        require_rows(len(load_campaign(dataset).error_m))

    @property
    def train(self) -> Train:
        from ml.records.lidar.training import train

        return train

    def evaluate(self, model: LidarModel, dataset: Files, progress: Progress) -> Json:
        return evaluate_lidar(model, load_campaign(dataset))

    def read_inputs(
        self, model: RecordModel, upload: Path, mapping: Mapping[str, str]
    ) -> "Records":
        from ml.records.lidar.reading import read_inputs

        return read_inputs(upload, mapping)

    @property
    def compare(self) -> Compare:
        from ml.records.lidar.training import compare

        return compare


class TableFamily(Family[TableModel]):
    has_exposures = False
    load = TableModel

    def read(
        self, upload: Path, options: ReadOptions, into: Path, progress: Progress
    ) -> ReadReport:
        from ml.records.table.reading import read_dataset

        return read_dataset(upload, options, into)

    def check(self, architecture: str | None, settings: Json) -> None:
        check_architecture(architecture, ["stacking"], "a table")
        StackSettings.parse(settings)

    def check_dataset(self, dataset: Files) -> None:
        require_rows(len(load_dataset(dataset).examples))

    @property
    def train(self) -> Train:
        from ml.records.table.training import train

        return train

    def evaluate(self, model: TableModel, dataset: Files, progress: Progress) -> Json:
        return evaluate_table(model, load_dataset(dataset))

    def read_inputs(
        self, model: RecordModel, upload: Path, mapping: Mapping[str, str]
    ) -> "Records":
        from ml.records.table.reading import read_inputs

        return read_inputs(upload, model.columns, mapping)

    @property
    def compare(self) -> Compare:
        from ml.records.table.training import compare

        return compare


LIDAR, TABLE = LidarFamily(), TableFamily()


def record_family(kind: Kind) -> LidarFamily | TableFamily:
    return LIDAR if kind == "lidar" else TABLE
