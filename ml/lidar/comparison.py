"""The paper's experiment: seven single learners and the stack, on one split."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ml.csv_export import write_csv
from ml.errors import InputError
from ml.family import Files, Json, Progress
from ml.lidar.cleaning import prepare
from ml.lidar.effects import Floats
from ml.lidar.examples import TEST_SHARE, Examples, hold_out, require_rows
from ml.lidar.labelled import load_labelled
from ml.lidar.learners import BOOSTERS, LEARNERS, default_parameters, fit_learner, learn_metric
from ml.lidar.records import load_campaign
from ml.lidar.settings import LidarSettings, StackSettings
from ml.lidar.smooth_training import fit_smooth
from ml.lidar.stack_training import cross_validate, fit_stack
from ml.lidar.training import label_campaign, one_thread, score
from ml.plots.effects import balance_figure, comparison_figure, predicted_figure
from ml.plots.style import to_png
from ml.progress import part

Predict = Callable[[Floats], Floats]

_SVC_ROWS = 15_000  # its time grows with the square of the rows, or faster
_SCORES = ("accuracy", "kappa", "hamming_loss")
_COSTS = ("fit_cpu_s", "predict_cpu_s", "note")


def _split(
    dataset: Files, settings: StackSettings, basis: str, seed: int
) -> tuple[Examples, Examples]:
    if isinstance(settings, LidarSettings):
        examples, test = label_campaign(load_campaign(dataset), settings, seed, basis)
    elif basis == "random":
        examples = load_labelled(dataset).examples
        require_rows(len(examples))
        test = hold_out(examples.labels, TEST_SHARE, np.random.default_rng(seed))
    else:
        raise InputError("A table has no exposures. Use a random split.")
    return examples[~test], examples[test]


def _at_most(examples: Examples, count: int, seed: int) -> Examples:
    return examples[np.random.default_rng(seed).permutation(len(examples))[:count]]


@one_thread
def compare(
    dataset: Files, settings: StackSettings, basis: str, seed: int, into: Path, progress: Progress
) -> Json:
    """The report, with its table and figures written `into` a folder.

    A single learner's time leaves out the preprocessing that they share. The stack's has its own.
    """
    train, test = _split(dataset, settings, basis, seed)
    metric = learn_metric(train, seed)
    prepared = prepare(train, metric.weights, settings, seed)

    def fit_single(name: str, step: Progress) -> tuple[Predict, str]:
        rows, searched, note = prepared.examples, train, ""
        if name == "svc" and len(rows) > _SVC_ROWS:
            note = f"fitted on a random subsample of {_SVC_ROWS:,} of {len(rows):,} rows"
            rows, searched = _at_most(rows, _SVC_ROWS, seed), _at_most(train, _SVC_ROWS, seed)
        if name in BOOSTERS and settings.learns_error:
            note = "learns the error, as it does in the stack"
        parameters = default_parameters(name)
        if settings.grid_search:
            parameters = cross_validate([name], searched, metric, settings, seed, step)[0][name]
        learner = fit_learner(name, parameters, rows, metric, seed)
        return lambda features: learner.predict_proba(prepared.scaler.apply(features)), note

    fits: dict[str, Callable[[Progress], tuple[Predict, str]]] = {
        name: partial(fit_single, name) for name in LEARNERS
    }
    fits["stacking"] = lambda step: (fit_stack(train, settings, seed, step).predict_proba, "")
    if isinstance(settings, LidarSettings):
        fits["smooth"] = lambda step: (
            fit_smooth(train, settings, seed, step)[0].predict_proba,
            "not in the paper",
        )

    results, predicted = [], {}
    for done, (name, fit) in enumerate(fits.items()):
        step = part(progress, done / len(fits), (done + 1) / len(fits))
        step(0, name)
        started = time.process_time()
        predict, note = fit(step)
        fitted = time.process_time()
        probabilities = predict(test.features)
        costs = {"fit_cpu_s": fitted - started, "predict_cpu_s": time.process_time() - fitted}
        metrics = score(probabilities, test)
        predicted[name] = probabilities.argmax(1)
        results.append(
            {
                "learner": name,
                **{key: metrics[key] for key in (*_SCORES, "accuracy_interval")},
                "recall": {label: row["recall"] for label, row in metrics["per_class"].items()},
                **costs,
                "note": note,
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
        "split": basis,
        "train_row_count": len(train),
        "test_row_count": len(test),
        "best_single_learner": max(singles, key=lambda row: row["accuracy"])["learner"],
        "learners": results,
        "preprocessing": prepared.report,
    }
