"""The overview of a scanned recording: its spectrogram, with the events and their margins."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter

from ml.capture import Recording
from ml.plots.style import THREAT_COLOURS, Borders, add_colour_bar, new_figure
from ml.scan import Timeline
from ml.scan.spectra import SILENCE

RANGE_DB = 70
MOST_BOXES, MOST_LABELS = 500, 24
_BORDERS = Borders(left=1.3, right=1.05, top=0.5)


def overview_figure(timeline: Timeline, recording: Recording) -> Figure:
    rate_hz = recording.sample_rate_hz
    duration_s = recording.sample_count / rate_hz
    figure, (above, below) = new_figure(
        2, 1, (11, 5.6), _BORDERS, sharex=True, height_ratios=(3, 1)
    )

    levels_db = 10 * np.log10(timeline.overview.T + SILENCE)
    top_db = float(levels_db.max())
    bottom_db = min(max(float(np.percentile(levels_db, 2)), top_db - RANGE_DB), top_db - 10)
    image = above.imshow(
        levels_db,
        extent=(0, duration_s, -rate_hz / 2, rate_hz / 2),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        vmin=bottom_db,
        vmax=top_db,
    )
    add_colour_bar(above, image, "Peak power per bin (dBFS)")
    above.grid(False)
    above.yaxis.set_major_formatter(EngFormatter("Hz"))
    centre_hz = recording.centre_frequency_hz
    above.set_ylabel(f"Offset from {centre_hz / 1e6:,.9g} MHz" if centre_hz else "Offset")
    above.set_title(f"Interference events: {len(timeline.events):,}", loc="left", pad=16)
    _draw_boxes(above, timeline, rate_hz, duration_s)
    _draw_margins(below, timeline, rate_hz)
    below.set(xlim=(0, duration_s), xlabel="Time (s)", ylabel="Worst margin\n(dB)")
    return figure


def _draw_boxes(axes: Axes, timeline: Timeline, rate_hz: float, duration_s: float) -> None:
    if len(timeline.events) > MOST_BOXES:
        return
    pad_s, pad_hz, labelled_s = duration_s / 250, rate_hz / 80, -np.inf
    for event in timeline.events:
        start_s, end_s = event.start_sample / rate_hz, event.end_sample / rate_hz
        low_hz = -rate_hz / 2 if event.low_offset_hz is None else event.low_offset_hz
        high_hz = rate_hz / 2 if event.high_offset_hz is None else event.high_offset_hz
        size = (end_s - start_s + 2 * pad_s, high_hz - low_hz + 2 * pad_hz)
        corner = (start_s - pad_s, low_hz - pad_hz)
        axes.add_artist(Rectangle(corner, *size, fill=False, edgecolor="white", linewidth=0.8))
        if (middle_s := (start_s + end_s) / 2) - labelled_s > duration_s / MOST_LABELS:
            labelled_s = middle_s
            place = axes.get_xaxis_transform()
            axes.text(middle_s, 1.01, event.interference[:12], transform=place, ha="center", size=8)


def _draw_margins(axes: Axes, timeline: Timeline, rate_hz: float) -> None:
    for threat, colour in THREAT_COLOURS.items():
        events = [event for event in timeline.events if event.threat == threat]
        if not events:
            continue
        spans_s = np.array([(e.start_sample, e.end_sample) for e in events]) / rate_hz
        margins_db = np.array([e.worst_margin_db for e in events], float)
        scored = np.isfinite(margins_db)
        axes.hlines(margins_db[scored], *spans_s[scored].T, color=colour, linewidth=2.5)
        label = threat.replace("_", " ")
        axes.plot(spans_s.mean(axis=1), margins_db, "o", color=colour, markersize=4, label=label)
        unscored = [(start, end - start) for start, end in spans_s[~scored]]
        place = axes.get_xaxis_transform()
        axes.broken_barh(
            unscored, (0, 1), facecolor=colour, edgecolor=colour, alpha=0.35, transform=place
        )
    low_db, high_db = axes.get_ylim()
    axes.set_ylim(min(low_db, -0.7), max(high_db, 7))
    if timeline.events:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, fontsize=8)
