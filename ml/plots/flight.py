"""A flight on one page: levels, margin and quality over time, under its events."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ml.flight.diagnosis import Diagnosis
from ml.flight.findings import JAMMING_GUIDELINE
from ml.flight.review import Review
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


def flight_figure(diagnosis: Diagnosis, title: str) -> Figure:
    review, panels = diagnosis.review, _panels(diagnosis) or {_FADE_MARGIN: []}
    size_in = (10, 1.3 + min(2.05, 8 / len(panels)) * len(panels))
    spacing = {"hspace": 0.08}
    figure, all_axes = new_figure(
        len(panels), 1, size_in, _BORDERS, sharex=True, gridspec_kw=spacing
    )
    for axes, (label, lines) in zip(all_axes, panels.items(), strict=True):
        for times_s, values, name, colour in lines:
            axes.plot(*_extremes(times_s, values), color=colour, linewidth=0.8, label=name)
        _shade_events(axes, review)
        if label == _FADE_MARGIN:
            for cut_db, threat in zip(diagnosis.radio.cuts_db, WARNINGS, strict=True):
                axes.axhline(cut_db, color=_EVENT_COLOURS[threat], linewidth=0.8, linestyle="--")
        if label == _GNSS:
            axes.axhline(JAMMING_GUIDELINE, color=MUTED, linewidth=0.8, linestyle="--")
        if any(line.name for line in lines):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
        axes.set_ylabel(label)
        axes.locator_params("y", nbins=5)
    _label_losses(all_axes[0], review, review.end_s)
    all_axes[0].set_title(title, loc="left")
    all_axes[0].set_xlim(0, review.end_s or 1)
    _label_times(all_axes[-1], diagnosis.log.started_at)
    keys = [
        Patch(color=colour, alpha=0.4, label=name.replace("_", " "))
        for name, colour in _EVENT_COLOURS.items()
    ]
    figure.legend(handles=keys, loc="lower center", ncols=5, frameon=False, fontsize=8)
    return figure


def _label_times(axes: Axes, started_at: datetime | None) -> None:
    label = "Time from the first link sample (s)"
    if started_at:
        label += f", and {started_at.tzname() or 'the time of day'}"
        axes.xaxis.set_major_formatter(
            lambda time_s, _: f"{time_s:g}\n{started_at + timedelta(seconds=time_s):%H:%M:%S}"
        )
    axes.set_xlabel(label)


def _panels(diagnosis: Diagnosis) -> dict[str, list[_Line]]:
    """The lines of each panel that the log has any reading for."""
    history, track = diagnosis.history, diagnosis.track()
    # A blank where the log fell silent keeps lines from being drawn across it.
    blanks_s = [event.start_s for event in diagnosis.events if event.threat == "stale"]
    gaps = np.searchsorted(history.times_s, blanks_s)
    times_s = np.insert(history.times_s, gaps, blanks_s)

    def sampled(values: Floats, name: str = "", colour: str = COLOURS[0]) -> _Line:
        return _Line(times_s, np.insert(values, gaps, np.nan), name, colour)

    def tracked(*columns: tuple[str, str]) -> list[_Line]:
        return [
            _Line(track["time_s"], track[column], name, colour)
            for (column, name), colour in zip(columns, COLOURS[2:], strict=False)
        ]

    ends = [(name, end, *_END_COLOURS[name]) for name, end in history.ends.items()]
    modem = np.array([(sample.agc, sample.ber) for sample in diagnosis.log.samples], float)
    panels = {
        "Level (dBm)": [
            *(sampled(end.signal_dbm, f"{name} signal", dark) for name, end, dark, _ in ends),
            *(sampled(e.noise_dbm, f"{n} noise", c) for n, e, _, c in ends if e.measures_noise),
        ],
        _FADE_MARGIN: [sampled(end.margin_db, name, dark) for name, end, dark, _ in ends],
        "Link quality (%)": [sampled(end.quality_pct, name, dark) for name, end, dark, _ in ends],
        "RSSI (own scale)": [sampled(history.receiver_rssi)],
        "AGC": [sampled(modem[:, 0])],
        "Bit error rate": [sampled(modem[:, 1])],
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
