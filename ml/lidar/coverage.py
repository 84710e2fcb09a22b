"""Where a campaign tested, so that a model never vouches for anywhere else."""

from dataclasses import dataclass

import numpy as np

from ml.lidar.effects import ANGLE, DISTANCE, EFFECTS, FIELD, FREQUENCY
from ml.records.types import Floats, Ints, Mask

FIELD_STEPS = 36
_ROUNDING = 1e-6
_LISTED_FREQUENCIES = 400
_ANGLE_GAP_DEG = 45.0
_SPOT_FREQUENCIES = 6
_SPOT_GAP_RATIO = 1.5


def _within(values: Floats, spans: list[list[float]], slack: float = 0.0) -> Mask:
    low, high = np.array(spans).T[..., None]
    return (
        (values >= low * (1 - _ROUNDING) - slack) & (values <= high * (1 + _ROUNDING) + slack)
    ).any(0)


def _spans(values: Floats, is_gap: Mask) -> list[list[float]]:
    return [[float(run[0]), float(run[-1])] for run in np.split(values, np.flatnonzero(is_gap) + 1)]


@dataclass(frozen=True)
class Coverage:
    """Plain lists, stored with a model as JSON."""

    distance_m: list[float]  # lowest and highest
    angle_arcs_deg: list[list[float]]  # an arc through 0 ends past 360
    frequency_bands_ghz: list[list[float]]
    field_v_per_m: list[float]
    fields_v_per_m: list[float]  # the tested levels, or a selection where they are many
    frequencies_ghz: list[float]
    top_field_v_per_m: list[float]  # at each of `frequencies_ghz`: amplifiers fade at band edges
    clear_up_to_v_per_m: list[float | None]  # for slight, moderate, severe; None if never seen

    def ceiling_v_per_m(self, frequency_ghz: Floats) -> Floats:
        return np.interp(frequency_ghz, self.frequencies_ghz, self.top_field_v_per_m)

    def tests_distance(self, distance_m: Floats) -> Mask:
        # Distances and angles are met, not set, so their extremes fall a little short.
        slack_m = 0.01 * (self.distance_m[1] - self.distance_m[0])
        return _within(distance_m, [self.distance_m], slack_m)

    def tests_angle(self, angle_deg: Floats) -> Mask:
        arcs = [
            [start + turn, end + turn]
            for start, end in self.angle_arcs_deg
            for turn in (-360, 0, 360)
        ]
        return _within(angle_deg % 360, arcs, slack=1)

    def tests_frequency(self, frequency_ghz: Floats) -> Mask:
        return _within(frequency_ghz, self.frequency_bands_ghz)

    def outside(self, inputs: Floats) -> Mask:
        """(n, 4): which inputs of each record lie outside what was tested."""
        distance, angle, frequency, field = inputs.T
        tested = [
            self.tests_distance(distance),
            self.tests_angle(angle),
            self.tests_frequency(frequency),
            _within(field, [self.field_v_per_m])
            & (field <= self.ceiling_v_per_m(frequency) * (1 + _ROUNDING)),
        ]
        return ~np.array(tested).T

    def nearest(self, inputs: Floats) -> Floats:
        """Each record pulled back to the tested distances and fields."""
        pulled = inputs.copy()
        pulled[:, DISTANCE] = inputs[:, DISTANCE].clip(self.distance_m[0], self.distance_m[1])
        pulled[:, FREQUENCY] = inputs[:, FREQUENCY].clip(
            self.frequencies_ghz[0], self.frequencies_ghz[-1]
        )
        pulled[:, FIELD] = inputs[:, FIELD].clip(
            self.field_v_per_m[0], self.ceiling_v_per_m(inputs[:, FREQUENCY])
        )
        return pulled

    def worst_effect(self, field_v_per_m: Floats) -> Ints:
        """The worst class that each field may cause at any tested frequency and angle."""
        limits = [np.inf if limit is None else limit for limit in self.clear_up_to_v_per_m]
        return (field_v_per_m[:, None] > limits).sum(1)


def _angle_arcs(angle_deg: Floats) -> list[list[float]]:
    angles = np.unique(angle_deg % 360)
    steps = np.diff(angles, append=angles[0] + 360)
    # A turntable's regular steps are no gaps, up to a quarter turn.
    is_gap = steps > np.clip(4 * np.median(steps), _ANGLE_GAP_DEG, 91)
    if not is_gap.any():
        return [[0.0, 360.0]]
    first = int(is_gap.argmax()) + 1
    return _spans(np.r_[angles[first:], angles[:first] + 360], np.roll(is_gap, -first)[:-1])


def _frequency_bands(frequencies: Floats) -> list[list[float]]:
    """Split where a step is far wider than the usual one, on a linear and on a log scale.

    Spot frequencies have no usual step, so among a few any wide step splits too.
    """
    if len(frequencies) == 1:
        return [[float(frequencies[0])] * 2]
    is_gap = np.ones(len(frequencies) - 1, bool)
    for steps in (np.diff(frequencies), np.diff(np.log(frequencies))):
        is_gap &= (steps > 5 * np.median(steps)) & (steps > 0.1 * steps.sum())
    if len(frequencies) <= _SPOT_FREQUENCIES:
        is_gap |= frequencies[1:] > _SPOT_GAP_RATIO * frequencies[:-1]
    return _spans(frequencies, is_gap)


def _clear_up_to(field: Floats, labels: Ints, exposure: Ints) -> list[float | None]:
    """For each class, the highest tested field below the first exposure that really caused it."""
    sizes = np.bincount(exposure)
    enough = np.maximum(0.05 * sizes, np.minimum(3, sizes / 2))  # more than stray glitches
    limits: list[float | None] = []
    for effect in range(1, len(EFFECTS)):
        caused = (np.bincount(exposure, labels >= effect) >= enough)[exposure]
        below = field[field < field[caused].min(initial=np.inf)]
        limits.append(float(below.max(initial=0)) if caused.any() else None)
    return limits


def _selection(values: Floats, most: int) -> Floats:
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def measure_coverage(inputs: Floats, labels: Ints, exposure: Ints) -> Coverage:
    field = inputs[:, FIELD]
    frequencies, index = np.unique(inputs[:, FREQUENCY], return_inverse=True)
    bands = _frequency_bands(frequencies)
    top = np.zeros(len(frequencies))
    np.maximum.at(top, index, field)
    if len(frequencies) > _LISTED_FREQUENCIES or exposure.max() + 1 < 2 * len(frequencies):
        # Scattered settings, not a grid: no frequency was taken to its own highest field.
        frequencies = _selection(frequencies, _LISTED_FREQUENCIES)
        top = np.full(len(frequencies), field.max())
    # One frequency's missing exposure is no fading amplifier: its two neighbours vouch for it.
    top[1:-1] = np.maximum(top[1:-1], np.minimum(top[:-2], top[2:]))
    return Coverage(
        distance_m=[float(inputs[:, DISTANCE].min()), float(inputs[:, DISTANCE].max())],
        angle_arcs_deg=_angle_arcs(inputs[:, ANGLE]),
        frequency_bands_ghz=bands,
        field_v_per_m=[float(field.min()), float(field.max())],
        fields_v_per_m=_selection(np.unique(field), FIELD_STEPS).tolist(),
        frequencies_ghz=frequencies.tolist(),
        top_field_v_per_m=top.tolist(),
        clear_up_to_v_per_m=_clear_up_to(field, labels, exposure),
    )
