"""Serves a `fusion` model that was fitted to a campaign."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ml.capture import Samples
from ml.errors import InputError
from ml.family import Files, Json
from ml.link import ENCODER_FILE
from ml.link.fusion import physics
from ml.link.fusion.classes import Neighbours, class_features, telemetry_place
from ml.link.fusion.design import Heard, Scales
from ml.link.fusion.encoder import Encoder, Seen, in_fours, shares_of
from ml.link.fusion.layout import KINDS
from ml.link.fusion.listener import Listener, Tuning
from ml.link.fusion.margin import Margins, read_regressions
from ml.link.fusion.profile import Profile
from ml.link.health import telemetry_threat
from ml.link.types import CLEAN, UNKNOWN, Assessment, Telemetry, threat_at

ARRAYS_FILE = "campaign.npz"
LEAST_TELEMETRY_SHARE = 0.5
# An interferer that may yet be of a known kind keeps a margin, with a wider interval.
LEAST_KNOWN_SHARE = 0.05
DOUBT_WIDENS = 2.0
SURE_SHARE = 0.97  # above this, telemetry could not change the name


class FusionModel:
    def __init__(self, about: Json, files: Files) -> None:
        with np.load(files[ARRAYS_FILE]) as stored:
            arrays = dict(stored)
        self.window_samples: int = about["window_samples"]
        self.sample_rate_hz: float | None = about["sample_rate_hz"]
        self._classes: list[str] = about["classes"]  # `none` comes first
        self._foreign: list[str] = about["foreign_kinds"]
        self.threat_cuts_db: list[float] = about["threat_cuts_db"]
        self._profile = Profile(**about["profile"])
        regressions = read_regressions(about["margin_sources"], arrays)
        self._margins = Margins(self._profile, Scales(**about["margin_scales"]), regressions)
        self._neighbours = Neighbours(arrays["neighbour_places"], arrays["neighbour_classes"])
        self._listener = None
        if about["tuning"] is not None:
            self._listener = Listener(Encoder(files[ENCODER_FILE]), Tuning(**about["tuning"]))
            self._weights = arrays["class_weights"].T.copy()

    def assess_windows(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Assessment]:
        if windows is None or sample_rate_hz is None:
            return [self._from_telemetry(readings) for readings in telemetry]
        if (listener := self._listener) is None:
            note = "This model was trained on telemetry alone, so the capture was not used."
            return [self._from_telemetry(readings).noted(note) for readings in telemetry]
        answers = []
        for few, readings in in_fours(windows, telemetry):
            seen = listener.look(few)
            logits = class_features(seen).dot(self._weights).tolist()
            answers += [
                self._from_capture(listener, seen, row, logits[row], sample_rate_hz, readings[row])
                for row in range(len(few))
            ]
        return answers

    def _from_capture(
        self,
        listener: Listener,
        seen: Seen,
        row: int,
        logits: list[float],
        sample_rate_hz: float,
        telemetry: Telemetry,
    ) -> Assessment:
        shares = shares_of(logits)
        if max(shares) < SURE_SHARE:
            shares = self._weighed(shares, telemetry)
        own, foreign = shares[: len(self._classes)], shares[len(self._classes) :]
        probabilities = {name: round(p, 4) for name, p in zip(self._classes, own, strict=True)}
        probabilities[UNKNOWN] = round(probabilities.get(UNKNOWN, 0.0) + sum(foreign), 4)
        kind, sight = max(probabilities, key=probabilities.__getitem__), seen.sights[row]
        if kind == CLEAN:
            kind = physics.hidden_interferer(sight, telemetry, self._profile.agc_trend(telemetry))
            if kind == CLEAN:
                return self._clean(probabilities, telemetry)
            kind = kind if kind in self._classes else UNKNOWN
            answer = Assessment(kind, physics.as_hidden(probabilities, kind), "unknown")
            return self._with_margin(answer.noted(physics.HIDDEN_NOTE), telemetry, None)

        looks_like = KINDS[seen.kind_logits[row].argmax()]
        interferer = seen.interferer(row, looks_like, sample_rate_hz)
        if centre_hz := round(listener.tuning.centre * sample_rate_hz):
            interferer = replace(interferer, offset_hz=interferer.offset_hz + centre_hz)
        answer = Assessment(kind, probabilities, "unknown", interferer=interferer)
        known = sum(own[1:])
        if kind == UNKNOWN:
            nearest = self._foreign[foreign.index(max(foreign))] if foreign else UNKNOWN
            likeness = "" if nearest == UNKNOWN else f" It resembles {nearest}."
            note = f"The campaign had no interference of this kind.{likeness}"
            if known < LEAST_KNOWN_SHARE:
                return self._without_margin(answer, telemetry, note)
            answer = answer.noted(note)
        drowned_db = self._margins.scales.heard_lock_loss_db + self.threat_cuts_db[1]
        if sight.detector_snr_db < drowned_db and self._profile.quiet(telemetry):
            return self._without_margin(
                answer,
                telemetry,
                "The capture shows a drowned link or none, but snr_db is at its baseline. Check "
                "that the telemetry is from the moment of the capture.",
            )
        heard = None
        # With no link in sight, the samples alone say nothing of its margin.
        if sight.link is not None or telemetry.snr_db is not None:
            heard = Heard(sight, [p / known for p in own[1:]], *listener.levels(seen, row))
        return self._with_margin(answer, telemetry, heard, DOUBT_WIDENS if kind == UNKNOWN else 1)

    def _weighed(self, shares: list[float], telemetry: Telemetry) -> list[float]:
        """Faint noise and faint BPSK look alike, but cause unlike numbers of bit errors."""
        count, weighed = len(self._classes), np.array(shares)
        place = telemetry_place(telemetry, self._profile)
        weighed[:count] *= self._neighbours.evidence(place, count)
        return list(map(float, weighed / weighed.sum()))

    def _from_telemetry(self, telemetry: Telemetry) -> Assessment:
        if telemetry.agc is None and telemetry.snr_db is None and telemetry.ber is None:
            raise InputError(
                "There is nothing to assess. Send snr_db, ber or agc"
                + (", or a capture." if self._listener else ": this model reads no captures."),
                code="missing_input",
            )
        unnamed = Assessment(UNKNOWN, {UNKNOWN: 1.0}, "unknown")
        if strange := self._profile.strange(telemetry):
            return unnamed.noted(strange)
        if self._profile.quiet(telemetry) or self._profile.agc_trend(telemetry) < 0:
            return self._clean({CLEAN: 1.0}, telemetry)
        place = telemetry_place(telemetry, self._profile)
        shares = self._neighbours.shares(place, len(self._classes))
        if shares is None:
            return self._with_margin(unnamed, telemetry, None)
        kind = self._classes[shares.argmax()] if shares.max() > LEAST_TELEMETRY_SHARE else UNKNOWN
        probabilities = dict(zip(self._classes, shares.round(4).tolist(), strict=True))
        # The SNR has dropped or is not stated, so nothing shows that the link is clean.
        answer = Assessment(UNKNOWN if kind == CLEAN else kind, probabilities, "unknown")
        return self._with_margin(answer, telemetry, None)

    def _clean(self, probabilities: dict[str, float], telemetry: Telemetry) -> Assessment:
        if strange := self._profile.strange(telemetry):
            return Assessment(CLEAN, probabilities, "unknown", notes=(strange,))
        threat = telemetry_threat(telemetry, self._profile.lock_loss_snr_db, self.threat_cuts_db)
        return Assessment(CLEAN, probabilities, threat)

    def _with_margin(
        self, answer: Assessment, telemetry: Telemetry, heard: Heard | None, widen: float = 1.0
    ) -> Assessment:
        if strange := self._profile.strange(telemetry):
            return answer.noted(strange)
        margin = self._margins.estimate(telemetry, heard)
        if margin is None:
            reason = "These inputs support no margin on this model's link. Send more of them."
            return self._without_margin(answer, telemetry, reason)
        margin_db, spread_db = round(margin.margin_db, 2), margin.spread_db * widen
        if margin_db >= self.threat_cuts_db[1] and self._profile.lock_is_lost(telemetry):
            reason = "The BER shows that lock is lost, for no cause that the other inputs show."
            return replace(answer.noted(reason), threat="losing_lock")
        return Assessment(
            answer.interference,
            answer.probabilities,
            threat_at(margin_db, self.threat_cuts_db),
            margin_db,
            (round(margin_db - spread_db, 2), round(margin_db + spread_db, 2)),
            margin.is_lower_bound,
            answer.interferer,
            answer.notes,
        )

    def _without_margin(self, answer: Assessment, telemetry: Telemetry, reason: str) -> Assessment:
        if self._profile.strange(telemetry):
            return answer.noted(reason)
        lock_db = self._profile.lock_loss_snr_db
        threat = physics.threat_without_margin(telemetry, lock_db, self.threat_cuts_db)
        return replace(answer.noted(reason), threat=threat)
