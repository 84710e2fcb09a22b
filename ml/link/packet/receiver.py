"""A receiver in a few numbers, and what it makes of a measurement as the interference grows.

A packet fails where the noise that its detector sees exceeds the link's power over the SNR at lock
loss. That noise is the floor, the interference in the channel, and what the front end makes of a
strong signal elsewhere: reciprocal mixing, and the third-order products of compression.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ml.link.packet.measure import NORMS, Measurement
from ml.link.packet.profile import Floats

GROWTH_DB = np.arange(-20, 30.1, 0.5)
_NOW = int(np.searchsorted(GROWTH_DB, 0))
_GROWTH = 10 ** (GROWTH_DB / 10)
# How far each kind's envelope varies, against noise's. A constant one makes no new frequencies.
_ENVELOPE = {"cw": 0, "sweep": 0, "chirp": 0, "fsk": 0, "fm": 0, "bpsk": 0.2, "psk": 0.1}


class ReceiverModel(NamedTuple):
    peak_order: float  # log2 of the norm over the detector's cells that decides a packet
    tolerance_db: float = 0.0  # of interference, beyond what the SNR at lock loss implies
    leak_db: float = -35.0  # the share of all interference that reaches each channel
    compression_db: float = 30.0  # over the link's power
    regrowth_db: float = -3.0
    splatter_db: float = -20.0  # of the products of higher order, which reach every channel
    softness_db: float = 0.4  # of the step from received to lost


# Without coding, one peak ends an FSK packet. Coding across subcarriers averages over many cells.
_PEAK_ORDERS = {"fsk": 2.3, "chirp": 1.7, "ofdm": 1.0}
SPREAD = ReceiverModel(0.7, 1.5, 10.0, 8.0, 6.0, 8.0, 0.2)  # of real receivers around `typical`


def typical(waveform: str) -> ReceiverModel:
    return ReceiverModel(_PEAK_ORDERS.get(waveform, 2.0))


class Response(NamedTuple):
    margin_db: float
    front_end_share: float  # of the noise in the channels that decide the margin
    crest_db: float  # of the interference in those channels, against noise's
    flatness_db: float  # how far the margin moves between losses of 45% and 55%
    losses: Floats  # (GROWTH_DB, channels): the share of packets lost
    added_noise: tuple[float, float]  # over the link's power: in all channels, and those that work
    added_front_end_share: float

    def losses_at(self, margin_db: float) -> Floats:
        """Each channel's loss, if the margin is in truth `margin_db`."""
        growth_db = self.margin_db - margin_db
        return np.array([np.interp(growth_db, GROWTH_DB, losses) for losses in self.losses.T])


def respond(receiver: ReceiverModel, seen: Measurement, lock_loss_snr_db: float) -> Response:
    order = min(max(receiver.peak_order, 0.0), len(NORMS) - 1.001)
    below, above = seen.interference[int(order) : int(order) + 2]
    direct = np.maximum(below * (above / below) ** (order % 1) - seen.floor, 0)

    power = sum(signal.power for signal in seen.signals)
    kind, duty = seen.signals[0].waveform[:2] if seen.signals else ("wgn", 1.0)
    drive = _GROWTH * power / duty / 10 ** (receiver.compression_db / 10)
    # A soft limiter, x / sqrt(1 + |x|^2), weakens the link more than the strong signal beside it.
    envelope, saturation = _ENVELOPE.get(kind, 1), drive / (1 + drive)
    captured = (1 - saturation / 2) ** (-2 * (1 - envelope))
    blocked = (1 + drive) * captured
    products = seen.regrowth + saturation[:, None] ** 2 * 10 ** (receiver.splatter_db / 10)
    cubic = envelope * 10 ** (receiver.regrowth_db / 10) * saturation**2
    shares = 10 ** (receiver.leak_db / 10) + cubic[:, None] * products
    front_end = shares * (_GROWTH * power * duty ** (2**-order - 1))[:, None]
    own = _GROWTH[:, None, None] * direct
    added = (own + front_end[..., None]) * captured[:, None, None]
    added = added * 10 ** (-receiver.tolerance_db / 10)
    noise = (added + seen.floor * blocked[:, None, None]) / seen.link[:, None]
    lost = expit((10 * np.log10(noise) + lock_loss_snr_db) / max(receiver.softness_db, 0.05))
    losses = lost.mean(2)
    curve = losses.mean(1) + 1e-9 * GROWTH_DB
    early_db, margin_db, late_db = np.interp([0.45, 0.5, 0.55], curve, GROWTH_DB).tolist()

    at = min(int(np.searchsorted(GROWTH_DB, margin_db)), len(GROWTH_DB) - 1)
    deciding = lost[at] * (1 - lost[at]) + 1e-12
    indirect = 1 - own[at] / (own[at] + front_end[at, :, None] + 1e-30) / captured[at]
    crests_db = 10 * np.log10(seen.interference[2] / seen.interference[0])

    # A radio reports the mean in dB of its SNR over the packets that arrived.
    working = (1 - losses[_NOW] + 1e-3) / (1 - losses[_NOW] + 1e-3).sum()
    leaked = shares[_NOW] * power + 1e-30
    heard = np.maximum(seen.interference[0].mean(1) - seen.floor, 0) + leaked
    rises = np.log(heard * captured[_NOW] / seen.floor + blocked[_NOW])
    quiet = seen.floor * np.exp(-np.log(seen.link).mean())
    return Response(
        margin_db,
        float(np.average(indirect, weights=deciding)),
        float(np.average(crests_db, weights=deciding)),
        late_db - early_db,
        losses,
        (float(quiet * np.expm1(rises.mean())), float(quiet * np.expm1(working @ rises))),
        float(np.average(leaked / heard, weights=working * heard / (heard + seen.floor))),
    )
