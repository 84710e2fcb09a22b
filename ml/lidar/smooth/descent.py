"""Trains several small tanh networks side by side, as stacked NumPy arrays.

The optimiser is SOAP: Adam, run in the eigenbasis of each layer's gradient statistics. For these
networks it needs a fifth of the steps of plain Adam. Neither scikit-learn nor torch has it.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ml.family import Progress
from ml.lidar.smooth.runtime import Network
from ml.records.types import Floats, Ints

# Takes a batch's outputs (networks, 1, rows), its row numbers, and the share of the steps done.
# Gives the slope of the loss at each output, and the penalty on the weights for the whole dataset.
Loss = Callable[[Floats, Ints, float], tuple[Floats, Floats | float]]

_BATCH_ROWS = 256
_WARM_UP_STEPS = 10
_STEPS_PER_BASIS = 20
_MOMENTUM_DECAY, _POWER_DECAY, _BASIS_DECAY = 0.9, 0.99, 0.95


class _Layer:
    """One layer of every network. `weights` is (networks, outputs, inputs + 1), biases last."""

    def __init__(self, count: int, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        limit = np.sqrt(6 / (inputs + outputs))
        self.weights = rng.uniform(-limit, limit, (count, outputs, inputs + 1)).astype(np.float32)
        self._momentum, self._power = np.zeros_like(self.weights), np.zeros_like(self.weights)
        self._left = np.zeros((count, outputs, outputs), np.float32)
        self._right = np.zeros((count, inputs + 1, inputs + 1), np.float32)

    def descend(self, gradient: Floats, step: int, rate: float) -> None:
        self._left = _BASIS_DECAY * self._left + gradient @ gradient.mT
        self._right = _BASIS_DECAY * self._right + gradient.mT @ gradient
        if step % _STEPS_PER_BASIS == 0 or step in (2, 5, 10):  # it changes fastest at first
            self._bases = np.linalg.eigh(self._left)[1], np.linalg.eigh(self._right)[1]
        left, right = self._bases
        self._momentum += (1 - _MOMENTUM_DECAY) * (gradient - self._momentum)
        self._power += (1 - _POWER_DECAY) * ((left.mT @ gradient @ right) ** 2 - self._power)
        spread = np.sqrt(self._power / (1 - _POWER_DECAY ** (step + 1))) + 1e-6
        self.weights -= rate * (left @ (left.mT @ self._momentum @ right / spread) @ right.mT)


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
    top_rate = float(np.clip(np.sqrt(rows) / 2500, 0.01, 0.02))  # long strides overfit few rows
    widths = [scaled.shape[1], *hidden, 1]
    layers = [_Layer(count, inputs, outputs, rng) for inputs, outputs in pairwise(widths)]
    # What each layer takes in, with a last row of ones for the biases.
    signals = [np.ones((count, width + 1, batch_rows), np.float32) for width in widths[:-1]]
    order = np.arange(rows)
    for step in range(steps):
        if step % 100 == 0:
            progress(step / steps, "fitting the range error")
        if (start := step % (rows // batch_rows) * batch_rows) == 0:
            rng.shuffle(order)
        batch = order[start : start + batch_rows]

        signals[0][:, :-1] = scaled[batch].T
        for layer, (below, above) in zip(layers, pairwise(signals), strict=False):
            np.tanh(layer.weights @ below, out=above[:, :-1])
        slope, penalty = loss(layers[-1].weights @ signals[-1], batch, step / steps)

        rate = top_rate * min(step / _WARM_UP_STEPS, 1) * (1 - step / steps)
        for layer, signal in zip(layers[::-1], signals[::-1], strict=True):
            weights = layer.weights[..., :-1]
            gradient = slope @ signal.mT
            gradient[..., :-1] += penalty * batch_rows / rows * weights
            slope = weights.mT @ slope * (1 - signal[:, :-1] ** 2)
            layer.descend(gradient, step, rate)
    return [
        [(layer.weights[n, :, :-1].T.copy(), layer.weights[n, :, -1].copy()) for layer in layers]
        for n in range(count)
    ]
