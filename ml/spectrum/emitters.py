"""An emitter, and the measures of its bursts."""

from dataclasses import dataclass, replace

import numpy as np

from ml.spectrum.bursts import BURST, Bursts
from ml.spectrum.waveforms import Span, Waveform

MOST_EMITTERS = 256
NEAR_END = 5.0  # the least ratio between the powers of a link's two ends that tells them apart
SAME_BAND = 0.6  # the share of the wider band that both cover
SHORT_FRAMES = 8  # a shorter burst is measured roughly, and its samples are found by its envelope
NO_BURSTS = np.empty(0, BURST)


@dataclass(frozen=True)
class Emitter:
    waveform: Waveform
    bursts: Bursts  # in the order of time
    channels_hz: tuple[float, ...]  # centres, rising; several for a hopper
    bandwidth_hz: float  # of one channel

    @property
    def kind(self) -> str:
        return self.waveform.kind

    @property
    def is_hopping(self) -> bool:
        return len(self.channels_hz) > 1

    @property
    def centre_hz(self) -> float:
        return (self.channels_hz[0] + self.channels_hz[-1]) / 2

    @property
    def on_s(self) -> float:
        return float(lengths_of(self.bursts).sum())

    @property
    def power(self) -> float:
        """The mean while it is on, without the noise."""
        return float(energies_of(self.bursts).sum()) / self.on_s

    @property
    def far_end(self) -> "Emitter":
        """With its weaker bursts alone, where others are far stronger, as a nearer sender's are."""
        lengths_s = lengths_of(self.bursts)
        powers = np.sort(self.bursts["power"][lengths_s > self.on_s / len(lengths_s) / 8])
        weak = powers[max(len(powers) // 10, min(len(powers) // 3, 2))]  # a stray or two is no end
        return replace(self, bursts=self.bursts[self.bursts["power"] <= NEAR_END * weak])


def by_energy(emitters: list[Emitter]) -> list[Emitter]:
    return sorted(emitters, key=lambda emitter: -emitter.power * emitter.on_s)


def weighted(bursts: Bursts, values: np.ndarray) -> float:
    return float(np.average(values, weights=energies_of(bursts)))


def lengths_of(bursts: Bursts) -> np.ndarray:
    return bursts["stop_s"] - bursts["start_s"]


def energies_of(bursts: Bursts) -> np.ndarray:
    return bursts["power"] * lengths_of(bursts)


def centres_of(bursts: Bursts) -> np.ndarray:
    return (bursts["low_hz"] + bursts["high_hz"]) / 2


def band_of(bursts: Bursts) -> Span:
    return weighted(bursts, bursts["low_hz"]), weighted(bursts, bursts["high_hz"])
