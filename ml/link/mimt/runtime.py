"""Serves a trained MIMT-CNN through ONNX Runtime."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ml.capture import Samples
from ml.errors import InputError
from ml.family import Files
from ml.link import ENCODER_FILE
from ml.link.mimt.card import MimtCard
from ml.link.mimt.footprint import signature_of
from ml.link.mimt.images import Analysis
from ml.link.mimt.second_opinion import SecondOpinion
from ml.link.types import (
    CLEAN,
    LOCK_LOSS_SPREAD_DB,
    UNKNOWN,
    Calibration,
    Evidence,
    Margin,
    MarginBasis,
    Telemetry,
)
from ml.onnx import open_session

NETWORK_FILE = "network.onnx"

_ROWS_PER_RUN = 8  # more fall out of the processor's cache, and cost more each


class MimtModel:
    def __init__(self, card: MimtCard, files: Files) -> None:
        self.card = card
        self.window_samples = card.painter.window_samples
        self.sample_rate_hz = card.painter.sample_rate_hz
        self.calibration = Calibration(card.threat_cuts_db, card.lock_loss_snr_db)
        self._session = open_session(files[NETWORK_FILE])
        self._opinion = None
        if ENCODER_FILE in files:
            self._opinion = SecondOpinion(files[ENCODER_FILE], card.link_centre)
        reads_snr = "snr_db" in card.painter.needed_telemetry and card.lock_loss_snr_db is not None
        self._basis: MarginBasis = "network" if reads_snr else "levels"

    def examine(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Evidence]:
        self._require_inputs(windows, telemetry)
        answers = []
        for start in range(0, len(telemetry), _ROWS_PER_RUN):
            part = slice(start, start + _ROWS_PER_RUN)
            answers += self._run(None if windows is None else windows[part], telemetry[part])
        return answers

    def _require_inputs(self, windows: Samples | None, telemetry: Sequence[Telemetry]) -> None:
        needed = self.card.painter.needed_telemetry
        missing = [name for name in needed if any(getattr(t, name) is None for t in telemetry)]
        if windows is None and self.sample_rate_hz is not None:
            missing.insert(0, "a capture")
        if missing:
            raise InputError(
                f"This mimt-cnn model also needs {', '.join(missing)}. Send what is missing, or "
                "use a fusion model, which works with whatever inputs there are.",
                code="missing_input",
            )

    def _run(self, windows: Samples | None, telemetry: Sequence[Telemetry]) -> list[Evidence]:
        painter = self.card.painter
        analysis = painter.analyse(windows) if windows is not None and self.sample_rate_hz else None
        logits, margins_db = self._session.run(None, painter.paint(analysis, telemetry))
        odds = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
        probabilities = (odds / odds.sum(1, keepdims=True)).tolist()
        each = map(Analysis, *analysis) if analysis else repeat(None)
        return list(map(self._evidence, probabilities, margins_db.tolist(), each, telemetry))

    def _cross_check(self, window: Analysis | None, telemetry: Telemetry) -> tuple[Evidence, bool]:
        """What the inputs show without the network, and whether the capture could be clean."""
        lock_db, snr_db = self.card.lock_loss_snr_db, telemetry.snr_db
        may_break = False
        if self._basis == "network" and lock_db is not None and snr_db is not None:
            may_break = snr_db - lock_db < LOCK_LOSS_SPREAD_DB
        if window is None or (footprint := self.card.footprint) is None:
            return Evidence(UNKNOWN, {}, may_break_link=may_break), True
        signature, margins = signature_of(window), []
        could_be_clean, shows_link = (
            footprint.could_be_clean(signature),
            footprint.shows_link(signature),
        )
        may_break |= footprint.is_drowned(signature) or not shows_link
        if self._opinion:
            is_clean, snr_db = self._opinion.of(window.samples)
            could_be_clean &= is_clean
            if snr_db is None:
                may_break |= not could_be_clean
            elif lock_db is not None and not could_be_clean:
                margins.append(Margin.exactly(snr_db - lock_db))
        found = Evidence(UNKNOWN, {}, partial_margins=margins, may_break_link=may_break)
        return found._replace(shows_link=shows_link), could_be_clean

    def _evidence(
        self, shares: list[float], margin_db: float, window: Analysis | None, telemetry: Telemetry
    ) -> Evidence:
        card = self.card
        probabilities = dict(zip(card.classes, shares, strict=True))
        kind = max(probabilities, key=probabilities.__getitem__)
        unnamed, could_be_clean = self._cross_check(window, telemetry)
        margin = card.margins.at(margin_db, self._basis) if card.margins and kind != CLEAN else None
        if margin and unnamed.shows_link:
            unnamed = unnamed._replace(partial_margins=[*unnamed.partial_margins, margin])
        if strays := [name for bar in card.painter.bars for name in bar.out_of_range(telemetry)]:
            return unnamed._replace(out_of_range=True).noted(
                f"Far outside what the model was trained on: {', '.join(strays)}. Check the "
                "units, or train a model on this link."
            )
        evidence = unnamed._replace(interference=kind, probabilities=probabilities)
        if kind == CLEAN:
            if could_be_clean:
                return evidence
            return unnamed.noted(
                "The model finds no interference, but the capture is unlike any clean one of "
                "its campaign. Check that the telemetry is from the moment of the capture."
            )
        if margin is None:
            return evidence.noted("The model's campaign had too few measured margins to learn any.")
        if not evidence.shows_link:
            return evidence.noted(
                "The link that the model learned does not show in this capture, so there is no "
                "margin, and the type is only the nearest that the model knows."
            )
        return evidence._replace(margin=margin)
