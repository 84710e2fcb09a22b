"""The paper's preprocessing: z-score, K-means outlier removal, SMOTE. For training rows only."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ml.family import Json
from ml.records.examples import LabelledRows
from ml.records.scaling import Scaler, fit_scaler, z_scores
from ml.records.settings import StackSettings
from ml.records.types import Floats, Ints, Mask

_CLUSTERED_ROWS = 5000
_MOST_CLUSTERS = 10
_NEIGHBOURS, _FEWEST_WITNESSES = 8, 2
_GLITCH_RATIO = 4
_LEAST_CLUSTER_SHARE = 0.02
_TUKEY_FENCE = 1.5  # interquartile ranges above the third quartile
_ROWS_PER_OUTLIER = 20
_SMOTE_NEIGHBOURS = 5
_SHRINK = 2.0**-30
_OTHER_EXPOSURE = 1e6  # a distance that no two rows of one exposure reach


def elbow(inertias: Floats) -> int:
    """The k, counted from 1, whose inertia lies farthest below the chord of the curve."""
    return int(np.argmax(np.linspace(inertias[0], inertias[-1], len(inertias)) - inertias)) + 1


def _far_from_centres(points: Floats, seed: int) -> tuple[Mask, Json]:
    sample = np.random.default_rng(seed).permutation(points)[:_CLUSTERED_ROWS]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal rows
        fits = [
            KMeans(k, n_init=1, random_state=seed).fit(sample)
            for k in range(1, min(_MOST_CLUSTERS, len(sample)) + 1)
        ]
    inertias = np.array([fit.inertia_ for fit in fits], float)
    chosen = fits[elbow(inertias) - 1]
    # Gross outliers draw a centre of their own, which would make them look typical.
    sizes = np.bincount(chosen.labels_, minlength=chosen.n_clusters)
    distances = chosen.transform(points)[:, sizes >= _LEAST_CLUSTER_SHARE * len(sample)].min(1)
    low, high = np.percentile(distances, [25, 75])
    search = {"cluster_count": chosen.n_clusters, "inertias": inertias.tolist()}
    return distances > high + _TUKEY_FENCE * (high - low), search


def _neighbours_agree(examples: LabelledRows, points: Floats, rows: Ints) -> Mask:
    """Whether a neighbour of each row shares its class, or they are too few to contradict it."""
    if examples.exposure is not None:
        points = np.column_stack([points, examples.exposure * 2 * _OTHER_EXPOSURE])
    ranks = range(1, min(_NEIGHBOURS + 2, len(points) + 1))
    distances, nearest = KDTree(points, balanced_tree=False).query(points[rows], ranks)
    agrees = (examples.labels[nearest] == examples.labels[rows, None]) & (nearest != rows[:, None])
    is_own = (distances < _OTHER_EXPOSURE) & (nearest != rows[:, None])
    if examples.error_m is not None:
        # A few rows lie far apart, so their classes may differ, but not their errors manyfold.
        is_alike = examples.error_m[nearest] * _GLITCH_RATIO > examples.error_m[rows, None]
        agrees |= is_alike & (is_own.sum(1, keepdims=True) < _NEIGHBOURS)
    return (agrees & is_own).any(1) | (is_own.sum(1) < _FEWEST_WITNESSES)


def find_outliers(examples: LabelledRows, seed: int) -> tuple[Mask, Json]:
    """Rows far from every K-means centre, unless they are rare but real.

    Severe effects are far from the centres too. A far row therefore stays when a neighbour in its
    own exposure shares its class. A table has no exposures to check against, so there a class
    keeps all its rows unless fewer than 1 in 20 of them are suspect.
    """
    points = z_scores(examples.features)
    measured = points
    if examples.error_m is not None:
        measured = np.column_stack([points, z_scores(examples.error_m[:, None])])
    far, search = _far_from_centres(measured, seed)
    outliers = far.copy()
    outliers[far] = ~_neighbours_agree(examples, points, np.flatnonzero(far))
    if examples.exposure is None:
        are_few = examples[outliers].counts() < examples.counts() / _ROWS_PER_OUTLIER
        outliers &= are_few[examples.labels]
    return outliers, {
        **search,
        "removed": examples.named(examples[outliers].counts()),
        "far_but_kept": examples.named(examples[far & ~outliers].counts()),
    }


def oversample(examples: LabelledRows, seed: int) -> LabelledRows:
    """SMOTE each class up to the largest, or as far as makes five times the rows in all."""
    counts = examples.counts()
    target = min(counts.max(), 4 * len(examples) // np.count_nonzero(counts))
    short = np.flatnonzero((counts > 1) & (counts < target))
    if not short.size:
        return examples
    smote = SMOTE(
        sampling_strategy=dict.fromkeys(short.tolist(), int(target)),
        k_neighbors=min(_SMOTE_NEIGHBOURS, int(counts[short].min()) - 1),
        random_state=seed,
    )
    if examples.error_m is None:
        features, labels = smote.fit_resample(examples.features, examples.labels)
        return LabelledRows(features, labels, examples.classes)
    # A new row's error lies between its parents' too. Shrunk, it has no say in who they are.
    carried = np.column_stack([examples.features, examples.error_m * _SHRINK]).astype(np.float32)
    rows, labels = smote.fit_resample(carried, examples.labels)
    features, error_m = np.ascontiguousarray(rows[:, :-1]), rows[:, -1] / _SHRINK
    return replace(examples, features=features, labels=labels, error_m=error_m, exposure=None)


@dataclass(frozen=True)
class Prepared:
    examples: LabelledRows  # scaled, cleaned and balanced
    scaler: Scaler
    report: Json


def prepare(
    examples: LabelledRows, weights: Floats, settings: StackSettings, seed: int
) -> Prepared:
    """`weights` stretch the z-scores, so that SMOTE and KNN find the neighbours that matter."""
    report: Json = {"class_counts": examples.named(examples.counts()), "outliers": None}
    if settings.remove_outliers:
        outliers, report["outliers"] = find_outliers(examples, seed)
        examples = examples[~outliers]
    scaler = fit_scaler(examples.features, weights)
    examples = replace(examples, features=scaler.apply(examples.features))
    report["before_smote"] = examples.named(examples.counts())
    if not settings.learns_error:
        examples = replace(examples, error_m=None)
    if settings.smote:
        examples = oversample(examples, seed)
    report["after_smote"] = examples.named(examples.counts())
    return Prepared(examples, scaler, report)
