"""Nearest-neighbour votes, the same code in training and in service."""

import numpy as np
from scipy.spatial import KDTree

from ml.records.types import Floats, Ints

_LEAF_ROWS = 64  # scanning a leaf is cheaper than walking to several
_STEPS = 16  # the meta-learner sees probabilities to the nearest 1/16


def weigh_votes(distances: Floats, labels: Ints, class_count: int) -> Floats:
    """Class probabilities from (n, k) neighbours, each weighted by the inverse of its distance."""
    weights = 1 / (distances + 1e-6)
    slots = labels + class_count * np.arange(len(labels))[:, None]
    votes = np.bincount(slots.ravel(), weights.ravel(), len(labels) * class_count)
    return votes.reshape(-1, class_count) / weights.sum(1, keepdims=True)


class KnnClassifier:
    """The KNN base learner. It measures distance in the given `columns` of the features."""

    def __init__(self, points: Floats, labels: Ints, columns: Ints, k: int, class_count: int):
        self.points, self.labels, self.columns = points, labels, columns
        self.k, self.class_count = min(k, len(points)), class_count
        self._tree = KDTree(points, _LEAF_ROWS, balanced_tree=False)

    def predict_proba(self, features: Floats) -> Floats:
        distances, rows = self._tree.query(features[:, self.columns], range(1, self.k + 1))
        return weigh_votes(distances, self.labels[rows], self.class_count)


def spatial_order(points: Floats) -> Ints:
    """An order of the rows in which each lies near the one before."""
    return KDTree(points, balanced_tree=False).indices


def quantise(probabilities: Floats) -> tuple[Ints, Ints]:
    """The distinct rows after rounding, and which of them each row became."""
    steps = np.ascontiguousarray(np.rint(probabilities * _STEPS), np.uint8)
    keys = steps.view(f"V{steps.shape[1]}").ravel()
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return steps[first], index


class QuantisedKnn:
    """The KNN meta-learner.

    The base learners are sure and agree on most rows, which a k-d tree would search one by one.
    So equal rows are kept once, as a cell with a count per class, and the nearest cells vote
    until `k` rows have.
    """

    def __init__(self, cells: Ints, counts: Ints, k: int) -> None:
        self.cells, self.counts, self.k = cells, counts, k
        self._sizes = counts.sum(1)
        # Median splits of equal values need denormal numbers, and crash where those are flushed.
        self._tree = KDTree(cells, balanced_tree=False)

    def predict_proba(self, probabilities: Floats) -> Floats:
        asked, index = quantise(probabilities)
        _, nearest = self._tree.query(asked, range(1, min(self.k, len(self.cells)) + 1))
        sizes = self._sizes[nearest]
        # The cell that takes the count past k gives only the rows that are still needed.
        shares = np.clip((self.k - sizes.cumsum(1) + sizes) / sizes, 0, 1)
        shares[:, 0] = 1
        votes = np.einsum("nk,nkc->nc", shares, self.counts[nearest])
        return (votes / votes.sum(1, keepdims=True))[index]
