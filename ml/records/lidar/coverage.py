"""Where a campaign tested, so that a model never vouches for anywhere else."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ml.records.types import Floats, Ints, Mask

FIELD_STEPS = 36
LISTED_FREQUENCIES = 400
FIELD_TOLERANCE = 0.1  # relative, of a measured field around its setting
_ROUNDING = 1e-6
_UNUSUAL_STEP_RATIO = 1.1
_FREQUENCY_GAP_RATIO = 1.5
_LEVEL_GAP_RATIO = 5
_UNUSUAL_STEP_SHARE, _UNUSUAL_STEP_MEDIANS = 0.1, 5
_DISTANCE_SLACK = 0.01  # of the span of distances

Spans = list[list[float]]  # each its lowest and its highest value


def _within(values: Floats, spans: Spans, slack: float = 0.0) -> Mask:
    low, high = np.array(spans).T[..., None]
    return (
        (values >= low * (1 - _ROUNDING) - slack) & (values <= high * (1 + _ROUNDING) + slack)
    ).any(0)


def _on_arcs(angle_deg: Floats, arcs: Spans) -> Mask:
    turned = [[start + turn, end + turn] for start, end in arcs for turn in (-360, 0, 360)]
    return _within(angle_deg % 360, turned, slack=1)


def in_words(spans: Spans, unit: str) -> str:
    parts = (f"{low:g} to {high:g}" if low < high else f"{low:g}" for low, high in spans)
    return f"{' and '.join(parts)} {unit}"


def split_at(values: Floats, is_gap: Mask) -> Spans:
    return [[float(run[0]), float(run[-1])] for run in np.split(values, np.flatnonzero(is_gap) + 1)]


def level_spans(levels: Floats) -> Spans:
    """Rising fields or distances. Their effect has no resonances, so only a leap is a gap."""
    is_leap = (levels[1:] > _LEVEL_GAP_RATIO * levels[:-1]) & (levels[:-1] > 0)
    return split_at(levels, is_leap & (np.diff(levels) > np.ptp(levels) / 4))


def frequency_bands(frequencies: Floats) -> Spans:
    """Split at a wide step, and at one far wider than usual on both a linear and a log scale."""
    ratios = frequencies[1:] / frequencies[:-1]
    is_unusual = np.ones(len(ratios), bool)
    for steps in (np.diff(frequencies), np.log(ratios)) if len(ratios) else ():
        matters = (steps > _UNUSUAL_STEP_SHARE * steps.sum()) | (ratios > _UNUSUAL_STEP_RATIO)
        is_unusual &= matters & (steps > _UNUSUAL_STEP_MEDIANS * np.median(steps))
    return split_at(frequencies, is_unusual | (ratios > _FREQUENCY_GAP_RATIO))


@dataclass(frozen=True)
class Coverage:
    """Plain lists, stored with a model as JSON. Earlier models lack those with a default."""

    distance_m: list[float]  # lowest and highest
    angle_arcs_deg: Spans  # an arc through 0 ends past 360
    frequency_bands_ghz: Spans
    fields_v_per_m: list[float]  # the tested levels, or a selection where they are many
    frequencies_ghz: list[float]
    top_field_v_per_m: list[float]  # at each of `frequencies_ghz`: amplifiers fade at band edges
    bottom_field_v_per_m: list[float] | None = None
    distance_spans_m: Spans | None = None
    band_distances_m: Spans | None = None  # one for each band, as each may have had its own setup
    band_arcs_deg: list[Spans] | None = None

    def without_strays(self) -> "Coverage":
        """Earlier models were measured with them. They show lone settings, if no row counts."""
        if self.bottom_field_v_per_m:
            return self
        frequencies, top = np.array(self.frequencies_ghz), np.array(self.top_field_v_per_m)
        levels, bands = np.array(self.fields_v_per_m), self.frequency_bands_ghz
        if (
            len(levels) > 2
            and len(top) > 2
            and (top > levels[-2] * (1 + FIELD_TOLERANCE)).sum() == 1
        ):
            levels = levels[:-1]
        if len(frequencies) < LISTED_FREQUENCIES:
            bands = frequency_bands(frequencies)
        return replace(
            self,
            frequency_bands_ghz=bands,
            fields_v_per_m=levels.tolist(),
            top_field_v_per_m=top.clip(max=levels[-1]).tolist(),
        )

    @cached_property
    def field_spans_v_per_m(self) -> Spans:
        return level_spans(np.array(self.fields_v_per_m))

    @property
    def distances_m(self) -> Spans:
        return self.distance_spans_m or [self.distance_m]

    def brackets(self, frequency_ghz: Floats) -> tuple[Ints, Ints]:
        """The tested frequency on either side of each, by index. A tested one is both."""
        tested = np.array(self.frequencies_ghz)
        under = np.maximum(tested.searchsorted(frequency_ghz * (1 + _ROUNDING)) - 1, 0)
        over = np.minimum(tested.searchsorted(frequency_ghz * (1 - _ROUNDING)), len(tested) - 1)
        return under, over

    def field_limits(self, frequency_ghz: Floats) -> tuple[Floats, Floats]:
        """The weakest and the strongest field that the tested frequencies on both sides had."""
        top, (under, over) = np.array(self.top_field_v_per_m), self.brackets(frequency_ghz)
        bottom = np.array(self.bottom_field_v_per_m or [self.fields_v_per_m[0]] * len(top))
        return np.maximum(bottom[under], bottom[over]), np.minimum(top[under], top[over])

    def tests_distance(self, distance_m: Floats) -> Mask:
        # Distances and angles are met, not set, so their extremes fall a little short.
        return _within(distance_m, self.distances_m, _DISTANCE_SLACK * np.ptp(self.distance_m))

    def tests_frequency(self, frequency_ghz: Floats) -> Mask:
        return _within(frequency_ghz, self.frequency_bands_ghz)

    def outside(self, inputs: Floats) -> Mask:
        """(n, 4): which inputs of each record lie outside what was tested."""
        distance, angle, frequency, field = inputs.T
        has_distance = self.tests_distance(distance)
        has_angle = _on_arcs(angle, self.angle_arcs_deg)
        setups = self.band_distances_m or [], self.band_arcs_deg or []
        for band, distances, arcs in zip(self.frequency_bands_ghz, *setups, strict=False):
            elsewhere = ~_within(frequency, [band])
            has_distance &= elsewhere | _within(distance, [distances])
            has_angle &= elsewhere | _on_arcs(angle, arcs)
        has_frequency = self.tests_frequency(frequency)
        bottom, top = self.field_limits(frequency)
        was_reached = (field >= bottom * (1 - _ROUNDING)) & (field <= top * (1 + _ROUNDING))
        has_field = _within(field, self.field_spans_v_per_m) & (was_reached | ~has_frequency)
        return ~np.column_stack([has_distance, has_angle, has_frequency, has_field])
