"""Scores any link model on rows of a campaign, through the path that serves requests."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ml.capture import IqCapture
from ml.family import Json, Progress, no_progress
from ml.link.assess import assess_many
from ml.link.campaign import Campaign, Labels
from ml.link.policy import threat_at
from ml.link.split import Rows
from ml.link.types import CLEAN, THREAT_CUTS_DB, UNKNOWN, LinkAssessment, LinkModel
from ml.metrics import classification_report, margin_shortfall, margins_beat_constant, share

Floats = NDArray[np.float64]

_MOST_LEVELS = 12


def evaluate(
    model: LinkModel, campaign: Campaign, rows: Rows | None = None, progress: Progress = no_progress
) -> Json:
    """The report of `model` on `rows`, or on the whole campaign."""
    chosen = np.arange(len(campaign)) if rows is None else rows

    def captures() -> Iterator[IqCapture | None]:
        for done, row in enumerate(chosen):
            if done % 256 == 0:
                progress(done / len(chosen), "scoring")
            yield campaign.capture(row)

    answers = assess_many(model, captures(), map(campaign.telemetry, chosen))
    return score(answers, campaign.labels, chosen, model.calibration.cuts_db)


def score(
    answers: Sequence[LinkAssessment],
    labels: Labels,
    rows: Rows,
    cuts_db: Sequence[float] = THREAT_CUTS_DB,
) -> Json:
    """Compare one answer per row with the labels.

    Margin errors count the rows that have both a measured and a predicted margin, and
    `margin_answered_share` says how many of the measured ones that is. A sweep that never lost lock
    gives only a bound: such a row is wrong only where the whole interval lies below the bound.
    A row that loses lock is missed unless it is flagged, so `unknown` misses it too. Which rows
    those are does not follow `cuts_db`, so that any two models are compared on the same ones.
    """
    kinds, true_db = labels.interference[rows], labels.margin_db[rows]
    named = np.array([answer.interference for answer in answers])
    threats = np.array([answer.threat for answer in answers])
    predicted_db = np.array([answer.margin_db for answer in answers], float)
    low_db, high_db = np.array([a.margin_interval_db or (None, None) for a in answers], float).T

    labelled = (kinds != CLEAN) & ~np.isnan(true_db)
    bound = labelled & labels.margin_is_lower_bound[rows]
    measured = labelled & ~bound
    scored = measured & ~np.isnan(predicted_db)
    critical = measured & (true_db < THREAT_CUTS_DB[-1])
    true_threats = np.array([threat_at(margin, cuts_db) for margin in true_db[measured]], str)
    return {
        **classification_report(kinds, named, groups=labels.run[rows]),
        "unknown_share": share(named == UNKNOWN),
        **_margin_errors(true_db[scored], predicted_db[scored]),
        "margin_count": int(measured.sum()),
        "margin_answered_share": share(scored[measured]),
        "interval_coverage": share(((low_db <= true_db) & (true_db <= high_db))[scored]),
        "interval_width_db": float((high_db - low_db)[scored].mean()) if scored.any() else None,
        "bound_count": int(bound.sum()),
        "bound_contradicted": int((high_db < true_db)[bound].sum()),
        "threat_accuracy": share(threats[measured] == true_threats),
        "clean_count": int((kinds == CLEAN).sum()),
        "clean_threat_share": share(~np.isin(threats[kinds == CLEAN], ("stable", "unknown"))),
        "critical_count": int(critical.sum()),
        "critical_missed": int((~np.isin(threats[critical], ("risky", "losing_lock"))).sum()),
    }


def beats_constant(report: Json, *, has_one_class: bool = False) -> bool:
    """Whether types or margins are better than one fixed answer, by more than luck.

    No skill at types makes up for useless margins. A campaign of one class has no types to tell.
    """
    tells_types = report["accuracy_interval"][0] > report["constant_accuracy"]
    is_better = has_one_class or tells_types or margins_beat_constant(report)
    return is_better and not margin_shortfall(report)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _margin_errors(true_db: Floats, predicted_db: Floats) -> Json:
    if not len(true_db):
        empty = dict.fromkeys(("rmse_db", "mae_db", "mape_percent", "constant_rmse_db"))
        return {**empty, "error_per_level": []}
    errors_db = predicted_db - true_db
    nonzero = true_db != 0
    relative = np.abs(errors_db[nonzero] / true_db[nonzero])
    levels_db = true_db
    if len(np.unique(true_db)) > _MOST_LEVELS:
        step_db = np.ceil(np.ptp(true_db) / _MOST_LEVELS)
        levels_db = np.round(true_db / step_db) * step_db + 0.0
    return {
        "rmse_db": _rms(errors_db),
        "mae_db": float(np.abs(errors_db).mean()),
        "mape_percent": float(100 * relative.mean()) if nonzero.any() else None,
        "constant_rmse_db": float(true_db.std()),
        "error_per_level": [
            _level(float(level), errors_db[levels_db == level]) for level in np.unique(levels_db)
        ],
    }


def _level(margin_db: float, errors_db: Floats) -> Json:
    return {
        "margin_db": margin_db,
        "count": len(errors_db),
        "bias_db": float(errors_db.mean()),
        "rmse_db": _rms(errors_db),
        "error_percentiles_db": np.percentile(errors_db, (5, 25, 50, 75, 95)).tolist(),
    }
