"""What a lab asks of a model: where the LiDAR is susceptible, and which fields are safe."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import isnan

import numpy as np

from ml.errors import InputError
from ml.family import Json
from ml.lidar.coverage import FIELD_STEPS, Coverage
from ml.lidar.effects import ANGLE, DISTANCE, EFFECTS, INPUTS
from ml.lidar.model import LidarModel
from ml.records.types import Answers, Floats, Ints

_FREQUENCY_STEPS = 60
_ANGLE_STEP_DEG = 10
_DISTANCE_STEPS = 3
_TRIALS_AT_ONCE = 8000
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
        places = product(self.frequencies_ghz.tolist(), self.fields_v_per_m.tolist())
        effects, errors = self.effects.ravel().tolist(), self.error_m.round(5).ravel().tolist()
        return [
            {
                "frequency_ghz": frequency,
                "field_v_per_m": field,
                "effect": None if effect == UNTESTED else EFFECTS[effect],
                "error_m": None if isnan(error) else error,
            }
            for (frequency, field), effect, error in zip(places, effects, errors, strict=True)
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


def _sweep(model: LidarModel, partial: Floats) -> Iterator[tuple[Ints, Floats, Answers]]:
    """Try each record at every tested distance and angle that it leaves NaN.

    Yields some rows of `partial`, their (rows, trials, 4) inputs, and the answers to those.
    """
    distances, angles = _levels(model.coverage.distance_m, _DISTANCE_STEPS), _angles(model.coverage)
    is_open = np.isnan(partial[:, [DISTANCE, ANGLE]])
    for pattern in np.unique(is_open, axis=0):
        rows = np.flatnonzero((is_open == pattern).all(1))
        axes = distances if pattern[0] else [0], angles if pattern[1] else [0]
        choices = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        for some in np.array_split(rows, len(rows) * len(choices) // _TRIALS_AT_ONCE + 1):
            trials = np.repeat(partial[some, None], len(choices), axis=1)
            trials[..., np.flatnonzero(pattern)] = choices[:, pattern]
            yield some, trials, model.predict(trials.reshape(-1, len(INPUTS)))


def susceptibility(model: LidarModel, distance_m: float | None = None) -> SusceptibilityMap:
    """Without `distance_m`, the worst of the nearest, the middle and the farthest tested."""
    coverage = model.coverage
    distances = _levels(coverage.distance_m, _DISTANCE_STEPS)
    if distance_m is not None:
        distances = np.array([distance_m])
        if not coverage.tests_distance(distances).all():
            raise InputError(
                "The model was tested from {:g} to {:g} m. Give a distance_m in that range, or "
                "leave it out.".format(*coverage.distance_m),
                code="outside_tested_range",
            )
    # Trees would call a field safe up to halfway to the next tested one, on no evidence.
    frequencies, fields = np.array(coverage.frequencies_ghz), np.array(coverage.fields_v_per_m)
    if model.is_smooth:
        frequencies, fields = _frequencies(coverage), _levels(coverage.field_v_per_m, FIELD_STEPS)
    cells = np.array([*product([distance_m], [None], frequencies, fields)], float)

    effects, error_m = np.empty(len(cells), int), np.empty(len(cells))
    reach = np.empty((len(cells), len(EFFECTS)))
    for rows, _, answers in _sweep(model, cells):
        assert answers.error_m is not None
        untested = answers.outside.reshape(len(rows), -1).any(1)
        effects[rows] = np.where(untested, UNTESTED, answers.labels.reshape(len(rows), -1).max(1))
        error_m[rows] = answers.error_m[:, 0].reshape(len(rows), -1).max(1)
        or_worse = np.triu(np.ones((len(EFFECTS), len(EFFECTS)))) @ answers.probabilities.T
        reach[rows] = or_worse.reshape(len(EFFECTS), len(rows), -1).max(2).T
    shape = len(frequencies), len(fields)
    return SusceptibilityMap(
        frequencies,
        fields,
        distances,
        effects.reshape(shape),
        reach.reshape(*shape, -1),
        error_m.reshape(shape),
    )


def worst_case_inputs(model: LidarModel, partial: Floats) -> Floats:
    """Records whose NaN distance or angle is replaced by the tested one with the worst effect."""
    inputs = np.empty_like(partial)
    for rows, trials, answers in _sweep(model, partial):
        tiebreak = answers.probabilities @ np.arange(len(EFFECTS))
        if model.is_smooth and answers.error_m is not None:
            tiebreak = np.nan_to_num(answers.error_m[:, 0])
        harm = answers.labels + tiebreak / (1 + tiebreak)
        inputs[rows] = trials[np.arange(len(rows)), harm.reshape(len(rows), -1).argmax(1)]
    return inputs
