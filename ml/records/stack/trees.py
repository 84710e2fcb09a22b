"""Writes fitted trees as one ONNX graph, so that serving needs neither scikit-learn nor XGBoost."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, compose, helper, numpy_helper
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from xgboost import XGBModel

from ml.records.stack.learners import Classifier, ErrorRegressor

_OPSETS = {"": 17, "ai.onnx.ml": 3}


def _convert(estimator: Any, name: str) -> Any:
    """The estimator's graph, with `name` before each name. Its last output is the score."""
    if isinstance(estimator, Pipeline):  # whose first step float32 rounds away
        estimator = estimator[-1]
    width = estimator.n_features_in_
    if isinstance(estimator, XGBModel):
        model = convert_xgboost(estimator, initial_types=[("X", FloatTensorType([None, width]))])
    else:
        options = {"zipmap": False} if is_classifier(estimator) else None
        example = np.zeros((1, width), np.float32)
        model = to_onnx(estimator, example, options=options, target_opset=_OPSETS)
    return compose.add_prefix_graph(model.graph, f"{name}.")


def _nodes(learner: Classifier | ErrorRegressor, name: str) -> list[Any]:
    """The nodes that take `features` to the learner's class probabilities, called `name`."""
    steps: list[tuple[str, Any]]  # an operator, and the constant that is its second input
    if isinstance(learner, Classifier):
        steps = [("MatMul", np.eye(learner.class_count)[learner.seen])]
    else:
        classes = np.eye(len(learner.log_edges) + 1)
        steps = [
            ("Sub", learner.log_edges),
            ("Div", [learner.scale]),
            ("Sigmoid", None),  # the probability of lying above each edge
            ("MatMul", np.diff(classes, axis=0)),
            ("Add", classes[0]),
        ]
    trees = _convert(learner.estimator, name)
    nodes = [
        helper.make_node("Identity", ["features"], [trees.input[0].name]),
        *(helper.make_node("Constant", [], [held.name], value=held) for held in trees.initializer),
        *trees.node,
        helper.make_node("Identity", [trees.output[-1].name], [f"{name}.0"]),
    ]
    for done, (operator, constant) in enumerate(steps):
        inputs = [f"{name}.{done}"]
        if constant is not None:
            inputs.append(f"{name}.{done}.constant")
            value = numpy_helper.from_array(np.array(constant, np.float32))
            nodes.append(helper.make_node("Constant", [], inputs[1:], value=value))
        output = name if done == len(steps) - 1 else f"{name}.{done + 1}"
        nodes.append(helper.make_node(operator, inputs, [output]))
    return nodes


def trees_to_onnx(learners: Sequence[Classifier | ErrorRegressor]) -> bytes:
    """A graph from float32 `features` to one output of class probabilities for each learner."""
    names = [f"learner{number}" for number in range(len(learners))]
    nodes = [node for pair in zip(learners, names, strict=True) for node in _nodes(*pair)]
    features, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])
        for name in ["features", *names]
    )
    graph = helper.make_graph(nodes, "trees", [features], outputs)
    opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
