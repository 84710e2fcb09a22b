"""Pictures of a LiDAR's susceptibility, and of one scan over another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ml.family import Json
from ml.plots.style import COLOURS, GRID, INK, MUTED, THREAT_COLOURS, Borders, new_figure, shortened
from ml.records.lidar.effects import EFFECTS, VERDICTS
from ml.records.lidar.maps import SusceptibilityGrid
from ml.records.types import UNKNOWN, Floats

_EFFECT_COLOURS = [THREAT_COLOURS[name] for name in ("stable", "minor", "risky", "losing_lock")]
_STEP_MARKS = list(zip(VERDICTS, [*_EFFECT_COLOURS, MUTED], "o^DsX", strict=True))
_POINT_MARKS = ("quiet", "#b8bfc7", 4), ("exposed", COLOURS[0], 1.5), ("ghosts", COLOURS[1], 2.5)
_LINE_COLOURS = COLOURS[0], COLOURS[3], COLOURS[5], INK
_AXES = {"xlabel": "Frequency (GHz)", "ylabel": "Field strength (V/m)"}


def _cell_edges(centres: Floats) -> Floats:
    if len(centres) == 1:
        return centres[0] + np.array([-0.01, 0.01])
    return np.r_[centres[0], (centres[1:] + centres[:-1]) / 2, centres[-1]]


def map_figure(chart: SusceptibilityGrid, title: str) -> Figure:
    """A cell reaches down from its field, since it says nothing of a stronger one."""
    fields = chart.fields_v_per_m
    figure, (axes,) = new_figure(size_in=(8, 4.6), borders=Borders(right=1.4))
    colours = [GRID, *_EFFECT_COLOURS]
    axes.pcolormesh(
        _cell_edges(chart.frequencies_ghz),
        np.r_[fields[0] - (np.ptp(fields) or 1) / 50, fields],
        chart.effects.T,
        cmap=ListedColormap(colours),
        vmin=UNKNOWN - 0.5,
        vmax=len(EFFECTS) - 0.5,
    )
    names = [VERDICTS[UNKNOWN], *EFFECTS]
    keys = [Patch(color=colour, label=name) for colour, name in zip(colours, names, strict=True)]
    figure.legend(handles=keys[::-1], loc="center right", frameon=False)
    axes.set(**_AXES, title=title)
    return figure


def safe_field_figure(curve: Sequence[Json], title: str) -> Figure:
    figure, (axes,) = new_figure(size_in=(8, 4.6), borders=Borders(bottom=0.9, top=0.55))
    frequencies = np.array([point["frequency_ghz"] for point in curve])
    fields = np.array([point["field_v_per_m"] for point in curve], float)
    by_effect = np.array([point["limited_by"] == "effect" for point in curve])
    axes.plot(frequencies, fields, marker=".", label="highest safe field")
    axes.fill_between(frequencies, fields, alpha=0.15)
    safe, *_, severe = _EFFECT_COLOURS
    open_ended = frequencies[~by_effect], fields[~by_effect]
    axes.plot(*open_ended, "^", color=safe, label="safe as far as tested")
    unsafe = frequencies[by_effect & np.isnan(fields)]
    axes.plot(unsafe, 0 * unsafe, "x", color=severe, clip_on=False, label="no tested field is safe")
    edges, untested = _cell_edges(frequencies), ~by_effect & np.isnan(fields)
    if untested.any():
        full_height = axes.get_xaxis_transform()
        axes.stairs(untested, edges, fill=True, color=GRID, transform=full_height, label="unknown")
    axes.set(**_AXES, title=title, ylim=(0, None))
    figure.legend(loc="lower center", ncols=4, frameon=False)
    return figure


def threshold_figure(result: Json) -> Figure:
    """Every step, and the threshold of each polarisation and modulation."""
    figure, (axes,) = new_figure(size_in=(8, 4.8))
    sweeps = defaultdict(list)
    for point in result["thresholds"]:
        name = ", ".join(filter(None, (point["polarisation"], point["modulation"])))
        field = point["threshold_v_per_m"] or point["immune_v_per_m"]
        sweeps[name].append((point["frequency_ghz"], field))
    for (name, points), colour in zip(sweeps.items(), cycle(_LINE_COLOURS)):
        label = ": ".join(["threshold", *shortened([name] if name else [])])
        axes.plot(*np.array(points, float).T, color=colour, label=label)
    for effect, colour, marker in _STEP_MARKS:
        steps = [step for step in result["steps"] if step["effect"] == effect]
        if places := [(step["frequency_ghz"], step["field_v_per_m"]) for step in steps]:
            axes.plot(*np.transpose(places), marker, markersize=5, color=colour, label=effect)
    if required := result["required_v_per_m"]:
        axes.axhline(required, color=INK, linestyle="--", linewidth=1, label="required", zorder=1)
    axes.set(**_AXES, title="Each step, and the threshold as far as tested", ylim=(0, None))
    if frequencies := [point["frequency_ghz"] for point in result["thresholds"]]:
        if max(frequencies) > 10 * min(frequencies):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def scene_figure(scene: Mapping[str, Floats], title: str) -> Figure:
    """Grey shows through where returns were lost."""
    figure, (above, ranges) = new_figure(1, 2, (10, 4.8))
    for name, colour, size in _POINT_MARKS:
        x_m, y_m, _ = scene[name].T
        style: Json = {"markersize": size, "markeredgewidth": 0, "color": colour}
        above.plot(x_m, y_m, "o", label=name, **style)
        angle_deg = np.degrees(np.arctan2(y_m, x_m)) % 360
        ranges.plot(angle_deg, np.linalg.norm(scene[name], axis=1), "o", **style)
    above.set(xlabel="Towards 0 degrees (m)", ylabel="Towards 90 degrees (m)")
    above.set_aspect("equal", "datalim")
    ranges.set(xlabel="Angle (deg)", ylabel="Range (m)", ylim=(0, None))
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, markerscale=3)
    return figure
