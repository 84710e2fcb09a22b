"""Evaluates several regressions in one compiled call, since every assessment needs them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.capture import Reals
from ml.dsp.compiled import compiled
from ml.link.fusion.design import TERM_COUNT, Design
from ml.link.fusion.regression import LOCALITY_POWER, Floats, Regression


class Posterior(NamedTuple):
    mean_db: float
    error_free_mean_db: float  # with the design's `error_free_terms`
    nearest: float  # the kernel at the nearest row, up to 1
    local_squared_error: float  # summed over the rows nearby
    local_count: float


class RegressionStack:
    """Each regression takes some columns of the designs, and has weights of 0 for the others."""

    def __init__(
        self,
        regressions: Sequence[Regression],
        columns: Sequence[tuple[list[int], list[int]]],
        design_index: Sequence[int],
        place_count: int,
    ) -> None:
        stretch = np.zeros((len(regressions), place_count))
        coefficients = np.zeros((len(regressions), TERM_COUNT))
        places, weights = [], []
        for i, (one, (terms, place)) in enumerate(zip(regressions, columns, strict=True)):
            stretch[i, place], coefficients[i, terms] = one.stretch, one.coefficients
            # Coarse readings put many rows in one place, where they add up.
            distinct, row_of = np.unique(one.places, axis=0, return_inverse=True)
            places.append(np.zeros((len(distinct), place_count)))
            places[-1][:, place] = distinct
            weights.append(np.zeros((len(distinct), TERM_COUNT + 2)))
            own = np.c_[one.weights, one.squared_errors, np.ones(len(row_of))]
            np.add.at(weights[-1], np.ix_(row_of, np.r_[terms, -2, -1]), own)
        starts = np.cumsum([0, *map(len, places)])
        rows = (np.vstack(part).T.astype(np.float32, order="C") for part in (places, weights))
        self._arrays = np.array(design_index), stretch, coefficients, starts, *rows

    def evaluate(self, designs: Sequence[Design]) -> list[Posterior]:
        table = np.array([[d.base_db, *d.terms, *d.error_free_terms, *d.place] for d in designs])
        return list(map(Posterior._make, _evaluate(table, *self._arrays).tolist()))


def compile_posterior() -> None:
    index, floats, reals = np.zeros(0, np.intp), np.zeros((0, 0)), np.zeros((0, 0), np.float32)
    _evaluate(floats, index, floats, floats, index, reals, reals)


@compiled
def _evaluate(
    designs: Floats,
    design_index: NDArray[np.intp],
    stretch: Floats,
    coefficients: Floats,
    starts: NDArray[np.intp],
    places: Reals,
    weights: Reals,
) -> Floats:
    """mean = base + sum over t of (a_t + sum over rows of k(place, row) w_t,row) term_t.

    k is the Matern 3/2 kernel. `places` is (coordinates, rows) and `weights` is (terms + 2, rows),
    with the rows of regression i from `starts[i]` on. Returns (regressions, fields of Posterior).
    """
    found = np.zeros((len(design_index), 5))
    for i in range(len(design_index)):
        design, first, end = designs[design_index[i]], starts[i], starts[i + 1]
        kernel = np.zeros(end - first, np.float32)
        for k in range(len(places)):
            if stretch[i, k]:
                at, own = (
                    np.float32(design[1 + 2 * TERM_COUNT + k] * stretch[i, k]),
                    places[k, first:end],
                )
                for row in range(len(kernel)):
                    kernel[row] += (own[row] - at) * (own[row] - at)
        errors, counts = weights[-2, first:end], weights[-1, first:end]
        nearest = error = count = np.float32(0)
        for row in range(len(kernel)):
            distance = np.sqrt(np.float32(3) * kernel[row])
            kernel[row] = (np.float32(1) + distance) * np.exp(-distance)
            nearest = max(nearest, kernel[row])
        for row in range(len(kernel)):
            locality = max(kernel[row], np.float32(1e-4)) ** LOCALITY_POWER  # no subnormal numbers
            error += locality * errors[row]
            count += locality * counts[row]
        mean = error_free_mean = design[0]
        for t in range(TERM_COUNT):
            if coefficients[i, t]:
                slope, own = np.float32(0), weights[t, first:end]
                for row in range(len(kernel)):
                    slope += kernel[row] * own[row]
                mean += (slope + coefficients[i, t]) * design[1 + t]
                error_free_mean += (slope + coefficients[i, t]) * design[1 + TERM_COUNT + t]
        found[i, 0], found[i, 1], found[i, 2] = mean, error_free_mean, nearest
        found[i, 3], found[i, 4] = error, count
    return found
