"""The one pass over every sample. It sorts frames into states: spectra that recur.

A steady recording has a handful of states however long it is, so a model can be asked about each
state a few times, where asking it about each frame would be slow and now and then wrong.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ml.capture import Recording
from ml.family import Progress
from ml.scan.spectra import (
    BINS,
    FINE_BANDS,
    FRAME,
    STEPS_DB,
    Powers,
    band_powers,
    frame_count,
    in_steps,
    read_frames,
    spectra,
)

BLOCK_FRAMES = 32
ACTIVE_STATES = 256
SETTLED_AFTER = 64  # frames; a state that kept learning would follow a slowly rising interferer
OVERVIEW_COLUMNS = 1000


@dataclass(frozen=True)
class Survey:
    states: NDArray[np.int32]  # of each frame
    levels: NDArray[np.float16]  # (frames, bands), in steps
    powers: Powers  # of each frame
    dc_powers: Powers  # of each frame
    floors: Powers  # of each frame: its power if every band were as weak as the lower quartile
    overview: Powers  # (columns, BINS): the greatest power in each stretch of time

    def members(self) -> list[NDArray[np.intp]]:
        """The frames of each state."""
        ends = np.cumsum(np.bincount(self.states))[:-1]
        return np.split(np.argsort(self.states, kind="stable"), ends)


class _States:
    """Leader clustering. When there is no room, the state unseen for longest is retired."""

    def __init__(self) -> None:
        self._centres = np.zeros((ACTIVE_STATES, len(STEPS_DB)), np.float32)
        self._counts = np.zeros(ACTIVE_STATES, np.int64)
        self._seen = np.full(ACTIVE_STATES, -1)
        self._names = np.zeros(ACTIVE_STATES, np.int32)
        self._made = 0

    def assign(self, levels: Powers, now: int) -> NDArray[np.int32]:
        slots = np.full(len(levels), -1)
        if self._made:
            distances = np.abs(levels[:, None] - self._centres[: self._made]).max(axis=2)
            slots = np.where(distances.min(axis=1) < 1, distances.argmin(axis=1), -1)
            self._seen[slots[slots >= 0]] = now
        while len(new := np.flatnonzero(slots < 0)):
            slot = self._seen.argmin()
            self._names[slot], self._counts[slot], self._seen[slot] = self._made, 0, now
            self._made += 1
            slots[new[np.abs(levels[new] - levels[new[0]]).max(axis=1) < 1]] = slot
        for slot in np.unique(slots[self._counts[slots] < SETTLED_AFTER]):
            members = levels[slots == slot]
            self._counts[slot] += len(members)
            self._centres[slot] += (members - self._centres[slot]).sum(axis=0) / self._counts[slot]
        return self._names[slots]


def survey(recording: Recording, progress: Progress) -> Survey:
    """Keeps about 100 bytes for each frame."""
    count = frame_count(recording)
    states = np.empty(count, np.int32)
    levels = np.empty((count, len(STEPS_DB)), np.float16)
    powers, dc_powers, floors = np.empty((3, count), np.float32)
    # A short recording is drawn from single transforms, to show its bursts and sweeps.
    detail = FRAME // BINS if count < OVERVIEW_COLUMNS // 4 else 1
    row_count = max(recording.sample_count // BINS, 1) if detail > 1 else count
    overview = np.zeros((min(row_count, OVERVIEW_COLUMNS), BINS), np.float32)
    known = _States()
    for first in range(0, count, BLOCK_FRAMES):
        progress(first / count, "surveying")
        samples = read_frames(recording, first, BLOCK_FRAMES)
        rows = spectra(samples)
        bands = band_powers(rows)
        block = slice(first, first + len(rows))
        levels[block] = steps = in_steps(bands)
        states[block], powers[block] = known.assign(steps, first), bands[:, -1]
        dc_powers[block] = np.abs(samples.reshape(-1, FRAME).mean(axis=1)) ** 2
        floors[block] = FINE_BANDS * np.sort(bands[:, :FINE_BANDS])[:, FINE_BANDS // 4]
        if detail > 1:
            if first * detail >= row_count:
                break
            size = min(len(samples), (row_count - first * detail) * BINS)
            rows = spectra(np.resize(recording.read(first * FRAME, size), size), averaged=1)
        columns = (first * detail + np.arange(len(rows))) * len(overview) // row_count
        columns, starts = np.unique(columns, return_index=True)
        overview[columns] = np.maximum(overview[columns], np.maximum.reduceat(rows, starts))
    return Survey(states, levels, powers, dc_powers, floors, overview)
