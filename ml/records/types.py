"""What a served LiDAR or table model offers, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ml.family import Json

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]

UNKNOWN = -1  # the label of a record that the model has no basis to class


@dataclass(frozen=True)
class Answers:
    """Each array has a row for each record."""

    key: str  # what the class is called: `effect` or `label`
    classes: Sequence[str]
    columns: Sequence[str]
    labels: Ints
    probabilities: Floats  # NaN if unknown
    outside: Mask  # which of `columns` lie outside the tested range
    error_m: Floats | None = None  # LiDAR only: the median and its 90% interval, NaN if unknown

    @property
    def verdicts(self) -> list[str]:
        """The name of each label."""
        return [*self.classes, "unknown"]

    @property
    def names(self) -> NDArray[np.str_]:
        return np.array(self.verdicts)[self.labels]

    def counts(self) -> dict[str, int]:
        unknown, *known = np.bincount(self.labels + 1, minlength=len(self.classes) + 1).tolist()
        counts = dict(zip(self.classes, known, strict=True))
        if unknown:  # which a table may also have as a class
            counts["unknown"] = counts.get("unknown", 0) + unknown
        return counts

    def as_json(self) -> list[Json]:
        outside: list[list[str]] = [[] for _ in range(len(self.labels))]
        for row, column in np.argwhere(self.outside).tolist():
            outside[row].append(self.columns[column])
        verdicts = self.verdicts
        answers: list[Json] = [
            {
                self.key: verdicts[label],
                "probabilities": None if isnan(shares[0]) else dict(zip(self.classes, shares)),  # noqa: B905 (strict is slow)
                "in_tested_range": not names,
                "outside_tested_range": names,
            }
            for label, shares, names in zip(
                self.labels.tolist(), self.probabilities.round(6).tolist(), outside, strict=True
            )
        ]
        if self.error_m is not None:
            errors = self.error_m.round(5).T.tolist()
            for answer, median, low, high in zip(answers, *errors, strict=True):
                is_known = not isnan(median)
                answer["error_m"] = median if is_known else None
                answer["error_interval_m"] = [low, high] if is_known else None
        return answers


class RecordModel(Protocol):
    @property
    def columns(self) -> Sequence[str]:
        """What each column of the inputs holds."""

    def predict(self, inputs: Floats) -> Answers: ...

    def headline(self, counts: Mapping[str, int]) -> str:
        """The class that stands for many answers in the history. Empty where there were none."""
