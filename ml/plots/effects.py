"""The figures of the LiDAR paper, for training reports and comparisons."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from ml.family import Json
from ml.plots.style import COLOURS, INK, MUTED, Borders, new_figure, shortened
from ml.plots.training import confusion_figure
from ml.records.types import Ints

_SHOWN_ROWS = 120


def balance_figure(report: Json) -> Figure:
    figure, panels = new_figure(1, 2, (8, 3.6), sharey=True)
    for axes, when in zip(panels, ("before", "after"), strict=True):
        counts = report[f"{when}_smote"]
        axes.bar(range(len(counts)), list(counts.values()))
        axes.set_xticks(range(len(counts)), shortened(list(counts)), rotation=30, ha="right")
        axes.set_title(f"{when.capitalize()} SMOTE")
    panels[0].set_ylabel("Training rows")
    return figure


def elbow_figure(outliers: Json) -> Figure:
    figure, (axes,) = new_figure(size_in=(5.2, 3.6), borders=Borders(left=0.9))
    axes.plot(range(1, len(outliers["inertias"]) + 1), outliers["inertias"], marker="o")
    axes.axvline(outliers["cluster_count"], color=MUTED, linestyle="--")
    removed = sum(outliers["removed"].values())
    axes.set(xlabel="Clusters", ylabel="Sum of squared distances")
    axes.set_title(f"Elbow at {outliers['cluster_count']}; {removed:,} outliers removed")
    return figure


def predicted_figure(truth: Ints, predicted: Mapping[str, Ints], classes: Sequence[str]) -> Figure:
    """The same random test rows for every learner, in the order of their true class."""
    rows = np.random.default_rng(0).permutation(len(truth))[:_SHOWN_ROWS]
    rows = rows[np.argsort(truth[rows], kind="stable")]
    side = int(np.ceil(np.sqrt(len(predicted))))
    down = -(-len(predicted) // side)
    size_in = (2.8 + 3.2 * side, 1.2 + 2 * down)
    figure, panels = new_figure(down, side, size_in, sharex=True, sharey=True)
    for axes, (name, labels) in zip(panels, predicted.items(), strict=False):
        colours = np.where(labels[rows] == truth[rows], COLOURS[0], COLOURS[1])
        axes.step(range(len(rows)), truth[rows], where="mid", color=MUTED, linewidth=1)
        axes.scatter(range(len(rows)), labels[rows], s=10, c=colours, zorder=3)
        axes.set_title(f"{name.replace('_', ' ')}: {(labels == truth).mean():.4f}", size=10)
    for axes in panels[len(predicted) :]:
        axes.set_visible(False)
    panels[0].set_yticks(range(len(classes)), shortened(classes))
    figure.supxlabel(f"{len(rows)} test rows: true (line) and predicted (dots)", size=10)
    return figure


def comparison_figure(results: Sequence[Json]) -> Figure:
    titles = {
        "accuracy": "Accuracy",
        "kappa": "Kappa",
        "hamming_loss": "Hamming loss",
        "fit_cpu_s": "CPU seconds to fit",
    }
    figure, (*panels, recalls) = new_figure(1, 5, (14, 4.2), sharey=True)
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        bars = axes.barh(range(len(results)), [row[key] or 0 for row in results])
        digits = "{:.1f}" if key == "fit_cpu_s" else "{:.4f}"
        axes.bar_label(bars, fmt=digits, padding=3, size=8, color=INK)
        axes.margins(x=0.3)
        axes.set_title(title)
    for label in list(results[0]["recall"])[: len(COLOURS)]:
        values = np.array([row["recall"][label] for row in results], float)
        recalls.plot(values, range(len(results)), "o", markersize=5)
    recalls.set_title("Recall by class")
    shown = shortened(list(results[0]["recall"]))[: len(COLOURS)]
    figure.legend(recalls.lines, shown, loc="outside right center", frameon=False, fontsize=8)
    names = [
        row["learner"].replace("_", " ") + (" (subsample)" if "subsample" in row["note"] else "")
        for row in results
    ]
    panels[0].set_yticks(range(len(results)), names)
    panels[0].invert_yaxis()
    return figure


def report_figures(
    truth: Ints, predicted: Ints, metrics: Json, report: Json
) -> Iterator[tuple[str, Figure]]:
    classes = metrics["confusion"]["classes"]
    yield "confusion", confusion_figure(metrics["confusion"], name=str)
    yield "predicted-against-true", predicted_figure(truth, {"accuracy": predicted}, classes)
    if "after_smote" in report:
        yield "class-balance", balance_figure(report)
    if report["outliers"]:
        yield "elbow", elbow_figure(report["outliers"])
