"""A LiDAR training job, from dataset to model files: split, choose, fit, score, draw."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from ml.errors import InputError
from ml.family import Files, Json, Progress, Trained
from ml.plots.lidar import map_figure
from ml.plots.style import to_png
from ml.progress import part, steps
from ml.records.comparison import compare_learners
from ml.records.evaluation import score_classes
from ml.records.examples import LabelledRows, hold_out, hold_out_exposures, require_rows
from ml.records.lidar.campaign import LidarCampaign, load_campaign
from ml.records.lidar.coverage import Coverage
from ml.records.lidar.effects import EFFECTS, FEATURES, PAPER_EDGES_M, SEVERE, effect_of
from ml.records.lidar.evaluation import score
from ml.records.lidar.immunity import TEST_FILE, Step, load_test, steps_of_records
from ml.records.lidar.maps import susceptibility
from ml.records.lidar.model import LidarCard, LidarModel
from ml.records.lidar.settings import ARCHITECTURES, LidarSettings
from ml.records.lidar.tested_range import measure_coverage
from ml.records.smooth.training import fit_smooth
from ml.records.stack.training import fit_stack
from ml.records.training import (
    FITTING_SHARE,
    Learner,
    check_export,
    describe,
    draw_report,
    one_thread,
    store,
)
from ml.records.types import Floats, Ints, Mask

_GLITCH_SHARE = 0.01
_VALIDATION_SHARE = 0.1  # of the rows whose exposure is trained on


def _kmeans_edges(error_m: Floats, seed: int) -> tuple[float, ...]:
    """Halfway between the centres of four clusters of errors. Glitches get no cluster."""
    errors = np.minimum(error_m, np.quantile(error_m, 0.99))
    if len(np.unique(errors)) < len(EFFECTS):
        raise InputError("The errors take too few values for four clusters. Give edges_m.")
    clusters = KMeans(len(EFFECTS), n_init=3, random_state=seed).fit(errors[:, None])
    centres = np.sort(clusters.cluster_centers_[:, 0])
    return tuple(((centres[1:] + centres[:-1]) / 2).tolist())


def _load_tested(dataset: Files) -> tuple[LidarCampaign, Coverage]:
    """Without its strays, which would bend the scaling and the fit."""
    campaign = load_campaign(dataset)
    coverage, strays = measure_coverage(campaign)
    return campaign[~np.any(strays, axis=1)], coverage


def label_campaign(
    campaign: LidarCampaign, settings: LidarSettings, seed: int, split: str = "random"
) -> tuple[LabelledRows, Mask]:
    """The records with their classes, and which of them are for the test."""
    require_rows(len(campaign.error_m))
    rng = np.random.default_rng(seed)
    examples = campaign.examples(
        PAPER_EDGES_M if settings.edges_m == "kmeans" else settings.edges_m
    )
    if split == "random":
        held = hold_out(examples.labels, rng)
    elif not (held := hold_out_exposures(campaign.exposure, rng)).any():
        raise InputError("A split by exposure needs 5 exposures or more. Use a random split.")
    if settings.edges_m == "kmeans":
        examples = campaign.examples(_kmeans_edges(np.abs(campaign.error_m[~held]), seed))
    return examples, held


def _failures(steps: Sequence[Step], levels: Ints, coverage: Coverage) -> list[list[float | None]]:
    """The card's `failed_v_per_m`. A frequency that is not listed counts for both neighbours.

    A failure counts even where its field was a stray.
    """
    frequencies, fields = np.reshape([(s.frequency_ghz, s.field_v_per_m) for s in steps], (-1, 2)).T
    failed = np.full((len(coverage.frequencies_ghz), SEVERE), np.inf)
    reached = np.where(levels[:, None] > np.arange(SEVERE), fields[:, None], np.inf)
    reached[~coverage.tests_frequency(frequencies)] = np.inf
    for side in coverage.brackets(frequencies):
        np.minimum.at(failed, side, reached)
    return [[field if field < np.inf else None for field in row] for row in failed.tolist()]


def _fit(
    architecture: str,
    examples: LabelledRows,
    settings: LidarSettings,
    seed: int,
    progress: Progress,
) -> tuple[Learner, Json]:
    """The fitted learner, and what was done to its rows."""
    if architecture == "smooth":
        return fit_smooth(examples, settings, seed, progress)
    stack = fit_stack(examples, settings, seed, progress)
    return stack, stack.report


def _validate(
    architectures: tuple[str, ...],
    examples: LabelledRows,
    settings: LidarSettings,
    seed: int,
    progress: Progress,
) -> dict[str, dict[str, Json]]:
    """Each architecture's scores on training rows that a first fit of it did not see."""
    assert examples.exposure is not None
    rng = np.random.default_rng([seed, 1])
    unseen = hold_out_exposures(examples.exposure, rng)
    seen = ~unseen & (rng.random(len(examples)) < _VALIDATION_SHARE)
    parts = {"unseen_exposures": examples[unseen], "seen_exposures": examples[seen]}
    scores = {}
    for name, step in steps(progress, architectures):
        learner, _ = _fit(name, examples[~unseen & ~seen], settings, seed, step)
        scores[name] = {
            which: score_classes(learner.predict_proba(rows.features).argmax(1), rows)
            for which, rows in parts.items()
            if len(rows)
        }
    return scores


@one_thread()
def train(
    dataset: Files, architecture: str | None, given: Json, seed: int, into: Path, progress: Progress
) -> Trained:
    """The served model sees every exposure, so the score on unseen ones takes a fit of its own."""
    settings = LidarSettings.parse(given)
    campaign, coverage = _load_tested(dataset)
    examples, held = label_campaign(campaign, settings, seed)
    learning, test = examples[~held], examples[held]
    tried: tuple[str, ...] = ARCHITECTURES
    if architecture:
        tried = (architecture,) if settings.score_unseen_exposures else ()
    validated = FITTING_SHARE * len(tried) / (len(tried) + 1)
    scores = _validate(tried, learning, settings, seed, part(progress, 0, validated))
    accuracies = {
        name: {which: metrics["accuracy"] for which, metrics in parts.items()}
        for name, parts in scores.items()
    }
    architecture = architecture or max(accuracies, key=lambda n: sum(accuracies[n].values()))
    fitting = part(progress, validated, FITTING_SHARE)
    learner, report = _fit(architecture, learning, settings, seed, fitting)

    progress(FITTING_SHARE, "scoring")
    about = {"edges_m": list(examples.edges_m), "coverage": asdict(coverage)}
    steps = (
        load_test(dataset).steps
        if TEST_FILE in dataset
        else steps_of_records(load_campaign(dataset), 2)
    )
    levels = effect_of(np.array([step.equivalent_m() for step in steps]), examples.edges_m)
    failed = _failures(steps, levels, coverage)
    card = LidarCard.model_validate(
        {"architecture": architecture, "failed_v_per_m": failed, **about}
    )
    model = LidarModel(store(learner, card, into))
    answers = model.predict(campaign.inputs[held])
    check_export(learner, test, answers)
    metrics = score(answers, test) | {
        "unseen_exposures": scores.get(architecture, {}).get("unseen_exposures"),
        "validation_accuracy": accuracies,
    }
    preprocessing = {"features": list(FEATURES), **about, **report}
    draw_report(test, answers, metrics, preprocessing, into)
    chart = map_figure(susceptibility(model), "The effect at the worst angle and distance")
    (into / "susceptibility-map.png").write_bytes(to_png(chart))
    trained = describe(architecture, settings, learning, preprocessing, metrics)
    # Where every step had one effect, a constant guess is the right answer.
    is_constant = len({*levels} or {*examples.labels}) == 1
    is_right = trained.metrics["accuracy"] >= trained.metrics["constant_accuracy"] - _GLITCH_SHARE
    return replace(trained, beats_constant=True) if is_constant and is_right else trained


def compare(
    dataset: Files, split: str, given: Json, seed: int, into: Path, progress: Progress
) -> Json:
    settings = LidarSettings.parse(given)
    examples, held = label_campaign(_load_tested(dataset)[0], settings, seed, split)
    learning, test = examples[~held], examples[held]
    smooth = {"smooth": lambda step: fit_smooth(learning, settings, seed, step)[0]}
    return compare_learners(learning, test, settings, seed, into, progress, smooth)
