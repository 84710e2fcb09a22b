"""How strong each kind of interference must be before a link loses lock: the paper's Figure 2."""

from dataclasses import dataclass
from math import isnan
from statistics import median
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ml.family import Files
from ml.link.campaign import load_campaign
from ml.link.types import CLEAN

POWERS_FILE = "injected_power_dbm.npy"

_MOST_EXACT_POINTS = 41
_OFFSET_BANDS = 3

Floats = NDArray[np.float64]
Quantity = Literal["jsr_db", "power_dbm"]


@dataclass(frozen=True)
class Sweep:
    run: str
    interference: str
    offset_hz: float | None
    bandwidth_hz: float | None
    lock_loss_level: float
    is_lower_bound: bool


@dataclass(frozen=True)
class Curve:
    """Medians over the sweeps that lost lock."""

    interference: str
    frequency_hz: list[float]  # the offset, or the bandwidth
    lock_loss_level: list[float]
    sweep_count: list[int]
    offset_range_hz: tuple[float, float] | None = None  # of |offset|, for a bandwidth curve


@dataclass(frozen=True)
class SusceptibilityCurves:
    quantity: Quantity  # what every level is
    sweeps: list[Sweep]
    against_offset: list[Curve]
    against_bandwidth: list[Curve]
    notes: list[str]


def susceptibility(dataset: Files) -> SusceptibilityCurves:
    """A sweep's lock-loss level is the level of any of its rows plus that row's margin."""
    labels = load_campaign(dataset).labels
    jammed = labels.interference != CLEAN
    quantity: Quantity = "jsr_db"
    levels, notes = labels.jsr_db + labels.margin_db, []
    if np.isnan(levels[jammed]).all() and POWERS_FILE in dataset:
        quantity, levels = "power_dbm", np.load(dataset[POWERS_FILE]) + labels.margin_db
        notes.append(
            "The campaign states no JSR and no power of the wanted signal, so levels are injected "
            "power. JSR is this less the signal's power."
        )
    placed = ~(np.isnan(labels.offset_hz) & np.isnan(labels.bandwidth_hz))
    usable = jammed & placed & ~np.isnan(levels)
    if not usable.any():
        why = (
            "The figure needs rows with a margin, a JSR or injected power, and a frequency offset "
            "or bandwidth. Import the campaign again with the columns jsr_db (or power_dbm), "
            "offset_hz and bandwidth_hz."
        )
        return SusceptibilityCurves(quantity, [], [], [], [why])
    if left_out := int((jammed & ~usable).sum()):
        notes.append(f"Rows left out for lack of a margin, level or setting: {left_out:,}.")

    found: dict[tuple[str, str, float | None, float | None, bool], list[float]] = {}
    for run, kind, offset_hz, bandwidth_hz, bound, level in zip(
        labels.run[usable].tolist(),
        labels.interference[usable].tolist(),
        _or_none(labels.offset_hz[usable]),
        _or_none(labels.bandwidth_hz[usable]),
        labels.margin_is_lower_bound[usable].tolist(),
        levels[usable].tolist(),
        strict=True,
    ):
        found.setdefault((run, kind, offset_hz, bandwidth_hz, bound), []).append(level)
    sweeps = [
        Sweep(run, kind, offset_hz, bandwidth_hz, round((max if bound else median)(seen), 6), bound)
        for (run, kind, offset_hz, bandwidth_hz, bound), seen in found.items()
    ]
    if bounds := sum(sweep.is_lower_bound for sweep in sweeps):
        notes.append(f"Sweeps that never lost lock are lower bounds, and in no curve: {bounds:,}.")
    return SusceptibilityCurves(quantity, sweeps, *_curves(sweeps), notes)


def _curves(sweeps: list[Sweep]) -> tuple[list[Curve], list[Curve]]:
    by_offset, by_bandwidth = [], []
    measured = [sweep for sweep in sweeps if not sweep.is_lower_bound]
    kinds = np.array([sweep.interference for sweep in measured])
    table = np.array([(s.offset_hz, s.bandwidth_hz, s.lock_loss_level) for s in measured], float)
    for kind in np.unique(kinds).tolist():
        offset_hz, bandwidth_hz, level = table[kinds == kind].T
        if (known := ~np.isnan(offset_hz)).any():
            by_offset.append(_curve(kind, offset_hz[known], level[known]))
        wide = bandwidth_hz > 0
        # As in the paper, one curve for each of three offsets, since offset matters most.
        distance_hz, band = np.abs(offset_hz), np.full(len(level), -1)
        band[wide & known] = _bins(distance_hz[wide & known], _OFFSET_BANDS, _OFFSET_BANDS)
        for number in np.unique(band[wide]):
            rows = wide & (band == number)
            span = float(distance_hz[rows].min()), float(distance_hz[rows].max())
            by_bandwidth.append(
                _curve(kind, bandwidth_hz[rows], level[rows], span if number >= 0 else None)
            )
    return by_offset, by_bandwidth


def _curve(
    kind: str, frequency_hz: Floats, level: Floats, span: tuple[float, float] | None = None
) -> Curve:
    """A point for each setting where the lab stepped through a grid, else for bins of sweeps."""
    count = len(level)
    stepped = 2 * len(np.unique(frequency_hz)) <= count
    most_exact = _MOST_EXACT_POINTS if stepped else 12
    bins = _bins(frequency_hz, min(round(1.5 * count**0.5), _MOST_EXACT_POINTS), most_exact)
    groups = [bins == number for number in np.unique(bins)]
    return Curve(
        kind,
        [float(np.median(frequency_hz[group])) for group in groups],
        [float(np.median(level[group])) for group in groups],
        [int(group.sum()) for group in groups],
        span,
    )


def _bins(values: Floats, count: int, most_exact: int) -> NDArray[np.intp]:
    distinct, exact = np.unique(values, return_inverse=True)
    if len(distinct) <= most_exact:
        return exact
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def _or_none(values: Floats) -> list[float | None]:
    return [None if isnan(value) else value for value in values.tolist()]
