"""Where the true values of a mask follow each other."""

import numpy as np
from numpy.typing import NDArray


def runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(runs, 2): where each run of true values starts, and the place after its end."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def runs_by_row(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(runs, 3): the row of each run of true values, its start, and the place after its end."""
    padded = np.zeros((len(mask), mask.shape[1] + 1), bool)
    padded[:, :-1] = mask
    rows, places = np.divmod(runs(padded.ravel()), padded.shape[1])
    return np.column_stack([rows[:, 0], places])
