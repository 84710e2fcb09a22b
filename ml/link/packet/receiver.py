"""A receiver in a few numbers, and what it makes of a measurement as the interference grows.

A packet fails where the noise that its detector sees exceeds the link's power over the SNR at lock
loss. That noise is the floor, the interference in the channel, and what the front end makes of a
strong signal elsewhere: what its filter passes, reciprocal mixing, and the products of compression.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from ml.link.packet.detectors import CODE_SNRS_DB
from ml.link.packet.measure import DRIVES_DB, Measurement
from ml.link.packet.profile import Floats

GROWTH_DB = np.arange(-20, 30.1, 0.5)
_NOW = int(np.searchsorted(GROWTH_DB, 0))
_LEAST_SIGMA_DB = 0.2  # which blends two steps of GROWTH_DB
_GROWTH = 10 ** (GROWTH_DB / 10)
# How far each kind's envelope varies, against noise's.
_ENVELOPE = {"cw": 0, "sweep": 0, "chirp": 0, "fsk": 0, "fm": 0, "bpsk": 0.2, "psk": 0.1}


class ReceiverModel(NamedTuple):
    sensitivity: float  # to peaks: a place among the detector's SENSITIVITIES
    tolerance_db: float = 0.0  # of interference, beyond what the SNR at lock loss implies
    selectivity: float = 2.0  # of the channel filter: a place among FILTER_ORDERS
    leak_db: float = -35.0  # the share of all interference that reaches each channel
    compression_db: float = 30.0  # over the link's power
    regrowth_db: float = 4.0  # against a soft limiter's mean, since its products come in spikes
    pulse_share: float = 0.5  # of the crest of pulses in dB, which counts where they only leak in
    softness_db: float = 0.4  # of the step from received to lost
    lock_share: float = 0.5  # of packets lost; it matters where just half the channels are hit


_SENSITIVITIES = {"fsk": 2.1, "chirp": 2.7}
# Of real receivers around `typical`.
SPREAD = ReceiverModel(0.7, 1.5, 0.8, 10.0, 8.0, 5.0, 0.3, 0.2, 0.015)


def typical(waveform: str, lock_loss_snr_db: float) -> ReceiverModel:
    if waveform == "ofdm":
        places = range(len(CODE_SNRS_DB))
        return ReceiverModel(float(np.interp(lock_loss_snr_db, CODE_SNRS_DB, places)))
    return ReceiverModel(_SENSITIVITIES.get(waveform, 2.0))


class Response(NamedTuple):
    margin_db: float
    front_end_share: float  # of the noise in the channels that decide the margin
    crest_db: float  # of the interference in those channels, against noise's
    flatness_db: float  # how far the margin moves for 6% more loss
    losses: Floats  # (GROWTH_DB, channels): the share of packets lost
    # What the interference adds to the noise of all channels over the RSSI, to that noise over the
    # link's power, and to the noise of the channels that work over the link's power.
    added_noise: Floats
    added_front_end_share: float

    def losses_at(self, margin_db: float, sigma_db: float = 0.0) -> Floats:
        """Each channel's expected loss, if the margin is in truth `margin_db`, give or take."""
        edges_db = (GROWTH_DB[1:] + GROWTH_DB[:-1]) / 2 - (self.margin_db - margin_db)
        below = ndtr(edges_db / max(sigma_db, _LEAST_SIGMA_DB))
        return np.diff(below, prepend=0, append=1) @ self.losses


def _between(rows: Floats, place: float) -> Floats:
    """Interpolates geometrically along the first axis."""
    row, share = divmod(min(max(place, 0.0), len(rows) - 1.001), 1)
    return rows[int(row)] * (rows[int(row) + 1] / rows[int(row)]) ** share


def respond(receiver: ReceiverModel, seen: Measurement, lock_loss_snr_db: float) -> Response:
    harm = _between(seen.interference, receiver.sensitivity)
    skirts = _between(seen.skirts + 1e-30, receiver.selectivity)
    direct = np.maximum(harm - seen.floor, 0)

    power = sum(signal.power for signal in seen.signals)
    kind, duty = seen.signals[0].waveform[:2] if seen.signals else ("wgn", 1.0)
    drive = _GROWTH * power / duty / 10 ** (receiver.compression_db / 10)
    # A soft limiter, x / sqrt(1 + |x|^2), weakens the link more than the strong signal beside it.
    envelope, saturation = _ENVELOPE.get(kind, 1), drive / (1 + drive)
    captured = (1 - saturation / 2) ** (-2 * (1 - envelope))
    blocked = (1 + drive) * captured
    drives_db = 10 * np.log10(drive + 1e-30)
    products_db = np.array([np.interp(drives_db, DRIVES_DB, row) for row in seen.regrowth_db]).T
    products_db += 2 * np.minimum(drives_db - DRIVES_DB[0], 0)[:, None]  # as third-order ones do
    shares = 10 ** (receiver.leak_db / 10) + 10 ** ((products_db + receiver.regrowth_db) / 10)
    peak = power * duty ** -min(max(receiver.pulse_share, 0), 1)
    front_end = _GROWTH[:, None] * (shares * peak + skirts)
    own = _GROWTH[:, None, None] * direct
    added = (own + front_end[..., None]) * captured[:, None, None]
    added = added * 10 ** (-receiver.tolerance_db / 10)
    noise = (added + seen.floor * blocked[:, None, None]) / seen.link[:, None]
    lost = expit((10 * np.log10(noise) + lock_loss_snr_db) / max(receiver.softness_db, 0.05))
    losses = lost.mean(2)
    curve = losses.mean(1) + 1e-9 * GROWTH_DB
    shares_lost = receiver.lock_share + np.array([-0.03, 0, 0.03])
    early_db, margin_db, late_db = np.interp(shares_lost, curve, GROWTH_DB).tolist()

    at = min(int(np.searchsorted(GROWTH_DB, margin_db)), len(GROWTH_DB) - 1)
    deciding = lost[at] * (1 - lost[at]) + 1e-12
    indirect = 1 - own[at] / (own[at] + front_end[at, :, None] + 1e-30) / captured[at]
    crests_db = 10 * np.log10(harm / (seen.mean[:, None] + 1e-30))

    # A radio reports the mean in dB of its SNR over the packets that arrived. If lock is lost,
    # any that do arrive come through the channels that failed last.
    working = 1.001 - losses[min(_NOW, at)]
    working /= working.sum()
    leaked = shares[_NOW] * power + skirts
    heard = np.maximum(seen.mean - seen.floor, 0) + leaked
    rises = np.log(heard * captured[_NOW] / seen.floor + blocked[_NOW])
    quiet = seen.floor * np.exp(-np.log(seen.link).mean())
    everywhere, where_working = quiet * np.exp([rises.mean(), working @ rises])
    over_rssi = max(everywhere / (1 + where_working) - quiet / (1 + quiet), 0)
    return Response(
        margin_db,
        float(np.average(indirect, weights=deciding)),
        float(np.average(crests_db, weights=deciding)),
        late_db - early_db,
        losses,
        np.array([over_rssi, everywhere - quiet, where_working - quiet]),
        float(np.average(leaked / heard, weights=working * heard / (heard + seen.floor))),
    )
