"""Fits the paper's stack, with all preprocessing inside the folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.tree import DecisionTreeClassifier

from ml.errors import InputError
from ml.family import Json, Progress
from ml.progress import part
from ml.records.cleaning import Prepared, prepare
from ml.records.examples import LabelledRows, assign_folds
from ml.records.scaling import Scaler
from ml.records.settings import StackSettings
from ml.records.stack.learners import (
    BASE_LEARNERS,
    ERROR_ROUNDS,
    GRIDS,
    Classifier,
    Metric,
    brier_score,
    default_parameters,
    fit_estimator,
    fit_learner,
    learn_metric,
)
from ml.records.stack.neighbours import QuantisedKnn, quantise
from ml.records.stack.runtime import ARRAYS_FILE, META_TREE_FILE, TREES_FILE
from ml.records.stack.trees import trees_to_onnx
from ml.records.types import Floats

_ROWS_PER_FOLD_ROUND = 320
_META_K_RANGE = (3, 60)


@dataclass(frozen=True)
class TrainedStack:
    scaler: Scaler
    learners: dict[str, Any]
    meta: Classifier | QuantisedKnn
    report: Json

    def votes(self, features: Floats) -> dict[str, Floats]:
        scaled = self.scaler.apply(features)
        return {name: learner.predict_proba(scaled) for name, learner in self.learners.items()}

    def predict_proba(self, features: Floats) -> Floats:
        votes = list(self.votes(features).values())
        return self.meta.predict_proba(np.hstack(votes, dtype=np.float32))

    def save(self, into: Path) -> None:
        *trees, knn = self.learners.values()
        (into / TREES_FILE).write_bytes(trees_to_onnx(trees))
        meta: dict[str, Any] = {}
        if isinstance(self.meta, Classifier):
            (into / META_TREE_FILE).write_bytes(trees_to_onnx([self.meta]))
        else:
            meta = {"cells": self.meta.cells, "counts": self.meta.counts, "meta_k": self.meta.k}
        np.savez(
            into / ARRAYS_FILE,
            mean=self.scaler.mean,
            gain=self.scaler.gain,
            class_count=knn.class_count,
            points=knn.points,
            labels=knn.labels.astype(np.int16),
            columns=knn.columns,
            k=knn.k,
            **meta,
        )


def cross_validate(
    names: Sequence[str],
    examples: LabelledRows,
    metric: Metric,
    settings: StackSettings,
    seed: int,
    progress: Progress,
) -> tuple[dict[str, Json], dict[str, Floats]]:
    """Each learner's best parameters, and its out-of-fold probabilities with them."""
    rng = np.random.default_rng(seed)
    folds = assign_folds(examples, settings.folds, settings.folds_by_exposure, rng)
    trials = [
        (name, parameters, np.zeros((len(examples), len(examples.classes)), np.float32))
        for name in names
        for parameters in (
            ParameterGrid(GRIDS[name]) if settings.grid_search else [default_parameters(name)]
        )
    ]
    # Without a search, a fold only shows the meta-learner whom to trust. On few rows, a quarter of
    # the rounds shows that as well as all of them.
    enough = int(np.clip(len(examples) // _ROWS_PER_FOLD_ROUND, ERROR_ROUNDS // 4, ERROR_ROUNDS))
    rounds = ERROR_ROUNDS if settings.grid_search else enough
    for fold in range(settings.folds):
        held = folds == fold
        prepared = prepare(examples[~held], metric.weights, settings, seed)
        unseen = prepared.scaler.apply(examples.features[held])
        for done, (name, parameters, votes) in enumerate(trials):
            progress((fold + done / len(trials)) / settings.folds, f"fold {fold + 1}: {name}")
            learner = fit_learner(name, parameters, prepared.examples, metric, seed, rounds)
            votes[held] = learner.predict_proba(unseen)
    best = [
        min((t for t in trials if t[0] == name), key=lambda t: brier_score(t[2], examples.labels))
        for name in names
    ]
    return {name: chosen for name, chosen, _ in best}, {name: votes for name, _, votes in best}


def _fit_meta(votes: LabelledRows, kind: str, seed: int) -> Classifier | QuantisedKnn:
    counts = votes.counts()
    # Enough rows to average over, but not so many that the rarest class could never win a vote.
    k = int(np.clip(min(np.sqrt(len(votes)) / 3, counts[counts > 0].min()), *_META_K_RANGE))
    if kind == "decision_tree":
        tree = DecisionTreeClassifier(min_samples_leaf=k, random_state=seed)
        return fit_estimator(tree, votes)
    cells, index = quantise(votes.features)
    by_cell = np.zeros((len(cells), len(votes.classes)), np.int32)
    np.add.at(by_cell, (index, votes.labels), 1)
    return QuantisedKnn(cells, by_cell, k)


def _require_two_classes(prepared: Prepared) -> None:
    present = [name for name, count in prepared.report["after_smote"].items() if count]
    if len(present) < 2:
        raise InputError(
            f"Once outliers are removed, every training row is '{present[0]}', so the stack has "
            "nothing to tell apart. Add rows of another class.",
            code="one_class",
        )


def fit_stack(
    examples: LabelledRows, settings: StackSettings, seed: int, progress: Progress
) -> TrainedStack:
    progress(0, "weighing the features")
    metric = learn_metric(examples, seed)
    prepared = prepare(examples, metric.weights, settings, seed)
    if examples.error_m is None:  # a table of one class is a mistake, and an immune LiDAR is not
        _require_two_classes(prepared)
    parameters, votes = cross_validate(
        BASE_LEARNERS, examples, metric, settings, seed, part(progress, 0.1, 0.7)
    )
    out_of_fold = LabelledRows(np.hstack(list(votes.values())), examples.labels, examples.classes)
    learners = {}
    for done, name in enumerate(BASE_LEARNERS):
        progress(0.7 + 0.3 * done / len(BASE_LEARNERS), f"all training rows: {name}")
        learners[name] = fit_learner(name, parameters[name], prepared.examples, metric, seed)
    report = {**prepared.report, "feature_weights": metric.weights.tolist(), "learners": parameters}
    meta = _fit_meta(out_of_fold, settings.meta_learner, seed)
    return TrainedStack(prepared.scaler, learners, meta, report)
