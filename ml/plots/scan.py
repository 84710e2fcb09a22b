"""The overview of a scanned recording: its spectrogram, with the events and their margins."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from ml.capture import Recording
from ml.plots.style import THREAT_COLOURS, Borders, new_figure
from ml.plots.waterfall import LINK_COLOUR, draw_waterfall, label_boxes, outline
from ml.plots.words import in_words
from ml.scan import ScanTimeline
from ml.spectrum import by_band, join_bursts
from ml.spectrum.bursts import BINS

_BORDERS = Borders(left=1.3, right=1.05, top=0.5)


def overview_figure(timeline: ScanTimeline, recording: Recording) -> Figure:
    rate_hz = recording.sample_rate_hz
    duration_s = recording.sample_count / rate_hz
    figure, (above, below) = new_figure(
        2, 1, (11, 5.6), _BORDERS, sharex=True, height_ratios=(3, 1)
    )

    draw_waterfall(above, timeline.overview, (0, duration_s, -rate_hz / 2, rate_hz / 2), "dBFS")
    above.yaxis.set_major_formatter(EngFormatter("Hz"))
    centre_hz = recording.centre_frequency_hz
    above.set_ylabel(f"Offset from {centre_hz / 1e6:,.9g} MHz" if centre_hz else "Offset")
    above.set_title(f"Interference events: {len(timeline.events):,}", loc="left")
    _draw_boxes(above, timeline, rate_hz, duration_s)
    _draw_margins(below, timeline, rate_hz)
    below.set(xlim=(0, duration_s), xlabel="Time (s)", ylabel="Worst margin\n(dB)")
    return figure


def _draw_boxes(axes: Axes, timeline: ScanTimeline, rate_hz: float, duration_s: float) -> None:
    for group in by_band(timeline.link, rate_hz / BINS):
        outline(axes, join_bursts(group, duration_s / 250).tolist(), LINK_COLOUR, "dashed")
    if len(timeline.link):
        key = Line2D([], [], color=LINK_COLOUR, linestyle="dashed", label="Your link")
        axes.figure.legend(handles=[key], loc="upper right", frameon=False, fontsize=9)
    boxes = [
        (e.start_sample / rate_hz, e.end_sample / rate_hz, e.low_offset_hz, e.high_offset_hz)
        for e in timeline.events
    ]
    outline(axes, boxes, "white")
    label_boxes(axes, boxes, [in_words(event.interference) for event in timeline.events])


def _draw_margins(axes: Axes, timeline: ScanTimeline, rate_hz: float) -> None:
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
