"""The paper's experiment: seven single learners and the stack, on one split."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from ml.csv_export import write_csv
from ml.family import Json, Progress
from ml.plots.effects import balance_figure, comparison_figure, predicted_figure
from ml.plots.style import to_png
from ml.progress import steps
from ml.records.cleaning import prepare
from ml.records.evaluation import score_classes
from ml.records.examples import LabelledRows
from ml.records.settings import StackSettings
from ml.records.stack.learners import (
    BOOSTERS,
    LEARNERS,
    default_parameters,
    fit_learner,
    learn_metric,
)
from ml.records.stack.training import cross_validate, fit_stack
from ml.records.training import Learner, one_thread
from ml.records.types import Floats

Predict = Callable[[Floats], Floats]

_SVC_ROWS = 15_000  # its time grows with the square of the rows, or faster
_SCORES = ("accuracy", "kappa", "hamming_loss")
_COSTS = ("fit_cpu_s", "predict_cpu_s", "note")


@one_thread()
def compare_learners(
    train: LabelledRows,
    test: LabelledRows,
    settings: StackSettings,
    seed: int,
    into: Path,
    progress: Progress,
    beyond_paper: Mapping[str, Callable[[Progress], Learner]] = {},
) -> Json:
    """The report, with its table and figures written `into` a folder.

    A single learner's time leaves out the preprocessing that they share. The stack's has its own.
    """
    metric = learn_metric(train, seed)
    prepared = prepare(train, metric.weights, settings, seed)
    notes = dict.fromkeys(beyond_paper, "not in the paper")
    if settings.learns_error:
        notes |= dict.fromkeys(BOOSTERS, "learns the error, as it does in the stack")

    def fit(name: str, step: Progress) -> Predict:
        if name in beyond_paper:
            return beyond_paper[name](step).predict_proba
        if name == "stacking":
            return fit_stack(train, settings, seed, step).predict_proba
        rows, searched = prepared.examples, train
        if name == "svc" and len(rows) > _SVC_ROWS:
            notes[name] = f"fitted on a random subsample of {_SVC_ROWS:,} of {len(rows):,} rows"
            rows, searched = rows.sample(_SVC_ROWS, seed), train.sample(_SVC_ROWS, seed)
        parameters = default_parameters(name)
        if settings.grid_search:
            parameters = cross_validate([name], searched, metric, settings, seed, step)[0][name]
        learner = fit_learner(name, parameters, rows, metric, seed)
        return lambda features: learner.predict_proba(prepared.scaler.apply(features))

    names = [*LEARNERS, "stacking", *beyond_paper]
    results, predicted = [], {}
    for name, step in steps(progress, names):
        step(0, name)
        started = time.process_time()
        predict = fit(name, step)
        fitted = time.process_time()
        predicted[name] = predict(test.features).argmax(1)
        costs = {"fit_cpu_s": fitted - started, "predict_cpu_s": time.process_time() - fitted}
        metrics = score_classes(predicted[name], test)
        results.append(
            {
                "learner": name,
                **{key: metrics[key] for key in (*_SCORES, "accuracy_interval")},
                "recall": {label: row["recall"] for label, row in metrics["per_class"].items()},
                **costs,
                "note": notes.get(name, ""),
            }
        )

    write_csv(
        into / "comparison.csv",
        ["learner", *_SCORES, *(f"recall {label}" for label in test.classes), *_COSTS],
        (
            [r["learner"], *map(r.get, _SCORES), *r["recall"].values(), *map(r.get, _COSTS)]
            for r in results
        ),
    )
    for name, figure in {
        "comparison": comparison_figure(results),
        "class-balance": balance_figure(prepared.report),
        "predicted-against-true": predicted_figure(test.labels, predicted, test.classes),
    }.items():
        (into / f"{name}.png").write_bytes(to_png(figure))
    singles = [row for row in results if row["learner"] in LEARNERS]
    return {
        "train_row_count": len(train),
        "test_row_count": len(test),
        "best_single_learner": max(singles, key=lambda row: row["accuracy"])["learner"],
        "learners": results,
        "preprocessing": prepared.report,
    }
