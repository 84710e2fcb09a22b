"""Classification metrics, as plain JSON, for every model family."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ml.family import Json

_LEAST_ANSWERED_SHARE = 0.5
_CLEAR_LEAD = 0.9  # of a constant margin's error
# The constant is fitted to the rows that it is scored on, which flatters it where they are few.
_CLEAR_LAG_DB = 1.0


def share(flags: NDArray[np.bool_]) -> float | None:
    """The fraction that is true, or None where there is nothing to count."""
    return float(flags.mean()) if flags.size else None


def wilson_interval(rate: float, count: float, confidence: float = 0.95) -> tuple[float, float]:
    """The Wilson score interval of a rate seen in `count` independent trials."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = rate + z**2 / (2 * count)
    half = z * (rate * (1 - rate) / count + z**2 / (4 * count**2)) ** 0.5
    scale = 1 + z**2 / count
    return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)


def effective_count(correct: NDArray[np.bool_], groups: ArrayLike) -> float:
    """How many independent rows these are worth, when rows of one group tend to fail together."""
    residuals = correct - correct.mean()
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    design_effect = (by_group**2).sum() / max((residuals**2).sum(), 1e-12)
    return len(correct) / max(1.0, float(design_effect))


def classification_report(
    truth: ArrayLike,
    predicted: ArrayLike,
    classes: list[str] | None = None,
    groups: ArrayLike | None = None,
) -> Json:
    """Score predicted class names against true ones. Both hold at least one row.

    `classes` orders the confusion matrix (rows are true classes); other names seen follow them.
    `groups` names each row's run or exposure, and widens the 95% interval of the accuracy.
    """
    truth, predicted = np.asarray(truth, str), np.asarray(predicted, str)
    seen, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    names = list(dict.fromkeys([*(classes or []), *seen.tolist()]))
    place = {name: index for index, name in enumerate(names)}
    rows, columns = np.array([place[name] for name in seen])[codes].reshape(2, -1)
    matrix = np.zeros((len(names), len(names)), np.int64)
    np.add.at(matrix, (rows, columns), 1)

    count, correct = len(truth), rows == columns
    accuracy = float(correct.mean())
    support, called, hits = matrix.sum(1), matrix.sum(0), matrix.diagonal()
    chance = float((support / count) @ (called / count))
    f1 = 2 * hits / np.maximum(support + called, 1)
    trials = count if groups is None else effective_count(correct, groups)
    return {
        "row_count": count,
        "accuracy": accuracy,
        "accuracy_interval": list(wilson_interval(accuracy, trials)),
        "constant_accuracy": float(support.max() / count),
        "kappa": (accuracy - chance) / (1 - chance) if chance < 1 else None,
        "hamming_loss": 1 - accuracy,
        "macro_f1": float(f1[support > 0].mean()),
        "confusion": {"classes": names, "counts": matrix.tolist()},
        "per_class": {
            name: {
                "count": int(support[i]),
                "precision": float(hits[i] / called[i]) if called[i] else None,
                "recall": float(hits[i] / support[i]) if support[i] else None,
                "f1": float(f1[i]),
            }
            for i, name in enumerate(names)
        },
    }


def margin_shortfall(report: Json) -> str | None:
    """Why a model's margins are of no use, where the rows had any to score them on."""
    if (answered := report.get("margin_answered_share")) is None:
        return None
    if answered < _LEAST_ANSWERED_SHARE:
        return (
            f"It gives a margin for {answered:.0%} of the {report['margin_count']} rows that have "
            "a measured one. Check the margin labels, or train on more runs, with telemetry."
        )
    if report["rmse_db"] > report["constant_rmse_db"] + _CLEAR_LAG_DB:
        return (
            f"Its margin RMSE is {report['rmse_db']:.2f} dB, and that of a constant guess is "
            f"{report['constant_rmse_db']:.2f} dB."
        )
    return None


def margins_beat_constant(report: Json) -> bool:
    return (
        report.get("rmse_db") is not None
        and not margin_shortfall(report)
        and report["rmse_db"] < _CLEAR_LEAD * report["constant_rmse_db"]
    )


def lost_to_constant(candidate: Json, current: Json) -> str | None:
    """How a constant guess would replace `current` as well as `candidate` does, on the same rows.

    Classes cannot be won on rows of one class, and need not be where the margins are good, as from
    telemetry alone. There the candidate must only keep up with the current model.
    """
    accuracy, constant = candidate["accuracy"], candidate["constant_accuracy"]
    keeps_up = candidate["accuracy_interval"][1] >= current["accuracy_interval"][0]
    is_excused = keeps_up and (constant == 1 or margins_beat_constant(candidate))
    if accuracy <= constant and not is_excused:
        return f"Its accuracy is {accuracy:.1%}, and that of a constant guess is {constant:.1%}."
    if margin_shortfall(current) or _is_merely_cautious(candidate):
        return None
    return margin_shortfall(candidate)


def _is_merely_cautious(report: Json) -> bool:
    """Whether the margins beat a constant once an offset to the safe side is taken out.

    That is how a sound model scores on the data of one whose labels were too optimistic.
    """
    if not (levels := report.get("error_per_level")):
        return False
    counts = [level["count"] for level in levels]
    bias_db = float(np.average([level["bias_db"] for level in levels], weights=counts))
    scatter_db = max(report["rmse_db"] ** 2 - min(bias_db, 0) ** 2, 0) ** 0.5
    return margins_beat_constant(report | {"rmse_db": scatter_db})
