"""Names a campaign's classes: from the encoder's embedding, or else from telemetry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ml.capture import Reals
from ml.link.fusion.encoder import Encoding
from ml.link.fusion.layout import EMBEDDING, KINDS
from ml.link.fusion.profile import Profile
from ml.link.fusion.regression import Floats
from ml.link.types import CLEAN, UNKNOWN, Telemetry

CLASS_WEIGHT = 2.0  # of a campaign's class, against a kind's simulated exemplars
RIDGE = 3e-4  # towards the weights learned in simulation
FOREIGN_RARITY = 3.0  # narrow noise and narrow OFDM can look alike, and the lab's own is likelier
CLAIM_SHARE = 0.3
_BIAS = EMBEDDING  # the column of `class_features` that is always 1
_NEIGHBOURS = 15
_STRAY_SHARE = 0.07  # so that a class which no neighbour has is not ruled out


def class_features(encoding: Encoding) -> Reals:
    """A lab may tell classes apart by place or width, so those stand beside the embedding."""
    features = np.empty((len(encoding.estimates), EMBEDDING + 4), np.float32)
    features[:, :EMBEDDING] = encoding.embedding
    features[:, EMBEDDING:] = [
        (1.0, 20 * s.offset, 20 * abs(s.offset), 20 * s.bandwidth) for s in encoding.estimates
    ]
    return features


def fit_classes(
    features: Reals, labels: NDArray[np.str_], classes: Sequence[str], exemplars: Mapping[str, Any]
) -> tuple[Reals, list[str]]:
    """Softmax weights for `classes`, then for the simulated kinds that the campaign lacks.

    Those kinds are returned too. Their exemplars, and those of weak links and flawed receivers,
    join the campaign's rows, so that the classifier does not claim all that it has never seen.
    """
    simulated = np.zeros((len(KINDS), features.shape[1]), np.float32)
    simulated[:, :EMBEDDING], simulated[:, _BIAS] = exemplars["weights"], exemplars["biases"]
    looks_like = (features @ simulated.T).argmax(1)
    claims = [_claim(name, looks_like[labels == name]) for name in classes]
    foreign = [kind for kind in range(len(KINDS)) if kind not in claims]
    start = simulated[[KINDS.index(UNKNOWN) if c is None else c for c in claims] + foreign]

    # A kind that two classes share has no exemplars: they would blur what tells the two apart.
    outputs = [*claims, *foreign]
    sole = [outputs.index(kind) if outputs.count(kind) == 1 else -1 for kind in range(len(KINDS))]
    taught = np.array(sole)[exemplars["kind"]]
    usable = taught >= 0
    known = np.zeros((usable.sum(), features.shape[1]), np.float32)
    known[:, :EMBEDDING], known[:, _BIAS] = exemplars["embedding"][usable] / 127, 1
    own = np.array([classes.index(label) for label in labels])
    row_weights = np.r_[
        CLASS_WEIGHT / np.bincount(own)[own], np.full(len(known), len(KINDS) / len(taught))
    ]
    # Exemplars carry no place or width, so only classes that share a kind may lean on those.
    free = np.ones_like(start)
    free[[outputs.count(kind) == 1 for kind in outputs], _BIAS + 1 :] = 0

    rows, targets = np.vstack([features, known]), np.r_[own, taught[usable]]
    weights = _fit_softmax(start, free, rows, targets, row_weights.astype(np.float32))
    weights[len(classes) :, _BIAS] -= np.log(FOREIGN_RARITY)
    return weights, [KINDS[kind] for kind in foreign]


def _fit_softmax(
    start: Reals, free: Reals, rows: Reals, targets: NDArray[np.intp], row_weights: Reals
) -> Reals:
    """The least cross-entropy near `start`, moving only the weights where `free` is 1."""
    from scipy.optimize import minimize

    # With a column for each row, NumPy sums over the few classes many times as fast.
    columns = np.ascontiguousarray(rows.T)

    def loss(change: Floats) -> tuple[float, Floats]:
        step = change.reshape(start.shape).astype(np.float32)
        value, gradient = cross_entropy(start + step, columns, targets, row_weights)
        gradient = gradient * free + 2 * RIDGE * step
        return value + RIDGE * float(change @ change), gradient.ravel().astype(np.float64)

    best = minimize(
        loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": 80}
    )
    return start + best.x.reshape(start.shape).astype(np.float32)


def cross_entropy(
    weights: Reals, columns: Reals, targets: NDArray[np.intp], row_weights: Reals
) -> tuple[float, Reals]:
    """L = -sum over rows i of w_i log softmax(W x_i)[y_i], and dL/dW.

    `weights` is W, (classes, features). `columns` holds the x_i, (features, rows).
    """
    from scipy.special import softmax

    shares, truth = softmax(weights @ columns, axis=0), (targets, np.arange(len(targets)))
    value = -row_weights @ np.log(shares[truth] + 1e-30)
    shares[truth] -= 1
    return float(value), (shares * row_weights) @ columns.T


def _claim(name: str, looks_like: NDArray[np.intp]) -> int | None:
    """The simulated kind that a class stands for, by its name or else by its looks."""
    if name in KINDS:
        return KINDS.index(name)
    counts = np.bincount(looks_like, minlength=len(KINDS))
    counts[[KINDS.index(CLEAN), KINDS.index(UNKNOWN)]] = 0
    return int(counts.argmax()) if counts.max() > CLAIM_SHARE * len(looks_like) else None


def telemetry_place(telemetry: Telemetry, profile: Profile) -> list[float]:
    """Readings on scales where a step of 1 matters alike. NaN where one is missing."""
    rise = profile.agc_rise(telemetry)
    readings = (telemetry.snr_db, profile.by_ber_db(telemetry), rise and 3 * np.arcsinh(2 * rise))
    return [np.nan if value is None else value for value in readings]


@dataclass(frozen=True)
class TelemetryNeighbours:
    """Interferers differ in how many bit errors they cause at one SNR, and in what the AGC sees."""

    places: Floats  # (rows, readings)
    classes: NDArray[np.intp]

    @cached_property
    def _recorded(self) -> NDArray[np.bool_]:
        return np.isfinite(self.places).sum(axis=0) > len(self.places) / 2

    def shares(self, place: list[float], class_count: int) -> Floats | None:
        """Of each class among the nearest rows, or None where nothing can be compared."""
        stated = ~np.isnan(place) & self._recorded
        distances = np.square(self.places - place)[:, stated].sum(axis=1)
        count = min(_NEIGHBOURS, np.isfinite(distances).sum())
        if not stated.any() or not count:
            return None
        # Rows as near as the last one count too: a BER of 0 ties hundreds of them.
        near = distances <= np.partition(distances, count - 1)[count - 1]
        votes = np.bincount(self.classes[near], 1 / (0.25 + distances[near]), class_count)
        return votes / votes.sum()

    def evidence(self, place: list[float], class_count: int) -> Floats:
        """How much likelier these readings make each class but the first, which is `none`."""
        shares = self.shares(place, class_count)
        if shares is None:
            return np.ones(class_count)
        counts = np.bincount(self.classes, minlength=class_count)[1:]
        usual = counts / max(counts.sum(), 1)
        return np.r_[1, (shares[1:] + _STRAY_SHARE) / (usual + _STRAY_SHARE)]
