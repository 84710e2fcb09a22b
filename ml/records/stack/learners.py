"""The paper's seven learners, their grids, and the distance that KNN measures by."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit
from sklearn.ensemble import (
    AdaBoostClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ml.family import Json
from ml.records.examples import LabelledRows
from ml.records.scaling import z_scores
from ml.records.stack.boosting import XGBClassifier, XGBRegressor
from ml.records.stack.neighbours import KnnClassifier, weigh_votes
from ml.records.types import Floats, Ints

BOOSTERS = ("xgboost", "gbdt")
BASE_LEARNERS = ("decision_tree", *BOOSTERS, "knn")
LEARNERS = ("adaboost", "svc", "random_forest", *BASE_LEARNERS)

# The first value of each list is the one used without a grid search.
GRIDS: dict[str, dict[str, list[Any]]] = {
    "adaboost": {"n_estimators": [50, 100], "learning_rate": [0.5, 1.0]},
    "svc": {"C": [10, 1, 100]},
    "random_forest": {"min_samples_leaf": [1, 3], "max_features": [0.5, "sqrt"]},
    "decision_tree": {"min_samples_leaf": [3, 1, 10], "max_depth": [24, 10]},
    "xgboost": {"max_depth": [8, 4], "learning_rate": [0.4, 0.2]},
    "gbdt": {"max_leaf_nodes": [63, 15], "learning_rate": [0.4, 0.2]},
    "knn": {"k": [9, 3, 5, 15, 25]},
}
_ROUNDS = 50
ERROR_ROUNDS = 200  # as many trees, since a round grows one and not one for each class

_SCALE_ROWS, _LEAST_SCALE = 10_000, 0.01  # of the noise in log error

_KNN_COLUMNS = 12  # a k-d tree is no faster than a scan beyond this
_METRIC_NEIGHBOURS = 9
_METRIC_TRIALS = 40
_METRIC_ROWS = 150_000
_METRIC_QUERIES = 3000


def default_parameters(name: str) -> Json:
    return {key: values[0] for key, values in GRIDS[name].items()}


def _exportable(name: str, estimator: Any) -> Any:
    """GBDT splits halfway between two values, in float64, and ONNX rounds that to float32.

    Between adjacent float32 values it could round up to the higher one, which would change sides.
    So GBDT sees each value lowered by up to a quarter of a float32 step, which keeps their order.
    """
    lower = FunctionTransformer(lambda x: x - np.abs(x, dtype=float) * np.finfo(np.float32).eps / 8)
    return make_pipeline(lower, estimator) if name == "gbdt" else estimator


def _estimator(name: str, parameters: Json, seed: int) -> Any:
    estimator = {
        "adaboost": AdaBoostClassifier(DecisionTreeClassifier(max_depth=3)),
        "svc": SVC(),
        "random_forest": RandomForestClassifier(_ROUNDS, max_depth=24),
        "decision_tree": DecisionTreeClassifier(),
        "xgboost": XGBClassifier(n_estimators=_ROUNDS, max_bin=128, base_score=0.5),
        "gbdt": HistGradientBoostingClassifier(
            max_iter=_ROUNDS, l2_regularization=5, max_bins=127, early_stopping=False
        ),
    }[name]
    return _exportable(name, estimator.set_params(**parameters, random_state=seed))


@dataclass(frozen=True)
class Classifier:
    """An estimator that saw only the classes `seen`, answering for all `class_count`."""

    estimator: Any
    seen: Ints
    class_count: int

    def predict_proba(self, features: Floats) -> Floats:
        probabilities = np.zeros((len(features), self.class_count), np.float32)
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.seen] = self.estimator.predict_proba(features)
        else:
            probabilities[np.arange(len(features)), self.seen[self.estimator.predict(features)]] = 1
        return probabilities


def fit_estimator(estimator: Any, examples: LabelledRows) -> Classifier:
    seen, labels = np.unique(examples.labels, return_inverse=True)
    if len(seen) == 1:  # a fold can lack the only other class
        estimator = DecisionTreeClassifier()
    return Classifier(estimator.fit(examples.features, labels), seen, len(examples.classes))


@dataclass(frozen=True)
class ErrorRegressor:
    """A booster of the log error, whose logistic noise of `scale` gives class probabilities.

    P(error < edge) = sigmoid((log edge - prediction) / scale), with errors and edges in metres.
    A class says only on which side of an edge a record fell. Its error says how far, so the same
    records place the edge more exactly.
    """

    estimator: Any
    log_edges: Floats
    scale: float

    def predict_proba(self, features: Floats) -> Floats:
        below = expit((self.log_edges - self.estimator.predict(features)[:, None]) / self.scale)
        return np.diff(below, prepend=0, append=1).astype(np.float32)


def _fit_regressor(
    name: str, parameters: Json, examples: LabelledRows, rounds: int, seed: int
) -> ErrorRegressor:
    assert examples.error_m is not None
    edges_m = np.array(examples.edges_m)
    # Well past the outer edges the size of an error no longer bears on its class.
    target = np.log(np.clip(examples.error_m, edges_m[0] / 2, edges_m[-1] * 1.5))
    estimator = {
        "xgboost": XGBRegressor(n_estimators=rounds, max_bin=128, base_score=0),
        "gbdt": HistGradientBoostingRegressor(max_iter=rounds, max_bins=127, early_stopping=False),
    }[name].set_params(**parameters, random_state=seed)
    estimator.set_params(learning_rate=parameters["learning_rate"] / 2)
    estimator = _exportable(name, estimator).fit(examples.features, target)
    some = slice(None, None, len(target) // _SCALE_ROWS + 1)
    mean_residual = np.abs(estimator.predict(examples.features[some]) - target[some]).mean()
    return ErrorRegressor(estimator, np.log(edges_m), max(float(mean_residual), _LEAST_SCALE))


@dataclass(frozen=True)
class Metric:
    weights: Floats  # of every z-scored feature
    columns: Ints  # the features that KNN uses


def fit_learner(
    name: str,
    parameters: Json,
    examples: LabelledRows,
    metric: Metric,
    seed: int,
    error_rounds: int = ERROR_ROUNDS,
) -> Classifier | ErrorRegressor | KnnClassifier:
    if name in BOOSTERS and examples.error_m is not None:
        return _fit_regressor(name, parameters, examples, error_rounds, seed)
    if name != "knn":
        return fit_estimator(_estimator(name, parameters, seed), examples)
    points = examples.features[:, metric.columns]
    return KnnClassifier(
        points, examples.labels, metric.columns, parameters["k"], len(examples.classes)
    )


def brier_score(probabilities: Floats, labels: Ints) -> float:
    """The mean of |p - one_hot(label)|^2 over the rows of (n, classes): from 0, best, to 2."""
    right = probabilities[np.arange(len(labels)), labels]
    return float(((probabilities**2).sum(1) - 2 * right + 1).mean())


def learn_metric(examples: LabelledRows, seed: int) -> Metric:
    """Weigh each feature by how much it helps KNN, on leave-one-out votes of the training rows.

    Under a plain z-score a metre of distance counts as much as a step past a resonance, and KNN
    is the worst of the learners. A tree's importances give the start of a coordinate search.
    """
    examples = examples.sample(_METRIC_ROWS, seed)
    points, labels = z_scores(examples.features), examples.labels
    tree = DecisionTreeClassifier(max_depth=12, min_samples_leaf=3, random_state=seed)
    importances = tree.fit(points, labels).feature_importances_
    weights = np.sqrt(importances + 1e-4)
    columns = np.argsort(-importances, kind="stable")[:_KNN_COLUMNS]
    ranks = range(2, min(_METRIC_NEIGHBOURS + 1, len(points)) + 1)

    def loss(trial: Floats) -> float:
        stretched = points[:, columns] * trial[columns]
        index = KDTree(stretched, balanced_tree=False)
        distances, rows = index.query(stretched[:_METRIC_QUERIES], ranks)
        votes = weigh_votes(distances, labels[rows], len(examples.classes))
        return brier_score(votes, labels[:_METRIC_QUERIES])

    best = loss(weights)
    moves = [(column, factor) for column in columns for factor in (2.0, 0.5)]
    place = 0
    for _ in range(min(_METRIC_TRIALS, 4 * len(moves))):
        column, factor = moves[place % len(moves)]
        trial = weights.copy()
        trial[column] *= factor
        if (score := loss(trial)) < best:
            best, weights = score, trial
        else:
            place += 1
    return Metric(weights / weights.max(), columns)
