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
from ml.link.architecture import LinkSettings
from ml.link.campaign import Campaign
from ml.link.fusion import margin
from ml.link.fusion.card import Fitted, FusionCard
from ml.link.fusion.classes import class_features, fit_classes, telemetry_place
from ml.link.fusion.design import Heard
from ml.link.fusion.encoder import Encoder, Sight
from ml.link.fusion.layout import EXEMPLARS_FILE, KINDS
from ml.link.fusion.listener import Listener, learn_tuning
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


class _Hearing(NamedTuple):
    features: Reals
    sight: Sight
    levels: tuple[float | None, float]


def fit(
    campaign: Campaign,
    train: Rows,
    validation: Rows,
    settings: LinkSettings,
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

    about, arrays, hearings = _fit_captures(campaign, rows, classes, seed, into, progress)
    if not hearings and np.isnan(labels.telemetry[rows, :3]).all():
        raise InputError("The campaign has neither captures nor agc, snr_db or ber to learn from.")

    def heard(row: int) -> Heard | None:
        if row not in hearings:
            return None
        shares = [float(labels.interference[row] == name) for name in classes[1:]]
        return Heard(hearings[row].sight, shares, *hearings[row].levels)

    measured = rows[~np.isnan(margins_db[rows])][:MOST_CAPTURES]
    margins, errors_db = margin.fit_margins(
        profile,
        [(campaign.telemetry(row), heard(row)) for row in measured],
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
    FusionCard(architecture="fusion", campaign=Fitted(**about)).write(into)
    return about


def _by_shuffled_runs(campaign: Campaign, rows: Rows, seed: int) -> Rows:
    """So that the first rows of a large campaign are whole runs from all over it."""
    names, run = np.unique(campaign.labels.run[rows], return_inverse=True)
    turn = np.random.default_rng(seed).permutation(len(names))
    return rows[np.argsort(turn[run], kind="stable")]


def _fit_captures(
    campaign: Campaign, rows: Rows, classes: list[str], seed: int, into: Path, progress: Progress
) -> tuple[Json, dict[str, Any], dict[int, _Hearing]]:
    """What the model records of the captures, its arrays, and what was heard in each row."""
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
    listener = Listener(encoder, learn_tuning(encoder, np.array(quiet), len(clean) > 0))

    hearings = {}
    for done, row in enumerate(rows.tolist()):
        if done % 100 == 0:
            progress(0.4 * done / len(rows), "measuring captures")
        if windows := campaign.windows(row, length, rate_hz, WINDOWS_PER_CAPTURE):
            hearings[row] = _hear(listener, np.array(windows))

    progress(0.4, "fitting classes")
    with np.load(STARTER_FOLDER / EXEMPLARS_FILE) as stored:
        exemplars = dict(stored)
    jammed = [hearing.sight for row, hearing in hearings.items() if kinds[row] != CLEAN]
    if (listener.tuning.rate or 0) < SLOW_LINK_RATE and len(clean) and jammed:
        exemplars = with_mixtures(exemplars, listener, quiet, jammed, seed)
    features = np.array([hearing.features for hearing in hearings.values()])
    weights, foreign = fit_classes(features, kinds[list(hearings)], classes, exemplars)
    shutil.copyfile(STARTER_FOLDER / ENCODER_FILE, into / ENCODER_FILE)
    about = {"window_samples": length, "sample_rate_hz": rate_hz}
    about |= {"tuning": asdict(listener.tuning), "foreign_kinds": foreign}
    return about, {"class_weights": weights}, hearings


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


def _hear(listener: Listener, windows: Samples) -> _Hearing:
    """An interferer may come and go, and a row's label speaks of the window that shows it."""
    seen = listener.look(windows)
    shown = softmax(seen.kind_logits, axis=1)[:, KINDS.index(CLEAN)].argmin()
    return _Hearing(
        class_features(seen)[shown], seen.sights[shown], listener.levels(seen, int(shown))
    )
