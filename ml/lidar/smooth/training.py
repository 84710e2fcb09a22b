"""Fits the smooth model. See `smooth` for what it is."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from ml.family import Json, Progress
from ml.lidar.settings import LidarSettings
from ml.lidar.smooth.runtime import Network, Smooth, centre_and_spread, forward
from ml.progress import part
from ml.records.cleaning import find_outliers
from ml.records.examples import Examples
from ml.records.scaling import fit_scaler
from ml.records.types import Floats

# Of the z-scored FEATURES. Resonances are sharp in frequency, and distance acts gently.
_STRETCH = np.array([0.3, 1, 1, 3, 1])
_LEARNING_RATES = (1e-2, 5e-3, 2e-3, 5e-4, 1e-4)
_BATCH_ROWS = 256
_STORED_QUANTILES = 1001
_LEAST_NOISE = 1e-3  # in log error


def _regressor(hidden: tuple[int, ...], rows: int, seed: int, loss: str) -> MLPRegressor:
    return MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        loss=loss,
        batch_size=min(_BATCH_ROWS, rows),
        warm_start=True,
        n_iter_no_change=10**9,
        random_state=np.random.RandomState(seed),
    )


def _run(
    regressor: MLPRegressor,
    data: tuple[Floats, Floats, Floats | None],
    steps: int,
    learning_rate: float,
    variance: float,
) -> None:
    """Adam for about `steps` batches, under a unit normal prior on the weights.

    So the penalty follows the noise `variance` per row: a small, noisy campaign is held smooth,
    and a large, clean one is followed closely.
    """
    rows, batch = len(data[0]), regressor.batch_size
    regressor.set_params(
        learning_rate_init=learning_rate,
        max_iter=max(1, round(steps / np.ceil(rows / batch))),
        alpha=variance * batch / rows,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor.fit(*data)


def _layers(regressor: MLPRegressor, gain: float, offset: float) -> Network:
    """The network's weights, with its output times `gain` plus `offset`."""
    *hidden, (weights, biases) = zip(regressor.coefs_, regressor.intercepts_, strict=True)
    return [*hidden, (weights * gain, biases * gain + offset)]


def _fit_centre(
    scaled: Floats, target: Floats, steps: int, seed: int, progress: Progress
) -> Network:
    mean, spread = float(target.mean()), max(float(target.std()), _LEAST_NOISE)
    standard = ((target - mean) / spread).astype(np.float32)
    regressor = _regressor((32, 32, 32), len(scaled), seed, "squared_error")
    weights, variance = None, 0.01
    for stage, rate in enumerate(_LEARNING_RATES):
        _run(regressor, (scaled, standard, weights), steps // len(_LEARNING_RATES), rate, variance)
        misses = np.abs(regressor.predict(scaled) - standard)
        noise = max(1.4826 * float(np.median(misses)), _LEAST_NOISE)
        # Huber's weights, for the glitches that cleaning gave the benefit of the doubt.
        weights, variance = 3 * noise / np.maximum(misses, 3 * noise), noise**2
        progress((stage + 1) / len(_LEARNING_RATES), "fitting the range error")
    return _layers(regressor, spread, mean)


def _fit_noise(scaled: Floats, misses: Floats, steps: int, seed: int) -> Network:
    """A network for the logarithm of the mean absolute residual."""
    typical = max(float(np.median(misses)), _LEAST_NOISE)
    # Capped at the 99th percentile, or each stray glitch would widen the intervals around it.
    relative = np.clip(misses / typical, 0.1, max(float(np.quantile(misses, 0.99)) / typical, 0.1))
    regressor = _regressor((16,), len(scaled), seed, "poisson")
    for rate in (1e-2, 1e-3):
        _run(regressor, (scaled, relative.astype(np.float32), None), steps // 2, rate, 4.0)
    return _layers(regressor, 1, float(np.log(typical)))


def fit_smooth(
    examples: Examples,
    settings: LidarSettings,
    seed: int,
    progress: Progress,
) -> tuple[Smooth, Json]:
    assert examples.error_m is not None
    edges_m = examples.edges_m
    floor_m = edges_m[0] / 3  # errors far below the first edge need not be told apart
    target = np.log(examples.error_m + floor_m)
    order = np.random.default_rng(seed).permutation(len(examples))
    calibration, fitting = np.split(order, [min(len(order) // 5, 5000)])
    report: Json = {"class_counts": examples.named(examples.counts()), "outliers": None}
    if settings.remove_outliers:
        outliers, report["outliers"] = find_outliers(examples, seed)
        fitting = fitting[~outliers[fitting]]

    scaler = fit_scaler(examples.features[fitting], _STRETCH)
    scaled = scaler.apply(examples.features[fitting])
    count = settings.networks
    steps = settings.steps or int(np.clip(len(fitting) // 3, 3000, 12_000))
    networks = [
        _fit_centre(
            scaled,
            target[fitting],
            steps,
            (seed + n) % 2**32,
            part(progress, n / count, (n + 1) / count),
        )
        for n in range(count)
    ]
    centre = np.mean([forward(network, scaled) for network in networks], axis=0)
    noise = _fit_noise(scaled, np.abs(target[fitting] - centre), steps // 5, seed)

    # Glitches stay among the calibration rows: they are part of what the LiDAR will report.
    unseen = scaler.apply(examples.features[calibration])
    centre, spread = centre_and_spread(networks, noise, unseen)
    residuals = np.sort((target[calibration] - centre) / spread)
    ranks = np.unique(np.linspace(0, len(residuals) - 1, _STORED_QUANTILES).round().astype(int))
    levels = (ranks + 1) / (len(residuals) + 1)
    model = Smooth(scaler, networks, noise, floor_m, np.array(edges_m), residuals[ranks], levels)
    return model, {**report, "steps": steps, "calibration_row_count": len(calibration)}
