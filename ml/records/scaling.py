"""The z-score, as it is fitted in training and applied in service."""

from dataclasses import dataclass

import numpy as np

from ml.records.types import Floats

_LIMIT = 1e9  # absurd input stays a finite float32, whose square is finite too


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    gain: Floats

    def apply(self, features: Floats) -> Floats:
        """(x - mean) * gain, for (n, features)."""
        with np.errstate(over="ignore"):
            return np.clip((features - self.mean) * self.gain, -_LIMIT, _LIMIT).astype(np.float32)


def fit_scaler(features: Floats, weights: Floats | float = 1.0) -> Scaler:
    """Each feature gets a mean of 0 and a spread of its weight. A constant one becomes 0."""
    spread, varies = features.std(0), np.ptp(features, axis=0) > 0
    return Scaler(features.mean(0), np.divide(weights, spread, np.zeros_like(spread), where=varies))


def z_scores(features: Floats) -> Floats:
    return fit_scaler(features).apply(features)
