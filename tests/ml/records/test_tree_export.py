import numpy as np
import pytest

from ml.onnx import onnxruntime
from ml.records.examples import LabelledRows
from ml.records.stack.learners import default_parameters, fit_learner
from ml.records.stack.trees import trees_to_onnx


@pytest.mark.parametrize("learns_error", [False, True])
@pytest.mark.parametrize("seen", [(0, 3), (0, 1, 3)])
@pytest.mark.parametrize("features", ["continuous", "stepped", "adjacent", "constant"])
@pytest.mark.parametrize("rows", [12, 400])
def test_exported_trees_answer_as_the_fitted_ones(rows, features, seen, learns_error):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 3))
    labels = np.array(seen)[(x[:, 0] + x[:, 1]).argsort().argsort() ** 2 * len(seen) // rows**2]
    x = {
        "continuous": x,
        "stepped": x.round(1),
        "adjacent": 1 + (3 * x).round() * np.finfo(np.float32).eps,
        "constant": 0 * x,
    }[features].astype(np.float32)
    error_m = 0.015 + 0.03 * labels if learns_error else None
    examples = LabelledRows(x, labels, tuple("abcd"), error_m, edges_m=(0.03, 0.06, 0.09))
    learners = [
        fit_learner(name, default_parameters(name), examples, None, seed=0, error_rounds=10)
        for name in ("decision_tree", "xgboost", "gbdt")
    ]
    served = onnxruntime.InferenceSession(trees_to_onnx(learners)).run(None, {"features": x})
    for learner, probabilities in zip(learners, served, strict=True):
        np.testing.assert_allclose(
            probabilities, learner.predict_proba(x), atol=1e-3, err_msg=str(learner.estimator)
        )
