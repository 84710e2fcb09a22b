"""The one interface that services and workers know of a kind of data and its models.

Datasets and models are folders of plain files. A family writes them `into` an empty folder and is
later handed them back by name, read-only, from wherever the service keeps them.

`ml.link.family` and `ml.records.family` implement it. They import readers and trainers only when
those are asked for, so a process that only serves never pays for them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

Kind = Literal["link", "lidar", "table"]
RecordKind = Literal["lidar", "table"]
Json = dict[str, Any]
Files = Mapping[str, Path]
Model = TypeVar("Model")

# Every model folder holds this JSON object, whose "architecture" says who can open the rest.
MODEL_FILE = "model.json"


def files_in(folder: Path) -> Files:
    return {path.name: path for path in folder.iterdir()}


class Progress(Protocol):
    """Reports how far a long call is. It raises to cancel the call, so never swallow its errors.

    `curves` adds one point to each named series, such as `train_loss=0.3` once per epoch.
    """

    def __call__(self, fraction: float, stage: str = "", **curves: float) -> None: ...


def no_progress(fraction: float, stage: str = "", **curves: float) -> None:
    """The progress callback for callers that do not care."""


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about an upload where its files do not."""

    filename: str | None = None
    label_column: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # meaning -> header in the table
    datatype: str | None = None
    sample_rate_hz: float | None = None
    swap_iq: bool = False
    trust_datatype: bool = False


@dataclass(frozen=True)
class RejectedRow:
    row: int  # as a spreadsheet numbers it
    cause: str


@dataclass(frozen=True)
class ReadReport:
    """What reading an upload found. With any bad row, the service stores no dataset."""

    row_count: int
    columns: dict[str, str]  # header -> how it was read, in words
    class_counts: dict[str, int]
    split_basis: str
    level_counts: dict[str, int] = field(default_factory=dict)
    duplicate_rows: list[int] = field(default_factory=list)
    bad_rows: list[RejectedRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trained:
    """What a model version records. Every value is strict JSON: no NaN, no NumPy types."""

    architecture: str
    settings: Json
    split: Json
    preprocessing: Json
    metrics: Json
    beats_constant: bool


# (dataset, architecture, settings, seed, into, progress)
Train = Callable[[Files, str | None, Json, int, Path, Progress], Trained]


class Family(Protocol[Model]):
    def read(
        self, upload: Path, options: ReadOptions, into: Path, progress: Progress
    ) -> ReadReport:
        """Check an upload and write it as a dataset."""

    def check(self, architecture: str | None, settings: Json) -> None:
        """Raise `InputError` for what `train` would refuse. Quick, and imports no trainer."""

    def check_dataset(self, dataset: Files) -> None:
        """Raise `InputError` for a dataset that is too small to train on."""

    @property
    def train(self) -> Train:
        """Fits a model, scores it on held-out rows, and writes it with its report's PNG figures."""

    def load(self, model: Files, /) -> Model:
        """Open a model for serving from many threads. Runs no code from it, imports no torch."""

    def evaluate(self, model: Model, dataset: Files, progress: Progress) -> Json:
        """Score a model on every row of a dataset.

        Besides the family's own metrics it holds `accuracy`, `critical_count` (rows that lose lock,
        or suffer a severe effect) and `critical_missed` (those of them not flagged).
        """


def family(kind: Kind) -> Family[Any]:
    """Imported on first use, so that a process pays only for the families that it serves."""
    if kind == "link":
        from ml.link.family import LINK

        return LINK
    from ml.records.family import record_family

    return record_family(kind)
