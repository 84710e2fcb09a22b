"""A link training job, from dataset to model files: split, fit, score, draw."""

from pathlib import Path

import numpy as np

from ml.errors import InputError
from ml.family import Files, Json, Progress, Trained, files_in
from ml.link.architecture import load_model, parse_settings
from ml.link.campaign import load_campaign
from ml.link.evaluation import beats_constant, evaluate
from ml.link.fusion.fit import fit as fit_fusion
from ml.link.fusion.fit import fit_quiet
from ml.link.mimt.settings import MimtSettings
from ml.link.packet.fit import find_link
from ml.link.packet.fit import fit as fit_packet
from ml.link.split import split_campaign, whole_campaign
from ml.link.types import CLEAN
from ml.plots.packet_link import packet_link_figure
from ml.plots.style import to_png
from ml.plots.training import confusion_figure, loss_figure, margin_error_figure
from ml.progress import part

_FITTING_SHARE = 0.95


def recording(progress: Progress, losses: dict[str, list[float]], prefix: str = "") -> Progress:
    """`progress`, which also adds the points of each loss curve to `losses`."""

    def report(fraction: float, stage: str = "", **curves: float) -> None:
        for name, value in curves.items():
            if name.endswith("loss"):
                losses.setdefault(name, []).append(value)
        progress(fraction, prefix + stage, **curves)

    return report


def train(
    dataset: Files,
    architecture: str | None,
    settings: Json,
    seed: int,
    into: Path,
    progress: Progress,
) -> Trained:
    """An architecture's `fit` reads no test row, writes the model, and returns its preprocessing.

    Of the curves that it reports, those whose names end in `loss` are drawn.
    """
    parsed = parse_settings(architecture, settings)
    campaign = load_campaign(dataset)
    labels = campaign.labels
    is_quiet = bool((labels.interference == CLEAN).all())
    # Clean captures teach nothing that could be held out, and one of them is enough.
    split = whole_campaign(labels) if is_quiet else split_campaign(labels, seed, parsed.split)
    losses: dict[str, list[float]] = {}
    fitting = recording(part(progress, 0, _FITTING_SHARE), losses)
    rows = split.train, split.validation
    link = find_link(campaign, np.r_[rows]) if architecture in (None, "", "packet") else None
    if link:
        preprocessing = fit_packet(campaign, link, np.r_[rows], parsed, seed, into, fitting)
        (into / "link.png").write_bytes(to_png(packet_link_figure(link)))
    elif architecture == "packet":
        raise InputError(
            "The quietest captures show no packet link. Include clean captures of at least four "
            "packets each, or leave the architecture out for a link that never pauses."
        )
    elif isinstance(parsed, MimtSettings):
        from ml.link.mimt.training import fit as fit_mimt  # which loads torch

        split = split_campaign(labels, seed, parsed.split)
        preprocessing = fit_mimt(
            campaign, split.train, split.validation, parsed, seed, into, fitting
        )
    elif is_quiet:
        preprocessing = fit_quiet(campaign, into)
    else:
        preprocessing = fit_fusion(campaign, *rows, parsed, seed, into, fitting)
    model = load_model(files_in(into))
    metrics = evaluate(model, campaign, split.test, part(progress, _FITTING_SHARE, 1))
    _draw_report(metrics, losses, into)
    kinds = set(labels.interference)
    return Trained(
        architecture="packet" if link else architecture or "fusion",
        settings=parsed.model_dump(mode="json"),
        split=split.describe(labels, "none" if split.test is split.train else parsed.split),
        preprocessing=preprocessing,
        metrics=metrics,
        beats_constant=beats_constant(metrics, has_one_class=len(kinds) == 1),
    )


def _draw_report(metrics: Json, losses: dict[str, list[float]], into: Path) -> None:
    (into / "confusion.png").write_bytes(to_png(confusion_figure(metrics["confusion"])))
    if levels := metrics["error_per_level"]:
        (into / "margin-error.png").write_bytes(to_png(margin_error_figure(levels)))
    if losses:
        (into / "loss.png").write_bytes(to_png(loss_figure(losses)))
