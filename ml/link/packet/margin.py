"""From the receiver's response to a margin: what a campaign corrects, and what telemetry adds.

Each reading moves the margin one way only, and which readings count never depends on their values.
The policy's laws rest on that.
"""

from math import cos, hypot, log10, nan, tau
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.link.packet.card import Doubt, Kernel
from ml.link.packet.front_end import POOR, TYPICAL, FrontEnds
from ml.link.packet.measure import Measurement
from ml.link.packet.profile import Floats, LinkProfile
from ml.link.packet.receiver import GROWTH_DB, Response
from ml.link.packet.signals import Signal
from ml.link.types import Telemetry

Kinds = NDArray[np.str_]

Z_90 = 1.645
_BLUR = 0.3  # of the quiet noise: a rise under this is lost in a radio's rounding
_LOSS_SIGMA = 0.12  # of a count of some 50 packets, and of the loss expected
_SIGMAS = np.linspace(-3, 3, 61)


class Estimate(NamedTuple):
    db: float
    sigma_db: float


class Outlook(NamedTuple):
    estimates: list[Estimate]  # from samples alone, then with each reading up to the surest
    lowest_db: float  # that the samples alone leave likely
    sure_losses: Floats  # (channels,): what the samples alone show, whichever receiver it is


def features(link: LinkProfile, seen: Measurement, response: Response) -> list[float]:
    """What the physics may have misjudged. Each is scaled so that a step of 1 is a notable one."""
    waveform, width = seen.signals[0].waveform, seen.signals[0].width
    cycles = (waveform.period_s or 0) * link.bandwidth_hz if waveform.kind == "sweep" else 0
    return [
        2 * response.front_end_share,
        2 * log10(max(width * link.sample_rate_hz / link.bandwidth_hz, 0.05)),
        2 * log10(waveform.duty_cycle),
        1.5 * log10(cycles / 200) if cycles else 0.0,
        response.crest_db / 4,
        response.margin_db / 15,
        min(response.flatness_db, 8) / 4,
        *_tone_place(link, seen.signals[0]),
    ]


def _tone_place(link: LinkProfile, signal: Signal) -> tuple[float, float]:
    """How near a tone is to an OFDM subcarrier, and to the channel's edge."""
    if link.waveform != "ofdm" or signal.waveform.kind != "cw":
        return 0.0, 0.0
    offset_hz = min(abs(signal.centre * link.sample_rate_hz - hz) for hz in link.channels_hz)
    edgewise = min(2 * offset_hz / link.bandwidth_hz, 1.2)
    return cos(tau * offset_hz * (link.symbol_s or 0)), 4 * (edgewise - 0.5)


def nearness(kernel: Kernel, a: Floats, b: Floats) -> Floats:
    squares = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
    return np.exp(-squares / (2 * kernel.length**2))


def covariance(kernel: Kernel, a: Floats, a_kinds: Kinds, b: Floats, b_kinds: Kinds) -> Floats:
    """Between the errors of the physics at two sets of features."""
    near, same = nearness(kernel, a, b), a_kinds[:, None] == b_kinds
    own = kernel.own_kind**2 * near + kernel.kind_offset**2
    return same * own + kernel.any_kind**2 * near + kernel.linear**2 * (a @ b.T + 1)


def surest_surprise_db(seen: Measurement, response: Response, telemetry: Telemetry) -> float:
    """NaN if the radio reports neither its SNR nor its noise."""
    surprises_db = _surprises_db(seen, response.added_noise, telemetry)
    return float(surprises_db[-1]) if surprises_db else nan


def _surprises_db(seen: Measurement, added_noise: Floats, telemetry: Telemetry) -> list[Floats]:
    """For each reading, by how much it shows more noise than the capture. The surest comes last.

    `added_noise` is that of a `Response`, or of several along a second axis.
    """
    over_rssi, everywhere, where_working = added_noise
    # Over the link's power, as the radio hears it if it says, or else as the recorder does.
    quiet = seen.floor if telemetry.baseline_snr_db is None else _noise(telemetry.baseline_snr_db)
    surprises = []
    if (snr_db := telemetry.rssi_over_noise_db) is not None:
        rssi_dbm, noise_dbm = telemetry.baseline_rssi_dbm, telemetry.baseline_noise_dbm
        own = quiet / (1 + quiet)  # since an RSSI holds the noise too
        if rssi_dbm is not None and noise_dbm is not None:
            own = _noise(rssi_dbm - noise_dbm)
        surprises.append(_surprise_db(over_rssi, _noise(snr_db), own))
    if (rise_db := telemetry.noise_rise_db) is not None:
        surprises.append(_surprise_db(everywhere, quiet * _noise(-rise_db), quiet))
    if telemetry.snr_db is not None:
        surprises.append(_surprise_db(where_working, _noise(telemetry.snr_db), quiet))
    return surprises


def _noise(snr_db: float) -> float:
    return float(10 ** (-min(max(snr_db, -100), 100) / 10))


def _surprise_db(expected: Floats, noise: float, quiet: float) -> Floats:
    return 10 * np.log10((max(noise - quiet, 0.0) + _BLUR * quiet) / (expected + _BLUR * quiet))


def snr_weights(response: Response) -> Floats:
    """How far the radio's SNR speaks of each mechanism: on the channel, and in the front end."""
    share, heard = response.front_end_share, response.added_front_end_share
    return np.array([(1 - share) * (1 - heard), share * heard])


def flatness_variance(response: Response) -> float:
    return (min(response.flatness_db, 11) / 6) ** 2


def with_taught_front_end(
    margin_db: float,
    seen: Measurement,
    response: Response,
    doubts: tuple[Doubt, Doubt],
    telemetry: Telemetry,
) -> Outlook:
    """Each mechanism adds its doubt as far as it decides the margin, and a reading lessens it."""
    share = response.front_end_share
    variance = (1 - share) * doubts[0].sigma_db ** 2 + share * doubts[1].sigma_db ** 2
    variance += flatness_variance(response)
    alone, gain, bias_db = Estimate(margin_db, variance**0.5), 0.0, 0.0
    for doubt, weight in zip(doubts, snr_weights(response).tolist(), strict=True):
        gain += weight * doubt.snr_gain
        bias_db += weight * doubt.snr_gain * doubt.snr_bias_db
        variance -= weight * (doubt.sigma_db**2 - doubt.sigma_with_snr_db**2)
    read = [
        Estimate(margin_db + bias_db - gain * float(surprise_db), variance**0.5)
        for surprise_db in _surprises_db(seen, response.added_noise, telemetry)
    ]
    losses = response.losses_at(*alone)
    return Outlook([alone, *read], margin_db - Z_90 * alone.sigma_db, losses)


def with_any_front_end(
    margin_db: float,
    seen: Measurement,
    response: Response,
    ends: FrontEnds,
    on_channel: Doubt,
    telemetry: Telemetry,
) -> Outlook:
    """A reading tells which front ends are likely.

    It counts as only so sure as it would be from a typical or a poor one, so that the width of an
    interval does not depend on its value.
    """
    rest = on_channel.sigma_db**2 + flatness_variance(response)
    gain = float(snr_weights(response)[0]) * on_channel.snr_gain
    estimates = [Estimate(margin_db, (rest + ends.gain_db()[1]) ** 0.5)]
    for surprises_db in _surprises_db(seen, ends.added_noise, telemetry):
        moved_db = ends.gain_db(surprises_db)[0]
        moved_db -= gain * (float(surprises_db[TYPICAL]) - on_channel.snr_bias_db)
        variance = max(ends.gain_db(surprises_db - surprises_db[end])[1] for end in (TYPICAL, POOR))
        estimates.append(Estimate(margin_db + moved_db, (rest + variance) ** 0.5))
    lowest_db = margin_db - hypot(ends.gains_db[POOR], Z_90 * rest**0.5)
    best_db = ends.best.margin_db + margin_db - response.margin_db
    return Outlook(estimates, lowest_db, ends.best.losses_at(best_db, on_channel.sigma_db))


def with_loss(estimate: Estimate, response: Response, loss: float) -> Estimate:
    """The mean of the margin, given the share of packets that the radio lost."""
    margins_db = estimate.db + estimate.sigma_db * _SIGMAS
    expected = np.interp(response.margin_db - margins_db, GROWTH_DB, response.losses.mean(1))
    logs = -(_SIGMAS**2) / 2 - ((loss - expected) / _LOSS_SIGMA) ** 2 / 2
    return estimate._replace(db=float(np.average(margins_db, weights=np.exp(logs - logs.max()))))
