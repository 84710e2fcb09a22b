"""Pictures of a LiDAR's susceptibility, and of one scan over another."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ml.family import Json
from ml.plots.style import COLOURS, GRID, THREAT_COLOURS, Borders, new_figure
from ml.readers.lidar_scan import Scan
from ml.records.lidar.effects import EFFECTS, VERDICTS
from ml.records.lidar.maps import SusceptibilityGrid
from ml.records.lidar.scans import Matched
from ml.records.types import UNKNOWN, Floats

_EFFECT_COLOURS = [THREAT_COLOURS[name] for name in ("stable", "minor", "risky", "losing_lock")]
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


def scans_figure(reference: Scan, exposed: Scan, matched: Matched) -> Figure:
    figure, (scene, errors) = new_figure(1, 2, (11, 5))
    for scan, name, colour in ((reference, "quiet", COLOURS[1]), (exposed, "exposed", COLOURS[0])):
        seen = scan.distance_m > 0
        distance_m, angle_rad = scan.distance_m[seen], np.radians(scan.angle_deg[seen])
        right, ahead = distance_m * np.sin(angle_rad), distance_m * np.cos(angle_rad)
        scene.plot(right, ahead, ".", markersize=2, color=colour, label=name)
    scene.set(xlabel="Right (m)", ylabel="Ahead (m)", title="The scene, seen from above")
    scene.set_aspect("equal", "datalim")
    scene.legend(frameon=False, markerscale=4)
    errors.plot(matched.angle_deg, matched.error_m, ".", markersize=2)
    errors.set(xlabel="Angle (deg)", ylabel="Range error (m)", title="Exposed minus quiet")
    return figure
