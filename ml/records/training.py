"""The steps that end every LiDAR and table training: store the model, check it, and report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from ml.card import Card
from ml.family import Files, Json, Trained, files_in
from ml.plots.effects import report_figures
from ml.plots.style import to_png
from ml.records.evaluation import beats_constant
from ml.records.examples import LabelledRows
from ml.records.settings import StackSettings
from ml.records.types import Answers, Floats

FITTING_SHARE = 0.95  # of a job's progress
_EXPORT_TOLERANCE = 0.02  # in probability


@contextmanager
def one_thread() -> Iterator[None]:
    """The matrices and trees are small, so more threads mostly spin, and take the API's cores."""
    with threadpool_limits(1):
        yield


class Learner(Protocol):
    def predict_proba(self, features: Floats) -> Floats: ...

    def save(self, into: Path) -> None: ...


def store(learner: Learner, card: Card, into: Path) -> Files:
    learner.save(into)
    card.write(into)
    return files_in(into)


def check_export(learner: Learner, test: LabelledRows, served: Answers) -> None:
    """A converter that misreads a new release of a learner must fail here, not in service."""
    gap = np.nanmean(np.abs(learner.predict_proba(test.features) - served.probabilities).max(1))
    if gap > _EXPORT_TOLERANCE:
        raise RuntimeError(f"The stored model's probabilities are {gap:.3f} off the trained one's.")


def draw_report(
    test: LabelledRows, answers: Answers, metrics: Json, preprocessing: Json, into: Path
) -> None:
    for name, figure in report_figures(test.labels, answers.labels, metrics, preprocessing):
        (into / f"{name}.png").write_bytes(to_png(figure))


def describe(
    architecture: str,
    settings: StackSettings,
    train: LabelledRows,
    preprocessing: Json,
    metrics: Json,
) -> Trained:
    return Trained(
        architecture=architecture,
        settings=settings.model_dump(mode="json"),
        split={
            "basis": "random",
            "train": {"row_count": len(train)},
            "test": {"row_count": metrics["row_count"]},
        },
        preprocessing=preprocessing,
        metrics=metrics,
        beats_constant=beats_constant(metrics),
    )
