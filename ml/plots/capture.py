"""Pictures of a capture for people: its spectrogram, spectrum and constellation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from ml.capture import IqCapture, Samples
from ml.dsp.constellation import disc_density, point_counts
from ml.dsp.spectrogram import spectrogram
from ml.link.types import InterfererEstimate
from ml.plots.style import COLOURS, Borders, add_colour_bar, frequency_unit, new_figure
from ml.plots.waterfall import LINK_COLOUR, outline
from ml.plots.words import in_words
from ml.spectrum import Emitter, find_emitters

_RANGE_DB = 60
_PIXELS = 200  # a side of the constellation
_PIXELS_WIDE = 560  # a longer spectrogram is smoothed, so that no frame is skipped
_UNDER_IN = 0.8  # room for the legend
_LINE_SHARE = 0.048  # of the figure's height
_INTERFERER_COLOURS = (COLOURS[1], COLOURS[4], COLOURS[5], COLOURS[7])
_LEVEL = "Level (dB from the strongest)"


def spectrogram_figure(
    capture: IqCapture,
    start_s: float,
    interferers: Sequence[InterfererEstimate],
    channels_hz: Sequence[float] = (),
) -> Figure:
    """`channels_hz` are those of a packet link."""
    count, rate_hz = len(capture.samples), capture.sample_rate_hz
    bins = min(count, 128 if count < 2**15 else 256)
    level_db = _relative_db(spectrogram(_scaled(capture), bins, max(300, count // bins), bins))
    hz, unit = frequency_unit(rate_hz)
    figure, (axes,) = new_figure(borders=Borders(right=0.9, bottom=_UNDER_IN))
    times_ms = (1e3 * start_s, 1e3 * (start_s + count / rate_hz))
    image = axes.imshow(
        level_db,
        origin="lower",
        aspect="auto",
        interpolation="nearest" if level_db.shape[1] <= _PIXELS_WIDE else "auto",
        extent=(*times_ms, -rate_hz / 2 / hz, rate_hz / 2 / hz),
        vmin=-_RANGE_DB,
        vmax=0,
    )
    axes.grid(False)
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=5)
    axes.set(title="Spectrogram", xlabel="Time (ms)", ylabel=f"Offset from centre ({unit})")
    add_colour_bar(axes, image, _LEVEL)
    if link := _link_bursts(capture, interferers, channels_hz):
        boxes = [
            (1e3 * (start_s + a), 1e3 * (start_s + b), low / hz, high / hz)
            for a, b, low, high, _ in link
        ]
        outline(axes, boxes, LINK_COLOUR)
        axes.plot([], [], color=LINK_COLOUR, lw=1, label="Your link")
    for interferer, colour in zip(interferers, _INTERFERER_COLOURS, strict=False):
        low, high = _band(interferer, rate_hz, hz)
        label = _describe(interferer, hz, unit)
        rim = [withStroke(linewidth=3.5, foreground="white")]
        axes.hlines([low, high], *times_ms, colour, "dashed", label=label, path_effects=rim)
    _legend(axes)
    return figure


def _link_bursts(
    capture: IqCapture, interferers: Sequence[InterfererEstimate], channels_hz: Sequence[float]
) -> list[tuple[float, ...]]:
    """Those on a packet link's channels, or else those of the strongest signal at the centre."""
    if any(found.jsr_db is None for found in interferers):
        return []  # the model saw no link

    def is_link(emitter: Emitter) -> bool:
        reach_hz = emitter.bandwidth_hz / 4
        if any(
            abs(found.offset_hz - emitter.centre_hz) < reach_hz
            and found.bandwidth_hz > emitter.bandwidth_hz / 2
            and (found.jsr_db or 0) > 0
            for found in interferers
        ):
            return False
        apart_hz = np.abs(np.subtract.outer(emitter.channels_hz, channels_hz or [0.0]))
        return emitter.kind != "cw" and bool(apart_hz.min() < reach_hz)

    emitters = [emitter for emitter in find_emitters(capture) if is_link(emitter)]
    return [burst for e in emitters[: None if channels_hz else 1] for burst in e.bursts.tolist()]


def spectrum_figure(capture: IqCapture, interferers: Sequence[InterfererEstimate]) -> Figure:
    count, rate_hz = len(capture.samples), capture.sample_rate_hz
    bins = min(count, 256 if count < 2**15 else 1024)
    power = spectrogram(_scaled(capture), bins, 2 * count // bins, bins).mean(1)
    hz, unit = frequency_unit(rate_hz)
    figure, (axes,) = new_figure(borders=Borders(bottom=_UNDER_IN))
    axes.plot(((np.arange(bins) + 0.5) / bins - 0.5) * rate_hz / hz, _relative_db(power), lw=1)
    axes.set(title="Spectrum", xlabel=f"Offset from centre ({unit})", ylabel=_LEVEL)
    axes.set_xlim(-rate_hz / 2 / hz, rate_hz / 2 / hz)
    for interferer, colour in zip(interferers, _INTERFERER_COLOURS, strict=False):
        label = _describe(interferer, hz, unit)
        axes.axvspan(*_band(interferer, rate_hz, hz), color=colour, alpha=0.2, label=label)
    _legend(axes)
    return figure


def constellation_figure(capture: IqCapture) -> Figure:
    density = disc_density(point_counts(_scaled(capture)[None], _PIXELS), radius=4)[0]
    figure, (axes,) = new_figure(size_in=(5.0, 4.0), borders=Borders(right=0.9))
    image = axes.imshow(
        density, origin="lower", extent=(-1, 1, -1, 1), vmin=0, vmax=1, interpolation="nearest"
    )
    axes.grid(False)
    axes.locator_params(nbins=4)
    axes.set(title="Density constellation", xlabel="I (of the peak)", ylabel="Q (of the peak)")
    add_colour_bar(axes, image, "Density (of the highest)")
    return figure


def _scaled(capture: IqCapture) -> Samples:
    """Within [-1, 1]. A DC offset stays, since people should see what was recorded."""
    parts = np.ascontiguousarray(capture.samples).view(np.float32)
    return (parts / (np.abs(parts).max() or 1)).view(np.complex64)


def _relative_db(power: NDArray[np.float32]) -> NDArray[np.float32]:
    return 10 * np.log10(np.maximum(power / (power.max() or 1), 1e-12))


def _band(interferer: InterfererEstimate, rate_hz: float, hz: float) -> tuple[float, float]:
    """Wide enough that the marks lie beside a tone and not on it."""
    half_hz = max(interferer.bandwidth_hz / 2, rate_hz / 80)
    low, high = np.clip(
        interferer.offset_hz + np.array([-half_hz, half_hz]), -rate_hz / 2, rate_hz / 2
    )
    return low / hz, high / hz


def _describe(interferer: InterfererEstimate, hz: float, unit: str) -> str:
    width_hz = interferer.bandwidth_hz
    width = f"{width_hz / 1e6:.2f} MHz" if width_hz >= 1e6 else f"{width_hz / 1e3:.3g} kHz"
    text = (
        f"{in_words(interferer.kind or 'Interferer')}: {interferer.offset_hz / hz:+.2f} {unit}, "
        f"{width} wide, on {interferer.duty_cycle:.0%}"
    )
    return text if interferer.jsr_db is None else f"{text}, JSR {interferer.jsr_db:+.1f} dB"


def _legend(axes: Axes) -> None:
    """Each further line takes its room from the axes."""
    if count := len(axes.get_legend_handles_labels()[0]):
        figure = axes.figure
        figure.legend(loc="lower center", borderaxespad=0, frameon=False, fontsize=9)
        figure.subplots_adjust(bottom=figure.subplotpars.bottom + _LINE_SHARE * (count - 1))
