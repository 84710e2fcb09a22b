"""Scores a `packet` model and `starter` on packet links, and times an assessment.

    python -m benchmarks.packet_links score TEST.zip TRAIN.zip [TRAIN.zip ...]
    python -m benchmarks.packet_links speed TEST.zip TRAIN.zip

`emigauge simulate link --radio` makes such campaigns. docs/results.md gives the results.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from scipy import signal

from benchmarks.usage import watched
from ml.family import ReadOptions, files_in, no_progress
from ml.link import STARTER_FOLDER
from ml.link.assess import assess, assess_many
from ml.link.campaign import Campaign, load_campaign
from ml.link.evaluation import score as score_answers
from ml.link.family import LINK
from ml.link.types import CLEAN, LinkModel, Telemetry
from tests.support.processes import Service

app = typer.Typer()


def read(upload: Path, scratch: str) -> Path:
    (folder := Path(scratch, upload.stem)).mkdir()
    LINK.read(upload, ReadOptions(), folder, no_progress)
    return folder


def trained(upload: Path, scratch: str) -> LinkModel:
    (folder := Path(scratch, f"{upload.stem}-model")).mkdir()
    LINK.train(files_in(read(upload, scratch)), None, {}, 0, folder, no_progress)
    return LINK.load(files_in(folder))


def report(name: str, model: LinkModel, test: Campaign, *, with_telemetry: bool) -> None:
    rows, labels = np.arange(len(test)), test.labels
    readings = [test.telemetry(row) for row in rows]
    asked = readings if with_telemetry else [Telemetry()] * len(rows)
    answers = assess_many(model, map(test.capture, rows), asked)
    scores = score_answers(answers, labels, rows)
    threats = np.array([answer.threat for answer in answers])
    is_right = np.array([answer.interference == CLEAN for answer in answers])
    is_right &= threats == ("stable" if with_telemetry else "unknown")
    losses = np.array([answer.packet_loss_pct for answer in answers], float)
    errors = losses - 100 + np.array([reading.quality_pct for reading in readings], float)
    figures = {
        "clean": is_right[labels.interference == CLEAN].mean(),
        "type": scores["accuracy"],
        "margins": scores["margin_answered_share"],
        "rmse_db": scores["rmse_db"],
        "covers": scores["interval_coverage"],
        "width_db": scores["interval_width_db"],
        "missed": np.isin(threats[labels.margin_db < 0.5], ("stable", "minor")).mean(),
        "loss_rms": None if with_telemetry else np.sqrt(np.nanmean(errors**2)),
    }
    shown = (f"{key} {value:.3f}" for key, value in figures.items() if value is not None)
    print(f"{name}, {'telemetry' if with_telemetry else 'samples alone'}:", *shown, flush=True)


@app.command()
def score(test: Path, train: list[Path]) -> None:
    with TemporaryDirectory() as scratch:
        campaign = load_campaign(files_in(read(test, scratch)))
        report("starter", LINK.load(files_in(STARTER_FOLDER)), campaign, with_telemetry=True)
        for upload in train:
            model = trained(upload, scratch)
            for with_telemetry in True, False:
                report(upload.stem, model, campaign, with_telemetry=with_telemetry)


@app.command()
def speed(test: Path, train: Path) -> None:
    """Assessing and storing 8-bit captures over HTTP, against SciPy's spectrogram of each."""
    with TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        campaign = load_campaign(files_in(read(test, scratch)))
        dataset_id = service.client.datasets.create(train).dataset_id
        with watched() as training:
            service.client.models.train("link", dataset_id)
        print(f"Training: {training.wall_s:.0f} s, at most {training.peak_mb:.0f} MB in a process")
        model, times_s = trained(train, scratch), []
        for capture in filter(None, map(campaign.capture, range(0, len(campaign), 3))):
            parts = capture.samples.view(np.float32)
            body = (parts / np.abs(parts).max() * 127 + 128).astype(np.uint8).tobytes()
            query = {"model": "link", "datatype": "cu8", "sample_rate_hz": capture.sample_rate_hz}
            marks_s = [time.perf_counter()]
            service.http.post("/v1/link/assessments", params=query, content=body).raise_for_status()
            marks_s.append(time.perf_counter())
            assess(model, capture, Telemetry())
            marks_s.append(time.perf_counter())
            signal.spectrogram(capture.samples, return_onesided=False)
            times_s.append(np.diff([*marks_s, time.perf_counter()]))
    *ours_ms, scipy_ms = 1e3 * np.median(times_s, 0)
    for name, ms in zip(("Over HTTP, and stored", "The model alone"), ours_ms, strict=True):
        print(f"{name}: {ms:.1f} ms against SciPy's {scipy_ms:.1f} ms, {ms / scipy_ms:.1f} times")


if __name__ == "__main__":
    app()
