"""A LiDAR model as it is served."""

import json
from collections.abc import Mapping

import numpy as np

from ml.family import MODEL_FILE, Files
from ml.lidar.coverage import Coverage
from ml.lidar.effects import ANGLE, EFFECTS, FIELD, FREQUENCY, INPUTS, features_of
from ml.lidar.smooth.runtime import Smooth, load_smooth
from ml.records.stack.runtime import Stack
from ml.records.types import Answers, Floats


class LidarModel:
    columns = INPUTS

    def __init__(self, model: Files) -> None:
        about = json.loads(model[MODEL_FILE].read_bytes())
        self.edges_m: tuple[float, ...] = tuple(about["edges_m"])
        self.coverage = Coverage(**about["coverage"])
        self.is_smooth = about["architecture"] == "smooth"
        self._learner = load_smooth(model) if self.is_smooth else Stack(model)

    def _estimate(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The learner's probabilities and errors, with no regard to the tested range."""
        if isinstance(self._learner, Smooth):
            return self._learner.estimate(features_of(inputs))
        return self._learner.predict_proba(features_of(inputs)), np.full((len(inputs), 3), np.nan)

    def predict(self, inputs: Floats) -> Answers:
        """Outside the tested range all classes are equally likely, and the effect is a precaution.

        It is the class at the nearest tested point or, at an untested frequency or angle, the
        worst that the campaign saw at that field. It is never `negligible`.
        """
        outside = self.coverage.outside(inputs)
        untested = np.any(outside, axis=1)
        if not untested.any():
            probabilities, error_m = self._estimate(inputs)
            labels = probabilities.argmax(1)
        else:
            nearest = np.where(untested[:, None], self.coverage.nearest(inputs), inputs)
            probabilities, error_m = self._estimate(nearest)
            worst = self.coverage.worst_effect(inputs[:, FIELD])
            floor = np.where(outside[:, FREQUENCY] | outside[:, ANGLE], worst, 0).clip(1)
            labels = np.maximum(probabilities.argmax(1), floor * untested)
            probabilities[untested], error_m[untested] = 1 / len(EFFECTS), np.nan
        return Answers("effect", EFFECTS, INPUTS, labels, probabilities, outside, error_m)

    def headline(self, counts: Mapping[str, int]) -> str:
        """The worst effect."""
        return next((name for name in reversed(EFFECTS) if counts.get(name)), "")
