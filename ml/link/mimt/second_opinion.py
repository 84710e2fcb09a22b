"""Asks `starter`'s encoder whether a capture bears out good news from the network.

The network's campaign never showed telemetry and capture at odds, so it believes the telemetry.
"""

from collections.abc import Sequence
from pathlib import Path
from shutil import copyfile
from typing import NamedTuple

import numpy as np

from ml.capture import Samples
from ml.link import ENCODER_FILE, STARTER_FOLDER

_MOST_FALSE_ALARMS = 0.02


class Opinion(NamedTuple):
    is_clean: bool
    snr_db: float | None  # at the detector; None where the link cannot be seen


class SecondOpinion:
    def __init__(self, encoder: Path, link_centre: float) -> None:
        # These load a compiler, which a check of settings has no need of.
        from ml.link.fusion.encoder import Encoder
        from ml.link.fusion.front_end import FrontEnd, Tuning

        self._front_end = FrontEnd(Encoder(encoder), Tuning(link_centre))

    def of(self, window: Samples) -> Opinion:
        encoding = self._front_end.encode(window[None, : self._front_end.window_samples])
        (estimate,) = encoding.estimates
        return Opinion(encoding.looks_clean(0), estimate.detector_snr_db if estimate.link else None)


def add_second_opinion(clean: Sequence[Samples], into: Path) -> float:
    """Unless the encoder takes the campaign's link for an interferer. Returns the link's centre."""
    from ml.link.fusion.front_end import find_centre

    centre = find_centre(np.array(clean))
    opinion = SecondOpinion(STARTER_FOLDER / ENCODER_FILE, centre)
    if np.mean([not opinion.of(window).is_clean for window in clean]) <= _MOST_FALSE_ALARMS:
        copyfile(STARTER_FOLDER / ENCODER_FILE, into / ENCODER_FILE)
    return centre
