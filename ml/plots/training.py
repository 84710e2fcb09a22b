"""The figures of a training report: confusion, loss and margin error."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ml.family import Json
from ml.plots.style import COLOURS, INK, MUTED, Borders, new_figure, shortened
from ml.plots.words import in_words

_MAX_COUNTED_CLASSES = 20


def draw_confusion(axes: Axes, confusion: Json, name: Callable[[str], str] = in_words) -> None:
    """Draw `classification_report`'s confusion matrix, shaded by the share of each true class."""
    counts = np.array(confusion["counts"])
    names = shortened(map(name, confusion["classes"]))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.grid(False)
    axes.set(xlabel="Predicted", ylabel="True")
    if len(names) > _MAX_COUNTED_CLASSES:
        return
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else INK
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=9)


def confusion_figure(confusion: Json, name: Callable[[str], str] = in_words) -> Figure:
    figure, (axes,) = new_figure(size_in=(5.2, 4.6))
    draw_confusion(axes, confusion, name)
    axes.set_title("Held-out rows")
    return figure


def draw_curves(axes: Axes, curves: Mapping[str, Sequence[float]]) -> None:
    for name, values in curves.items():
        axes.plot(range(1, len(values) + 1), values, label=name.replace("_", " "))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Epoch", ylabel="Loss")
    axes.legend(frameon=False, fontsize=8)


def loss_figure(curves: Mapping[str, Sequence[float]]) -> Figure:
    figure, (axes,) = new_figure(borders=Borders(left=0.9))
    draw_curves(axes, curves)
    axes.set_title("Loss while training")
    return figure


def draw_margin_errors(axes: Axes, levels: list[Json]) -> None:
    """One box per entry of a report's `error_per_level`: quartiles, and whiskers at 5 and 95%."""
    parts = ("whislo", "q1", "med", "q3", "whishi")
    boxes = [
        dict(
            zip(parts, level["error_percentiles_db"], strict=True), label=f"{level['margin_db']:g}"
        )
        for level in levels
    ]
    axes.axhline(0, color=MUTED, linewidth=0.8)
    if boxes:
        axes.bxp(
            boxes,
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": COLOURS[5], "edgecolor": INK},
            medianprops={"color": INK},
        )
    axes.set(xlabel="True margin (dB)", ylabel="Predicted minus true (dB)")


def margin_error_figure(levels: list[Json]) -> Figure:
    figure, (axes,) = new_figure(borders=Borders())
    draw_margin_errors(axes, levels)
    axes.set_title("Margin error on held-out rows (whiskers: 5 to 95%)")
    return figure
