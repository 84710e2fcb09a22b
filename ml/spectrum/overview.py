"""One pass of the finder over a recording, which keeps what scans and surveys need of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ml.capture import Reals, Recording
from ml.errors import InputError
from ml.family import Progress
from ml.spectrum.bursts import BINS, SLOT_FRAMES, Bursts, detect_blocks
from ml.spectrum.rises import SLOT_SAMPLES as SLOT_SAMPLES
from ml.spectrum.rises import band_levels, find_rises

COLUMNS = 1200


@dataclass(frozen=True)
class Overview:
    """Spectra have `BINS` bins from -fs/2 up. It takes 140 bytes for each slot."""

    bin_hz: float
    bursts: Bursts  # cut at the ends of blocks
    waterfall: Reals  # (columns, BINS): the greatest power in each stretch of time
    mean: Reals
    quiet: Reals  # the level between bursts
    noise_floor: float  # in one bin
    # Of each slot of SLOT_SAMPLES:
    levels: Reals  # (slots, bands)
    dc_powers: Reals
    rises: NDArray[np.int8]


def take(recording: Recording, progress: Progress) -> Overview:
    if recording.sample_count < SLOT_SAMPLES:
        raise InputError(
            f"The capture is too short: it has {recording.sample_count:,} samples, and finding "
            f"signals needs {SLOT_SAMPLES:,}. Send a longer capture, and check its datatype.",
            code="capture_too_short",
        )
    frames = recording.sample_count // BINS
    # A short recording is drawn from single frames, to show its bursts and sweeps.
    step = SLOT_FRAMES if frames >= COLUMNS * SLOT_FRAMES else 1
    waterfall = np.zeros((min(frames // step, COLUMNS), BINS), np.float32)
    total, done = np.zeros(BINS), 0
    bursts, quiet, floors, levels, dc_powers, rises = [], [], [], [], [], []
    for block in detect_blocks(recording):
        progress(done / frames, "finding bursts")
        slots = _pooled(block.power)
        rows = slots if step > 1 else block.power
        columns = (done + step * np.arange(len(rows))) * len(waterfall) // frames
        columns, firsts = np.unique(columns, return_index=True)
        waterfall[columns] = np.maximum(waterfall[columns], np.maximum.reduceat(rows, firsts))
        total += slots.mean(0) * len(block.power)
        done += len(block.power)
        bursts.append(block.bursts)
        quiet.append(block.quiet)
        floors.append(block.noise_floor)
        levels.append(band_levels(slots))
        dc_powers.append(slots[:, BINS // 2 - 1 : BINS // 2 + 2].sum(1))
        rises.append(find_rises(levels[-1]))
    return Overview(
        recording.sample_rate_hz / BINS,
        np.concatenate(bursts),
        waterfall,
        (total / frames).astype(np.float32),
        np.median(quiet, axis=0),
        float(np.median(floors)),
        *map(np.concatenate, (levels, dc_powers, rises)),
    )


def _pooled(power: Reals) -> Reals:
    """The mean of each slot. The last is made whole with frames of the one before it."""
    if rest := len(power) % SLOT_FRAMES:
        power = np.concatenate(
            [power[:-rest], np.resize(power[-SLOT_FRAMES:], (SLOT_FRAMES, BINS))]
        )
    return np.full(SLOT_FRAMES, 1 / SLOT_FRAMES, "f4") @ power.reshape(-1, SLOT_FRAMES, BINS)
