"""A Gaussian process whose answer is linear in some inputs, with coefficients that vary in others.

    y = sum over t of (a_t + f_t(place)) * term_t

Margin is nearly linear in a few readings in dB. How it depends on them changes with the interferer,
which `place` describes, and which hardly moves with its level. So the fit cannot bend towards the
levels that a lab chose.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_Number = TypeVar("_Number", float, Floats)

COVERAGE = 0.9
LOCALITY_POWER = 8  # of the kernel, which then reaches about a third of a length scale
_FIRST_NOISE_DB = 0.3
_LEAST_NOISE_DB = 0.08
_RUN_SHARE = 0.25  # of the noise variance, which the rows of one run have in common
_PRIOR_ROWS = 6.0
_PRIOR_DOUBT = 0.7  # the standard deviation of the log of each length scale and amplitude
_STEP = 0.3
_STEPS = 8
_FULL_STEP_GRADIENT = 5.0
_OWN_SHARE = 0.4  # of a row's noise, judged by its own run: a cycle slip should not bend the fit


@dataclass(frozen=True)
class Regression:
    stretch: Floats  # of each dimension, as the campaign taught it
    places: Floats  # (rows, dimensions), stretched
    weights: Floats  # (rows, terms)
    coefficients: Floats  # (terms,)
    squared_errors: Floats  # of each row, when its run was left out of the fit
    scale: Floats  # from a local RMS error to the half-width of the interval

    def spread(self, local_squared_error: float, local_count: float) -> float:
        """The half-width of the interval, from the errors of the rows nearby."""
        return _shrunk_rms(local_squared_error, local_count, self._mean_square) * float(self.scale)

    @cached_property
    def _mean_square(self) -> float:
        return float(self.squared_errors.mean())

    def mean_spread(self) -> float:
        """Over the rows that it was fitted to."""
        kernel, _ = _matern(_squared_distances(self.places))
        return float(_local_rms(_locality(kernel), self.squared_errors).mean() * self.scale)


def fit_regression(
    terms: Floats,
    varying: Floats,
    steady: Floats,
    places: Floats,
    y: Floats,
    runs: NDArray[np.intp],
) -> Regression:
    """`varying` and `steady` are the prior standard deviations of each term's f and a.

    `places` is in prior length scales. Each step moves those and `varying` up the marginal
    likelihood, and trusts each row as far as its neighbours proved right.
    """
    from scipy.linalg import inv
    from scipy.special import stdtrit

    groups = _Runs(runs)
    fixed = (terms * steady**2) @ terms.T
    noise = np.full(len(y), _FIRST_NOISE_DB)
    logs = np.zeros(places.shape[1] + len(varying))
    for step in range(_STEPS + 1):
        stretch, gain = np.split(np.exp(logs), [places.shape[1]])
        stretched, scaled = places * stretch, terms * (varying * gain)
        kernel, decay = _matern(_squared_distances(stretched))
        covariance = kernel * (scaled @ scaled.T)
        covariance += fixed
        covariance[groups.pairs] += groups.noise_covariance(noise)
        precision = inv(covariance.T, assume_a="pos", overwrite_a=True, check_finite=False).T
        alpha = precision @ y

        errors = groups.left_out_errors(precision, alpha)
        locality = _locality(kernel)
        locality[groups.pairs] = 0
        local = _local_rms(locality, errors**2)
        variance = (1 - _OWN_SHARE) * local**2 + _OWN_SHARE * groups.mean(errors**2)
        noise = np.maximum(0.8 * np.sqrt(variance), _LEAST_NOISE_DB)

        if 0 < step < _STEPS:  # once the noise is known
            gradient = likelihood_gradient(stretched, scaled, precision, alpha, kernel, decay)
            logs += _STEP * np.tanh((gradient - logs / _PRIOR_DOUBT**2) / _FULL_STEP_GRADIENT)

    # Few runs say little about the tails, so Student's t sets a floor under the quantile.
    quantile = np.quantile(np.abs(errors) / local, min(COVERAGE * (1 + 1 / groups.count), 1))
    student = stdtrit(groups.count - 1, (1 + COVERAGE) / 2)
    return Regression(
        stretch=stretch,
        places=stretched,
        weights=alpha[:, None] * scaled * (varying * gain),
        coefficients=steady**2 * (alpha @ terms),
        squared_errors=errors**2,
        scale=np.array(max(quantile, student if groups.count < 30 else 0.0)),
    )


def likelihood_gradient(
    places: Floats, terms: Floats, precision: Floats, alpha: Floats, kernel: Floats, decay: Floats
) -> Floats:
    """Of the log marginal likelihood, by the log of each column's scale: places, then terms.

    It is tr((alpha alpha' - K^-1) dK) / 2 (Rasmussen and Williams, equation 5.9), where
    K = kernel(places) * (terms terms') + what is fixed, and alpha = K^-1 y. `places` is (rows,
    coordinates) and `terms` is (rows, terms), both already scaled.
    """
    by_covariance = np.outer(alpha, alpha) - precision
    by_distance = by_covariance * (terms @ terms.T)
    by_distance *= decay
    by_place = 3 * ((places * (by_distance @ places)).sum(0) - by_distance.sum(1) @ places**2)
    return np.r_[by_place, (terms * ((by_covariance * kernel) @ terms)).sum(0)]


class _Runs:
    """The rows of one run share a part of their noise, and are left out of the fit together."""

    def __init__(self, runs: NDArray[np.intp]) -> None:
        _, self._run, self._sizes = np.unique(runs, return_inverse=True, return_counts=True)
        self.count = len(self._sizes)
        self.pairs = np.nonzero(runs[:, None] == runs)
        order = np.argsort(self._run, kind="stable")
        sizes = self._sizes[self._run[order]]
        self._by_size = [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def mean(self, values: Floats) -> Floats:
        """For each row, over its run."""
        return (np.bincount(self._run, values) / self._sizes)[self._run]

    def noise_covariance(self, noise: Floats) -> Floats:
        """Of each of `pairs`."""
        one, other = self.pairs
        return noise[one] * noise[other] * np.where(one == other, 1, _RUN_SHARE)

    def left_out_errors(self, precision: Floats, alpha: Floats) -> Floats:
        errors = np.empty(len(alpha))
        for rows in self._by_size:
            blocks = precision[rows[:, :, None], rows[:, None, :]]
            errors[rows] = np.linalg.solve(blocks, alpha[rows, None])[..., 0]
        return errors


def _squared_distances(places: Floats) -> Floats:
    """Between all places, times three."""
    ones, squares = np.ones(len(places)), np.vecdot(places, places)
    return np.c_[places, ones, squares] @ (3 * np.c_[-2 * places, squares, ones]).T


def _matern(squares: Floats) -> tuple[Floats, Floats]:
    """The Matern 3/2 kernel (1 + r) exp(-r), and exp(-r). It overwrites `squares`, which is r²."""
    distance = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.exp(-distance)
    distance *= decay
    distance += decay
    return distance, decay


def _locality(kernel: Floats) -> Floats:
    """To `LOCALITY_POWER`, by squaring, which is far quicker than a power."""
    near = kernel * kernel
    near *= near
    near *= near
    return near


def _local_rms(locality: Floats, squared_errors: Floats) -> Floats:
    return _shrunk_rms(locality @ squared_errors, locality.sum(1), squared_errors.mean())


def _shrunk_rms(total: _Number, count: _Number, everywhere: float) -> _Number:
    """Of the errors nearby, drawn towards the mean square `everywhere` where few rows are near."""
    prior = _PRIOR_ROWS * (everywhere + _LEAST_NOISE_DB**2)
    return ((total + prior) / (count + _PRIOR_ROWS)) ** 0.5
