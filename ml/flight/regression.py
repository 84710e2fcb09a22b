"""Least squares on a time series whose neighbouring readings are alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.dsp.runs import runs
from ml.flight.track import Floats, usual_step

SEARCH_SIGMAS = 5.0  # that the best of some thousand candidates needs

_LONGEST_LAG_S = 60.0
_DRIFT_MEMORY_S = 120.0
_INSIDE, _OUTSIDE = 0.5, 0.1
_LEAST_SAMPLES_INSIDE = 4.0
_BURST_EDGES = 600


class Effect(NamedTuple):
    size: float
    error: float  # the standard error

    @property
    def sigmas(self) -> float:
        return self.size / max(self.error, 1e-9)

    def is_clear(self, least_size: float, least_sigmas: float) -> bool:
        return self.size >= least_size and self.sigmas >= least_sigmas


class Region(NamedTuple):
    """A region that is visited now and then, such as a place or a bearing."""

    label: tuple[float, ...]
    weights: Floats  # of each reading: 1 at the region's centre, and 0 away from it
    effect: Effect
    passes: list[slice]
    raised: list[slice]  # the passes on which at least half of the effect showed

    @property
    def recurs(self) -> bool:
        return len(self.raised) >= 2 and 3 * len(self.raised) >= 2 * len(self.passes)


@dataclass(frozen=True)
class NoiseRegression:
    """Readings to be explained. `drift` is how far they wander over minutes with no cause.

    One flight cannot show that wander, since it takes off only once or twice. So it is added to the
    residuals' own autocovariance, from which the standard errors follow (Newey and West).
    """

    times_s: Floats
    values: Floats
    drift: float

    def residuals(self, terms: Iterable[Floats]) -> Floats:
        return self._unexplained(self.values, terms)

    def effects(self, terms: Mapping[str, Floats], *sums: tuple[str, ...]) -> dict[str, Effect]:
        """Each term's coefficient with the others held, and each sum's, named as `a+b`."""
        design, count = self._design(terms.values()), len(self.values)
        # The slight ridge gives terms that cannot be told apart a huge error, and not none.
        weights = np.linalg.solve(design.T @ design + 1e-6 * np.eye(len(terms) + 1), design.T)
        residuals = self.residuals(terms.values())
        lags_s = np.arange(count) * max(usual_step(self.times_s), 0.01)
        taper = (1 - lags_s / min(_LONGEST_LAG_S, lags_s[-1] / 4)).clip(0)
        own = _autocorrelation(residuals) / (count - len(terms) - 1)
        drift = self.drift**2 * np.exp(-lags_s / _DRIFT_MEMORY_S)
        rows = dict(zip(terms, weights[1:], strict=True))
        rows |= {"+".join(names): np.sum([rows[name] for name in names], axis=0) for names in sums}
        effects = {}
        for name, row in rows.items():
            pairs = _autocorrelation(row) * np.where(lags_s > 0, 2, 1)
            variance = max(pairs @ (own * taper), pairs[0] * own[0]) + pairs @ drift
            others = [term for other, term in terms.items() if other != name]
            if name in terms and np.std(self._unexplained(terms[name], others)) < 1e-3:
                variance = np.inf
            effects[name] = Effect(float(row @ self.values), float(np.sqrt(variance)))
        return effects

    def best_region(
        self,
        terms: Mapping[str, Floats],
        candidates: Iterable[tuple[Floats, NDArray[np.float32]]],
    ) -> Region | None:
        """The region whose rise explains most of what `terms` leave.

        Candidates come in blocks: a label and a row of weights for each.
        """
        basis = np.linalg.qr(self._design(terms.values()))[0].astype(np.float32)
        residuals = self.residuals(terms.values()).astype(np.float32)
        most, best = 0.0, None
        for labels, block in candidates:
            energy = np.einsum("ij,ij->i", block, block)
            unexplained = energy - np.square(block @ basis).sum(axis=1)
            gains = block @ residuals / np.sqrt(unexplained.clip(1))
            gains[block.sum(axis=1) < _LEAST_SAMPLES_INSIDE] = 0
            if gains[index := gains.argmax()] > most:
                most = gains[index]
                best = tuple(labels[index].tolist()), block[index].astype(float)
        if best is None:
            return None
        label, weights = best
        effect = self.effects({**terms, "region": weights})["region"]
        rise = self.residuals([*terms.values(), weights]) + effect.size * weights
        passes = _passes(weights)
        raised = [
            p for p in passes if rise[p] @ weights[p] > effect.size / 2 * sum(weights[p] ** 2)
        ]
        return Region(label, weights, effect, passes, raised)

    def best_burst(self) -> Floats:
        """1 in the one span of time whose rise explains most, and 0 outside it.

        k of n readings, whose deviations from the mean sum to S, explain S^2 / (k (1 - k / n)).
        """
        count = len(self.values)
        edges = np.unique(np.linspace(0, count, _BURST_EDGES).astype(int))
        sums = np.r_[0, np.cumsum(self.values - self.values.mean())][edges]
        lengths = edges - edges[:, None]
        gains = (sums - sums[:, None]) / np.sqrt((lengths * (1 - lengths / count)).clip(1))
        best = np.where(lengths > 0, gains, -np.inf).argmax()
        start, stop = edges[list(np.unravel_index(best, gains.shape))]
        return np.r_[np.zeros(start), np.ones(stop - start), np.zeros(count - stop)]

    def _unexplained(self, values: Floats, terms: Iterable[Floats]) -> Floats:
        design = self._design(terms)
        return values - design @ np.linalg.lstsq(design, values)[0]

    def _design(self, terms: Iterable[Floats]) -> Floats:
        return np.column_stack([np.ones(len(self.values)), *terms])


def _autocorrelation(values: Floats) -> Floats:
    spectrum = np.fft.rfft(values, 2 * len(values))
    return np.fft.irfft(np.abs(spectrum) ** 2)[: len(values)]


def _passes(weights: Floats) -> list[slice]:
    """A pass goes well into the region, and the next counts only once it has been left."""
    edges = runs(weights > _OUTSIDE).tolist()
    return [slice(*edge) for edge in edges if weights[slice(*edge)].max() > _INSIDE]


def thinned(times_s: Floats, usable: NDArray[np.bool_], most: int = 2400) -> NDArray[np.intp]:
    """The usable readings, at most two a second and `most` in all, which bounds the work."""
    index = np.flatnonzero(usable)
    index = index[np.diff(times_s[index] // 0.5, prepend=-np.inf) > 0]
    return index[:: len(index) // most + 1]
