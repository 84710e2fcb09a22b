"""Scores a served LiDAR model."""

import numpy as np

from ml.family import Json
from ml.metrics import share
from ml.records.evaluation import score_classes
from ml.records.examples import LabelledRows
from ml.records.lidar.campaign import LidarCampaign
from ml.records.lidar.effects import MODERATE, SEVERE
from ml.records.lidar.model import LidarModel
from ml.records.types import Answers


def evaluate(model: LidarModel, campaign: LidarCampaign) -> Json:
    return score(model.predict(campaign.inputs), campaign.examples(model.edges_m))


def score(answers: Answers, examples: LabelledRows) -> Json:
    assert answers.error_m is not None and examples.error_m is not None
    severe, flagged = examples.labels == SEVERE, answers.labels >= MODERATE
    metrics = score_classes(answers.labels, examples) | {
        "critical_count": int(severe.sum()),
        "critical_missed": int((severe & ~flagged).sum()),
        "outside_tested_range": int(answers.outside.any(1).sum()),
    }
    if (known := ~np.isnan(answers.error_m[:, 0])).any():
        actual, (middle, low, high) = examples.error_m[known], answers.error_m[known].T
        metrics |= {
            "median_miss_m": float(np.median(np.abs(actual - middle))),
            "interval_coverage": share((low <= actual) & (actual <= high)),
        }
    return metrics
