"""The house style of every figure. It sets nothing global, so threads may draw side by side."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

INK = "#24292f"
MUTED = "#6e7781"
GRID = "#e4e7eb"
# Told apart with any kind of colour vision (Okabe and Ito).
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6e7781", "#24292f")
THREAT_COLOURS = {
    "stable": "#009e73",
    "minor": "#e6c200",
    "risky": "#e67e00",
    "losing_lock": "#c1272d",
    "unknown": "#8c959f",
}
_MAX_LABEL_LENGTH = 20


class Borders(NamedTuple):
    """Inches around the axes. Fitting them to the text instead doubles the time to draw."""

    left: float = 0.8
    right: float = 0.2
    bottom: float = 0.55
    top: float = 0.35


def new_figure(
    rows: int = 1,
    columns: int = 1,
    size_in: tuple[float, float] = (6.4, 4.0),
    borders: Borders | None = None,
    **subplots: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure and its styled axes, row by row. `subplots` goes to `Figure.subplots`.

    Give `borders` where no user's text can make the labels longer.
    """
    figure = Figure(figsize=size_in, dpi=120, layout=None if borders else "constrained")
    if borders:
        (width, height), (left, right, bottom, top) = size_in, borders
        figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.set_axisbelow(True)
        axes.grid(color=GRID, linewidth=0.8)
        axes.tick_params(colors=MUTED, labelcolor=INK, labelsize=9)
        for side, spine in axes.spines.items():
            spine.set(color=MUTED, visible=side not in ("top", "right"))
    return figure, panels


def add_colour_bar(axes: Axes, image: AxesImage, label: str) -> None:
    """In the right border, so that the axes keep their place."""
    scale = axes.inset_axes((1.02, 0, 0.02, 1))
    scale.tick_params(labelsize=9)
    axes.figure.colorbar(image, cax=scale, label=label, ticks=MaxNLocator(4, steps=(1, 2, 5)))


def frequency_unit(largest_hz: float) -> tuple[float, str]:
    """The Hz in one unit of an axis, and that unit's name."""
    return (1e6, "MHz") if largest_hz >= 1e6 else (1e3, "kHz")


def shortened(names: Iterable[str]) -> list[str]:
    """Users' names for classes, cut to fit beside an axis."""
    return [n if len(n) <= _MAX_LABEL_LENGTH else f"{n[: _MAX_LABEL_LENGTH - 1]}…" for n in names]


def to_png(figure: Figure) -> bytes:
    """Render a figure. All its text is drawn as written: a `$` in a label starts no formula.

    So give a logarithmic axis a plain formatter, such as `axis.set_major_formatter("{x:g}")`.
    """
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    png = BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 2})
    return png.getvalue()
