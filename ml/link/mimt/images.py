"""The network's input pictures, drawn the same way in training and in service."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ml.capture import Samples
from ml.dsp.constellation import disc_density, point_counts, upright
from ml.dsp.spectrogram import spectrogram
from ml.dsp.standardise import standardise
from ml.link.mimt.bars import READINGS, Bar
from ml.link.mimt.settings import Input
from ml.link.types import Telemetry

Images = NDArray[np.float32]  # (rows, RGB, y, x), in [0, 1]

_JET_PEAKS = np.array([3, 2, 1], np.float32)[:, None, None]


class Analysis(NamedTuple):
    """Of one window, or of rows of them."""

    samples: Samples  # (..., window), standardised
    power: NDArray[np.float32]  # (..., frequency, time)

    def repeated(self, rows: int) -> "Analysis":
        """One window's, as that many rows."""
        return Analysis(np.array([self.samples] * rows), np.array([self.power] * rows))


class Painter(BaseModel):
    """Everything that the pictures depend on. It is stored with the model."""

    inputs: tuple[Input, ...]
    image_size: int
    window_samples: int
    sample_rate_hz: float | None  # None where no input needs a capture
    bars: list[Bar]
    stft_samples: int
    stft_range_db: tuple[float, float]  # about the capture's mean level
    upright: bool
    density_radius: int  # pixels
    constellation_reach: float | None  # in multiples of the RMS; None for the furthest point

    @property
    def needed_telemetry(self) -> list[str]:
        return [name for bar in self.bars for name in bar.known]

    def analyse(self, windows: Samples) -> Analysis:
        samples, size = standardise(windows), self.image_size
        return Analysis(samples, spectrogram(samples, size, size, self.stft_samples))

    def paint(self, analysis: Analysis | None, telemetry: Sequence[Telemetry]) -> dict[str, Images]:
        images: dict[str, Images] = {}
        if "vpp" in self.inputs:
            images["vpp"] = self._chart(telemetry)
        if analysis is not None:
            if "stft" in self.inputs:
                images["stft"] = _jet(self._levels(analysis.power))
            if "ndc" in self.inputs or "scatter" in self.inputs:
                counts = self._counts(analysis.samples)
                if "ndc" in self.inputs:
                    images["ndc"] = _jet(disc_density(counts, self.density_radius))
                if "scatter" in self.inputs:
                    images["scatter"] = np.repeat(np.minimum(counts, 1)[:, None], 3, 1)
        return {name: images[name] for name in self.inputs}

    def _chart(self, telemetry: Sequence[Telemetry]) -> Images:
        """A red, a green and a blue bar. The top pixel of each is shaded by how much it covers."""
        size = self.image_size
        chart = np.zeros((len(telemetry), 3, size, size), np.float32)
        heights = np.array([[bar.height(row) for row in telemetry] for bar in self.bars])
        covers = (heights[..., None] * size - np.arange(size)).clip(0, 1)
        for bar, cover in zip(self.bars, covers, strict=True):
            slot = READINGS.index(bar.reading)
            chart[:, slot, :, slot * size // 3 : (slot + 1) * size // 3] = cover[:, :, None]
        return chart

    def _levels(self, power: NDArray[np.float32]) -> NDArray[np.float32]:
        size, (low_db, high_db) = self.image_size, self.stft_range_db
        level_db = 10 * np.log10(np.maximum(power * size, 1e-12, order="C"))
        return ((level_db - low_db) / (high_db - low_db)).clip(0, 1)

    def _counts(self, samples: Samples) -> NDArray[np.float32]:
        points = (upright(samples) if self.upright else samples).view(np.float32)
        reach = self.constellation_reach or np.abs(points).max(1, keepdims=True) + 1e-12
        return point_counts((points / reach).view(np.complex64), self.image_size)


def _jet(values: NDArray[np.float32]) -> Images:
    """MATLAB's jet colour map, in which each of red, green and blue is a clipped triangle."""
    colours = 4 * values[:, None] - _JET_PEAKS
    np.subtract(1.5, np.abs(colours, out=colours), out=colours)
    return colours.clip(0, 1, out=colours)
