"""A table's model as it is served."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ml.card import Card, read_card
from ml.family import Files
from ml.records.stack.runtime import Stack
from ml.records.types import UNKNOWN, Answers, Floats

_REACH = 0.5  # beyond a column's values, as a share of their range


class TableCard(Card):
    architecture: Literal["stacking"]
    columns: list[str]
    classes: list[str]
    lowest: list[float]  # of each column in the dataset
    highest: list[float]

    @model_validator(mode="after")
    def _ranges_fit_columns(self) -> Self:
        if not len(self.columns) == len(self.lowest) == len(self.highest):
            raise ValueError("each of columns needs one lowest and one highest value")
        return self


class TableModel:
    def __init__(self, model: Files) -> None:
        card = read_card(model, TableCard)
        self.columns, self.classes = card.columns, card.classes
        self._lowest, self._highest = np.array(card.lowest), np.array(card.highest)
        self._stack = Stack(model)

    def predict(self, inputs: Floats) -> Answers:
        """Trees give the class at the edge of their data however far away, which is no answer."""
        probabilities, reach = (
            self._stack.predict_proba(inputs),
            _REACH * (self._highest - self._lowest),
        )
        is_far = ((inputs < self._lowest - reach) | (inputs > self._highest + reach)).any(1)
        labels = np.where(is_far, UNKNOWN, probabilities.argmax(1))
        outside = (inputs < self._lowest) | (inputs > self._highest)
        return Answers("label", self.classes, self.columns, labels, probabilities, outside)

    def headline(self, counts: Mapping[str, int]) -> str:
        """The most common label."""
        return max((name for name in counts if counts[name]), key=counts.__getitem__, default="")
