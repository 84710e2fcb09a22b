"""Finds the bursts of a recording in time and frequency, and groups them into emitters.

`find_emitters` does it all. A caller that also wants the spectrogram or the noise floor walks
through `detect_blocks` itself, and hands the blocks' bursts to `group_emitters`. Memory is bounded
by one block and the list of bursts. Frequencies are offsets from the centre of the recording, and
powers are on the scale of its samples.
"""

from ml.capture import IqCapture, Recording
from ml.spectrum.bursts import BURST, Block, Bursts, detect_blocks, during, join_bursts
from ml.spectrum.emitters import Emitter
from ml.spectrum.grouping import by_band, group_emitters
from ml.spectrum.naming import identify

__all__ = [
    "BURST",
    "Block",
    "Bursts",
    "Emitter",
    "as_recording",
    "by_band",
    "detect_blocks",
    "during",
    "find_emitters",
    "group_emitters",
    "identify",
    "join_bursts",
]


def find_emitters(source: Recording | IqCapture) -> list[Emitter]:
    """The emitters of a whole recording, from the one with the most energy down."""
    recording = source if isinstance(source, Recording) else as_recording(source)
    return group_emitters(recording, [block.bursts for block in detect_blocks(recording)])


def as_recording(capture: IqCapture) -> Recording:
    samples = capture.samples
    return Recording(
        len(samples), capture.sample_rate_hz, lambda at, count: samples[at : at + count], "memory"
    )
