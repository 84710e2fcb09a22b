"""Bayesian optimisation of the paper's ten hyperparameters, on validation RMSE over accuracy."""

from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import TrialState

from ml.errors import InputError
from ml.family import Json, Progress, files_in
from ml.link.architecture import load_model
from ml.link.campaign import Campaign
from ml.link.evaluation import evaluate
from ml.link.mimt.settings import MimtSettings
from ml.link.mimt.training import fit
from ml.link.split import Split, split_campaign

_PATHS = (1, 2, 3)
_RANDOM_TRIALS = 5  # before the Gaussian process has enough to go on


@dataclass(frozen=True)
class Found:
    settings: Json  # the best, in full
    trials: list[Json]


class _OutOfTime(Exception):
    pass


def search(
    campaign: Campaign,
    start: MimtSettings,
    seed: int,
    trials: int,
    seconds: float | None,
    scratch: Path,
    progress: Progress,
) -> Found:
    """Try `start`, and then what the surrogate suggests, until either budget is spent.

    The first trial always ends; a later one is dropped when time runs out. No trial sees the test
    rows of the split that `seed` gives.
    """
    split = split_campaign(campaign.labels, seed, start.split)
    first, space = _point(start), _space(start)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial(first)
    began = monotonic()
    log: list[Json] = []

    def spent() -> float:
        return (monotonic() - began) / (seconds or inf)

    def within_trial(fraction: float, stage: str = "", **curves: float) -> None:
        if spent() >= 1 and log:
            raise _OutOfTime
        report(fraction, f"trial {len(log) + 1}, {stage}")

    def report(fraction: float, stage: str, **curves: float) -> None:
        progress(min(1.0, max(spent(), (len(log) + fraction) / trials)), stage, **curves)

    while len(log) < trials:
        trial = study.ask(space)
        chosen = _hyperparameters(trial.params)
        try:
            score = _score(
                campaign, split, start.model_copy(update=chosen), seed, scratch, within_trial
            )
        except _OutOfTime:
            break
        if score["objective"] is None:
            study.tell(trial, state=TrialState.FAIL)
        else:
            study.tell(trial, score["objective"])
            report(1, f"trial {len(log) + 1}", best_objective=study.best_value)
        log.append({"settings": chosen, **score})

    if all(entry["objective"] is None for entry in log):
        raise InputError(
            "No trial gave margins for the validation runs, so none can be called the best. Check "
            "that the campaign has measured margins, or allow more epochs.",
            code="no_trial_scored",
        )
    return Found(start.model_dump(mode="json") | _hyperparameters(study.best_params), log)


def _score(
    campaign: Campaign,
    split: Split,
    settings: MimtSettings,
    seed: int,
    scratch: Path,
    progress: Progress,
) -> Json:
    with TemporaryDirectory(dir=scratch) as name:
        folder = Path(name)
        try:
            fit(campaign, split.train, split.validation, settings, seed, folder, progress)
        except InputError as error:
            if error.code != "diverged":
                raise
            return dict.fromkeys(("accuracy", "rmse_db", "objective"))
        report = evaluate(load_model(files_in(folder)), campaign, split.validation)
    accuracy, rmse_db = report["accuracy"], report["rmse_db"]
    # An RMSE over a few easy rows, with the rest called clean, must not win.
    is_scored = accuracy and (report["margin_answered_share"] or 0) >= 0.5
    return {
        "accuracy": accuracy,
        "rmse_db": rmse_db,
        "objective": rmse_db / accuracy if is_scored else None,
    }


def _point(settings: MimtSettings) -> Json:
    return {
        **settings.model_dump(include={"batch_size", "learning_rate", "epochs", "dense_size"}),
        **{f"kernel_{path}": settings.kernel_sizes[path - 1] for path in _PATHS},
        **{f"filters_{path}": settings.filter_counts[path - 1] for path in _PATHS},
    }


def _hyperparameters(point: Json) -> Json:
    return {
        **{name: point[name] for name in ("batch_size", "learning_rate", "epochs", "dense_size")},
        "kernel_sizes": tuple(point[f"kernel_{path}"] for path in _PATHS),
        "filter_counts": tuple(point[f"filters_{path}"] for path in _PATHS),
    }


def _space(start: MimtSettings) -> dict[str, optuna.distributions.BaseDistribution]:
    """Fixed ranges, widened to hold `start`. Epochs follow it, as they set the cost of a trial."""
    point = _point(start)
    ranges = {
        "batch_size": (4, 64),
        "learning_rate": (1e-4, 2e-2),
        "epochs": (max(1, start.epochs // 4), min(1000, start.epochs * 3 // 2)),
        "dense_size": (16, 96),
        **{f"kernel_{path}": (1, 9) for path in _PATHS},
        **{f"filters_{path}": (2, 24) for path in _PATHS},
    }
    return {
        name: (FloatDistribution if name == "learning_rate" else IntDistribution)(
            min(low, point[name]),
            max(high, point[name]),
            log=name in ("learning_rate", "batch_size"),
        )
        for name, (low, high) in ranges.items()
    }
