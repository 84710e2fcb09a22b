"""A flight from above, coloured by margin, and its signal against distance."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ml.flight.track import Floats
from ml.plots.style import COLOURS, INK, MUTED, THREAT_COLOURS, new_figure

_AMPLE_DB = 30


def track_figure(track: Mapping[str, Floats], cuts_db: Sequence[float]) -> Figure:
    """`track` holds the columns of `Diagnosis.track`."""
    distance_m = track["slant_range_m"]
    measured = (distance_m >= 1) & np.isfinite(track["signal_dbm"])
    figure, (above, *beside) = new_figure(1, 1 + bool(measured.any()), (10, 4.4))
    _draw_map(above, track, cuts_db)
    for axes in beside:
        signal_dbm, order = track["signal_dbm"][measured], np.argsort(distance_m[measured])
        axes.plot(distance_m[measured], signal_dbm, ".", markersize=3, alpha=0.5, label="measured")
        line = distance_m[measured][order], track["free_space_dbm"][measured][order]
        if np.isfinite(line[1]).any():
            axes.plot(*line, color=INK, linestyle="--", linewidth=1, label="free space")
        axes.set(xscale="log", xlabel="Distance (m)", ylabel="Signal (dBm)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.legend(frameon=False, fontsize=8)
    return figure


def _draw_map(axes: Axes, track: Mapping[str, Floats], cuts_db: Sequence[float]) -> None:
    east_m, north_m, margin_db = track["east_m"], track["north_m"], track["fade_margin_db"]
    axes.plot(east_m, north_m, color=MUTED, linewidth=0.6)
    edges_db = [np.inf, max(_AMPLE_DB, 2 * cuts_db[0]), *cuts_db, -np.inf]
    colours = [COLOURS[0], *THREAT_COLOURS.values()]
    for high_db, low_db, colour in zip(edges_db, edges_db[1:], colours, strict=False):
        if (own := (margin_db < high_db) & (margin_db >= low_db)).any():
            label = f"under {high_db:g} dB" if high_db < np.inf else f"{low_db:g} dB or more"
            axes.plot(east_m[own], north_m[own], ".", color=colour, markersize=5, label=label)
    axes.plot(0, 0, "^", color=INK, label="start")
    axes.set(xlabel="East (m)", ylabel="North (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(title="Fade margin", title_fontsize=8, fontsize=8, framealpha=0.8)
