"""Measures a campaign's coverage from its inliers, and finds the strays: outliers beyond it."""

import numpy as np
from scipy.ndimage import grey_closing

from ml.records.lidar.campaign import LidarCampaign
from ml.records.lidar.coverage import (
    FIELD_STEPS,
    FIELD_TOLERANCE,
    LISTED_FREQUENCIES,
    Coverage,
    Spans,
    frequency_bands,
    level_spans,
    split_at,
)
from ml.records.lidar.effects import ANGLE, DISTANCE, FIELD, FREQUENCY
from ml.records.types import Floats, Ints, Mask

_ANGLE_GAP_DEG = (45.0, 91.0)  # the least and the most that a step must exceed to be a gap
_ROWS_PER_NEIGHBOUR = 10_000  # a longer table may hold the same slip more often
_SAME_VALUE = 0.01  # relative
_SAME_ANGLE_DEG = 2.0
_THIN_EXPOSURE = 0.125  # of the usual rows
_LEAP, _WIDEST_STEP = 2.5, 3.4  # times the usual ratio of two settings, and the most that is usual
_MISTYPED_EXPOSURES = 2
_NEARLY_TOP = 0.8
# One band's rows reach a little less far than the whole campaign's, by chance alone.
_BAND_SLACK = 0.1  # of the span of distances
_BAND_SLACK_DEG = 10.0


def _has_neighbours(values: Floats, neighbours: int, near: Floats | float) -> Mask:
    """Whether enough other rows have each value, or one about as close as is usual."""
    order = values.argsort()
    padded = np.pad(values[order], neighbours, constant_values=(-np.inf, np.inf))
    widths = padded[neighbours:] - padded[:-neighbours]
    width = np.empty(len(values))
    width[order] = np.lib.stride_tricks.sliding_window_view(widths, neighbours + 1).min(1)
    return width <= np.maximum(near, 5 * np.quantile(width, 0.9, method="lower"))


def _is_isolated(settings: Floats, most: int) -> Mask:
    """Which exposures a leap in their setting parts from the rest, with at most `most` of them."""
    levels = np.unique(settings[settings > 0])
    if len(ratios := levels[1:] / levels[:-1]) == 0:
        return np.zeros(len(settings), bool)
    leaps = levels[1:][ratios > _LEAP * min(np.median(ratios), _WIDEST_STEP)]
    group = np.where(settings > 0, leaps.searchsorted(settings, "right") + 1, 0)
    return (np.bincount(group)[group] <= most) & (settings > 0)


def _inliers(campaign: LidarCampaign) -> Mask:
    neighbours = 2 + len(campaign.inputs) // _ROWS_PER_NEIGHBOUR
    sizes = np.bincount(campaign.exposure)[campaign.exposure]
    is_inlier: Mask = sizes > min(neighbours, _THIN_EXPOSURE * np.median(sizes))
    for values in campaign.inputs[:, [DISTANCE, FREQUENCY, FIELD]].T:
        is_inlier &= _has_neighbours(values, neighbours, _SAME_VALUE * values)
    is_inlier &= _has_neighbours(campaign.inputs[:, ANGLE] % 360, neighbours, _SAME_ANGLE_DEG)
    # All the rows of an exposure may share one slip, and so be each other's neighbours.
    _, first, index = np.unique(campaign.exposure, return_index=True, return_inverse=True)
    frequencies, fields = campaign.inputs[first][:, [FREQUENCY, FIELD]].T
    most = min(_MISTYPED_EXPOSURES, len(first) // 4)
    each_frequency = int(np.median(np.unique(frequencies, return_counts=True)[1]))
    is_slip = _is_isolated(fields, most) | _is_isolated(frequencies, min(most, each_frequency - 1))
    is_inlier &= ~is_slip[index]
    return is_inlier if is_inlier.any() else ~is_inlier


def _angle_arcs(angle_deg: Floats) -> Spans:
    angles = np.unique(angle_deg % 360)
    steps = np.diff(angles, append=angles[0] + 360)
    # A turntable's regular steps are no gaps, up to a quarter turn.
    is_gap = steps > np.clip(4 * np.median(steps), *_ANGLE_GAP_DEG)
    if not is_gap.any():
        return [[0.0, 360.0]]
    first = int(is_gap.argmax()) + 1
    return split_at(np.r_[angles[first:], angles[:first] + 360], np.roll(is_gap, -first)[:-1])


def _even_indices(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _field_limits(band: Floats, exposure: Ints, most: int) -> Floats:
    """(3, n): frequencies of one band, and the weakest and the strongest field at each."""
    is_edge = np.isin(band[:, FREQUENCY], [band[:, FREQUENCY].min(), band[:, FREQUENCY].max()])
    band = band[is_edge | (band[:, FIELD] > 0)]  # a quiet record's frequency means nothing
    frequencies, index = np.unique(band[:, FREQUENCY], return_inverse=True)
    bottom, top = np.full(len(frequencies), np.inf), np.zeros(len(frequencies))
    np.minimum.at(bottom, index, band[:, FIELD])
    np.maximum.at(top, index, band[:, FIELD])
    if len(np.unique(exposure)) < 2 * len(frequencies):
        # Scattered settings, not a grid: each frequency shares the fields of those around it.
        bottom[:], top = bottom.min(), grey_closing(top, len(top) // 8 | 1)
        top[top >= _NEARLY_TOP * top.max()] = top.max()
    listed = _even_indices(len(frequencies), most)
    limits = np.maximum.reduceat(bottom, listed), np.minimum.reduceat(top, listed)
    return np.array([frequencies[listed], *limits])


def _measure(inputs: Floats, exposure: Ints) -> Coverage:
    distances, levels = np.unique(inputs[:, DISTANCE]), np.unique(inputs[:, FIELD])
    bands = frequency_bands(np.unique(inputs[:, FREQUENCY]))
    limits, band_distances, band_arcs = [], [], []
    for low, high in bands:
        rows = (inputs[:, FREQUENCY] >= low) & (inputs[:, FREQUENCY] <= high)
        band = inputs[rows]
        limits.append(_field_limits(band, exposure[rows], max(LISTED_FREQUENCIES // len(bands), 2)))
        slack_m = _BAND_SLACK * np.ptp(distances) + _SAME_VALUE * distances[-1]
        nearest, farthest = band[:, DISTANCE].min(), band[:, DISTANCE].max()
        band_distances.append([float(nearest - slack_m), float(farthest + slack_m)])
        arcs = _angle_arcs(band[:, ANGLE])
        band_arcs.append([[start - _BAND_SLACK_DEG, end + _BAND_SLACK_DEG] for start, end in arcs])
    frequencies, bottom, top = np.hstack(limits)
    # A quiet record, at 0 V/m, holds for every frequency.
    bottom = np.maximum(bottom * (1 - FIELD_TOLERANCE), levels[0]) * (levels[0] > 0)
    return Coverage(
        distance_m=distances[[0, -1]].tolist(),
        angle_arcs_deg=_angle_arcs(inputs[:, ANGLE]),
        frequency_bands_ghz=bands,
        fields_v_per_m=levels[_even_indices(len(levels), FIELD_STEPS)].tolist(),
        frequencies_ghz=frequencies.tolist(),
        top_field_v_per_m=top.tolist(),
        bottom_field_v_per_m=bottom.tolist(),
        distance_spans_m=level_spans(distances),
        band_distances_m=band_distances,
        band_arcs_deg=band_arcs,
    )


def measure_coverage(campaign: LidarCampaign) -> tuple[Coverage, Mask]:
    """The coverage, and (n, 4) the strays: the inputs outside it, of rows that are no inliers."""
    is_inlier = _inliers(campaign)
    coverage = _measure(campaign.inputs[is_inlier], campaign.exposure[is_inlier])
    return coverage, coverage.outside(campaign.inputs) & ~is_inlier[:, None]
