"""Serves a `fusion` model that was fitted to a campaign."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ml.capture import Samples
from ml.errors import InputError
from ml.family import Files, Json
from ml.link import ENCODER_FILE
from ml.link.fusion import physics
from ml.link.fusion.classes import TelemetryNeighbours, class_features, telemetry_place
from ml.link.fusion.design import CaptureInputs, Scales
from ml.link.fusion.encoder import Encoder, Encoding, in_batches, softmax
from ml.link.fusion.front_end import FrontEnd, Tuning
from ml.link.fusion.layout import KINDS
from ml.link.fusion.margin import Estimates, Margins, read_regressions
from ml.link.fusion.profile import Profile
from ml.link.types import CLEAN, UNKNOWN, Calibration, Evidence, Telemetry

ARRAYS_FILE = "campaign.npz"
LEAST_TELEMETRY_SHARE = 0.5
# An interferer that may yet be of a known kind keeps a margin, with a wider interval.
LEAST_KNOWN_SHARE = 0.05
DOUBT_WIDENS = 2.0
SURE_SHARE = 0.97  # above this, telemetry could not change the name
_ANOTHER_LINK_NOTE = "The strongest signal has another symbol rate than this model's link."


class FusionModel:
    def __init__(self, about: Json, files: Files) -> None:
        with np.load(files[ARRAYS_FILE]) as stored:
            arrays = dict(stored)
        self.window_samples: int = about["window_samples"]
        self.sample_rate_hz: float | None = about["sample_rate_hz"]
        self._classes: list[str] = about["classes"]  # `none` comes first
        self._foreign: list[str] = about["foreign_kinds"]
        self._profile = Profile(**about["profile"])
        self.calibration = Calibration(
            about["threat_cuts_db"], self._profile.lock_loss_snr_db, self._profile.lock_loss_ber
        )
        regressions = read_regressions(about["margin_sources"], arrays)
        self._margins = Margins(self._profile, Scales(**about["margin_scales"]), regressions)
        self._neighbours = TelemetryNeighbours(
            arrays["neighbour_places"], arrays["neighbour_classes"]
        )
        self._front_end = None
        if about["tuning"] is not None:
            self._front_end = FrontEnd(Encoder(files[ENCODER_FILE]), Tuning(**about["tuning"]))
            self._weights = arrays["class_weights"].T.copy()

    def examine(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Evidence]:
        if windows is None or sample_rate_hz is None:
            return [self._from_telemetry(readings) for readings in telemetry]
        if (front_end := self._front_end) is None:
            note = "This model was trained on telemetry alone, so the capture was not used."
            return [self._from_telemetry(readings).noted(note) for readings in telemetry]
        found = []
        for few, readings in in_batches(windows, telemetry):
            encoding = front_end.encode(few)
            logits = class_features(encoding).dot(self._weights).tolist()
            found += [
                self._from_capture(
                    front_end, encoding, row, logits[row], sample_rate_hz, readings[row]
                )
                for row in range(len(few))
            ]
        return found

    def _from_capture(
        self,
        front_end: FrontEnd,
        encoding: Encoding,
        row: int,
        logits: list[float],
        sample_rate_hz: float,
        telemetry: Telemetry,
    ) -> Evidence:
        count, estimate = len(self._classes), encoding.estimates[row]
        shares = unweighed = softmax(logits)
        if max(shares) < SURE_SHARE:
            shares = self._weighed(shares, telemetry)
        own, foreign = shares[:count], shares[count:]
        probabilities = {name: round(p, 4) for name, p in zip(self._classes, own, strict=True)}
        probabilities[UNKNOWN] = round(probabilities.get(UNKNOWN, 0.0) + sum(foreign), 4)
        kind = max(probabilities, key=probabilities.__getitem__)

        def capture(shares: list[float]) -> CaptureInputs | None:
            """With no link in sight, the samples alone say nothing of its margin."""
            known = sum(shares[1:count])
            if known < LEAST_KNOWN_SHARE or (estimate.link is None and telemetry.snr_db is None):
                return None
            return CaptureInputs(estimate, [p / known for p in shares[1:count]], *levels)

        # What the capture shows by itself stands, whatever the telemetry makes of it.
        is_jammed = unweighed[0] < max(*unweighed[1:count], sum(unweighed[count:]), 0.0)
        levels = front_end.levels(encoding, row) if is_jammed or kind != CLEAN else (None, 0.0)
        alone = capture(unweighed) if is_jammed else None
        lock_db, cuts_db = self._margins.scales.heard_lock_loss_db, self.calibration.cuts_db
        headroom_db = estimate.detector_snr_db - lock_db
        is_another_link = front_end.is_another_link(encoding, row)
        is_unbounded = headroom_db < 0 or sum(unweighed[1:count]) < LEAST_KNOWN_SHARE
        estimates, strays = self._estimate(telemetry, alone)
        evidence = Evidence(
            kind,
            probabilities,
            notes=(*strays, *[_ANOTHER_LINK_NOTE] * is_another_link),
            partial_margins=estimates.partial,
            may_break_link=(is_jammed and is_unbounded) or is_another_link,
            is_doubtful=bool(strays),
            shows_link=physics.shows_link(estimate, lock_db),
        )

        if kind == CLEAN:
            kind = physics.hidden_interferer(
                estimate, telemetry, self._profile.agc_trend(telemetry)
            )
            if kind == CLEAN:
                return evidence
            kind = kind if kind in self._classes else UNKNOWN
            hidden = physics.as_hidden(probabilities, kind)
            evidence = evidence._replace(interference=kind, probabilities=hidden)
            return _with_margin(
                evidence.noted(physics.HIDDEN_NOTE), self._margins.estimate(telemetry, None)
            )

        looks_like = KINDS[encoding.kind_logits[row].argmax()]
        interferer = encoding.interferer(row, looks_like, sample_rate_hz)
        if centre_hz := round(front_end.tuning.centre * sample_rate_hz):
            interferer = replace(interferer, offset_hz=interferer.offset_hz + centre_hz)
        evidence = evidence._replace(interferer=interferer)
        if kind == UNKNOWN:
            nearest = self._foreign[foreign.index(max(foreign))] if foreign else UNKNOWN
            resemblance = "" if nearest == UNKNOWN else f" It resembles {nearest}."
            evidence = evidence.noted(
                f"The campaign had no interference of this kind.{resemblance}"
            )
            if sum(own[1:]) < LEAST_KNOWN_SHARE:
                return evidence
        if headroom_db < cuts_db[1] and self._profile.quiet(telemetry):
            return evidence.noted(physics.STALE_NOTE)
        if shares is not unweighed or kind == UNKNOWN:
            widen = DOUBT_WIDENS if kind == UNKNOWN else 1
            estimates = self._margins.estimate(telemetry, capture(shares), widen)
        return _with_margin(evidence, estimates)

    def _weighed(self, shares: list[float], telemetry: Telemetry) -> list[float]:
        """Faint noise and faint BPSK look alike, but cause unlike numbers of bit errors."""
        count, weighed = len(self._classes), np.array(shares)
        place = telemetry_place(telemetry, self._profile)
        weighed[:count] *= self._neighbours.evidence(place, count)
        return list(map(float, weighed / weighed.sum()))

    def _from_telemetry(self, telemetry: Telemetry) -> Evidence:
        if telemetry.agc is None and telemetry.snr_db is None and telemetry.ber is None:
            raise InputError(
                "There is nothing to assess. Send `snr_db`, `ber` or `agc`"
                + (", or a capture." if self._front_end else ": this model reads no captures."),
                code="missing_input",
            )
        estimates, strays = self._estimate(telemetry, None)
        evidence = Evidence(UNKNOWN, {UNKNOWN: 1.0}, partial_margins=estimates.partial)
        if strays:
            return evidence._replace(is_doubtful=True, notes=strays)
        if self._profile.quiet(telemetry) or self._profile.agc_trend(telemetry) < 0:
            return evidence._replace(interference=CLEAN, probabilities={CLEAN: 1.0})
        place = telemetry_place(telemetry, self._profile)
        shares = self._neighbours.shares(place, len(self._classes))
        if shares is not None:
            kind = self._classes[shares.argmax()]
            # The SNR has dropped or is not stated, so nothing shows that the link is clean.
            is_named = shares.max() > LEAST_TELEMETRY_SHARE and kind != CLEAN
            evidence = evidence._replace(
                interference=kind if is_named else UNKNOWN,
                probabilities=dict(zip(self._classes, shares.round(4).tolist(), strict=True)),
            )
        return _with_margin(evidence, estimates)

    def _estimate(
        self, telemetry: Telemetry, capture: CaptureInputs | None
    ) -> tuple[Estimates, tuple[str, ...]]:
        """A reading that is out of range gets a note, and is left out, so the others still warn."""
        if strays := self._profile.out_of_range(telemetry):
            telemetry = telemetry._replace(**dict.fromkeys(strays))
        return self._margins.estimate(telemetry, capture), tuple(strays.values())


def _with_margin(evidence: Evidence, estimates: Estimates) -> Evidence:
    if evidence.is_doubtful:
        return evidence
    if estimates.best is None:
        return evidence.noted(
            "These inputs support no margin on this model's link. Send more of them."
        )
    return evidence._replace(margin=estimates.best)
