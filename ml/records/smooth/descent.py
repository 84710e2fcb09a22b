"""Trains several small tanh networks side by side, as stacked NumPy arrays.

The optimiser is SOAP: Adam, run in the eigenbasis of each layer's gradient statistics. See
benchmarks/optimisers.py for what it is worth against those of libraries.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ml.family import Progress
from ml.records.smooth.runtime import Network
from ml.records.types import Floats, Ints

# Takes a batch's outputs (networks, 1, rows), its row numbers, and the share of the steps done.
# Gives d loss / d output in that shape, and the penalty on the weights for the whole dataset.
Loss = Callable[[Floats, Ints, float], tuple[Floats, Floats | float]]

_BATCH_ROWS = 256
_WARM_UP_STEPS = 10
_STEPS_PER_BASIS = 20
_EARLY_BASIS_STEPS = (2, 5, 10)  # it changes fastest at first
_MOMENTUM_DECAY, _POWER_DECAY, _BASIS_DECAY = 0.9, 0.99, 0.95
_EPSILON = 1e-6
_RATE_RANGE, _ROOT_ROWS_PER_RATE = (0.01, 0.02), 2500  # a high rate overfits few rows


class Soap:
    """Updates one layer of every network in place (Vyas et al. 2024, arXiv:2409.11321).

    W -= rate L (L' M R / sqrt(V)) R'. L and R are the eigenvectors of the running sums of G G' and
    G' G for the gradient G. M is the running mean of G, and V that of (L' G R)^2.
    """

    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._momentum, self._power = np.zeros_like(weights), np.zeros_like(weights)
        self._left = np.zeros_like(weights @ weights.mT)
        self._right = np.zeros_like(weights.mT @ weights)

    def step(self, gradient: Floats, step: int, rate: float) -> None:
        self._left = _BASIS_DECAY * self._left + gradient @ gradient.mT
        self._right = _BASIS_DECAY * self._right + gradient.mT @ gradient
        if step % _STEPS_PER_BASIS == 0 or step in _EARLY_BASIS_STEPS:
            self._bases = np.linalg.eigh(self._left)[1], np.linalg.eigh(self._right)[1]
        left, right = self._bases
        self._momentum += (1 - _MOMENTUM_DECAY) * (gradient - self._momentum)
        self._power += (1 - _POWER_DECAY) * ((left.mT @ gradient @ right) ** 2 - self._power)
        spread = np.sqrt(self._power / (1 - _POWER_DECAY ** (step + 1))) + _EPSILON
        self._weights -= rate * (left @ (left.mT @ self._momentum @ right / spread) @ right.mT)


def forward_pass(layers: Sequence[Floats], signals: Sequence[Floats]) -> Floats:
    """The outputs (networks, 1, rows) for the inputs in `signals[0]`. Fills the other signals.

    A layer is (networks, outputs, inputs + 1), with the biases last. Its signal, which it takes
    in, is (networks, inputs + 1, rows), with a last row of ones.
    """
    for layer, (below, above) in zip(layers, pairwise(signals), strict=False):
        np.tanh(layer @ below, out=above[:, :-1])
    return layers[-1] @ signals[-1]


def backward_pass(
    layers: Sequence[Floats], signals: Sequence[Floats], upstream: Floats, decay: Floats | float
) -> list[Floats]:
    """Each layer's gradient of loss + decay |weights|^2 / 2. `upstream` is d loss / d output."""
    gradients: list[Floats] = []
    for layer, signal in zip(layers[::-1], signals[::-1], strict=True):
        gradients.append(upstream @ signal.mT)
        gradients[-1][..., :-1] += decay * layer[..., :-1]
        upstream = layer[..., :-1].mT @ upstream * (1 - signal[:, :-1] ** 2)
    return gradients[::-1]


def _glorot(count: int, inputs: int, outputs: int, rng: np.random.Generator) -> Floats:
    limit = np.sqrt(6 / (inputs + outputs))
    return rng.uniform(-limit, limit, (count, outputs, inputs + 1)).astype(np.float32)


def train_networks(
    scaled: Floats,
    loss: Loss,
    hidden: Sequence[int],
    count: int,
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Network]:
    """`count` networks that start from different weights and see the same batches."""
    rows = len(scaled)
    batch_rows = min(_BATCH_ROWS, rows)
    top_rate = float(np.clip(np.sqrt(rows) / _ROOT_ROWS_PER_RATE, *_RATE_RANGE))
    widths = [scaled.shape[1], *hidden, 1]
    layers = [_glorot(count, inputs, outputs, rng) for inputs, outputs in pairwise(widths)]
    optimisers = [Soap(layer) for layer in layers]
    signals = [np.ones((count, width + 1, batch_rows), np.float32) for width in widths[:-1]]
    order = np.arange(rows)
    for step in range(steps):
        if step % 100 == 0:
            progress(step / steps, "fitting the range error")
        if (start := step % (rows // batch_rows) * batch_rows) == 0:
            rng.shuffle(order)
        batch = order[start : start + batch_rows]

        signals[0][:, :-1] = scaled[batch].T
        upstream, penalty = loss(forward_pass(layers, signals), batch, step / steps)
        gradients = backward_pass(layers, signals, upstream, penalty * batch_rows / rows)
        rate = top_rate * min(step / _WARM_UP_STEPS, 1) * (1 - step / steps)
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.step(gradient, step, rate)
    return [
        [(layer[n, :, :-1].T.copy(), layer[n, :, -1].copy()) for layer in layers]
        for n in range(count)
    ]
