"""Two checks of the network's answer against what its campaign's captures looked like.

The network gives a margin for any picture, even that of a jammer recorded alone. And it takes a
healthy link's telemetry as proof of a clean one, since its campaign never showed the two at odds.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ml.capture import Reals
from ml.link.mimt.images import Analysis

_LEAST_HEIGHT_DB = 1.5
_DROWNED_DB = 8.0  # of interference within the band, far more than a plain link bears
_CLEAN_DEVIATIONS = 5.0
_LEAST_DEVIATION_DB = (0.6, 0.06)  # of a frequency, and of the kurtosis


def signature_of(window: Analysis) -> Reals:
    """The window's level at each frequency, and last its kurtosis, all in dB."""
    power = np.abs(window.samples) ** 2
    parts = np.append(window.power.sum(1), power @ power / len(power))
    return 10 * np.log10(parts + 1e-12)


class LinkBand(BaseModel):
    """A link that holds lock stands above its surroundings, on one side at least."""

    inside: list[int]
    below: list[int]
    above: list[int]
    least_height_db: float = 0.0

    def height_db(self, signature: Reals) -> float:
        levels = signature.tolist()
        inside, below, above = (
            sorted(levels[i] for i in bins)[len(bins) // 3]
            for bins in (self.inside, self.below, self.above)
        )
        return float(inside - min(below, above))

    def excess_db(self, signature: Reals) -> float:
        """The band's mean power over that of its quieter bins, which the link alone fills."""
        powers = np.sort(10 ** (signature[self.inside] / 10))
        return float(10 * np.log10(powers.mean() / powers[len(powers) // 3]))


class Footprint(BaseModel):
    band: (
        LinkBand | None
    )  # None where none stands out, as with a link that hops or fills the capture
    clean_ceiling_db: list[float] | None  # of each part of a signature; None with no clean capture

    @classmethod
    def fit(cls, signatures: Reals, clean: NDArray[np.bool_]) -> Self:
        ceiling_db = None
        if clean.any():
            deviation_db = np.maximum(signatures[clean].std(0), _LEAST_DEVIATION_DB[1])
            deviation_db[:-1] = np.maximum(deviation_db[:-1], _LEAST_DEVIATION_DB[0])
            ceiling_db = (signatures[clean].mean(0) + _CLEAN_DEVIATIONS * deviation_db).tolist()
        quiet = signatures[clean] if clean.any() else signatures
        return cls(band=_band(signatures, quiet), clean_ceiling_db=ceiling_db)

    def shows_link(self, signature: Reals) -> bool:
        return self.band is None or self.band.height_db(signature) >= self.band.least_height_db

    def is_drowned(self, signature: Reals) -> bool:
        return self.band is not None and self.band.excess_db(signature) > _DROWNED_DB

    def could_be_clean(self, signature: Reals) -> bool:
        """An interferer raises some frequency, or else makes the envelope less even."""
        return self.clean_ceiling_db is None or bool((signature <= self.clean_ceiling_db).all())


def _band(signatures: Reals, quiet: Reals) -> LinkBand | None:
    usual_db = np.median(quiet[:, :-1], axis=0)
    inside = np.flatnonzero(usual_db > usual_db.max() - 3)
    width, size = int(np.ptp(inside)) + 1, len(usual_db)
    beside = np.arange(max(width // 4, 2)) + width // 5 + 1  # past the roll-off
    band = LinkBand(
        inside=inside.tolist(),
        below=((inside[0] - beside) % size).tolist(),
        above=((inside[-1] + beside) % size).tolist(),
    )
    heights_db = [band.height_db(signature) for signature in signatures]
    if np.quantile(heights_db, 0.1) < _LEAST_HEIGHT_DB:
        return None
    band.least_height_db = max(min(heights_db) / 2, _LEAST_HEIGHT_DB)
    return band
