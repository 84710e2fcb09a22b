"""What a lab asks of a model: where the LiDAR is susceptible, and which fields are safe."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from math import isnan

import numpy as np

from ml.errors import InputError
from ml.family import Json
from ml.records.lidar.coverage import FIELD_STEPS, Coverage, Spans, in_words
from ml.records.lidar.effects import ANGLE, DISTANCE, EFFECTS, HARM, INPUTS, VERDICTS
from ml.records.lidar.model import LidarModel
from ml.records.types import UNKNOWN, Answers, Floats, Ints

_FREQUENCY_STEPS = 60
_ANGLE_STEP_DEG = 10
_DISTANCE_STEPS = 3
_TRIALS_AT_ONCE = 8000
_ROUNDING = 1e-6
_GAP_INSET = 0.004  # of the axis


@dataclass(frozen=True)
class SusceptibilityGrid:
    """Cells are (frequency, field), each the worst case over angle and over `distances_m`."""

    frequencies_ghz: Floats
    fields_v_per_m: Floats
    distances_m: Floats
    angle_arcs_deg: Spans
    effects: Ints  # index into VERDICTS
    exceedance: Floats  # (..., 4): the highest P(each class or a worse one); NaN if untested
    error_m: Floats  # the highest median; NaN where there is none
    failed: Ints  # the worst class measured up to this field, at the frequency or next to it

    def cells(self) -> list[Json]:
        places = product(self.frequencies_ghz.tolist(), self.fields_v_per_m.tolist())
        effects, errors = self.effects.ravel().tolist(), self.error_m.round(5).ravel().tolist()
        return [
            {
                "frequency_ghz": frequency,
                "field_v_per_m": field,
                "effect": VERDICTS[effect],
                "error_m": None if isnan(error) else error,
            }
            for (frequency, field), effect, error in zip(places, effects, errors, strict=True)
        ]

    def safe_fields(self, below: str, confidence: float) -> list[Json]:
        """Per frequency, the highest field up to which the effect stays under the class `below`."""
        limit = EFFECTS.index(below)
        is_tested = ~np.isnan(self.exceedance[..., limit])
        is_safe = (self.exceedance[..., limit] <= 1 - confidence) & (self.effects < limit)
        is_safe &= self.failed < limit
        points = []
        for frequency, tested, safe in zip(self.frequencies_ghz, is_tested, is_safe, strict=True):
            first = tested.argmax()
            end = first + safe[first:].cumprod().sum()
            points.append(
                {
                    "frequency_ghz": float(frequency),
                    "field_v_per_m": float(self.fields_v_per_m[end - 1]) if end > first else None,
                    "limited_by": "effect" if tested[end : end + 1].any() else "tested_range",
                }
            )
        return points


def _levels(spans: Spans, count: int) -> Floats:
    steps = [np.linspace(low, high, max(count // len(spans), 2)) for low, high in spans]
    return np.unique(np.round(steps, 9))


def _with_gaps(axis: Floats, spans: Spans) -> Floats:
    """Points just inside both ends of each gap, so that no cell or line is drawn across it."""
    for (_, start), (end, _) in pairwise(spans):
        inset = min(_GAP_INSET * float(np.ptp(axis)), (end - start) / 4)
        gap = np.linspace(start + inset, end - inset, 3).round(9)
        axis = np.r_[axis[axis < gap[0]], gap, axis[axis > gap[-1]]]
    return axis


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
    coverage = model.coverage
    distances, angles = _levels(coverage.distances_m, _DISTANCE_STEPS), _angles(coverage)
    is_open = np.isnan(partial[:, [DISTANCE, ANGLE]])
    for pattern in np.unique(is_open, axis=0):
        rows = np.flatnonzero((is_open == pattern).all(1))
        axes = distances if pattern[0] else [0], angles if pattern[1] else [0]
        choices = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        for some in np.array_split(rows, len(rows) * len(choices) // _TRIALS_AT_ONCE + 1):
            trials = np.repeat(partial[some, None], len(choices), axis=1)
            trials[..., np.flatnonzero(pattern)] = choices[:, pattern]
            yield some, trials, model.predict(trials.reshape(-1, len(INPUTS)))


def susceptibility(model: LidarModel, distance_m: float | None = None) -> SusceptibilityGrid:
    """Without `distance_m`, the worst of the nearest, the middle and the farthest tested."""
    coverage = model.coverage
    distances = _levels(coverage.distances_m, _DISTANCE_STEPS)
    if distance_m is not None:
        distances = np.array([distance_m])
        if not coverage.tests_distance(distances).all():
            raise InputError(
                f"The model was tested from {in_words(coverage.distances_m, 'm')}. Give a "
                "distance_m in that range, or leave it out.",
                code="outside_tested_range",
            )
    # Trees would call a field safe up to halfway to the next tested one, on no evidence.
    frequencies: Floats = np.array(coverage.frequencies_ghz)
    fields: Floats = np.array(coverage.fields_v_per_m)
    if model.is_smooth:
        frequencies = _frequencies(coverage)
        fields = _levels(coverage.field_spans_v_per_m, FIELD_STEPS)
    frequencies = _with_gaps(frequencies, coverage.frequency_bands_ghz)
    fields = _with_gaps(fields, coverage.field_spans_v_per_m)
    cells = np.array([*product([distance_m], [None], frequencies, fields)], float)

    effects, error_m = np.empty(len(cells), int), np.empty(len(cells))
    exceedance = np.empty((len(cells), len(EFFECTS)))
    for rows, _, answers in _sweep(model, cells):
        assert answers.error_m is not None
        labels = answers.labels.reshape(len(rows), -1)
        effects[rows] = labels[np.arange(len(rows)), HARM[labels].argmax(1)]
        error_m[rows] = answers.error_m[:, 0].reshape(len(rows), -1).max(1)
        or_worse = np.triu(np.ones((len(EFFECTS), len(EFFECTS)))) @ answers.probabilities.T
        exceedance[rows] = or_worse.reshape(len(EFFECTS), len(rows), -1).max(2).T
    shape = len(frequencies), len(fields)
    worst = effects.reshape(shape)
    # A learner may smooth a failure away. The map must still show what was measured.
    failed_at = model.failed_v_per_m[np.array(coverage.brackets(frequencies)), None]
    failed = (fields[:, None] * (1 + _ROUNDING) >= failed_at).sum(-1)
    if distance_m is None:
        worst = np.where(worst == UNKNOWN, UNKNOWN, np.maximum(worst, failed.min(0)))
    return SusceptibilityGrid(
        frequencies,
        fields,
        distances,
        coverage.angle_arcs_deg,
        worst,
        exceedance.reshape(*shape, -1),
        error_m.reshape(shape),
        failed.max(0),
    )


def worst_case_inputs(model: LidarModel, partial: Floats) -> Floats:
    """Records whose NaN distance or angle is replaced by the tested one with the worst effect."""
    inputs = np.empty_like(partial)
    for rows, trials, answers in _sweep(model, partial):
        tiebreak: Floats = answers.probabilities @ np.arange(len(EFFECTS))
        if model.is_smooth and answers.error_m is not None:
            tiebreak = answers.error_m[:, 0]
        harm = HARM[answers.labels] + np.nan_to_num(tiebreak / (1 + tiebreak))
        inputs[rows] = trials[np.arange(len(rows)), harm.reshape(len(rows), -1).argmax(1)]
    return inputs
