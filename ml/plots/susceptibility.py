"""Lock-loss level against frequency offset and against bandwidth, for each kind of interferer."""

from collections import Counter
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ml.errors import InputError
from ml.link.susceptibility import Curve, SusceptibilityCurves
from ml.plots.style import COLOURS, MUTED, frequency_unit, new_figure
from ml.plots.words import in_words

_LEVELS = {"jsr_db": "JSR at lock loss (dB)", "power_dbm": "Injected power at lock loss (dBm)"}
_LINES = ("-", "--", ":", "-.")
_MAX_LEGEND_ENTRIES = 12


def susceptibility_figure(found: SusceptibilityCurves) -> Figure:
    """Dots are sweeps, lines their medians, and triangles the sweeps that never lost lock."""
    if not found.sweeps:
        raise InputError(" ".join(found.notes), code="no_generator_settings")
    figure, (by_offset, by_bandwidth) = new_figure(1, 2, (11.5, 4.8), sharey=True)
    kinds = np.array([sweep.interference for sweep in found.sweeps])
    colours = dict(zip(np.unique(kinds).tolist(), cycle(COLOURS)))
    offset_hz, bandwidth_hz, level, bound = np.array(
        [(s.offset_hz, s.bandwidth_hz, s.lock_loss_level, s.is_lower_bound) for s in found.sweeps],
        float,
    ).T
    unit_hz, unit = frequency_unit(np.nanmax(np.abs([offset_hz, bandwidth_hz])))
    bandwidth_hz = np.where(bandwidth_hz > 0, bandwidth_hz, np.nan)  # a tone has none

    for axes, name, frequency_hz, curves in (
        (by_offset, "frequency offset", offset_hz, found.against_offset),
        (by_bandwidth, "bandwidth", bandwidth_hz, found.against_bandwidth),
    ):
        for kind, colour in colours.items():
            lost, held = (kinds == kind) & (bound == 0), (kinds == kind) & (bound == 1)
            axes.plot(frequency_hz[lost] / unit_hz, level[lost], ".", color=colour, alpha=0.35)
            axes.plot(frequency_hz[held] / unit_hz, level[held], "^", color=colour, mfc="none")
        axes.set_xlabel(f"Interferer {name} ({unit})")
        if np.isnan(frequency_hz).all():
            axes.set_xticks([])
            absent = f"No sweep has a {name}"
            axes.text(0.5, 0.5, absent, ha="center", color=MUTED, transform=axes.transAxes)
            continue
        entries = _draw_curves(axes, curves, colours, unit_hz, unit)
        for kind in np.unique(kinds[(bound == 1) & ~np.isnan(frequency_hz)]).tolist():
            (marker,) = axes.plot([], [], "^", color=colours[kind], mfc="none")
            entries.append((marker, f"{in_words(kind)[:30]}, never lost lock"))
        # Handles are passed by hand, since a label that starts with `_` would be dropped.
        handles, names = zip(*entries[:_MAX_LEGEND_ENTRIES], strict=True)
        axes.legend(
            handles,
            names,
            fontsize=8,
            ncols=2 if len(entries) > 3 else 3,
            frameon=False,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
        )
    by_offset.set_ylabel(_LEVELS[found.quantity])
    return figure


def _draw_curves(
    axes: Axes, curves: list[Curve], colours: dict[str, str], unit_hz: float, unit: str
) -> list[tuple[Line2D, str]]:
    drawn: Counter[str] = Counter()
    entries = []
    for curve in curves:
        kind, name = curve.interference, in_words(curve.interference)[:30]
        if curve.offset_range_hz:
            ends = dict.fromkeys(f"{round(hz / unit_hz, 2):g}" for hz in curve.offset_range_hz)
            name += f", {' to '.join(ends)} {unit} off"
        frequency = np.array(curve.frequency_hz) / unit_hz
        (line,) = axes.plot(
            frequency,
            curve.lock_loss_level,
            marker="o",
            markersize=3,
            color=colours[kind],
            linestyle=_LINES[drawn[kind]],
        )
        drawn[kind] += 1
        entries.append((line, name))
    return entries
