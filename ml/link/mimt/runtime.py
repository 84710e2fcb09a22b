"""Serves a trained MIMT-CNN through ONNX Runtime."""

from collections.abc import Sequence
from itertools import repeat
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ml.capture import Samples
from ml.errors import InputError
from ml.family import MODEL_FILE, Files
from ml.link import ENCODER_FILE
from ml.link.health import SEVERITY, telemetry_threat
from ml.link.mimt.footprint import Footprint, look_of
from ml.link.mimt.images import Analysis, Painter
from ml.link.mimt.second_opinion import SecondOpinion
from ml.link.types import CLEAN, UNKNOWN, Assessment, Telemetry, Threat, threat_at
from ml.onnx import open_session

NETWORK_FILE = "network.onnx"

_ROWS_PER_RUN = 8  # more fall out of the processor's cache, and cost more each


class MarginScale(BaseModel):
    levels_db: list[float]  # the margins that training saw, rising
    reach_db: list[float]  # half the width of the 90% interval at each
    error_db: float  # nine in ten validation rows were no further off


class ModelCard(BaseModel):
    architecture: Literal["mimt-cnn"] = "mimt-cnn"
    classes: list[str]
    painter: Painter
    margins: MarginScale | None  # None where the campaign taught none
    footprint: Footprint | None
    lock_loss_snr_db: float | None
    threat_cuts_db: tuple[float, float, float]


class MimtModel:
    def __init__(self, files: Files) -> None:
        self.card = ModelCard.model_validate_json(files[MODEL_FILE].read_bytes())
        self.window_samples = self.card.painter.window_samples
        self.sample_rate_hz = self.card.painter.sample_rate_hz
        self.threat_cuts_db = self.card.threat_cuts_db
        self._session = open_session(files[NETWORK_FILE])
        self._opinion = SecondOpinion(files[ENCODER_FILE]) if ENCODER_FILE in files else None

    def assess_windows(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Assessment]:
        self._require_inputs(windows, telemetry)
        answers = []
        for start in range(0, len(telemetry), _ROWS_PER_RUN):
            part = slice(start, start + _ROWS_PER_RUN)
            answers += self._assess(None if windows is None else windows[part], telemetry[part])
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

    def _assess(self, windows: Samples | None, telemetry: Sequence[Telemetry]) -> list[Assessment]:
        painter = self.card.painter
        analysis = painter.analyse(windows) if windows is not None and self.sample_rate_hz else None
        logits, margins_db = self._session.run(None, painter.paint(analysis, telemetry))
        odds = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
        probabilities = (odds / odds.sum(1, keepdims=True)).tolist()
        each = map(Analysis, *analysis) if analysis else repeat(None)
        return list(map(self._answer, probabilities, margins_db.tolist(), each, telemetry))

    def _could_be_clean(self, window: Analysis | None) -> bool:
        if window is None or self.card.footprint is None:
            return True
        if not self.card.footprint.could_be_clean(look_of(window)):
            return False
        return self._opinion is None or self._opinion.is_clean(window.samples)

    def _answer(
        self, shares: list[float], margin_db: float, window: Analysis | None, telemetry: Telemetry
    ) -> Assessment:
        card, scale = self.card, self.card.margins
        if strange := [name for bar in card.painter.bars for name in bar.strange(telemetry)]:
            note = (
                f"Far outside what the model was trained on: {', '.join(strange)}. Check the "
                "units, or train a model on this link."
            )
            return Assessment(UNKNOWN, {}, "unknown", notes=(note,))
        probabilities = dict(zip(card.classes, shares, strict=True))
        kind = max(probabilities, key=probabilities.__getitem__)
        reported = telemetry_threat(telemetry, card.lock_loss_snr_db, card.threat_cuts_db)
        in_doubt: Threat = max("unknown", reported, key=SEVERITY.__getitem__)
        if kind == CLEAN:
            if not self._could_be_clean(window):
                note = (
                    "The model finds no interference, but the capture is unlike any clean one of "
                    "its campaign. Check that the telemetry is from the moment of the capture."
                )
                return Assessment(UNKNOWN, {}, in_doubt, notes=(note,))
            return Assessment(kind, probabilities, reported)

        def without_margin(why: str) -> Assessment:
            return Assessment(kind, probabilities, in_doubt, notes=(why,))

        if scale is None:
            return without_margin("The model's campaign had too few measured margins to learn any.")
        if card.footprint and window and not card.footprint.shows_link(look_of(window)):
            return without_margin(
                "The link that the model learned does not show in this capture, so there is no "
                "margin, and the type is only the nearest that the model knows."
            )
        margin_db = min(max(margin_db, scale.levels_db[0]), scale.levels_db[-1])
        threat = threat_at(margin_db, card.threat_cuts_db)
        if threat == "stable" and reported == "losing_lock":
            return without_margin(
                "The telemetry shows lock being lost, for no cause the model knows."
            )
        reach_db = float(np.interp(margin_db, scale.levels_db, scale.reach_db))
        return Assessment(
            kind,
            probabilities,
            threat,
            margin_db,
            (margin_db - reach_db, margin_db + reach_db),
            margin_is_lower_bound=margin_db + scale.error_db >= scale.levels_db[-1],
        )
