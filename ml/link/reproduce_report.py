"""Writes the results of `reproduce` as one page that needs no other file, and as JSON."""

import json
from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files
from math import ceil
from pathlib import Path

from jinja2 import Template
from matplotlib.axes import Axes

from ml.family import Json
from ml.link.reproduce import Variant
from ml.plots.style import new_figure, to_png
from ml.plots.training import draw_confusion, draw_curves, draw_margin_errors

_COLUMNS = 4
_HEADER = (
    "Model",
    "Accuracy (95% interval)",
    "RMSE (dB)",
    "MAPE",
    "Inference (ms)",
    "The paper, on its own data",
)


def table(variants: list[Variant]) -> list[tuple[str, ...]]:
    """A header, and a row of text for each variant."""
    return [_HEADER, *map(_row, variants)]


def _row(variant: Variant) -> tuple[str, ...]:
    paper, metrics = "", variant.metrics
    if variant.paper:
        paper = "{accuracy:.2%}, {rmse_db:.2f} dB, {inference_ms:.2f} ms".format(**variant.paper)
    if metrics is None:
        return (variant.name, "not trained", "-", "-", "-", paper)
    low, high = metrics["accuracy_interval"]
    return (
        variant.name,
        f"{metrics['accuracy']:.2%} ({low:.1%} to {high:.1%})",
        "-" if metrics["rmse_db"] is None else f"{metrics['rmse_db']:.2f}",
        "-" if metrics["mape_percent"] is None else f"{metrics['mape_percent']:.1f}%",
        f"{variant.inference_ms:.2f}",
        paper,
    )


def write_report(variants: list[Variant], dataset_name: str, seed: int, into: Path) -> Json:
    """Writes `report.html` and `report.json`, and returns what the latter holds."""
    results = {"dataset": dataset_name, "seed": seed, "models": [vars(v) for v in variants]}
    (into / "report.json").write_text(json.dumps(results, indent=1), "utf-8")
    scored = {v.name: v.metrics for v in variants if v.metrics}
    figures = {
        "Confusion matrices": _grid(draw_confusion, {n: m["confusion"] for n, m in scored.items()}),
        "Margin error per level (whiskers: 5 to 95%)": _grid(
            draw_margin_errors, {n: m["error_per_level"] for n, m in scored.items()}, sharey=True
        ),
        "Loss curves": _grid(draw_curves, {v.name: v.losses for v in variants if v.losses}),
    }
    page = Template(files("ml.link").joinpath("reproduce.html").read_text("utf-8"), autoescape=True)
    html = page.render(results, table=table(variants), figures=figures)
    (into / "report.html").write_text(html, "utf-8")
    return results


def _grid(draw: Callable[..., None], contents: Json, sharey: bool = False) -> str:
    """One panel per model, as a PNG in base 64."""
    rows = max(1, ceil(len(contents) / _COLUMNS))
    figure, panels = new_figure(rows, _COLUMNS, (3.2 * _COLUMNS, 3.0 * rows), sharey=sharey)
    spare: list[Axes] = panels[len(contents) :]
    for axes, (name, content) in zip(panels, contents.items(), strict=False):
        draw(axes, content)
        axes.set_title(name, size=11)
    for axes in spare:
        axes.remove()
    return b64encode(to_png(figure)).decode()
