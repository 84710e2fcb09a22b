"""The scores that LiDAR and table models share."""

import numpy as np

from ml.family import Json
from ml.metrics import classification_report, wilson_interval
from ml.records.examples import LabelledRows
from ml.records.types import Ints


def score_classes(predicted: Ints, examples: LabelledRows) -> Json:
    names = np.array([*examples.classes, "unknown"])
    truth = names[examples.labels]
    return classification_report(truth, names[predicted], [*examples.classes], examples.exposure)


def beats_constant(metrics: Json) -> bool:
    """By more than luck. Kappa speaks where one class is so common that accuracy cannot."""
    lead = metrics["accuracy"] - metrics["constant_accuracy"]
    at_least, _ = wilson_interval(metrics["accuracy"], metrics["row_count"], confidence=0.998)
    is_clear = at_least > metrics["constant_accuracy"]
    return bool(is_clear or (lead > 0 and (metrics["kappa"] or 0) > 0.5))
