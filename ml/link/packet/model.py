"""Serves a `packet` model."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, product
from math import log10
from operator import attrgetter

import numpy as np

from ml.capture import Samples
from ml.errors import InputError
from ml.link.packet import margin
from ml.link.packet.card import UNTAUGHT, PacketCard
from ml.link.packet.front_end import front_ends
from ml.link.packet.margin import Estimate, Outlook
from ml.link.packet.measure import Flaw, Measurement, PacketMeter
from ml.link.packet.profile import FAINT, Floats
from ml.link.packet.receiver import Response, respond
from ml.link.packet.signals import Signal
from ml.link.policy import QUALITY_CUTS_PCT
from ml.link.types import (
    CLEAN,
    UNKNOWN,
    Calibration,
    ChannelLoss,
    Evidence,
    InterfererEstimate,
    Margin,
    Telemetry,
)

_TAUGHT_SIGMA_DB = 2.5  # a campaign that leaves more doubt has not taught the front end
_WIDEST_DB = 7.0  # of an interval that is still worth giving
_TOP_MARGIN_DB = 20.0
_WEAK_LINK_MARGIN_DB = 12.0  # above this, more noise across the band is only a weaker link
_FADE_DB = 3.0
_OWN_NAME = 0.5  # the vote of a waveform's own name, beside those of the campaign's rows
_FLAW_NOTES: dict[Flaw, str] = {
    "coarse": "The interferer leaves the link less than one step of the recorder's converter, so "
    "there is no margin. Record with more bits.",
    "unbroken": "The capture shows too few pauses between packets, which is where interference is "
    "measured, so there is no margin. An interferer may fill the pauses.",
    "sparse": "The capture lacks packets that the link usually sends. Those that it shows may be "
    "the near end's alone, so there is no margin.",
    "shared": "The packets overlap, or are far stronger than in the clean captures, so some may "
    "come from another sender of the link's waveform. There is no margin.",
}


class PacketModel:
    def __init__(self, card: PacketCard) -> None:
        self._card, self._meter = card, PacketMeter(card.link)
        self.window_samples = card.window_samples
        self.sample_rate_hz: float | None = card.link.sample_rate_hz
        lock_db = card.lock_loss_snr_db if card.is_lock_loss_stated else None
        hops = len(card.link.channels_hz) > 1
        self.calibration = Calibration(card.threat_cuts_db, lock_db, link="packets", hops=hops)
        self._features = np.array([example.features for example in card.examples])
        self._kinds = np.array([example.kind for example in card.examples], str)
        self._weights = np.array([example.weight for example in card.examples])

    def examine(
        self, windows: Samples | None, sample_rate_hz: float | None, telemetry: Sequence[Telemetry]
    ) -> list[Evidence]:
        """The windows may be of any length that holds a few packets."""
        if windows is None:
            return [_from_telemetry(readings) for readings in telemetry]
        measured = map(self._meter.measure, windows)
        return [self._judge(*row) for row in zip(measured, telemetry, strict=True)]

    def _judge(self, seen: Measurement, telemetry: Telemetry) -> Evidence:
        if seen.is_idle:
            return Evidence(CLEAN, {CLEAN: 1.0}).noted("The capture shows the near end alone.")
        if not seen.shows_link:
            kind = seen.signals[0].waveform.kind if seen.signals else UNKNOWN
            interferers = [self._interferer(signal, None) for signal in seen.signals]
            evidence = Evidence(kind, {kind: 1.0}, may_break_link=True, shows_link=False)
            return evidence.with_interferers(interferers).noted(
                "The capture does not show this model's link, so there is no margin. The link may "
                "be idle, drowned, on other channels, or heard from its near end alone."
            )
        lock_db = telemetry.lock_loss_snr_db
        if lock_db is None or not self._card.is_lock_loss_stated:
            lock_db = self._card.lock_loss_snr_db
        response = respond(self._card.receiver, seen, lock_db)
        if not is_interfered(seen, response):
            if seen.flaw in ("unbroken", "shared"):
                notes = (_FLAW_NOTES[seen.flaw],)
                return Evidence(UNKNOWN, {UNKNOWN: 1.0}, notes=notes, may_break_link=True)
            clean = Evidence(CLEAN, {CLEAN: 1.0})
            return self._with_losses(clean, seen, response.losses_at(response.margin_db))

        probabilities, margin_db = self._from_samples(seen, response)
        kind = max(probabilities, key=probabilities.__getitem__)
        evidence = Evidence(kind, probabilities).with_interferers(
            [self._interferer(signal, 10 * log10(signal.power)) for signal in seen.signals]
        )
        if seen.signals[0].is_floor and _has_faded(telemetry):
            evidence = Evidence(CLEAN, {CLEAN: 1.0})
        elif seen.signals[0].is_floor:
            evidence = evidence.noted(
                "Noise across the whole band looks the same as a link that has faded. `noise_dbm` "
                "or `rssi_dbm`, with its baseline, tells them apart."
            )
        outlook = self._outlook(margin_db, seen, response, lock_db, telemetry)
        estimates = _estimates(outlook, response, telemetry)
        margins = list(map(_as_margin, estimates))
        partial, whole = [part for part in margins if part], margins[-1]
        evidence = evidence._replace(partial_margins=partial)
        if seen.flaw:
            partial = [] if seen.flaw == "coarse" else partial
            evidence = evidence._replace(may_break_link=True, partial_margins=partial)
            return evidence.noted(_FLAW_NOTES[seen.flaw])
        losses = outlook.sure_losses
        for estimate in compress(estimates, margins):
            losses = np.maximum(losses, response.losses_at(*estimate))
        evidence = self._with_losses(evidence, seen, losses)
        evidence = evidence._replace(may_break_link=outlook.lowest_db < 0)
        if whole is None:
            return evidence.noted(
                "The harm depends on how much of this interferer the receiver lets into its other "
                "channels, so more packets may be lost than shown. For a margin, send `snr_db` or "
                "train on a campaign."
            )
        return evidence if evidence.interference == CLEAN else evidence._replace(margin=whole)

    def _from_samples(
        self, seen: Measurement, response: Response
    ) -> tuple[dict[str, float], float]:
        """The interferer's name in the campaign's terms, and the margin without telemetry."""
        card, kind = self._card, seen.signals[0].waveform.kind
        votes, margin_db = Counter({kind: _OWN_NAME}), response.margin_db
        if len(self._kinds):
            place = np.array([margin.features(card.link, seen, response)])
            rows = self._features, self._kinds
            margin_db += float(
                margin.covariance(card.kernel, place, np.array([kind]), *rows)[0] @ self._weights
            )
            near = margin.nearness(card.kernel, place, self._features)[0] + 0.05
            for i in np.flatnonzero(self._kinds == kind).tolist():
                votes[card.examples[i].label] += near[i]
        return {name: round(float(n / votes.total()), 4) for name, n in votes.items()}, margin_db

    def _outlook(
        self,
        margin_db: float,
        seen: Measurement,
        response: Response,
        lock_db: float,
        telemetry: Telemetry,
    ) -> Outlook:
        card = self._card
        on_channel, front_end = card.on_channel, card.front_end
        if seen.signals[0].waveform.kind not in self._kinds:
            on_channel, front_end = (
                max(doubt, UNTAUGHT, key=attrgetter("sigma_db"))
                for doubt in (on_channel, front_end)
            )
        if front_end.sigma_db < _TAUGHT_SIGMA_DB:
            doubts = on_channel, front_end
            return margin.with_taught_front_end(margin_db, seen, response, doubts, telemetry)
        ends = front_ends(card.receiver, seen, lock_db, response)
        return margin.with_any_front_end(margin_db, seen, response, ends, on_channel, telemetry)

    def _with_losses(self, evidence: Evidence, seen: Measurement, shares: Floats) -> Evidence:
        losses = 100 * shares
        centres_hz = seen.centres * self._card.link.sample_rate_hz
        channels = sorted(zip(centres_hz.round().tolist(), losses.round(1).tolist(), strict=True))
        return evidence._replace(
            packet_loss_pct=round(float(losses.mean()), 1),
            channels=tuple(ChannelLoss(*channel) for channel in channels),
        )

    def _interferer(self, signal: Signal, jsr_db: float | None) -> InterfererEstimate:
        rate_hz = self._card.link.sample_rate_hz
        return InterfererEstimate(
            round(signal.centre * rate_hz),
            round(signal.width * rate_hz),
            jsr_db and round(jsr_db, 1),
            round(signal.waveform.duty_cycle, 2),
            signal.waveform.kind,
        )


def is_interfered(seen: Measurement, response: Response) -> bool:
    """Whether the other signals are of note: strong, or not far from doing harm."""
    if not seen.signals:
        return False
    if seen.signals[0].is_floor:
        return response.margin_db < _WEAK_LINK_MARGIN_DB
    is_faint = seen.signals[0].power <= FAINT and seen.flaw != "sparse"
    return not is_faint or response.margin_db < _WEAK_LINK_MARGIN_DB


def _estimates(outlook: Outlook, response: Response, telemetry: Telemetry) -> list[Estimate]:
    """For each choice among the readings. The last uses the most."""
    losses = dict.fromkeys([None, telemetry.added_loss])
    return [
        estimate if loss is None else margin.with_loss(estimate, response, loss)
        for estimate, loss in product(outlook.estimates, losses)
    ]


def _as_margin(estimate: Estimate) -> Margin | None:
    spread_db = margin.Z_90 * estimate.sigma_db
    if 2 * spread_db >= _WIDEST_DB:
        return None
    db = min(estimate.db, _TOP_MARGIN_DB)
    return Margin.around(db, spread_db, "receiver", is_lower_bound=estimate.db > _TOP_MARGIN_DB)


def _has_faded(telemetry: Telemetry) -> bool:
    if telemetry.noise_rise_db is not None:
        return telemetry.noise_rise_db < _FADE_DB
    now_dbm, then_dbm = telemetry.rssi_dbm, telemetry.baseline_rssi_dbm
    return now_dbm is not None and then_dbm is not None and then_dbm - now_dbm > _FADE_DB


def _from_telemetry(telemetry: Telemetry) -> Evidence:
    """The SNR covers only the packets that arrived, so only their share can clear the link."""
    if (
        telemetry.quality_pct is None
        and telemetry.snr_db is None
        and telemetry.rssi_over_noise_db is None
    ):
        raise InputError(
            "There is nothing to assess. Send a capture, or `quality_pct` or `snr_db`.",
            code="missing_input",
        )
    worsening_db = max(telemetry.snr_drop_db or 0, telemetry.noise_rise_db or 0)
    if (telemetry.quality_pct or 0) >= QUALITY_CUTS_PCT[0] and worsening_db <= _FADE_DB:
        return Evidence(CLEAN, {CLEAN: 1.0})
    note = "Without a capture, this model can neither name the interference nor give a margin."
    return Evidence(UNKNOWN, {UNKNOWN: 1.0}, notes=(note,))
