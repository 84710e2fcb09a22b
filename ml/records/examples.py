"""Labelled rows as the learners see them, and the ways to divide them."""

from dataclasses import dataclass, replace

import numpy as np

from ml.errors import InputError
from ml.records.types import Floats, Ints, Mask

_HELD_SHARE = 0.2
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class LabelledRows:
    features: Floats
    labels: Ints  # index into `classes`
    classes: tuple[str, ...]
    error_m: Floats | None = None  # absolute; LiDAR only, and never a feature
    exposure: Ints | None = None
    edges_m: tuple[float, ...] = ()  # which turned `error_m` into `labels`

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Mask | Ints) -> "LabelledRows":
        return replace(
            self,
            features=self.features[rows],
            labels=self.labels[rows],
            error_m=None if self.error_m is None else self.error_m[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
        )

    def sample(self, count: int, seed: int) -> "LabelledRows":
        """At most `count` of the rows, in random order."""
        return self[np.random.default_rng(seed).permutation(len(self))[:count]]

    def counts(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.classes))

    def named(self, counts: Ints) -> dict[str, int]:
        return dict(zip(self.classes, counts.tolist(), strict=True))


def _shuffled_by_class(labels: Ints, rng: np.random.Generator) -> Ints:
    return np.lexsort((rng.random(len(labels)), labels))


def hold_out(labels: Ints, rng: np.random.Generator) -> Mask:
    """A random fifth of each class, rounded down, so that every class stays in training."""
    order, counts = _shuffled_by_class(labels, rng), np.bincount(labels)
    place = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    held = np.empty(len(labels), bool)
    quotas = np.floor(counts * _HELD_SHARE)
    held[order] = place < np.repeat(quotas if quotas.any() else counts >= 3, counts)
    if not held.any():
        raise InputError(
            "No class has enough rows to keep one out of training and score the model on it. "
            "Add rows: 3 or more of each class.",
            code="too_few_rows",
        )
    return held


def hold_out_exposures(exposure: Ints, rng: np.random.Generator) -> Mask:
    """All the rows of a random fifth of the exposures, rounded down."""
    names = np.unique(exposure)
    return np.isin(exposure, rng.choice(names, int(len(names) * _HELD_SHARE), replace=False))


def assign_folds(
    examples: LabelledRows, count: int, by_exposure: bool, rng: np.random.Generator
) -> Ints:
    """Each row's fold. Always shuffled: in recorded order, a fold would be a band of frequency."""
    if by_exposure and examples.exposure is not None:
        names, index = np.unique(examples.exposure, return_inverse=True)
        if len(names) < count:
            raise InputError(
                f"{count} folds by exposure need {count} exposures, and training has "
                f"{len(names)}. Set fold_by to row.",
                code="too_few_exposures",
            )
        return rng.permutation(len(names))[index] % count
    folds = np.empty(len(examples), int)
    folds[_shuffled_by_class(examples.labels, rng)] = np.arange(len(examples)) % count
    return folds


def require_rows(count: int) -> None:
    if count < _FEWEST_ROWS:
        raise InputError(
            f"The dataset has {count} rows: too few to train a model and score it on others. "
            f"It needs at least {_FEWEST_ROWS}.",
            code="too_few_rows",
        )
