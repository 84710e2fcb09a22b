"""The smooth model in service: small networks for the range error, in NumPy alone.

They predict y = log(|error| + floor). Its spread at a point joins the noise that one more network
predicts with the disagreement of the others, which grows away from the tested settings. The
residuals of calibration rows, in units of that spread, give the shape of the distribution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ml.family import Files
from ml.records.scaling import Scaler
from ml.records.types import Floats

ARRAYS_FILE = "smooth.npz"
_ERROR_QUANTILES = (0.5, 0.05, 0.95)
_CHUNK_ROWS = 2048  # keeps the activations in cache

Network = list[tuple[Floats, Floats]]  # weights and biases by layer; tanh between layers


def forward(network: Network, scaled: Floats) -> Floats:
    """h <- tanh(W'h + b) through each hidden layer, then W'h + b: (n, features) to (n,)."""
    *hidden, (last_weights, last_biases) = network
    output = np.empty(len(scaled))
    for start in range(0, len(scaled), _CHUNK_ROWS):
        signal = scaled[start : start + _CHUNK_ROWS].T
        for weights, biases in hidden:
            signal = weights.T @ signal
            signal += biases[:, None]
            np.tanh(signal, out=signal)
        output[start : start + _CHUNK_ROWS] = last_weights.T @ signal + last_biases
    return output


def centre_and_spread(
    networks: Sequence[Network], noise: Network, scaled: Floats
) -> tuple[Floats, Floats]:
    """The mean of the networks' y, and sqrt(noise^2 + their variance), each (n,)."""
    outputs = np.array([forward(network, scaled) for network in networks])
    return outputs.mean(0), np.hypot(np.exp(forward(noise, scaled)), outputs.std(0))


@dataclass(frozen=True)
class Smooth:
    scaler: Scaler
    networks: list[Network]
    noise: Network
    floor_m: float
    edges_m: Floats
    residuals: Floats  # rising
    levels: Floats  # the share of calibration rows at or below each of `residuals`

    def estimate(self, features: Floats) -> tuple[Floats, Floats]:
        """Class probabilities, and (n, 3) absolute errors: the median and its 90% interval."""
        centre, spread = centre_and_spread(self.networks, self.noise, self.scaler.apply(features))
        # Records lie along the last axis, where NumPy's loops are long.
        edges = (np.log(self.edges_m + self.floor_m)[:, None] - centre) / spread
        below = np.interp(edges, self.residuals, self.levels)
        residuals = np.interp(_ERROR_QUANTILES, self.levels, self.residuals)[:, None]
        error_m = np.maximum(np.exp(centre + spread * residuals) - self.floor_m, 0)
        return np.diff(below, axis=0, prepend=0, append=1).T, error_m.T

    def predict_proba(self, features: Floats) -> Floats:
        return self.estimate(features)[0]

    def save(self, into: Path) -> None:
        networks = [self.noise, *self.networks]
        layers: dict[str, Any] = {
            f"{kind}_{number}_{depth}": array
            for number, network in enumerate(networks)
            for depth, layer in enumerate(network)
            for kind, array in zip(("weights", "biases"), layer, strict=True)
        }
        np.savez(
            into / ARRAYS_FILE,
            mean=self.scaler.mean,
            gain=self.scaler.gain,
            floor_m=self.floor_m,
            edges_m=self.edges_m,
            residuals=self.residuals,
            levels=self.levels,
            depths=[len(network) for network in networks],
            **layers,
        )


def load_smooth(model: Files) -> Smooth:
    with np.load(model[ARRAYS_FILE]) as stored:
        noise, *networks = (
            [(stored[f"weights_{n}_{i}"], stored[f"biases_{n}_{i}"]) for i in range(depth)]
            for n, depth in enumerate(stored["depths"])
        )
        return Smooth(
            Scaler(stored["mean"], stored["gain"]),
            networks,
            noise,
            float(stored["floor_m"]),
            stored["edges_m"],
            stored["residuals"],
            stored["levels"],
        )
