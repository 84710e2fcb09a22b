"""A suspect stretch against the clean frames around it: what was added, where, and when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ml.capture import Recording
from ml.scan.faint import LEAST_RISE
from ml.scan.spectra import (
    BINS,
    FINE_BANDS,
    FRAME,
    Powers,
    band_powers,
    in_steps,
    read_frames,
    spectra,
)
from ml.scan.verdicts import Frames

NEIGHBOURS = 12
POWER_OUTSIDE_BAND = 0.025  # on each side


def mean_spectrum(recording: Recording, frames: Frames) -> Powers:
    return spectra(np.concatenate([read_frames(recording, int(f), 1) for f in frames])).mean(axis=0)


def clean_sides(recording: Recording, clean: Frames, first: int, last: int) -> list[Powers]:
    """The spectra before and after, if any. Frames that touch may hold a part of the event."""
    before, after = np.searchsorted(clean, (first - 1, last + 2))
    sides = clean[max(before - NEIGHBOURS, 0) : before], clean[after : after + NEIGHBOURS]
    return [mean_spectrum(recording, frames) for frames in sides if len(frames)]


@dataclass(frozen=True)
class Contrast:
    during: Powers
    sides: list[Powers]

    @cached_property
    def expected(self) -> Powers:
        """The stronger side, less any gain that the receiver took off.

        Interference only adds, so a noise floor that fell shows a drop in gain.
        """
        around = np.max(self.sides, axis=0)
        then, now = (band_powers(spectrum)[:FINE_BANDS] for spectrum in (around, self.during))
        floor = np.argsort(then)[: FINE_BANDS // 4]
        return around * min(float(np.median(now[floor] / then[floor])), 1.0)

    def power_was_added(self, frame_count: int) -> bool:
        """False for a fade, a step in gain, the edge of a packet, or a model's slip."""
        now = in_steps(band_powers(self.during))
        rise = now - in_steps(band_powers(self.expected))
        # The allowance for gain is too rough for a faint rise, which must stand without it.
        plain_rise = now - in_steps(band_powers(np.max(self.sides, axis=0)))
        scatter = np.sqrt(1 / frame_count + 1 / NEIGHBOURS)
        return bool(rise.max() >= 1 or plain_rise.max() >= LEAST_RISE * scatter)

    def band(self, frame_count: int) -> tuple[float, float]:
        """What holds 95% of the added power, in cycles per sample."""
        added = self.during - self.expected
        scatter = np.sqrt((1 / frame_count + 1 / NEIGHBOURS) * BINS / FRAME)
        clear = np.where(added > 3 * scatter * self.expected, added, 0)
        total = np.cumsum(clear if clear.any() else np.maximum(added, 0), dtype=np.float64)
        low, high = np.searchsorted(
            total, total[-1] * np.array([POWER_OUTSIDE_BAND, 1 - POWER_OUTSIDE_BAND])
        )
        return max((int(low) - 0.5) / BINS - 0.5, -0.5), (int(high) + 0.5) / BINS - 0.5


def edge(recording: Recording, frame: int, outside: Powers, *, rising: bool) -> int:
    """The likeliest sample at which an event begins in or before `frame`, or ends in or after it.

    Each band is taken as Gaussian noise whose power steps once, from or to that of `outside`.
    """
    start = max(frame - rising, 0) * FRAME
    stop = min((frame + 2 - rising) * FRAME, recording.sample_count)
    samples = recording.read(start, (stop - start) // BINS * BINS)
    if not len(samples):
        return start if rising else stop
    inside = spectra(read_frames(recording, frame, 1))[0]
    on, off, seen = (
        band_powers(spectrum)[..., :FINE_BANDS].astype(np.float64)
        for spectrum in (inside, outside, spectra(samples, averaged=1))
    )
    # Beside silence, a step without bound would leave no digits for the rest.
    off = np.maximum(off, 1e-4 * on)
    evidence = (seen * (1 / off - 1 / on) - np.log(on / off)).sum(axis=1)
    total = np.concatenate(([0], np.cumsum(evidence)))
    if rising:
        return start + BINS * int(total.argmin())
    return stop if total.argmax() == len(evidence) else start + BINS * int(total.argmax())
