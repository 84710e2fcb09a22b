"""A survey in one figure: the spectrogram with its emitters, the spectrum, and the channels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ml.plots.style import COLOURS, THREAT_COLOURS, Borders, frequency_unit, new_figure
from ml.plots.waterfall import draw_waterfall, label_boxes, outline
from ml.plots.words import in_words
from ml.survey.site import Site
from ml.survey.summary import Json

_BORDERS = Borders(left=0.95, right=1.05, top=0.2)


def survey_figure(site: Site, survey: Json, spectrum: Json) -> Figure:
    """Frequency runs across, so that all three share it."""
    figure, (above, middle, below) = new_figure(
        3, 1, (9.5, 7.6), _BORDERS, sharex=True, height_ratios=(3, 2, 1.2)
    )
    hz, unit = frequency_unit(max(-site.mean.low_hz, site.mean.high_hz))
    extent = (site.mean.low_hz / hz, site.mean.high_hz / hz, 0, site.span)
    draw_waterfall(above, site.waterfall.T, extent, "dB" if site.trace.is_swept else "dBFS")
    if site.trace.is_swept:
        above.set_ylabel("Sweep")
        above.locator_params("y", integer=True)
    else:
        above.yaxis.set_major_formatter(EngFormatter("s"))
    boxes = [
        [
            (low / hz, high / hz, start, stop)
            for start, stop, low, high, _ in e.bursts[:500].tolist()
        ]
        for e in site.emitters
    ]
    outline(above, [box for some in boxes for box in some], "white")
    names = [
        str(n) if site.trace.is_swept else f"{n}. {in_words(emitter.kind)}"
        for n, emitter in enumerate(site.emitters, 1)
    ]
    label_boxes(above, [some[0] for some in boxes], names)

    centres = np.array(spectrum["centres_hz"]) / hz
    for name, label, colour in ("reference_db", "Reference", 6), ("power_db", "This survey", 0):
        if spectrum[name]:
            middle.plot(
                centres, np.array(spectrum[name], float), lw=0.8, color=COLOURS[colour], label=label
            )
    if change := survey["change"]:
        spurs = np.array(change["new_spurs_hz"]) / hz
        middle.plot(spurs, change["new_spurs_db"], "v", color=COLOURS[1], ms=4, label="New spur")
        middle.legend(
            frameon=False, fontsize=8, ncols=3, loc="lower right", bbox_to_anchor=(1, 0.95)
        )
    middle.set_ylabel(f"{survey['level_unit']} in {EngFormatter('Hz', 1)(spectrum['bin_hz'])}")
    _draw_channels(below, survey["channels"], hz)
    axis = "Frequency" if site.trace.is_tuned else "Offset from centre"
    below.set(xlim=extent[:2], xlabel=f"{axis} ({unit})")
    below.ticklabel_format(useOffset=False)
    return figure


def _draw_channels(axes: Axes, channels: list[Json], hz: float) -> None:
    centres = np.array([channel["centre_hz"] for channel in channels]) / hz
    is_timed = channels[0]["busy_pct"] is not None
    heights = np.array([c["busy_pct" if is_timed else "power_db"] for c in channels])
    bottom = -4 if is_timed else heights.min() - 3
    colours = [THREAT_COLOURS["stable" if c["is_usable"] else "risky"] for c in channels]
    width = 0.8 * np.diff(centres).min(initial=channels[0]["width_hz"] / hz)
    axes.bar(centres, heights - bottom, width, bottom, color=colours)
    best = min(range(len(channels)), key=lambda i: channels[i]["rank"])
    axes.annotate(
        "Best",
        (centres[best], heights[best]),
        (0, 3),
        textcoords="offset points",
        ha="center",
        size=9,
    )
    axes.set_ylabel("Busy (%)" if is_timed else "Channel (dB)")
    axes.set_ylim(bottom, 115 if is_timed else heights.max() + 2)
