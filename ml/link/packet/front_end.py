"""The front ends that a receiver may have, where no campaign has taught its own.

A strong signal beside the link's channels does harm only as far as the receiver lets it in, and
receivers differ in that by tens of dB. Clean captures show nothing of it, but the radio's SNR does.
"""

from typing import NamedTuple

import numpy as np

from ml.link.packet.measure import Measurement
from ml.link.packet.profile import Floats
from ml.link.packet.receiver import ReceiverModel, Response, respond

# How much more a front end lets in than the typical one.
_SHIFTS_DB = np.arange(-20, 20.1, 0.5)
_BEST, TYPICAL, POOR = np.searchsorted(_SHIFTS_DB, [-20, 0, 10]).tolist()
_LOG_PRIOR = -((_SHIFTS_DB / np.where(_SHIFTS_DB > 0, 5.0, 10.0)) ** 2) / 2
_LET_IN = 10 ** (_SHIFTS_DB / 10) - 1
# The typical one's place is 0, and the best and the poor one's are 1, each on its own side.
_PLACES = np.maximum(_LET_IN / _LET_IN[[_BEST, POOR], None], 0)
_DB_PER_SELECTIVITY = 12.0
_READING_SIGMA_DB = 1.3  # of the noise that a radio reports, around that of its front end


class FrontEnds(NamedTuple):
    """From the best to the worst. The margin never rises among them, and the noise never falls."""

    gains_db: Floats  # of margin, over the typical one's
    added_noise: Floats  # (readings, front ends), as in `Response`
    best: Response

    def gain_db(self, surprises_db: Floats | float = 0.0) -> tuple[float, float]:
        """The mean and the variance, given by how much a reading exceeds each one's noise."""
        logs = _LOG_PRIOR - (surprises_db / _READING_SIGMA_DB) ** 2 / 2
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        mean_db = weights @ self.gains_db
        return float(mean_db), float(weights @ (self.gains_db - mean_db) ** 2)


def front_ends(
    receiver: ReceiverModel, seen: Measurement, lock_loss_snr_db: float, typical: Response
) -> FrontEnds:
    """Noise, and the inverse of the margin, are nearly linear in what a front end lets in."""
    best, poor = (
        respond(_letting_in(receiver, db), seen, lock_loss_snr_db)
        for db in _SHIFTS_DB[[_BEST, POOR]].tolist()
    )
    least, usual, most = (
        np.array([10 ** (-own.margin_db / 10), *own.added_noise]) for own in (best, typical, poor)
    )
    steps = np.array([np.minimum(least - usual, 0), np.maximum(most - usual, 0)])
    harms = usual[:, None] + steps.T @ _PLACES
    return FrontEnds(10 * np.log10(usual[0] / harms[0]), harms[1:], best)


def _letting_in(receiver: ReceiverModel, db: float) -> ReceiverModel:
    return receiver._replace(
        leak_db=receiver.leak_db + db,
        compression_db=receiver.compression_db - db,
        selectivity=receiver.selectivity - db / _DB_PER_SELECTIVITY,
    )
