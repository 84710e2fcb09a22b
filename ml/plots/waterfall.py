"""A spectrogram with outlines on it, as scans, surveys and assessments show one."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.image import imsave
from matplotlib.patheffects import withStroke

from ml.capture import Reals
from ml.plots.style import INK, add_colour_bar

LINK_COLOUR = "#f0549c"

Box = Sequence[float]  # left, right, bottom and top, in the units of the axes

_RANGE_DB, _LEAST_RANGE_DB = 70, 15
_MOST_BOXES, _MOST_LABELS = 3000, 40
_SILENCE = 1e-36


def _in_decibels(power: Reals) -> tuple[Reals, float, float]:
    """(bins, columns), and the levels of the darkest and the brightest colour."""
    levels_db = 10 * np.log10(power.T + np.float32(_SILENCE))
    top_db = float(np.nanmax(levels_db))
    bottom_db = max(float(np.nanpercentile(levels_db, 10)), top_db - _RANGE_DB)
    return levels_db, bottom_db, max(top_db, bottom_db + _LEAST_RANGE_DB)


def bare_png(power: Reals) -> bytes:
    """One pixel for each cell of (columns, bins), with no axes, for a page to zoom into."""
    levels_db, bottom_db, top_db = _in_decibels(power)
    png = BytesIO()
    imsave(png, levels_db, bottom_db, top_db, origin="lower", pil_kwargs={"compress_level": 2})
    return png.getvalue()


def draw_waterfall(
    axes: Axes, power: Reals, extent: tuple[float, float, float, float], unit: str
) -> None:
    levels_db, bottom_db, top_db = _in_decibels(power)
    image = axes.imshow(
        levels_db, extent=extent, origin="lower", aspect="auto", vmin=bottom_db, vmax=top_db
    )
    add_colour_bar(axes, image, f"Peak power per bin ({unit})")
    axes.grid(False)


def outline(axes: Axes, boxes: Sequence[Box], colour: str, style: str = "solid") -> None:
    """The lines lie beside what they mark, so that a tone or a short burst stays visible."""
    pad_x, pad_y = np.ptp(axes.get_xlim()) / 400, np.ptp(axes.get_ylim()) / 120
    edges = np.array([box[:4] for box in boxes[:_MOST_BOXES]]).reshape(-1, 4)
    padded = edges + np.array([-pad_x, pad_x, -pad_y, pad_y])
    corners = list(padded[:, [[0, 2], [1, 2], [1, 3], [0, 3]]])
    lines = PolyCollection(corners, facecolors="none", edgecolors=colour, linestyles=style, lw=0.9)
    axes.add_collection(lines, autolim=False)


def label_boxes(axes: Axes, boxes: Sequence[Box], labels: Sequence[str]) -> None:
    """At the top left of each box, where no other label is."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    room = np.array([(right - left) / 9, (top - bottom) / 18])
    taken = np.empty((0, 2))
    for box, label in zip(boxes, labels, strict=True):
        place = (
            min(box[0] + room[0] / 28, right - room[0]),
            min(box[3] + room[1] / 4, top - room[1]),
        )
        if len(taken) < _MOST_LABELS and not (np.abs(taken - place) < room).all(1).any():
            taken = np.vstack([taken, place])
            rim = [withStroke(linewidth=2, foreground=INK)]
            axes.text(*place, label[:18], color="white", size=8, path_effects=rim)
