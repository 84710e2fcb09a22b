"""Complex baseband samples, in memory or still in their file."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]
Reals = NDArray[np.float32]


@dataclass(frozen=True)
class IqCapture:
    samples: Samples
    sample_rate_hz: float


@dataclass(frozen=True)
class CaptureOptions:
    """What the user says about a file. It overrides what the file says about itself."""

    filename: str | None = None
    datatype: str | None = None
    sample_rate_hz: float | None = None
    swap_iq: bool = False
    variable: str | None = None  # of a MATLAB file
    channel: int | None = None
    trust_datatype: bool = False  # even where the samples look like another


@dataclass(frozen=True)
class Recording:
    """An opened file of any length. `read(start, count)` costs memory for `count` samples only."""

    sample_count: int
    sample_rate_hz: float
    read: Callable[[int, int], Samples]
    format: str
    centre_frequency_hz: float | None = None
    notes: tuple[str, ...] = ()

    def whole(self) -> IqCapture:
        return IqCapture(self.read(0, self.sample_count), self.sample_rate_hz)
