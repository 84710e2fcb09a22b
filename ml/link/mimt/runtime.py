"""Serves a trained MIMT-CNN through ONNX Runtime."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ml.capture import Samples
from ml.errors import InputError
from ml.family import Files
from ml.link import ENCODER_FILE
from ml.link.mimt.card import MimtCard
from ml.link.mimt.footprint import signature_of
from ml.link.mimt.images import Analysis
from ml.link.mimt.second_opinion import SecondOpinion
from ml.link.policy import decide
from ml.link.types import (
    CLEAN,
    LOCK_LOSS_SPREAD_DB,
    UNKNOWN,
    Calibration,
    Evidence,
    Margin,
    MarginBasis,
    Telemetry,
    Threat,
)
from ml.onnx import open_session

NETWORK_FILE = "network.onnx"

_ROWS_PER_RUN = 8  # more fall out of the processor's cache, and cost more each


class _CrossCheck(NamedTuple):
    """What a capture shows without the network, whatever the readings."""

    evidence: Evidence
    could_be_clean: bool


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
        each = list(map(Analysis, *analysis)) if analysis else [None] * len(telemetry)
        checks = list(map(self._cross_check, each))
        found = self._ask(analysis, checks, telemetry)
        return list(map(self._steadied, found, each, checks, telemetry))

    def _steadied(
        self, evidence: Evidence, window: Analysis | None, check: _CrossCheck, now: Telemetry
    ) -> Evidence:
        """Keeps the all-clear from coming as a reading gets worse.

        Above the SNR of the campaign's widest margin, the network has never seen an interferer,
        and its margin may fall as the SNR rises. So a better SNR counts as that one. The all-clear
        must also hold at that SNR, and with no bit errors. A better SNR may be stale, though, so
        unless the capture clears the link by itself, it must hold at a quiet link's SNR too.
        """
        margins, lock_db, snr_db = self.card.margins, self.card.lock_loss_snr_db, now.snr_db
        if not evidence.margin or evidence.margin.basis != "network":
            return evidence
        assert margins and lock_db is not None and snr_db is not None
        top_db, threat = lock_db + margins.levels_db[-1], self._threat(evidence, now)
        if threat != "stable" and (threat != "unknown" or snr_db <= top_db):
            return evidence
        snrs_db = [min(snr_db, top_db), top_db]
        if not self._own_all_clear(evidence):
            bar = next(bar for bar in self.card.painter.bars if bar.reading == "snr_db")
            snrs_db.append((now.baseline_snr_db if bar.own_baseline else None) or bar.quiet)
        choices = dict.fromkeys(product(snrs_db, (now.ber, 0.0)))
        probes = [now._replace(snr_db=db, ber=ber) for db, ber in choices]
        copies = window.repeated(len(probes)) if window else None
        found = self._ask(copies, [check] * len(probes), probes)
        if all(self._threat(probe, now) == "stable" for probe in found):
            margin = found[0].margin if threat == "unknown" else None
            return evidence._replace(margin=margin or evidence.margin)
        return evidence._replace(is_doubtful=True).noted(
            "The network gives this capture no all-clear with better readings, so these get none."
        )

    def _own_all_clear(self, evidence: Evidence) -> Margin | None:
        """The capture's own margin, if it is stable whichever kind the interferer is."""
        own = (part for part in evidence.partial_margins if part.basis == "levels")
        return next((part for part in own if part.low_db >= self.calibration.cuts_db[0]), None)

    def _threat(self, evidence: Evidence, telemetry: Telemetry) -> Threat:
        return decide(evidence, telemetry, self.calibration).threat

    def _ask(
        self, analysis: Analysis | None, checks: list[_CrossCheck], telemetry: Sequence[Telemetry]
    ) -> list[Evidence]:
        logits, margins_db = self._session.run(None, self.card.painter.paint(analysis, telemetry))
        odds = np.exp(logits - logits.max(1, keepdims=True), dtype=float)
        probabilities = (odds / odds.sum(1, keepdims=True)).tolist()
        return list(map(self._evidence, probabilities, margins_db.tolist(), checks, telemetry))

    def _cross_check(self, window: Analysis | None) -> _CrossCheck:
        if window is None or (footprint := self.card.footprint) is None:
            return _CrossCheck(Evidence(UNKNOWN, {}), could_be_clean=True)
        signature, margins = signature_of(window), []
        could_be_clean, shows_link = (
            footprint.could_be_clean(signature),
            footprint.shows_link(signature),
        )
        may_break = footprint.is_drowned(signature) or not shows_link
        if self._opinion:
            is_clean, snr_db = self._opinion.of(window.samples)
            could_be_clean &= is_clean
            if snr_db is None:
                may_break |= not could_be_clean
            elif (lock_db := self.card.lock_loss_snr_db) is not None and not could_be_clean:
                margins.append(Margin.around(snr_db - lock_db, LOCK_LOSS_SPREAD_DB, "levels"))
        found = Evidence(UNKNOWN, {}, partial_margins=margins, may_break_link=may_break)
        return _CrossCheck(found._replace(shows_link=shows_link), could_be_clean)

    def _is_near_lock_loss(self, telemetry: Telemetry) -> bool:
        lock_db, snr_db = self.card.lock_loss_snr_db, telemetry.snr_db
        if self._basis != "network" or lock_db is None or snr_db is None:
            return False
        return snr_db - lock_db < LOCK_LOSS_SPREAD_DB

    def _evidence(
        self, shares: list[float], margin_db: float, check: _CrossCheck, telemetry: Telemetry
    ) -> Evidence:
        card = self.card
        probabilities = dict(zip(card.classes, shares, strict=True))
        kind = max(probabilities, key=probabilities.__getitem__)
        unnamed, could_be_clean = check
        if self._is_near_lock_loss(telemetry):
            unnamed = unnamed._replace(may_break_link=True)
        margin = card.margins.at(margin_db, self._basis) if card.margins and kind != CLEAN else None
        if margin and unnamed.shows_link:
            unnamed = unnamed._replace(partial_margins=[*unnamed.partial_margins, margin])
        if strays := [name for bar in card.painter.bars for name in bar.out_of_range(telemetry)]:
            return unnamed._replace(is_doubtful=True).noted(
                f"Far outside what the model was trained on: {', '.join(strays)}. Check the "
                "units, or train a model on this link."
            )
        evidence = unnamed._replace(interference=kind, probabilities=probabilities)
        if kind == CLEAN:
            if could_be_clean:
                return evidence
            own = self._own_all_clear(unnamed) if unnamed.shows_link else None
            return unnamed._replace(margin=own).noted(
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
