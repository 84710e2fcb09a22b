"""Trains MIMT-CNN in torch, on CUDA where there is one, and writes it for serving."""

from itertools import compress
from math import isfinite
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, OneCycleLR

from ml.dsp import structure
from ml.errors import InputError
from ml.family import Json, Progress
from ml.link.campaign import Campaign, Labels
from ml.link.mimt.card import MarginScale, MimtCard
from ml.link.mimt.examples import TrainingWindows, fit_painter, gather
from ml.link.mimt.footprint import Footprint, signature_of
from ml.link.mimt.network import MimtCnn, balanced_loss
from ml.link.mimt.runtime import NETWORK_FILE
from ml.link.mimt.second_opinion import add_second_opinion
from ml.link.mimt.settings import MimtSettings
from ml.link.split import Rows
from ml.link.types import CLEAN
from ml.onnx_export import export_onnx

_WATCHED_ROWS = 96  # of the validation rows, for the loss curve


class Trainer:
    def __init__(
        self, labels: Labels, train: TrainingWindows, settings: MimtSettings, seed: int
    ) -> None:
        self.train, self.settings = train, settings
        self.rng = np.random.default_rng(seed)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.classes = np.unique(labels.interference[train.rows])
        self.kinds = np.searchsorted(self.classes, labels.interference)
        self.taught = np.isin(labels.interference, self.classes)
        margin_db = np.where(labels.interference == CLEAN, np.nan, labels.margin_db)
        self.low_db = np.where(np.isnan(margin_db), -np.inf, margin_db)
        self.high_db = np.where(
            np.isnan(margin_db) | labels.margin_is_lower_bound, np.inf, margin_db
        )
        self.levels_db = margin_db[train.rows][~np.isnan(margin_db[train.rows])]
        levels_db = self.levels_db if len(self.levels_db) else np.zeros(1)
        torch.manual_seed(seed)
        self.network = MimtCnn(
            settings, len(self.classes), float(levels_db.mean()), max(float(levels_db.std()), 1.0)
        ).to(self.device, memory_format=torch.channels_last)

    def fit(self, validation: TrainingWindows, progress: Progress) -> None:
        settings, count = self.settings, len(self.train.rows)
        steps = max(1, count // settings.batch_size)
        optimiser, schedule = self._optimiser(steps)
        watched = np.flatnonzero(self.taught[validation.rows])
        watched = self.rng.permutation(watched)[:_WATCHED_ROWS]

        for epoch in range(settings.epochs):
            stage = f"epoch {epoch + 1} of {settings.epochs}"
            self.network.train()
            total = torch.zeros((), device=self.device)
            for step, chosen in enumerate(np.array_split(self.rng.permutation(count), steps)):
                progress((epoch + step / steps) / settings.epochs, stage)
                images = self.train.images(chosen, self.rng, settings.augment)
                loss = self._loss(self.network(*self._tensors(images)), self.train.rows[chosen])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                total += loss.detach()
            curves = {"train_loss": float(total) / steps}
            if len(watched):
                outputs = self.predict(validation, watched)
                curves["validation_loss"] = float(self._loss(outputs, validation.rows[watched]))
            if not all(map(isfinite, curves.values())):
                raise InputError(
                    f"Training diverged in {stage}. Lower learning_rate.", code="diverged"
                )
            progress((epoch + 1) / settings.epochs, stage, **curves)

    @torch.no_grad()
    def predict(self, examples: TrainingWindows, chosen: Rows) -> tuple[Tensor, Tensor]:
        self.network.eval()
        outputs = [
            self.network(*self._tensors(examples.images(batch, None, augment=False)))
            for batch in np.array_split(chosen, -(-len(chosen) // 16))
        ]
        logits, margins_db = zip(*outputs, strict=True)
        return torch.cat(logits), torch.cat(margins_db)

    def margin_scale(self, validation: TrainingWindows) -> MarginScale | None:
        """The margins that were taught, and the split-conformal 90% error on validation rows."""
        true_db = self.high_db[validation.rows]
        measured = np.flatnonzero(np.isfinite(true_db))
        levels_db = np.unique(self.levels_db.round(1))
        if not len(measured) or len(levels_db) < 2:
            return None
        predicted_db = self.predict(validation, measured)[1].cpu().numpy()
        errors_db = np.abs(predicted_db.clip(levels_db[0], levels_db[-1]) - true_db[measured])
        rank = min(1.0, 0.9 * (1 + 1 / len(measured)))
        error_db = np.quantile(errors_db, rank, method="higher")
        # Validation rows lie on the same few levels, so they cannot show the error between them.
        # Snapping to the nearest level is within 0.45 of the gap nine times in ten.
        reach_db = np.hypot(error_db, 0.45 * np.gradient(levels_db))
        return MarginScale(
            levels_db=levels_db.tolist(), reach_db=reach_db.tolist(), error_db=error_db
        )

    def _optimiser(self, steps: int) -> tuple[torch.optim.Optimizer, LRScheduler]:
        """Adam, and its schedule for epochs of `steps` batches."""
        settings, rate = self.settings, self.settings.learning_rate
        dense = [branch[-1].weight for branch in self.network.branches]
        rest = [p for p in self.network.parameters() if all(p is not w for w in dense)]
        optimiser = torch.optim.AdamW(
            [{"params": rest}, {"params": dense}], rate, weight_decay=settings.weight_decay
        )
        if settings.schedule == "halving":
            return optimiser, LambdaLR(optimiser, lambda step: 0.5 ** (step // steps))
        # Adam moves every weight by about the rate, and a dense layer adds up thousands of them.
        peaks = [rate, rate / 10]
        return optimiser, OneCycleLR(optimiser, peaks, steps * settings.epochs, pct_start=0.15)

    def _tensors(self, images: list[NDArray[np.float32]]) -> list[Tensor]:
        return [
            torch.from_numpy(image).to(self.device, memory_format=torch.channels_last)
            for image in images
        ]

    def _loss(self, outputs: tuple[Tensor, Tensor], rows: Rows) -> Tensor:
        kinds = torch.as_tensor(self.kinds[rows], device=self.device)
        low_db, high_db = torch.as_tensor(
            np.array([self.low_db[rows], self.high_db[rows]], np.float32), device=self.device
        )
        return balanced_loss(*outputs, kinds, low_db, high_db, self.settings.margin_weight)


def fit(
    campaign: Campaign,
    train_rows: Rows,
    validation_rows: Rows,
    settings: MimtSettings,
    seed: int,
    into: Path,
    progress: Progress,
) -> Json:
    painter = fit_painter(campaign, train_rows, settings)
    train = gather(campaign, train_rows, painter)
    validation = gather(campaign, validation_rows, painter)
    trainer = Trainer(campaign.labels, train, settings, seed)
    trainer.fit(validation, progress)
    footprint, link_centre = None, 0.0
    if windows := [own[0] for own in train.windows]:
        clean = campaign.labels.interference[train.rows] == CLEAN
        footprint = Footprint.fit(
            np.array([signature_of(painter.analyse(w)) for w in windows]), clean
        )
        if clean.any():
            link_centre = add_second_opinion(list(compress(windows, clean)), into)
    card = MimtCard(
        classes=trainer.classes.tolist(),
        painter=painter,
        margins=trainer.margin_scale(validation),
        footprint=footprint,
        link_centre=link_centre,
        lock_loss_snr_db=_lock_loss_snr_db(campaign, train.rows),
        threat_cuts_db=settings.threat_cuts_db,
        structure_version=structure.VERSION,
    )
    example = torch.zeros(2, 3, settings.image_size, settings.image_size)
    network = trainer.network.to(memory_format=torch.contiguous_format)
    inputs = {str(name): example.clone() for name in settings.inputs}
    export_onnx(network, inputs, ["logits", "margin_db"], into / NETWORK_FILE)
    card.write(into)
    return painter.model_dump(mode="json") | {"rows_left_out": len(train_rows) - len(train.rows)}


def _lock_loss_snr_db(campaign: Campaign, rows: Rows) -> float | None:
    labels = campaign.labels
    lost = (np.abs(labels.margin_db[rows]) < 0.5) & ~labels.margin_is_lower_bound[rows]
    readings = [campaign.telemetry(row).snr_db for row in rows[lost]]
    known = [snr_db for snr_db in readings if snr_db is not None]
    return float(np.median(known)) if known else None
