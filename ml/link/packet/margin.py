"""From the receiver's response to a margin: what a campaign corrects, and what telemetry adds.

Each reading moves the margin one way only, and which readings count never depends on their values.
The policy's laws rest on that.
"""

from math import cos, log10, tau
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.link.packet.card import Doubt, Kernel
from ml.link.packet.measure import Measurement
from ml.link.packet.profile import Floats, LinkProfile
from ml.link.packet.receiver import GROWTH_DB, Response
from ml.link.packet.signals import Signal
from ml.link.types import Telemetry

Kinds = NDArray[np.str_]

_BLUR = 0.3  # of the quiet noise: a rise under this is lost in a radio's rounding
_LOSS_SIGMA = 0.12  # of a count of some 50 packets, and of the loss expected
_SIGMAS = np.linspace(-3, 3, 61)


class Estimate(NamedTuple):
    db: float
    sigma_db: float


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


def surprises_db(seen: Measurement, response: Response, telemetry: Telemetry) -> list[float]:
    """For each reading, by how much it shows more noise than the capture. The surest comes last."""
    everywhere, where_working = response.added_noise
    # Over the link's power, as the radio hears it if it says, or else as the recorder does.
    quiet = seen.floor if telemetry.baseline_snr_db is None else _noise(telemetry.baseline_snr_db)
    surprises = []
    if (snr_db := telemetry.rssi_over_noise_db) is not None:
        rssi_dbm, noise_dbm = telemetry.baseline_rssi_dbm, telemetry.baseline_noise_dbm
        own = quiet if rssi_dbm is None or noise_dbm is None else _noise(rssi_dbm - noise_dbm)
        surprises.append(_surprise_db(everywhere, _noise(snr_db), own))
    if (rise_db := telemetry.noise_rise_db) is not None:
        surprises.append(_surprise_db(everywhere, quiet * _noise(-rise_db), quiet))
    if telemetry.snr_db is not None:
        surprises.append(_surprise_db(where_working, _noise(telemetry.snr_db), quiet))
    return surprises


def _noise(snr_db: float) -> float:
    return float(10 ** (-min(max(snr_db, -100), 100) / 10))


def _surprise_db(expected: float, noise: float, quiet: float) -> float:
    return 10 * log10((max(noise - quiet, 0.0) + _BLUR * quiet) / (expected + _BLUR * quiet))


def snr_weights(response: Response) -> Floats:
    """How far the radio's SNR speaks of each mechanism: on the channel, and in the front end."""
    share, heard = response.front_end_share, response.added_front_end_share
    return np.array([(1 - share) * (1 - heard), share * heard])


def from_samples(margin_db: float, response: Response, doubts: tuple[Doubt, Doubt]) -> Estimate:
    share = response.front_end_share
    variance = (1 - share) * doubts[0].sigma_db ** 2 + share * doubts[1].sigma_db ** 2
    return Estimate(margin_db, (variance + flatness_variance(response)) ** 0.5)


def flatness_variance(response: Response) -> float:
    return (min(response.flatness_db, 11) / 6) ** 2


def with_snr(
    estimate: Estimate, response: Response, doubts: tuple[Doubt, Doubt], surprise: float
) -> Estimate:
    margin_db, variance = estimate.db, estimate.sigma_db**2
    for doubt, weight in zip(doubts, snr_weights(response).tolist(), strict=True):
        margin_db -= weight * doubt.snr_gain * (surprise - doubt.snr_bias_db)
        variance -= weight * (doubt.sigma_db**2 - doubt.sigma_with_snr_db**2)
    return Estimate(margin_db, variance**0.5)


def with_loss(estimate: Estimate, response: Response, loss: float) -> Estimate:
    """The mean of the margin, given the share of packets that the radio lost."""
    margins_db = estimate.db + estimate.sigma_db * _SIGMAS
    expected = np.interp(response.margin_db - margins_db, GROWTH_DB, response.losses.mean(1))
    logs = -(_SIGMAS**2) / 2 - ((loss - expected) / _LOSS_SIGMA) ** 2 / 2
    return estimate._replace(db=float(np.average(margins_db, weights=np.exp(logs - logs.max()))))
