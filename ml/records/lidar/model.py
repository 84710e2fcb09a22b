"""A LiDAR model as it is served."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from ml.card import Card, read_card
from ml.family import Files
from ml.records.lidar.coverage import Coverage
from ml.records.lidar.effects import (
    EFFECTS,
    FIELD,
    FREQUENCY,
    HARM,
    INPUTS,
    SEVERE,
    VERDICTS,
    features_of,
)
from ml.records.smooth.runtime import Smooth, load_smooth
from ml.records.stack.runtime import Stack
from ml.records.types import UNKNOWN, Answers, Floats, Ints

_PLACES_AT_ONCE = 20_000


class LidarCard(Card):
    architecture: Literal["smooth", "stacking"]
    edges_m: tuple[float, float, float]
    coverage: Coverage
    # For each of its frequencies, the weakest field that was measured to be slight or worse,
    # moderate or worse, and severe. Earlier models lack it.
    failed_v_per_m: list[list[float | None]] | None = None


class LidarModel:
    columns = INPUTS

    def __init__(self, model: Files) -> None:
        card = read_card(model, LidarCard)
        self.edges_m, self.coverage = card.edges_m, card.coverage.without_strays()
        unfailed = [[None] * SEVERE] * len(self.coverage.frequencies_ghz)
        failed = np.array(card.failed_v_per_m or unfailed, float)
        self.failed_v_per_m = np.nan_to_num(failed, nan=np.inf)
        self._levels = np.array(self.coverage.fields_v_per_m)
        self.is_smooth = card.architecture == "smooth"
        self._learner = load_smooth(model) if self.is_smooth else Stack(model)

    def _estimate(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The learner's probabilities and errors, with no regard to the tested range."""
        if isinstance(self._learner, Smooth):
            return self._learner.estimate(features_of(inputs))
        return self._learner.predict_proba(features_of(inputs)), np.full((len(inputs), 3), np.nan)

    def _worst_up_to(self, inputs: Floats, counts: Ints) -> Ints:
        """(n, levels + 1): the worst class at the 0, 1, 2... weakest tested fields, to `counts`.

        Records of one place, which is a distance, an angle and a frequency, share the work.
        """
        keys = np.ascontiguousarray(inputs[:, :FIELD]).view(f"V{FIELD * inputs.itemsize}").ravel()
        _, first, place = np.unique(keys, return_index=True, return_inverse=True)
        needed = np.zeros(len(first), int)
        np.maximum.at(needed, place, counts)
        worst = np.zeros((len(first), len(self._levels) + 1), np.int8)
        for start in range(0, len(first), _PLACES_AT_ONCE):
            some = slice(start, start + _PLACES_AT_ONCE)
            rows, steps = np.nonzero(np.arange(len(self._levels)) < needed[some, None])
            trials = inputs[first[some][rows]].astype(float)
            limits = self.coverage.field_limits(trials[:, FREQUENCY])
            trials[:, FIELD] = self._levels[steps].clip(*limits)
            worst[some][rows, steps + 1] = self._estimate(trials)[0].argmax(1)
        return np.maximum.accumulate(worst, axis=1)[place]

    def predict(self, inputs: Floats) -> Answers:
        """No effect is milder than a weaker field's, which a learner does not promise by itself.

        Outside the tested range it is unknown, or severe where a weaker field already was.
        """
        outside = self.coverage.outside(inputs)
        is_placed, is_tested = ~outside[:, :FIELD].any(1), ~outside.any(1)
        bottom, top = self.coverage.field_limits(inputs[:, FREQUENCY])
        field = np.minimum(inputs[:, FIELD], top).clip(self._levels[0], self._levels[-1])
        probabilities, error_m = self._estimate(np.column_stack([inputs[:, :FIELD], field]))
        likeliest = probabilities.argmax(1)

        weaker = self._levels.searchsorted(field)  # how many tested levels are
        is_level = self._levels[weaker] == field
        halfway = (self._levels[np.maximum(weaker - 1, 0)] + self._levels[weaker]) / 2
        # Between two levels, whether the stronger one can change the answer.
        needs_over = (likeliest > 0 if self.is_smooth else field >= halfway) | ~is_tested
        counts = np.where(is_level, weaker * (likeliest < SEVERE), weaker + needs_over) * is_placed
        worst, rows = self._worst_up_to(inputs, counts), np.arange(len(inputs))
        under = worst[rows, weaker]
        over = np.where(is_level, np.maximum(under, likeliest), worst[rows, weaker + 1])
        if self.is_smooth:
            labels = likeliest.clip(under, over)
        else:  # the stack's votes waver between two levels, so the nearer one answers
            labels = np.where(field >= halfway, over, under)

        was_severe = np.where(inputs[:, FIELD] > top, over, under) == SEVERE
        was_severe &= is_placed & (inputs[:, FIELD] > bottom)
        labels = np.where(is_tested, labels, np.where(was_severe, SEVERE, UNKNOWN))
        probabilities[~is_tested] = error_m[~is_tested] = np.nan
        return Answers("effect", EFFECTS, INPUTS, labels, probabilities, outside, error_m)

    def headline(self, counts: Mapping[str, int]) -> str:
        """The worst effect."""
        found = (name for name in VERDICTS if counts.get(name))
        return max(found, key=lambda name: HARM[VERDICTS.index(name)], default="")
