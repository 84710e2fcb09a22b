"""A table's training job, from dataset to model files: split, fit, score, draw."""

from pathlib import Path

import numpy as np

from ml.family import Files, Json, Progress, Trained
from ml.progress import part
from ml.records.comparison import compare_learners
from ml.records.examples import LabelledRows, hold_out, require_rows
from ml.records.settings import StackSettings
from ml.records.stack.training import fit_stack
from ml.records.table.dataset import load_dataset
from ml.records.table.evaluation import score
from ml.records.table.model import TableCard, TableModel
from ml.records.training import (
    FITTING_SHARE,
    check_export,
    describe,
    draw_report,
    one_thread,
    store,
)


def _split(examples: LabelledRows, seed: int) -> tuple[LabelledRows, LabelledRows]:
    require_rows(len(examples))
    held = hold_out(examples.labels, np.random.default_rng(seed))
    return examples[~held], examples[held]


@one_thread()
def train(
    dataset: Files, architecture: str | None, given: Json, seed: int, into: Path, progress: Progress
) -> Trained:
    settings = StackSettings.parse(given)
    table = load_dataset(dataset)
    learning, test = _split(table.examples, seed)
    stack = fit_stack(learning, settings, seed, part(progress, 0, FITTING_SHARE))

    progress(FITTING_SHARE, "scoring")
    card = TableCard(
        architecture="stacking",
        columns=table.columns,
        classes=list(test.classes),
        lowest=table.examples.features.min(0).tolist(),
        highest=table.examples.features.max(0).tolist(),
    )
    answers = TableModel(store(stack, card, into)).predict(test.features)
    check_export(stack, test, answers)
    metrics = score(answers, test)
    metrics["base_learner_accuracy"] = {
        name: float((votes.argmax(1) == test.labels).mean())
        for name, votes in stack.votes(test.features).items()
    }
    preprocessing = {"features": table.columns, **stack.report}
    draw_report(test, answers, metrics, preprocessing, into)
    return describe("stacking", settings, learning, preprocessing, metrics)


def compare(
    dataset: Files, split: str, given: Json, seed: int, into: Path, progress: Progress
) -> Json:
    learning, test = _split(load_dataset(dataset).examples, seed)
    return compare_learners(learning, test, StackSettings.parse(given), seed, into, progress)
