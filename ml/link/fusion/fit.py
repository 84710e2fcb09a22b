"""Fits `fusion` to a campaign. The encoder stays as simulation left it, so this takes seconds."""

import shutil
from dataclasses import asdict
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ml.capture import Reals, Samples
from ml.dsp import structure
from ml.errors import InputError
from ml.family import Json, Progress
from ml.link import ENCODER_FILE, STARTER_FOLDER
from ml.link.architecture import LinkTrainingSettings
from ml.link.campaign import NO_LIMIT, Campaign
from ml.link.fusion import margin
from ml.link.fusion.card import CampaignFit, FusionCard, StarterCard
from ml.link.fusion.classes import class_features, fit_classes, telemetry_place
from ml.link.fusion.design import CaptureInputs
from ml.link.fusion.encoder import Encoder, WindowEstimate
from ml.link.fusion.front_end import FrontEnd, learn_tuning
from ml.link.fusion.layout import EXEMPLARS_FILE, KINDS
from ml.link.fusion.mixtures import SLOW_LINK_RATE, with_mixtures
from ml.link.fusion.model import ARRAYS_FILE
from ml.link.fusion.profile import learn_profile
from ml.link.split import Rows
from ml.link.types import CLEAN
from ml.progress import part

MOST_CAPTURES = 20_000
MOST_NEIGHBOURS = 5000
WINDOWS_PER_CAPTURE = 8
TUNING_CAPTURES = 48


class _RowFeatures(NamedTuple):
    features: Reals
    estimate: WindowEstimate
    levels: tuple[float | None, float]


def fit(
    campaign: Campaign,
    train: Rows,
    validation: Rows,
    settings: LinkTrainingSettings,
    seed: int,
    into: Path,
    progress: Progress,
) -> Json:
    """Both parts are fitted: leaving out one run at a time calibrates the intervals."""
    labels = campaign.labels
    rows = _by_shuffled_runs(campaign, np.r_[train, validation], seed)
    classes = [CLEAN, *sorted(set(labels.interference[rows].tolist()) - {CLEAN})]
    clean = labels.interference == CLEAN
    margins_db = np.where(clean | labels.margin_is_lower_bound, np.nan, labels.margin_db)
    profile = learn_profile(labels.telemetry[rows], clean[rows], margins_db[rows])

    about, arrays, by_row = _fit_captures(campaign, rows, classes, seed, into, progress)
    if not by_row and np.isnan(labels.telemetry[rows, :3]).all():
        raise InputError("The campaign has neither captures nor agc, snr_db or ber to learn from.")

    def capture(row: int) -> CaptureInputs | None:
        if row not in by_row:
            return None
        shares = [float(labels.interference[row] == name) for name in classes[1:]]
        return CaptureInputs(by_row[row].estimate, shares, *by_row[row].levels)

    measured = rows[~np.isnan(margins_db[rows])][:MOST_CAPTURES]
    margins, errors_db = margin.fit_margins(
        profile,
        [(campaign.telemetry(row), capture(row)) for row in measured],
        margins_db[measured],
        np.unique(labels.run[measured], return_inverse=True)[1],
        part(progress, 0.5, 1),
    )
    some = rows[:MOST_NEIGHBOURS]
    arrays |= margin.regression_arrays(margins) | {
        "neighbour_places": [telemetry_place(campaign.telemetry(row), profile) for row in some],
        "neighbour_classes": [classes.index(name) for name in labels.interference[some]],
    }
    about |= {
        "structure_version": structure.VERSION,
        "classes": classes,
        "threat_cuts_db": list(settings.threat_cuts_db),
        "profile": asdict(profile),
        "margin_scales": asdict(margins.scales),
        "margin_sources": list(margins.regressions),
        "left_out_rmse_db": {name: round(error, 3) for name, error in errors_db.items()},
    }
    np.savez(into / ARRAYS_FILE, **arrays)
    FusionCard(architecture="fusion", campaign=CampaignFit(**about)).write(into)
    return about


def fit_quiet(campaign: Campaign, into: Path) -> Json:
    """Clean captures of a continuous link give `starter`, told the SNR at which lock is lost."""
    if (lock_db := campaign.lock_loss_snr_db) is None:
        raise InputError(NO_LIMIT, code="missing_column")
    shutil.copyfile(STARTER_FOLDER / ENCODER_FILE, into / ENCODER_FILE)
    about: Json = {"structure_version": structure.VERSION, "lock_loss_snr_db": lock_db}
    StarterCard(architecture="fusion", **about).write(into)
    return about | {"window_samples": structure.WINDOW_SAMPLES}


def _by_shuffled_runs(campaign: Campaign, rows: Rows, seed: int) -> Rows:
    """So that the first rows of a large campaign are whole runs from all over it."""
    names, run = np.unique(campaign.labels.run[rows], return_inverse=True)
    turn = np.random.default_rng(seed).permutation(len(names))
    return rows[np.argsort(turn[run], kind="stable")]


def _fit_captures(
    campaign: Campaign, rows: Rows, classes: list[str], seed: int, into: Path, progress: Progress
) -> tuple[Json, dict[str, Any], dict[int, _RowFeatures]]:
    """What the model records of the captures, its arrays, and the features of each row."""
    rows = rows[np.diff(campaign.starts)[rows] > 0][:MOST_CAPTURES]
    if not len(rows):
        about: Json = {"window_samples": structure.WINDOW_SAMPLES, "sample_rate_hz": None}
        return about | {"tuning": None, "foreign_kinds": []}, {}, {}
    length, rate_hz = _usual_window(campaign, rows)
    kinds = campaign.labels.interference
    clean = rows[kinds[rows] == CLEAN]
    quietest = clean if len(clean) else rows[np.argsort(-campaign.labels.margin_db[rows])]
    quiet = [
        window
        for row in quietest[:TUNING_CAPTURES]
        for window in campaign.windows(row, length, rate_hz, 1)
    ]
    if not quiet:
        raise InputError("The campaign's quietest captures are silent. Check their datatype.")
    encoder = Encoder(STARTER_FOLDER / ENCODER_FILE)
    front_end = FrontEnd(encoder, learn_tuning(encoder, np.array(quiet), len(clean) > 0))

    by_row = {}
    for done, row in enumerate(rows.tolist()):
        if done % 100 == 0:
            progress(0.4 * done / len(rows), "measuring captures")
        if windows := campaign.windows(row, length, rate_hz, WINDOWS_PER_CAPTURE):
            by_row[row] = _features_of(front_end, np.array(windows))

    progress(0.4, "fitting classes")
    with np.load(STARTER_FOLDER / EXEMPLARS_FILE) as stored:
        exemplars = dict(stored)
    jammed = [found.estimate for row, found in by_row.items() if kinds[row] != CLEAN]
    if (front_end.tuning.rate or 0) < SLOW_LINK_RATE and len(clean) and jammed:
        exemplars = with_mixtures(exemplars, front_end, quiet, jammed, seed)
    features = np.array([found.features for found in by_row.values()])
    weights, foreign = fit_classes(features, kinds[list(by_row)], classes, exemplars)
    shutil.copyfile(STARTER_FOLDER / ENCODER_FILE, into / ENCODER_FILE)
    about = {"window_samples": length, "sample_rate_hz": rate_hz}
    about |= {"tuning": asdict(front_end.tuning), "foreign_kinds": foreign}
    return about, {"class_weights": weights}, by_row


def _usual_window(campaign: Campaign, rows: Rows) -> tuple[int, float]:
    """A length that nearly every capture fills, at the commonest sample rate."""
    rates_hz = campaign.sample_rates_hz[rows]
    rate_hz = mode(rates_hz.tolist())
    lengths = np.diff(campaign.starts)[rows] * rate_hz / rates_hz
    length = min(int(np.quantile(lengths, 0.05, method="lower")), structure.WINDOW_SAMPLES)
    if length < structure.LEAST_WINDOW_SAMPLES:
        raise InputError(
            f"The captures are too short: fusion needs {structure.LEAST_WINDOW_SAMPLES} samples in "
            f"each, and some have {length}. Check their datatype, or record for longer.",
            code="capture_too_short",
        )
    return length, rate_hz


def _features_of(front_end: FrontEnd, windows: Samples) -> _RowFeatures:
    """An interferer may come and go, and a row's label speaks of the window that shows it."""
    encoding = front_end.encode(windows)
    shown = softmax(encoding.kind_logits, axis=1)[:, KINDS.index(CLEAN)].argmin()
    return _RowFeatures(
        class_features(encoding)[shown],
        encoding.estimates[shown],
        front_end.levels(encoding, int(shown)),
    )
