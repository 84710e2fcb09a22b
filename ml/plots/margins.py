"""How far a link model's margins are from the true ones."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ml.family import Json
from ml.plots.style import COLOURS, INK, MUTED, Borders, new_figure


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
