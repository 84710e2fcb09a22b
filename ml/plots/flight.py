"""A flight on one page: levels, margin and quality over time, under its events."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from ml.flight.radios import Radio
from ml.flight.review import Review
from ml.flight.types import Sample, Verdict
from ml.link.policy import WARNINGS
from ml.plots.style import COLOURS, THREAT_COLOURS, Borders, new_figure

Floats = NDArray[np.float64]

_EVENT_COLOURS = {name: THREAT_COLOURS[name] for name in WARNINGS} | {
    "lost": "#4b0f8f",
    "stale": THREAT_COLOURS["unknown"],
}
_LOCAL, _REMOTE = COLOURS[:2]
_FADE_MARGIN = "Fade margin (dB)"
_PANELS = {
    "Level (dBm)": {
        "rssi_dbm": ("local signal", _LOCAL),
        "remote_rssi_dbm": ("remote signal", _REMOTE),
        "noise_dbm": ("local noise", COLOURS[5]),
        "remote_noise_dbm": ("remote noise", COLOURS[4]),
    },
    _FADE_MARGIN: {
        "local_fade_margin_db": ("local", _LOCAL),
        "remote_fade_margin_db": ("remote", _REMOTE),
    },
    "Link quality (%)": {
        "quality_pct": ("local", _LOCAL),
        "remote_quality_pct": ("remote", _REMOTE),
    },
    "AGC": {"agc": ("local", _LOCAL)},
    "Bit error rate": {"ber": ("local", _LOCAL)},
}
_MOST_LABELS = 6
_BORDERS = Borders(left=0.9, right=1.3, bottom=0.85)
_PIXELS_WIDE = 940


class _Line(NamedTuple):
    times_s: Floats
    values: Floats
    name: str
    colour: str


def flight_figure(samples: Sequence[Sample], review: Review, radio: Radio, title: str) -> Figure:
    panels = _panels(samples, review) or {_FADE_MARGIN: []}
    size_in = (10, 1.2 + 2.05 * len(panels))
    spacing = {"hspace": 0.08}
    figure, all_axes = new_figure(
        len(panels), 1, size_in, _BORDERS, sharex=True, gridspec_kw=spacing
    )
    for axes, (label, lines) in zip(all_axes, panels.items(), strict=True):
        for times_s, values, name, colour in lines:
            axes.plot(*_extremes(times_s, values), color=colour, linewidth=0.8, label=name)
        _shade_events(axes, review)
        if label == _FADE_MARGIN:
            for cut_db, threat in zip(radio.cuts_db, WARNINGS, strict=True):
                axes.axhline(cut_db, color=_EVENT_COLOURS[threat], linewidth=0.8, linestyle="--")
        if len(lines) > 1:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
        axes.set_ylabel(label)
        axes.margins(x=0)
        axes.locator_params("y", nbins=5)
    _label_losses(all_axes[0], review, samples[-1].time_s)
    all_axes[0].set_title(title, loc="left")
    all_axes[-1].set_xlabel("Time from the first link sample (s)")
    keys = [Patch(color=colour, alpha=0.4, label=name) for name, colour in _EVENT_COLOURS.items()]
    figure.legend(handles=keys, loc="lower center", ncols=5, frameon=False, fontsize=8)
    return figure


def _panels(samples: Sequence[Sample], review: Review) -> dict[str, list[_Line]]:
    """The lines of each panel that the log has any reading for."""
    # A blank where the log fell silent keeps lines from being drawn across it.
    blanks = [Sample(event.start_s) for event in review.events if event.threat == "stale"]
    shown = [Sample(s.time_s, noise_dbm=s.noise_dbm) if s.lost else s for s in samples]
    readings = _columns(sorted([*shown, *blanks], key=attrgetter("time_s")))
    verdicts = _columns(review.timeline)
    panels = defaultdict(list)
    for label, series in _PANELS.items():
        for field, (name, colour) in series.items():
            columns = readings if field in readings else verdicts
            if columns[field].count(None) < len(columns[field]):
                times_s, values = np.array(columns["time_s"]), np.array(columns[field], float)
                panels[label].append(_Line(times_s, values, name, colour))
    return panels


def _columns(rows: Sequence[Sample] | Sequence[Verdict]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))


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


def _shade_events(axes: Axes, review: Review) -> None:
    across = axes.get_xaxis_transform()
    for threat, colour in _EVENT_COLOURS.items():
        if spans := [(e.start_s, e.end_s - e.start_s) for e in review.events if e.threat == threat]:
            axes.broken_barh(spans, (0, 1), transform=across, color=colour, alpha=0.25, lw=0.5)


def _label_losses(axes: Axes, review: Review, duration_s: float) -> None:
    for number, loss in enumerate(review.losses[:_MOST_LABELS]):
        warning = f"{loss.warning_s:.0f} s of warning" if loss.warning_s else "no warning"
        axes.text(
            loss.start_s,
            0.97 - 0.11 * number,
            f" lost: cause {loss.cause}, {warning} ",
            transform=axes.get_xaxis_transform(),
            ha="right" if loss.start_s > duration_s / 2 else "left",
            va="top",
            fontsize=8,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        )
