"""A link training job, from dataset to model files: split, fit, score, draw."""

from pathlib import Path

from ml.family import Files, Json, Progress, Trained, files_in
from ml.link.architecture import ARCHITECTURES, load_model, parse_settings
from ml.link.campaign import load_campaign
from ml.link.evaluation import beats_constant, evaluate
from ml.link.fusion.fit import fit as fit_fusion
from ml.link.mimt.settings import MimtSettings
from ml.link.split import split_campaign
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
    split = split_campaign(campaign.labels, seed, parsed.split)
    losses: dict[str, list[float]] = {}
    fitting = recording(part(progress, 0, _FITTING_SHARE), losses)
    rows = split.train, split.validation
    if isinstance(parsed, MimtSettings):
        from ml.link.mimt.training import fit as fit_mimt  # which loads torch

        preprocessing = fit_mimt(campaign, *rows, parsed, seed, into, fitting)
    else:
        preprocessing = fit_fusion(campaign, *rows, parsed, seed, into, fitting)
    model = load_model(files_in(into))
    metrics = evaluate(model, campaign, split.test, part(progress, _FITTING_SHARE, 1))
    _draw_report(metrics, losses, into)
    kinds = set(campaign.labels.interference)
    return Trained(
        architecture=architecture or ARCHITECTURES[0],
        settings=parsed.model_dump(mode="json"),
        split=split.describe(campaign.labels, parsed.split),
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
