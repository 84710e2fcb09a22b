"""Divides a campaign 6:2:2, so that no sweep lies on both sides of a score."""

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.errors import InputError
from ml.family import Json
from ml.link.campaign import Labels
from ml.link.types import CLEAN

Rows = NDArray[np.intp]
Basis = Literal["run", "random"]

_SHARES = np.array([0.6, 0.2, 0.2])


class Split(NamedTuple):
    train: Rows
    validation: Rows
    test: Rows

    def describe(self, labels: Labels, basis: str) -> Json:
        """What a model version records. With the dataset and the seed, it fixes every row."""
        parts = {
            name: {"row_count": len(rows), "run_count": len(np.unique(labels.run[rows]))}
            for name, rows in self._asdict().items()
        }
        return {"basis": basis, **parts, "test_rows": self.test.tolist()}


def whole_campaign(labels: Labels) -> Split:
    """Every row is both taught and scored."""
    rows = np.arange(len(labels.run))
    return Split(rows, rows[:0], rows)


def split_campaign(labels: Labels, seed: int, basis: Basis = "run") -> Split:
    """Whole runs (or single rows) go to one part each, evenly for every kind of interference.

    The first run of each kind goes to training, so that no class is scored without being taught.
    """
    names = labels.run if basis == "run" else np.arange(len(labels.run))
    groups, group_of_row = np.unique(names, return_inverse=True)
    kinds = np.full(len(groups), CLEAN, object)
    jammed = labels.interference != CLEAN  # a sweep may begin with a quiet capture
    kinds[group_of_row[jammed]] = labels.interference[jammed]

    members = defaultdict(list)
    for group in np.random.default_rng(seed).permutation(len(groups)):
        members[kinds[group]].append(group)
    part_of_group = np.empty(len(groups), int)
    filled = np.zeros(3)
    for kind in sorted(members):
        for place, group in enumerate(members[kind]):
            shortfall = _SHARES * (filled.sum() + 1) - filled
            part_of_group[group] = part = shortfall.argmax() if place else 0
            filled[part] += 1
    if not filled.all():
        unit = "runs" if basis == "run" else "rows"
        raise InputError(
            f"The campaign has {len(groups)} {unit} of {len(members)} kinds: too few to keep some "
            f"out of training and score the model on them. Record 10 {unit} or more, with at least "
            "two of each kind.",
            code="too_few_runs",
        )
    return Split(*(np.flatnonzero(part_of_group[group_of_row] == part) for part in range(3)))
