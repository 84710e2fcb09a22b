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
        from ml.link.fusion.listener import Listener, Tuning

        self._listener = Listener(Encoder(encoder), Tuning(link_centre))

    def of(self, window: Samples) -> Opinion:
        seen = self._listener.look(window[None, : self._listener.window_samples])
        (sight,) = seen.sights
        return Opinion(seen.looks_clean(0), sight.detector_snr_db if sight.link else None)


def add_second_opinion(clean: Sequence[Samples], into: Path) -> float:
    """Unless the encoder takes the campaign's link for an interferer. Returns the link's centre."""
    from ml.link.fusion.listener import find_centre

    centre = find_centre(np.array(clean))
    opinion = SecondOpinion(STARTER_FOLDER / ENCODER_FILE, centre)
    if np.mean([not opinion.of(window).is_clean for window in clean]) <= _MOST_FALSE_ALARMS:
        copyfile(STARTER_FOLDER / ENCODER_FILE, into / ENCODER_FILE)
    return centre
