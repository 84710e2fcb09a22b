"""What a served LiDAR or table model offers, and what it answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ml.family import Json

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Answers:
    """Each array has a row for each record."""

    key: str  # what the class is called: `effect` or `label`
    classes: Sequence[str]
    columns: Sequence[str]
    labels: Ints
    probabilities: Floats
    outside: Mask  # which of `columns` lie outside the tested range
    error_m: Floats | None = None  # LiDAR only: the median and its 90% interval, NaN if unknown

    @property
    def names(self) -> NDArray[np.str_]:
        return np.array(self.classes)[self.labels]

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def as_json(self) -> Iterator[Json]:
        is_inside = (self.outside.sum(1) == 0).tolist()
        shares = self.probabilities.round(6).tolist()
        errors = None if self.error_m is None else self.error_m.round(5).tolist()
        for row, (label, inside) in enumerate(zip(self.labels.tolist(), is_inside, strict=True)):
            outside = [] if inside else np.flatnonzero(self.outside[row]).tolist()
            answer: Json = {
                self.key: self.classes[label],
                "probabilities": dict(zip(self.classes, shares[row], strict=True)),
                "in_tested_range": inside,
                "outside_tested_range": [self.columns[column] for column in outside],
            }
            if errors:
                error = errors[row] if errors[row][0] == errors[row][0] else None
                answer |= {"error_m": error and error[0], "error_interval_m": error and error[1:]}
            yield answer


class RecordModel(Protocol):
    @property
    def columns(self) -> Sequence[str]:
        """What each column of the inputs holds."""

    def predict(self, inputs: Floats) -> Answers: ...

    def headline(self, counts: Mapping[str, int]) -> str:
        """The class that stands for many answers in the history. Empty where there were none."""
