"""A table's model as it is served."""

import json
from collections.abc import Mapping

import numpy as np

from ml.family import MODEL_FILE, Files
from ml.records.stack.runtime import Stack
from ml.records.types import Answers, Floats


class TableModel:
    def __init__(self, model: Files) -> None:
        about = json.loads(model[MODEL_FILE].read_bytes())
        self.columns: list[str] = about["columns"]
        self.classes: list[str] = about["classes"]
        self._lowest, self._highest = np.array(about["lowest"]), np.array(about["highest"])
        self._stack = Stack(model)

    def predict(self, inputs: Floats) -> Answers:
        probabilities = self._stack.predict_proba(inputs)
        labels = probabilities.argmax(1)
        outside = (inputs < self._lowest) | (inputs > self._highest)
        return Answers("label", self.classes, self.columns, labels, probabilities, outside)

    def headline(self, counts: Mapping[str, int]) -> str:
        """The most common label."""
        return max((name for name in counts if counts[name]), key=counts.__getitem__, default="")
