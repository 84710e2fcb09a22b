"""What a link model says of chosen frames, and so of the states that they belong to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ml.capture import Capture, Recording, Samples
from ml.family import Progress
from ml.link.assess import assess_windows
from ml.link.types import CLEAN, Assessment, LinkModel, Telemetry
from ml.link.windows import cut_windows, same_rate
from ml.scan.spectra import FRAME, Powers
from ml.scan.survey import Survey

BATCH = 32
VOTES_PER_STATE = 15
LEAST_WITNESSES = 4
FAINT_DB, FLOOR_SPREAD_DB = 25, 15
SILENT = Assessment(CLEAN, {CLEAN: 1.0}, "unknown")
CENTRED_TONE = Assessment("cw", {"cw": 1.0}, "unknown")

Frames = NDArray[np.intp]
Mask = NDArray[np.bool_]
Ask = Callable[[Iterable[int]], Iterator[Assessment]]


@dataclass(frozen=True)
class Verdicts:
    kinds: NDArray[np.int16]  # of each frame: 0 where clean, else a number for each name
    surely_clean: Mask  # of each frame: fit to compare a suspect one with
    overruled_floor: bool  # the model took the receiver's noise for a signal


def ask(
    model: LinkModel,
    recording: Recording,
    link: Telemetry,
    usual_dc_power: float,
    centres: Iterable[int],
) -> Iterator[Assessment]:
    """The answer for the window around each of these samples."""
    rate_hz = model.sample_rate_hz or recording.sample_rate_hz
    span = model.window_samples
    if not same_rate(rate_hz, recording.sample_rate_hz):
        span = round(span * recording.sample_rate_hz / rate_hz)
    remaining = iter(centres)
    while batch := list(islice(remaining, BATCH)):
        windows = {}
        for index, centre in enumerate(batch):
            start = max(min(centre - span // 2, recording.sample_count - span), 0)
            capture = Capture(recording.read(start, span), recording.sample_rate_hz)
            for _, window in cut_windows(capture, model.window_samples, rate_hz):
                windows[index] = window
        answers: dict[int, Assessment] = {}
        if windows:
            stacked = np.array(list(windows.values()))
            found = assess_windows(model, stacked, rate_hz, link)
            for index, answer in zip(windows, found, strict=True):
                tone = answer.interference == CLEAN and _dc_jumped(windows[index], usual_dc_power)
                answers[index] = CENTRED_TONE if tone else answer
        yield from (answers.get(index, SILENT) for index in range(len(batch)))


def _dc_jumped(window: Samples, usual_dc_power: float) -> bool:
    """In one window a tone at the centre frequency looks like the receiver's DC. But that stays."""
    dc_power = abs(window.mean()) ** 2
    return bool(dc_power > 10 * usual_dc_power and dc_power > 0.2 * np.mean(np.abs(window) ** 2))


def spread(frames: Frames, count: int) -> Frames:
    """At most `count` of them, evenly spaced."""
    count = min(count, len(frames))
    return frames[((np.arange(count) + 0.5) * len(frames) / count).astype(np.intp)]


def centre_of(frame: int) -> int:
    return int(frame) * FRAME + FRAME // 2


def interfered_share(answers: Sequence[Assessment]) -> float:
    return sum(answer.interference != CLEAN for answer in answers) / len(answers)


def commonest_kind(answers: Sequence[Assessment]) -> str:
    """Of the answers that found interference. The surer ones settle a tie."""
    votes: Counter[str] = Counter()
    for answer in answers:
        if answer.interference != CLEAN:
            votes[answer.interference] += 1000 + round(
                100 * answer.probabilities.get(answer.interference, 0)
            )
    return votes.most_common(1)[0][0]


def judge_states(ask: Ask, survey: Survey, band_hz: float, progress: Progress) -> Verdicts:
    """`band_hz` is how much of the spectrum the recording can fill."""
    states = survey.states
    voters = [spread(frames, VOTES_PER_STATE) for frames in survey.members()]
    answers = ask(centre_of(frame) for frames in voters for frame in frames)
    numbers = {CLEAN: 0}
    kinds = np.zeros(len(voters), np.int16)
    sure, silent, linkless, hiss = np.zeros((4, len(voters)), bool)
    for state, frames in enumerate(voters):
        progress(state / len(voters), "naming")
        votes = list(islice(answers, len(frames)))
        share, silent[state] = interfered_share(votes), votes[0] is SILENT
        sure[state] = share <= 0.25 and (len(votes) >= LEAST_WITNESSES or silent[state])
        kind = commonest_kind(votes) if share >= 0.5 else CLEAN
        kinds[state] = numbers.setdefault(kind, len(numbers))
        alone = [i for vote in votes if (i := vote.interferer) and i.jsr_db is None]
        linkless[state] = kind == CLEAN or (kind != "cw" and 2 * len(alone) >= len(votes))
        wide = sum(found.bandwidth_hz > 0.8 * band_hz for found in alone)
        hiss[state] = kind == "wgn" and 2 * wide >= len(votes)

    levels_db = 10 * np.log10([survey.powers[frames].mean() for frames in voters])
    floor = _is_floor(levels_db, ~silent, sure, linkless, hiss)
    named_floor = bool(kinds[floor].any())
    kinds[floor], sure[floor] = 0, True
    return Verdicts(kinds[states], sure[states], named_floor)


def _is_floor(levels_db: Powers, heard: Mask, clean: Mask, linkless: Mask, hiss: Mask) -> Mask:
    """The states that are the receiver's own noise.

    A model sees each window at one scale, so to it coloured or coarsely rounded noise can look
    like a signal. In a recording it is the quietest thing, and far under what else happens.
    """
    if not heard.any():
        return heard
    over_db, under_db = levels_db - levels_db[heard].min(), levels_db.max() - levels_db
    ceiling_db = levels_db[clean & heard].min(initial=np.inf) + 3
    faint = linkless & (over_db < FLOOR_SPREAD_DB) & (under_db > FAINT_DB)
    return (levels_db < ceiling_db) & (faint | (hiss & (over_db < 3) & (under_db > 3)))
