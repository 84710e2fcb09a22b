"""Fits the smooth model. See `runtime` for what it is."""

import numpy as np
from scipy.spatial import KDTree

from ml.family import Json, Progress
from ml.progress import part
from ml.records.cleaning import find_outliers
from ml.records.examples import LabelledRows
from ml.records.lidar.settings import LidarSettings
from ml.records.scaling import fit_scaler
from ml.records.smooth.descent import Loss, train_networks
from ml.records.smooth.runtime import Network, Smooth, centre_and_spread, forward
from ml.records.types import Floats, Ints, Mask

# Of the z-scored FEATURES. Resonances are sharp in frequency, and distance acts gently.
_FEATURE_WEIGHTS = np.array([0.3, 1, 1, 3, 1])
_PRIOR_PRECISION = 4.0  # of each weight
_SETTLING_SHARE = 0.2  # of the steps; until then a residual says nothing of the noise
_LEAST_NOISE = 1e-3  # in log error
_MOST_CALIBRATION_ROWS = 5000
_STORED_QUANTILES = 1001
_NEIGHBOURS = 8
_SAME_ERROR = 0.3  # in log error
_HIDDEN, _NOISE_HIDDEN = (32, 32, 32), (16,)
_STEPS_PER_ROOT_ROW, _STEP_RANGE = 11, (500, 4000)
_HUBER_SIGMAS = 3
_SIGMA_PER_MAD = 1.4826  # of a normal distribution
_FIRST_NOISE, _NOISE_SMOOTHING = 0.1, 0.035
_LEAST_RELATIVE_NOISE = 0.1


def _is_inlier(scaled: Floats, target: Floats) -> Mask:
    """Whether one of a row's nearest neighbours has about the same error."""
    # Among rows at one spot, a glitch could be its own neighbour, and the search is quadratic.
    points = scaled + np.random.default_rng(0).uniform(0, 1e-9, scaled.shape)
    _, nearest = KDTree(points, balanced_tree=False).query(points, range(2, _NEIGHBOURS + 2))
    return (np.abs(target[nearest] - target[:, None]) < _SAME_ERROR).any(axis=1)


class HuberLoss:
    """Huber's loss, for the glitches that cleaning gave the benefit of the doubt.

    It would pass over a narrow resonance as it does over a glitch, so an inlier's loss is r^2 / 2
    for any residual r. The corner and the penalty follow each network's noise: a small, noisy
    campaign is held smooth, and a large, clean one is followed closely.
    """

    def __init__(self, target: Floats, is_inlier: Mask, count: int) -> None:
        self._target, self._is_inlier = target.astype(np.float32), is_inlier
        self._noise = np.full((count, 1, 1), _FIRST_NOISE, np.float32)

    def __call__(self, outputs: Floats, rows: Ints, done: float) -> tuple[Floats, Floats]:
        residuals = outputs - self._target[rows]
        if done > _SETTLING_SHARE:
            measured = _SIGMA_PER_MAD * np.median(np.abs(residuals), axis=2, keepdims=True)
            self._noise += _NOISE_SMOOTHING * (np.maximum(measured, _LEAST_NOISE) - self._noise)
        corner = _HUBER_SIGMAS * self._noise
        gradient = np.where(self._is_inlier[rows], residuals, residuals.clip(-corner, corner))
        return gradient, _PRIOR_PRECISION * self._noise**2


def poisson_loss(target: Floats) -> Loss:
    """exp(output) - target * output, which is least where exp(output) is the target's mean."""
    target = target.astype(np.float32)
    return lambda outputs, rows, done: (np.exp(outputs) - target[rows], _PRIOR_PRECISION)


def _rescaled(network: Network, gain: float, offset: float) -> Network:
    """The network whose output is this one's times `gain`, plus `offset`."""
    *hidden, (weights, biases) = network
    return [*hidden, (weights * gain, biases * gain + offset)]


def _fit_centres(
    scaled: Floats,
    target: Floats,
    count: int,
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Network]:
    mean, spread = float(target.mean()), max(float(target.std()), _LEAST_NOISE)
    loss = HuberLoss((target - mean) / spread, _is_inlier(scaled, target), count)
    networks = train_networks(scaled, loss, _HIDDEN, count, steps, rng, progress)
    return [_rescaled(network, spread, mean) for network in networks]


def _fit_noise(
    scaled: Floats, residuals: Floats, steps: int, rng: np.random.Generator, progress: Progress
) -> Network:
    """A network for the logarithm of the mean absolute residual."""
    typical = max(float(np.median(residuals)), _LEAST_NOISE)
    # Capped at the 99th percentile, or each stray glitch would widen the intervals around it.
    cap = max(float(np.quantile(residuals, 0.99)) / typical, _LEAST_RELATIVE_NOISE)
    loss = poisson_loss(np.clip(residuals / typical, _LEAST_RELATIVE_NOISE, cap))
    (network,) = train_networks(scaled, loss, _NOISE_HIDDEN, 1, steps, rng, progress)
    return _rescaled(network, 1, float(np.log(typical)))


def fit_smooth(
    examples: LabelledRows, settings: LidarSettings, seed: int, progress: Progress
) -> tuple[Smooth, Json]:
    assert examples.error_m is not None
    edges_m = np.array(examples.edges_m)
    floor_m = float(edges_m[0]) / 3  # errors far below the first edge need not be told apart
    target = np.log(examples.error_m + floor_m)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(examples))
    calibration, fitting = np.split(order, [min(len(order) // 5, _MOST_CALIBRATION_ROWS)])
    report: Json = {"class_counts": examples.named(examples.counts()), "outliers": None}
    if settings.remove_outliers:
        outliers, report["outliers"] = find_outliers(examples, seed)
        fitting = fitting[~outliers[fitting]]

    scaler = fit_scaler(examples.features[fitting], _FEATURE_WEIGHTS)
    scaled = scaler.apply(examples.features[fitting])
    steps = settings.steps or int(
        np.clip(_STEPS_PER_ROOT_ROW * np.sqrt(len(fitting)), *_STEP_RANGE)
    )
    networks = _fit_centres(
        scaled, target[fitting], settings.networks, steps, rng, part(progress, 0, 0.9)
    )
    fitted = np.mean([forward(network, scaled) for network in networks], axis=0)
    noise = _fit_noise(
        scaled, np.abs(target[fitting] - fitted), steps // 3, rng, part(progress, 0.9, 1)
    )

    # Glitches stay among the calibration rows: they are part of what the LiDAR will report.
    unseen = scaler.apply(examples.features[calibration])
    centre, spread = centre_and_spread(networks, noise, unseen)
    residuals = np.sort((target[calibration] - centre) / spread)
    ranks = np.unique(np.linspace(0, len(residuals) - 1, _STORED_QUANTILES).round().astype(int))
    levels = (ranks + 1) / (len(residuals) + 1)
    model = Smooth(scaler, networks, noise, floor_m, edges_m, residuals[ranks], levels)
    return model, {**report, "steps": steps, "calibration_row_count": len(calibration)}
