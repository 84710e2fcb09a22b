"""Writes fitted trees as one ONNX graph, so that serving needs neither scikit-learn nor XGBoost."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBModel

from ml.records.stack.learners import Fitted, Graded
from ml.records.types import Floats, Ints


class _Tree(NamedTuple):
    """Arrays by node. A row goes left where its feature is at most the threshold."""

    feature: Ints
    threshold: Floats
    left: Ints  # not positive at a leaf
    right: Ints
    value: Floats  # (nodes, len(targets))
    targets: Sequence[int]


def _boosted_trees(estimator: Any, width: int) -> Iterator[_Tree]:
    """Two classes share one score, which goes to the second: softmax(0, s) is the sigmoid of s."""
    if not isinstance(estimator, XGBModel):
        # scikit-learn has no public view of these. Training checks the graph against them.
        for step, predictors in enumerate(estimator._predictors):
            for index, predictor in enumerate(predictors):
                nodes = predictor.nodes
                start = 0 if step else estimator._baseline_prediction.flat[index]
                yield _Tree(
                    nodes["feature_idx"],
                    nodes["num_threshold"],
                    nodes["left"],
                    nodes["right"],
                    value=nodes["value"][:, None] + start,
                    targets=[1 if width == 2 else index],
                )
        return
    model = json.loads(estimator.get_booster().save_raw("json"))["learner"]["gradient_booster"]
    for tree, index in zip(model["model"]["trees"], model["model"]["tree_info"], strict=True):
        split = np.array(tree["split_conditions"], np.float32)  # at a leaf, its value
        yield _Tree(
            np.array(tree["split_indices"]),
            np.nextafter(split, np.float32(-np.inf)),  # XGBoost goes left below, not at
            np.array(tree["left_children"]),
            np.array(tree["right_children"]),
            split[:, None],
            [1 if width == 2 else index],
        )


def _ensemble(estimator: Any, width: int, output: str) -> Any:
    is_single = isinstance(estimator, DecisionTreeClassifier)
    if is_single:
        t = estimator.tree_
        nodes = t.feature, t.threshold, t.children_left, t.children_right
        trees = [_Tree(*nodes, value=t.value[:, 0], targets=range(width))]
    else:
        trees = list(_boosted_trees(estimator, width))

    columns: dict[str, list[Any]] = {}
    for number, tree in enumerate(trees):
        splits = tree.left > 0
        rounded = tree.threshold.astype(np.float32)
        # The largest float32 at or below the threshold divides float32 features the same way.
        below = np.where(rounded > tree.threshold, np.nextafter(rounded, -np.inf), rounded)
        leaves, places = np.nonzero(~splits[:, None] & (is_single <= (tree.value != 0)))
        for key, values in {
            "nodes_treeids": np.full(len(splits), number),
            "nodes_nodeids": np.arange(len(splits)),
            "nodes_modes": np.where(splits, "BRANCH_LEQ", "LEAF"),
            "nodes_featureids": tree.feature * splits,
            "nodes_values": below,
            "nodes_truenodeids": tree.left * splits,
            "nodes_falsenodeids": tree.right * splits,
            "target_treeids": np.full(len(leaves), number),
            "target_nodeids": leaves,
            "target_ids": np.array(tree.targets)[places],
            "target_weights": tree.value[leaves, places],
        }.items():
            columns.setdefault(key, []).extend(values.tolist())
    return helper.make_node(
        "TreeEnsembleRegressor",
        ["features"],
        [output],
        domain="ai.onnx.ml",
        n_targets=width,
        post_transform="NONE" if is_single or width == 1 else "SOFTMAX",
        **columns,
    )


def _nodes(learner: Fitted | Graded, name: str) -> list[Any]:
    """The nodes that take `features` to the learner's class probabilities, called `name`."""
    steps: list[tuple[str, Any]]  # an operator, and the constant that is its second input
    if isinstance(learner, Fitted):
        width, steps = len(learner.seen), [("MatMul", np.eye(learner.class_count)[learner.seen])]
    else:
        classes = np.eye(len(learner.log_edges) + 1)
        width = 1
        steps = [
            ("Sub", learner.log_edges),
            ("Div", [learner.scale]),
            ("Sigmoid", None),  # the probability of lying above each edge
            ("MatMul", np.diff(classes, axis=0)),
            ("Add", classes[0]),
        ]
    nodes = [_ensemble(learner.estimator, width, f"{name}.0")]
    for done, (operator, constant) in enumerate(steps):
        inputs = [f"{name}.{done}"]
        if constant is not None:
            inputs.append(f"{name}.{done}.constant")
            value = numpy_helper.from_array(np.array(constant, np.float32))
            nodes.append(helper.make_node("Constant", [], inputs[1:], value=value))
        output = name if done == len(steps) - 1 else f"{name}.{done + 1}"
        nodes.append(helper.make_node(operator, inputs, [output]))
    return nodes


def trees_to_onnx(learners: Sequence[Fitted | Graded]) -> bytes:
    """A graph from float32 `features` to one output of class probabilities for each learner."""
    names = [f"learner{number}" for number in range(len(learners))]
    nodes = [node for pair in zip(learners, names, strict=True) for node in _nodes(*pair)]
    features, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])
        for name in ["features", *names]
    )
    graph = helper.make_graph(nodes, "trees", [features], outputs)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
