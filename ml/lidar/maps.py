"""What a lab asks of a model: where the LiDAR is susceptible, and which fields are safe."""

from dataclasses import dataclass

import numpy as np

from ml.errors import InputError
from ml.family import Json
from ml.lidar.coverage import FIELD_STEPS, Coverage
from ml.lidar.effects import DISTANCE, EFFECTS
from ml.lidar.model import LidarModel
from ml.records.types import Floats, Ints

_FREQUENCY_STEPS = 60
_ANGLE_STEP_DEG = 10
_DISTANCE_STEPS = 3
UNTESTED = -1


@dataclass(frozen=True)
class SusceptibilityMap:
    """Cells are (frequency, field), each the worst case over angle and over `distances_m`."""

    frequencies_ghz: Floats
    fields_v_per_m: Floats
    distances_m: Floats
    effects: Ints  # or UNTESTED
    reach: Floats  # (..., 4): the highest probability of each class or a worse one
    error_m: Floats  # the highest median; NaN where there is none

    def cells(self) -> list[Json]:
        return [
            {
                "frequency_ghz": float(self.frequencies_ghz[i]),
                "field_v_per_m": float(self.fields_v_per_m[j]),
                "effect": None if effect == UNTESTED else EFFECTS[effect],
                "error_m": None
                if np.isnan(self.error_m[i, j])
                else round(float(self.error_m[i, j]), 5),
            }
            for (i, j), effect in np.ndenumerate(self.effects)
        ]

    def safe_fields(self, below: str, confidence: float) -> list[Json]:
        """Per frequency, the highest field up to which the effect stays under the class `below`."""
        is_tested = self.effects != UNTESTED
        is_safe = is_tested & (self.reach[..., EFFECTS.index(below)] <= 1 - confidence)
        safe_counts = is_safe.cumprod(1).sum(1).tolist()
        return [
            {
                "frequency_ghz": float(frequency),
                "field_v_per_m": float(self.fields_v_per_m[safe - 1]) if safe else None,
                "limited_by": "effect" if safe < tested else "tested_range",
            }
            for frequency, safe, tested in zip(
                self.frequencies_ghz, safe_counts, is_tested.sum(1), strict=True
            )
        ]


def _levels(span: list[float], count: int) -> Floats:
    return np.unique(np.linspace(span[0], span[1], count).round(9))


def _frequencies(coverage: Coverage) -> Floats:
    """Every tested frequency, so that no resonance is stepped over, and points between them."""
    tested = np.array(coverage.frequencies_ghz)
    between = max(_FREQUENCY_STEPS // len(tested), 1)
    places = np.arange((len(tested) - 1) * between + 1) / between
    return np.interp(places, np.arange(len(tested)), tested).round(9)


def _angles(coverage: Coverage) -> Floats:
    arcs = [
        np.linspace(start, end, int(np.ceil((end - start) / _ANGLE_STEP_DEG)) + 1)
        for start, end in coverage.angle_arcs_deg
    ]
    return np.unique(np.concatenate(arcs) % 360)


def susceptibility(model: LidarModel, distance_m: float | None = None) -> SusceptibilityMap:
    """Without `distance_m`, the worst of the nearest, the middle and the farthest tested."""
    coverage = model.coverage
    distances = _levels(coverage.distance_m, _DISTANCE_STEPS)
    if distance_m is not None:
        distances = np.array([distance_m])
        if coverage.outside(np.full((1, 4), distance_m))[0, DISTANCE]:
            raise InputError(
                "The model was tested from {:g} to {:g} m. Give a distance_m in that range, or "
                "leave it out.".format(*coverage.distance_m),
                code="outside_tested_range",
            )
    # Trees would call a field safe up to halfway to the next tested one, on no evidence.
    frequencies, fields = np.array(coverage.frequencies_ghz), np.array(coverage.fields_v_per_m)
    if model.is_smooth:
        frequencies, fields = _frequencies(coverage), _levels(coverage.field_v_per_m, FIELD_STEPS)
    angles = _angles(coverage)
    shape = (len(frequencies), len(fields))
    effects, reach = np.empty(shape, int), np.empty((*shape, len(EFFECTS)))
    error_m = np.full(shape, np.nan)
    for row, frequency in enumerate(frequencies):
        field, distance, angle = np.meshgrid(fields, distances, angles, indexing="ij")
        inputs = np.stack([distance, angle, np.full_like(field, frequency), field], axis=-1)
        answers = model.predict(inputs.reshape(-1, 4))
        untested = answers.outside.reshape(len(fields), -1).any(1)
        effects[row] = np.where(untested, UNTESTED, answers.labels.reshape(len(fields), -1).max(1))
        or_worse = answers.probabilities[:, ::-1].cumsum(1)[:, ::-1]
        reach[row] = or_worse.reshape(len(fields), -1, len(EFFECTS)).max(1)
        assert answers.error_m is not None
        error_m[row] = answers.error_m[:, 0].reshape(len(fields), -1).max(1)
    return SusceptibilityMap(frequencies, fields, distances, effects, reach, error_m)


def worst_case_inputs(model: LidarModel, partial: Floats) -> Floats:
    """Records whose NaN distance or angle is replaced by the tested one with the worst effect."""
    inputs = partial.copy()
    distances = _levels(model.coverage.distance_m, _DISTANCE_STEPS)
    unknown = np.isnan(partial[:, :2])
    for pattern in ([True, True], [True, False], [False, True]):
        rows = np.flatnonzero((unknown == pattern).all(1))
        axes = distances if pattern[0] else [0], _angles(model.coverage) if pattern[1] else [0]
        choices = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        for start in range(0, len(rows), 500):
            some = rows[start : start + 500]
            trials = np.repeat(partial[some, None], len(choices), axis=1)
            trials[..., :2] = np.where(pattern, choices, trials[..., :2])
            answers = model.predict(trials.reshape(-1, 4))
            tiebreak = answers.probabilities @ np.arange(len(EFFECTS))
            if model.is_smooth and answers.error_m is not None:
                tiebreak = np.nan_to_num(answers.error_m[:, 0])
            harm = answers.labels + tiebreak / (1 + tiebreak)
            inputs[some] = trials[np.arange(len(some)), harm.reshape(len(some), -1).argmax(1)]
    return inputs
