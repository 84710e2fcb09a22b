"""A flight on one page: levels, margin and quality over time, under its events."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ml.family import Json
from ml.flight.findings import JAMMING_GUIDELINE
from ml.flight.track import Floats
from ml.link.policy import WARNINGS
from ml.plots.style import COLOURS, MUTED, THREAT_COLOURS, Borders, new_figure

_EVENT_COLOURS = {name: THREAT_COLOURS[name] for name in WARNINGS} | {
    "lost": "#4b0f8f",
    "stale": THREAT_COLOURS["unknown"],
}
_END_COLOURS = {"aircraft": (COLOURS[1], COLOURS[4]), "ground": (COLOURS[0], COLOURS[5])}
_FADE_MARGIN, _GNSS = "Fade margin (dB)", "GNSS (counts)"
_MOST_LABELS = 6
_BORDERS = Borders(left=0.9, right=1.4, bottom=1.0)
_PIXELS_WIDE = 940


class _Line(NamedTuple):
    times_s: Floats
    values: Floats
    name: str
    colour: str


def flight_figure(
    flight: Json, timeline: Mapping[str, Floats], track: Mapping[str, Floats]
) -> Figure:
    """From a review as the API gives it. NaN, as in the timeline of a silence, breaks a line."""
    panels = _panels(timeline, track, flight["local_end"]) or {_FADE_MARGIN: []}
    size_in = (10, 1.3 + min(2.05, 8 / len(panels)) * len(panels))
    spacing = {"hspace": 0.08}
    figure, all_axes = new_figure(
        len(panels), 1, size_in, _BORDERS, sharex=True, gridspec_kw=spacing
    )
    for axes, (label, lines) in zip(all_axes, panels.items(), strict=True):
        for times_s, values, name, colour in lines:
            axes.plot(*_extremes(times_s, values), color=colour, linewidth=0.8, label=name)
        _shade_events(axes, flight["events"])
        if label == _FADE_MARGIN:
            for cut_db, threat in zip(flight["cuts_db"], WARNINGS, strict=True):
                axes.axhline(cut_db, color=_EVENT_COLOURS[threat], linewidth=0.8, linestyle="--")
        if label == _GNSS:
            axes.axhline(JAMMING_GUIDELINE, color=MUTED, linewidth=0.8, linestyle="--")
        if any(line.name for line in lines):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
        axes.set_ylabel(label)
        axes.locator_params("y", nbins=5)
    _label_losses(all_axes[0], flight["losses"], flight["duration_s"])
    all_axes[0].set_title(f"{flight['name']} ({flight['radio']})", loc="left")
    all_axes[0].set_xlim(0, flight["duration_s"] or 1)
    _label_times(all_axes[-1], flight["started_at"])
    keys = [
        Patch(color=colour, alpha=0.4, label=name.replace("_", " "))
        for name, colour in _EVENT_COLOURS.items()
    ]
    figure.legend(handles=keys, loc="lower center", ncols=5, frameon=False, fontsize=8)
    return figure


def _label_times(axes: Axes, started_at: str | None) -> None:
    label = "Time from the first link sample (s)"
    if started_at:
        start = datetime.fromisoformat(started_at)
        label += f", and {start.tzname() or 'the time of day'}"
        axes.xaxis.set_major_formatter(
            lambda time_s, _: f"{time_s:g}\n{start + timedelta(seconds=time_s):%H:%M:%S}"
        )
    axes.set_xlabel(label)


def _panels(
    timeline: Mapping[str, Floats], track: Mapping[str, Floats], local_end: str
) -> dict[str, list[_Line]]:
    """The lines of each panel that the log has any reading for."""

    def sampled(column: str, name: str = "", colour: str = COLOURS[0]) -> _Line:
        return _Line(timeline["time_s"], timeline[column], name, colour)

    def tracked(*columns: tuple[str, str]) -> list[_Line]:
        return [
            _Line(track["time_s"], track[column], name, colour)
            for (column, name), colour in zip(columns, COLOURS[2:], strict=False)
        ]

    ends = [(end, *colours) for end, colours in _END_COLOURS.items()]
    panels = {
        "Level (dBm)": [
            *(sampled(f"{end}_signal_dbm", f"{end} signal", dark) for end, dark, _ in ends),
            *(sampled(f"{end}_noise_dbm", f"{end} noise", light) for end, _, light in ends),
        ],
        _FADE_MARGIN: [
            sampled(f"{'local' if end == local_end else 'remote'}_fade_margin_db", end, dark)
            for end, dark, _ in ends
        ],
        "Link quality (%)": [sampled(f"{end}_quality_pct", end, dark) for end, dark, _ in ends],
        "RSSI (own scale)": [sampled("receiver_rssi")],
        "AGC": [sampled("agc")],
        "Bit error rate": [sampled("ber")],
        _GNSS: tracked(("jamming_indicator", "jamming"), ("noise_per_ms", "noise per ms")),
        "Aircraft": tracked(("height_m", "height (m)"), ("throttle_pct", "throttle (%)")),
    }
    shown = {
        label: [line for line in lines if np.isfinite(line.values).any()]
        for label, lines in panels.items()
    }
    return {label: lines for label, lines in shown.items() if lines}


def _extremes(times_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest value in each column of pixels, which draw as all of them would.

    The column's last value follows them, so that a blank at its end still breaks the line.
    """
    if len(values) <= 3 * _PIXELS_WIDE:
        return times_s, values
    edges_s = np.linspace(times_s[0], times_s[-1], _PIXELS_WIDE, endpoint=False)
    starts = np.unique(np.searchsorted(times_s, edges_s))
    last = values[np.r_[starts[1:], len(values)] - 1]
    points = np.c_[np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts), last]
    return times_s[starts].repeat(3), points.ravel()


def _shade_events(axes: Axes, events: list[Json]) -> None:
    across = axes.get_xaxis_transform()
    for threat, colour in _EVENT_COLOURS.items():
        own = (event for event in events if event["threat"] == threat)
        if spans := [(event["start_s"], event["end_s"] - event["start_s"]) for event in own]:
            axes.broken_barh(spans, (0, 1), transform=across, color=colour, alpha=0.25, lw=0.5)


def _label_losses(axes: Axes, losses: list[Json], duration_s: float) -> None:
    for number, loss in enumerate(losses[:_MOST_LABELS]):
        warning = f"{loss['warning_s']:.0f} s of warning" if loss["warning_s"] else "no warning"
        axes.text(
            loss["start_s"],
            0.97 - 0.11 * number,
            f" lost: cause {loss['cause']}, {warning} ",
            transform=axes.get_xaxis_transform(),
            ha="right" if loss["start_s"] > duration_s / 2 else "left",
            va="top",
            fontsize=8,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        )
