"""The stack in service: trees in ONNX Runtime, neighbours in k-d trees. Imports no trainer.

ONNX Runtime and SciPy are imported with the first stack, since a smooth model needs neither.
"""

from collections.abc import Callable

import numpy as np

from ml.family import Files
from ml.records.scaling import Scaler
from ml.records.types import Floats

ARRAYS_FILE = "stack.npz"
TREES_FILE = "trees.onnx"
META_TREE_FILE = "meta-tree.onnx"
_FEW_ROWS = 500
_CHUNK_VALUES = 1 << 18  # rows times classes at once, which bounds the memory of a vote


def _open_trees(model: Files, name: str) -> Callable[[Floats], Floats]:
    from ml.onnx import open_session

    session = open_session(model[name])
    return lambda features: np.hstack(session.run(None, {"features": features}))


class Stack:
    """Decision tree, XGBoost, GBDT and KNN, whose probabilities feed the meta-learner."""

    def __init__(self, model: Files) -> None:
        from ml.records.stack.neighbours import KnnClassifier, QuantisedKnn

        with np.load(model[ARRAYS_FILE]) as stored:
            self._scaler = Scaler(stored["mean"], stored["gain"])
            self._class_count = int(stored["class_count"])
            self._knn = KnnClassifier(
                stored["points"],
                stored["labels"],
                stored["columns"],
                int(stored["k"]),
                self._class_count,
            )
            self._meta = (
                _open_trees(model, META_TREE_FILE)
                if META_TREE_FILE in model
                else QuantisedKnn(
                    stored["cells"], stored["counts"], int(stored["meta_k"])
                ).predict_proba
            )
        self._trees = _open_trees(model, TREES_FILE)

    def predict_proba(self, features: Floats) -> Floats:
        from ml.records.stack.neighbours import spatial_order

        scaled = self._scaler.apply(features)
        # Consecutive rows that take the same branches nearly halve the time in the trees.
        order = spatial_order(scaled) if len(scaled) > _FEW_ROWS else np.arange(len(scaled))
        probabilities = np.empty((len(scaled), self._class_count))
        size = _CHUNK_VALUES // self._class_count
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            probabilities[rows] = self._predict(scaled[rows])
        return probabilities

    def _predict(self, scaled: Floats) -> Floats:
        votes = [self._trees(scaled), self._knn.predict_proba(scaled)]
        return self._meta(np.hstack(votes, dtype=np.float32))
