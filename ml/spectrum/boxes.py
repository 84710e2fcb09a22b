"""Covers a spectrogram with boxes, strongest first, as CLEAN does with the sources of an image.

Each box grows from a tile that stands out. Its spectrum then counts as explained, so that its
skirts start no box of their own, while a signal that crosses it still does.

A box is a row of (first frame, frame after the last, first bin, bin after the last, power).
"""

import numpy as np
from numpy.typing import NDArray

from ml.capture import Reals
from ml.dsp.compiled import compiled, inner

Boxes = NDArray[np.float64]

START, STOP, LOW, HIGH, POWER = range(5)
FRAGMENT_FRAMES = 4  # a box this short may be a piece of a sweep, or of another burst

# Frames, bins, and the ratio to the background that noise reaches in under one tile in 10^9.
_TILES = ((1, 32, 3.6), (4, 8, 3.6), (16, 2, 3.6), (16, 32, 1.7))
_SIGMAS = 10.0  # for a whole box, since a modulated background scatters more than noise does
_EDGE = 1 / 16  # of a box's level: where it ends, however far below that the background lies
_SPLATTER = 3e-4  # of a box's power, in each bin of the frames in which it starts and stops
_DYNAMIC_RANGE = 1e-5  # of a box's level, under which a receiver's own spurs lie
_SAME_POWER = 4.0
_UNTOUCHED = 1.3  # of the background
_LOBE = 0.1  # of the power of its signal
_TONE_BINS = 8


@compiled
def find_boxes(power: Reals, background: Reals) -> tuple[Boxes, Reals]:
    """What rises over `background`, which has one level for each bin of `power` (frames, bins).

    Also each bin's mean level outside the boxes and their skirts, or 0 where they leave no room.
    """
    seeds = _seeds(power, background)
    boxes, count = np.empty((len(seeds), 5)), 0
    explained = np.empty_like(power[: len(power) if len(seeds) else 1])
    for frame in range(len(explained)):
        for k in range(len(background)):
            explained[frame, k] = background[k]
    for i in np.argsort(-seeds[:, 4]):
        t0, t1, f0, f1 = int(seeds[i, 0]), int(seeds[i, 1]), int(seeds[i, 2]), int(seeds[i, 3])
        if _mean(power, t0, t1, f0, f1) < seeds[i, 5] * _mean(explained, t0, t1, f0, f1):
            continue
        for _ in range(3):
            before = (t0, t1, f0, f1)
            t0, t1 = _extent(power, explained, t0, t1, f0, f1, True)
            f0, f1 = _extent(power, explained, f0, f1, t0, t1, False)
            if before == (t0, t1, f0, f1):
                break
        box = boxes[count]
        box[START], box[STOP], box[LOW], box[HIGH] = t0, t1, f0, f1
        box[POWER] = _explain(power, explained, background, t0, t1, f0, f1)
        scatter = background[f0:f1].sum() / np.sqrt((t1 - t0) * (f1 - f0))
        count += box[POWER] > _SIGMAS * scatter
    between = _between(power, explained, background)
    return _without_lobes(_merged(boxes[:count]), len(power)), between


@inner
def _between(power: Reals, explained: Reals, background: Reals) -> Reals:
    totals, counts = np.zeros_like(background), np.zeros_like(background)
    limits = np.float32(_UNTOUCHED) * background
    for frame in range(len(power)):
        row, known = power[frame], explained[frame % len(explained)]
        for k in range(len(row)):
            is_free = np.float32(known[k] < limits[k])
            totals[k] += is_free * row[k]
            counts[k] += is_free
    for k in range(len(totals)):
        totals[k] = totals[k] / counts[k] if counts[k] >= len(power) / 8 else 0
    return totals


@inner
def _mean(cells: Reals, t0: int, t1: int, f0: int, f1: int) -> float:
    total = 0.0
    for frame in range(t0, t1):
        row, part = cells[frame, f0:f1], np.float32(0)
        for k in range(len(row)):
            part += row[k]
        total += float(part)
    return total / ((t1 - t0) * (f1 - f0))


@inner
def _seeds(power: Reals, background: Reals) -> Boxes:
    """Tiles that stand out, as their box, their level over the background, and their threshold."""
    seeds, count = np.empty((power.size // 10 + 1, 6)), 0
    pooled, pooled_height = power, 1
    for height, width, threshold in _TILES:
        if height > pooled_height:
            pooled, pooled_height = _pooled(pooled, height // pooled_height), height
        expected = background.reshape(-1, width).sum(1) / width
        limits = (threshold * height * width * expected).astype(np.float32)
        tiles = pooled.reshape(len(pooled), len(limits), width)
        for row in range(len(tiles)):
            for tile in range(len(limits)):
                total = np.float32(0)
                for k in range(width):
                    total += tiles[row, tile, k]
                if total > limits[tile]:
                    seed, t0, f0 = seeds[count], row * height, tile * width
                    seed[0], seed[1], seed[2], seed[3] = t0, t0 + height, f0, f0 + width
                    seed[4], seed[5] = total / (height * width) - expected[tile], threshold
                    count += 1
    return seeds[:count]


@inner
def _pooled(rows: Reals, height: int) -> Reals:
    """The sum of each `height` rows."""
    sums = np.zeros((len(rows) // height, rows.shape[1]), np.float32)
    for i in range(len(sums) * height):
        row, total = rows[i], sums[i // height]
        for k in range(len(row)):
            total[k] += row[k]
    return sums


@inner
def _slice(cells: Reals, at: int, a: int, b: int, in_time: bool) -> float:
    return _mean(cells, at, at + 1, a, b) if in_time else _mean(cells, a, b, at, at + 1)


@inner
def _extent(
    power: Reals, explained: Reals, first: int, stop: int, a: int, b: int, in_time: bool
) -> tuple[int, int]:
    """The new limits of a box along one axis, by a CUSUM test outward from its strongest slice."""
    level, peak, centre = 0.0, -np.inf, first
    step = 1 + (stop - first) // 64
    for at in range(first, stop, step):
        excess = _slice(power, at, a, b, in_time) - _slice(explained, at, a, b, in_time)
        level += max(excess, 0.0) * step / (stop - first)
        if excess > peak:
            peak, centre = excess, at
    patience = (0.9 if in_time else 1.9) + 24 / (b - a)  # thin slices are noisy
    limits = [centre, centre]
    for side in range(2):
        at, deficit = centre + 2 * side - 1, 0.0
        while 0 <= at < power.shape[1 - in_time] and deficit < patience:
            known = _slice(explained, at, a, b, in_time)
            excess, snr = _slice(power, at, a, b, in_time) - known, level / known + 1e-6
            # Where the two levels are equally likely, for exponentially distributed cells.
            cut = max(known * ((1 + snr) * np.log1p(snr) / snr - 1), _EDGE * level)
            deficit -= min(max(excess / cut - 1, -1.0), 1.0) * min(snr, 1.0)
            if deficit <= 0 and snr > _EDGE:
                limits[side] = at
            at, deficit = at + 2 * side - 1, max(deficit, 0.0)
    return limits[0], limits[1] + 1


@inner
def _explain(
    power: Reals, explained: Reals, background: Reals, t0: int, t1: int, f0: int, f1: int
) -> float:
    """Adds a box and its skirts to `explained`, and returns the power that is the box's own."""
    bins = len(background)
    spectrum, own = np.zeros(bins, np.float32), 0.0
    for frame in range(t0, t1):
        for k in range(bins):
            spectrum[k] += (power[frame, k] - background[k]) / np.float32(t1 - t0)
    free = 0
    for frame in range(t0, t1):
        for k in range(f0, f1):
            if explained[frame, k] < 2 * background[k] + _EDGE * spectrum[k]:
                own, free = own + power[frame, k] - background[k], free + 1
    level = own / free if free else 0.0
    for k in range(f0, f1):
        spectrum[k] = 2 * max(spectrum[k], level)
    for edge, end, step in ((f0 - 1, -1, -1), (f1, bins, 1)):
        ceiling = level / 4
        for k in range(edge, end, step):  # a skirt only falls, so a neighbour is left alone
            ceiling = min(ceiling, 4 * max(spectrum[k], 0.0) + _DYNAMIC_RANGE * level)
            spectrum[k] = max(min(2 * spectrum[k], ceiling), _DYNAMIC_RANGE * level)
    total = level * (f1 - f0)
    for frame in range(max(t0 - 1, 0), min(t1 + 1, len(power))):
        share = np.float32(1.0 if t0 <= frame < t1 else _EDGE)
        splatter = np.float32(0.0 if t0 < frame < t1 - 1 else _SPLATTER * total)
        for k in range(bins):
            explained[frame, k] += share * spectrum[k] + splatter
    return total


@inner
def _belongs(box: Boxes, later: Boxes) -> bool:
    """Whether `later`, which touches `box` in time, is a part of the same transmission."""
    width, other = box[HIGH] - box[LOW], later[HIGH] - later[LOW]
    shared = min(box[HIGH], later[HIGH]) - max(box[LOW], later[LOW])
    is_short = later[STOP] - later[START] <= FRAGMENT_FRAMES
    if later[POWER] > _SAME_POWER * box[POWER] or shared < -min(width, other):
        return False
    if later[STOP] <= box[STOP] + 1 and shared >= other - 1 and is_short:
        return True
    if box[POWER] > _SAME_POWER * later[POWER]:
        return False
    if later[START] - box[START] <= 2 and abs(later[STOP] - box[STOP]) <= 2:
        return True  # such as the two tones of FSK
    moves_on = shared >= -other if is_short else shared >= 0 and other <= _TONE_BINS
    return (later[START] >= box[STOP] - 2 and moves_on) or shared > 0.6 * max(width, other)


@inner
def _merged(boxes: Boxes) -> Boxes:
    """Joins the pieces into which a signal falls when it moves in frequency."""
    boxes = boxes[np.argsort(boxes[:, START] - boxes[:, STOP] * 1e-9)]
    kept = np.ones(len(boxes), np.bool_)
    for _ in range(3):
        for i in range(len(boxes)):
            box, j = boxes[i], i + 1
            while kept[i] and j < len(boxes) and boxes[j, START] <= box[STOP]:
                later = boxes[j]
                if kept[j] and _belongs(box, later):
                    energy = box[POWER] * (box[STOP] - box[START])
                    energy += later[POWER] * (later[STOP] - later[START])
                    box[STOP], kept[j] = max(box[STOP], later[STOP]), False
                    box[LOW], box[HIGH] = min(box[LOW], later[LOW]), max(box[HIGH], later[HIGH])
                    box[POWER] = energy / (box[STOP] - box[START])
                j += 1
    return boxes[kept]


@inner
def _without_lobes(boxes: Boxes, frames: int) -> Boxes:
    """A far weaker box that starts and stops with another is its side lobe, or its image."""
    kept = np.ones(len(boxes), np.bool_)
    for box in boxes:
        slack = 2 + (box[STOP] - box[START]) / 32
        j = np.searchsorted(boxes[:, START], box[START] - slack)
        while box[STOP] - box[START] < frames and j < len(boxes):
            lobe = boxes[j]
            if lobe[START] > box[START] + slack:
                break
            if abs(lobe[STOP] - box[STOP]) <= slack and lobe[POWER] < _LOBE * box[POWER]:
                kept[j] = False
            j += 1
    return boxes[kept]
