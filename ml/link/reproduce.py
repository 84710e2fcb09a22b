"""The link paper's comparisons, run on one campaign and one split, with `fusion` beside them."""

from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import numpy as np

from ml.errors import InputError
from ml.family import Files, Json, Progress, ReadOptions, files_in
from ml.link.architecture import LinkTrainingSettings
from ml.link.assess import assess_many
from ml.link.campaign import Campaign, load_campaign
from ml.link.family import LINK
from ml.link.training import recording
from ml.link.types import LinkModel
from ml.progress import steps

_TIMED_ROWS = 100

# The paper's Table 4: inputs, accuracy, RMSE in dB, MAPE in percent, and ms on a GTX 1060.
_TABLE_4 = (
    (("stft", "scatter"), 0.6818, 0.91, 16.26, 9.60),
    (("stft", "ndc"), 0.7462, 0.94, 24.09, 10.03),
    (("vpp", "stft"), 0.7311, 0.73, 17.05, 8.64),
    (("vpp", "scatter"), 0.9015, 0.72, 16.03, 10.67),
    (("vpp", "ndc"), 0.9394, 0.62, 22.60, 9.89),
    (("vpp", "stft", "scatter"), 0.9167, 0.65, 6.50, 10.11),
    (("vpp", "stft", "ndc"), 0.9545, 0.49, 10.83, 14.81),
)
_BACKBONES = ("AlexNet", "GoogLeNet", "VGG", "ResNet")


@dataclass
class Variant:
    name: str
    settings: Json
    architecture: str = "mimt-cnn"
    paper: Json | None = None  # what the paper reports, on its own data
    metrics: Json | None = None
    refusal: str | None = None  # why this campaign cannot train it
    inference_ms: float | None = None
    losses: dict[str, list[float]] = field(default_factory=dict)


def plan(settings: Json) -> list[Variant]:
    """`settings` apply to every MIMT-CNN. Raises `InputError` for those that cannot be used."""
    if varied := {"inputs", "backbone"} & settings.keys():
        raise InputError(f"The report varies {' and '.join(sorted(varied))} itself: leave it out.")
    LINK.check("mimt-cnn", settings)
    figures = ("accuracy", "rmse_db", "mape_percent", "inference_ms")
    shared = {
        name: value for name, value in settings.items() if name in LinkTrainingSettings.model_fields
    }
    return [
        *(
            Variant(
                " + ".join(name if name == "scatter" else name.upper() for name in inputs),
                settings | {"inputs": inputs},
                paper=dict(zip(figures, reported, strict=True)),
            )
            for inputs, *reported in _TABLE_4
        ),
        *(Variant(f"{name} block", settings | {"backbone": name.lower()}) for name in _BACKBONES),
        Variant("Preset paper", settings | {"preset": "paper"}),
        Variant("fusion", shared, "fusion"),
    ]


def read_dataset(upload: Path, options: ReadOptions, scratch: Path, progress: Progress) -> Files:
    folder = scratch / "dataset"
    folder.mkdir()
    if bad := LINK.read(upload, options, folder, progress).bad_rows:
        raise InputError(
            f"{len(bad)} of the campaign's rows cannot be read. The first is row {bad[0].row}: "
            f"{bad[0].cause}"
        )
    return files_in(folder)


def reproduce(
    dataset: Files, variants: list[Variant], seed: int, scratch: Path, progress: Progress
) -> None:
    """Train and score each variant, and fill in its results."""
    models: list[tuple[Variant, LinkModel]] = []
    for index, (variant, step) in enumerate(steps(progress, variants)):
        folder = scratch / f"model-{index}"
        folder.mkdir()
        watch = recording(step, variant.losses, f"{variant.name}: ")
        try:
            trained = LINK.train(
                dataset, variant.architecture, variant.settings, seed, folder, watch
            )
        except InputError as error:
            if error.code not in ("missing_input", "diverged"):
                raise
            variant.refusal = error.detail
            continue
        variant.settings, variant.metrics = trained.settings, trained.metrics
        models.append((variant, LINK.load(files_in(folder))))
    _time(models, load_campaign(dataset))


def _time(models: list[tuple[Variant, LinkModel]], campaign: Campaign) -> None:
    """The median time from one row's samples to its answer, on one thread."""
    rows = np.linspace(0, len(campaign) - 1, _TIMED_ROWS).astype(int)
    for variant, model in models:
        seconds = []
        for row in rows:
            capture, telemetry = campaign.capture(row), campaign.telemetry(row)
            began = perf_counter()
            assess_many(model, [capture], [telemetry])
            seconds.append(perf_counter() - began)
        variant.inference_ms = 1e3 * float(np.median(seconds))
