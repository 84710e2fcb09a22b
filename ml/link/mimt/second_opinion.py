"""Asks `starter` whether a capture is clean, where the footprint cannot tell.

On a slow, noisy link an interferer within the channel hardly changes the spectrum or the envelope.
It shows once the link is cancelled, but that takes about as long as the network itself.
"""

from collections.abc import Sequence
from pathlib import Path
from shutil import copyfile

from ml.capture import Samples
from ml.link import ENCODER_FILE, STARTER_FOLDER
from ml.link.types import CLEAN, Telemetry

_MOST_FALSE_ALARMS = 0.02


class SecondOpinion:
    def __init__(self, encoder: Path) -> None:
        # These load a compiler, which most models never need.
        from ml.link.fusion.encoder import Encoder
        from ml.link.fusion.starter import StarterModel

        self._starter = StarterModel(Encoder(encoder))

    def is_clean(self, window: Samples) -> bool:
        windows = window[None, : self._starter.window_samples]
        (answer,) = self._starter.assess_windows(windows, 1.0, [Telemetry()])
        return answer.interference == CLEAN


def add_second_opinion(clean: Sequence[Samples], into: Path) -> None:
    """Unless `starter` takes the campaign's link for an interferer, as it does one off centre."""
    opinion = SecondOpinion(STARTER_FOLDER / ENCODER_FILE)
    if sum(not opinion.is_clean(window) for window in clean) <= _MOST_FALSE_ALARMS * len(clean):
        copyfile(STARTER_FOLDER / ENCODER_FILE, into / ENCODER_FILE)
