"""Labelled tables and their models, behind the interface that services and workers know."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ml.family import Files, Findings, Json, Progress, ReadOptions, Trained
from ml.records.family import RecordFamily
from ml.records.settings import StackSettings
from ml.records.table.dataset import load_dataset
from ml.records.table.evaluation import evaluate
from ml.records.table.model import TableModel
from ml.records.types import Answers, Floats
from ml.settings import check_architecture

if TYPE_CHECKING:
    from ml.readers.table import Records


class TableFamily(RecordFamily[TableModel]):
    has_exposures = False

    def read(self, upload: Path, options: ReadOptions, into: Path, progress: Progress) -> Findings:
        from ml.records.table.reading import read_dataset

        return read_dataset(upload, options, into)

    def check(self, architecture: str | None, settings: Json) -> None:
        check_architecture(architecture, ["stacking"], "a table")
        StackSettings.parse(settings)

    def train(
        self,
        dataset: Files,
        architecture: str | None,
        settings: Json,
        seed: int,
        into: Path,
        progress: Progress,
    ) -> Trained:
        from ml.records.table.training import train

        self.check(architecture, settings)
        return train(dataset, StackSettings.parse(settings), seed, into, progress)

    def load(self, model: Files) -> TableModel:
        return TableModel(model)

    def predict(self, model: TableModel, inputs: Floats) -> Answers:
        return model.predict(inputs)

    def evaluate(self, model: TableModel, dataset: Files, progress: Progress) -> Json:
        return evaluate(model, load_dataset(dataset))

    def read_inputs(self, model: TableModel, upload: Path, mapping: Mapping[str, str]) -> "Records":
        from ml.records.table.reading import read_inputs

        return read_inputs(upload, model.columns, mapping)

    def compare(
        self, dataset: Files, split: str, settings: Json, seed: int, into: Path, progress: Progress
    ) -> Json:
        from ml.records.table.training import compare

        return compare(dataset, StackSettings.parse(settings), seed, into, progress)


TABLE = TableFamily()
