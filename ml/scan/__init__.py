"""Scan a recording of any length for interference, in bounded memory.

`survey` sorts every frame into a state by its spectrum, and `faint` parts the weak rises from
theirs. `verdicts` lets a link model vote on a few frames of each state, and `floor` adds the noise
that no single window shows. `events` confirms each run of suspect frames against the clean ones
around it, then times, names and scores it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ml.capture import Recording
from ml.family import Progress, no_progress
from ml.link.types import LinkModel, Telemetry
from ml.progress import part
from ml.scan.events import Event, Examiner, merged, runs, split_by_kind
from ml.scan.faint import with_faint_states
from ml.scan.floor import raised_floor, with_noise
from ml.scan.spectra import FRAME, Powers
from ml.scan.survey import survey
from ml.scan.verdicts import Ask, ask, judge_states

MERGE_GAP_S = 1e-3
MAX_RUNS = 10_000


@dataclass(frozen=True)
class Timeline:
    events: list[Event]
    overview: Powers  # (columns, bins), from the lowest frequency up
    notes: tuple[str, ...]


def scan(
    recording: Recording,
    model: LinkModel,
    link: Telemetry,
    merge_gap_s: float = MERGE_GAP_S,
    progress: Progress = no_progress,
    *,
    one_sided: bool = False,
) -> Timeline:
    """Interference that pauses for no longer than `merge_gap_s` is one event.

    `link` holds what is true of the link throughout, such as the SNR at which it loses lock.
    `one_sided` marks the analytic signal of a real one.
    """
    # A model that cannot judge this recording should say so at once.
    next(ask(model, recording, link, np.inf, [0]))
    surveyed = with_faint_states(survey(recording, part(progress, 0, 0.8)))
    usual_dc_power = float(np.percentile(surveyed.dc_powers, 90))
    answers: Ask = partial(ask, model, recording, link, usual_dc_power)
    band_hz = recording.sample_rate_hz / (2 if one_sided else 1)
    verdicts = judge_states(answers, surveyed, band_hz, part(progress, 0.8, 0.9))
    verdicts, answers = with_noise(verdicts, answers, raised_floor(surveyed, verdicts.surely_clean))
    suspects, clean = np.flatnonzero(verdicts.kinds), np.flatnonzero(verdicts.surely_clean)

    notes = []
    if verdicts.overruled_floor:
        notes.append("The quietest stretches show no link, and were taken as the receiver's noise.")
    gap_samples = int(min(merge_gap_s * recording.sample_rate_hz, recording.sample_count))
    pauses = np.sort(np.diff(suspects) - 1)
    if len(pauses) >= MAX_RUNS and pauses[-MAX_RUNS] > gap_samples // FRAME:
        gap_samples = int(pauses[-MAX_RUNS]) * FRAME
        notes.append(
            f"There are over {MAX_RUNS:,} bursts, so those less than "
            f"{gap_samples / recording.sample_rate_hz:.3g} s apart were joined."
        )
    examiner = Examiner(answers, recording, verdicts.kinds, surveyed.powers, clean)
    found = []
    for run in runs(suspects, gap_samples // FRAME):
        for frames in split_by_kind(recording, run, verdicts.kinds):
            part(progress, 0.9, 1)(frames[0] / len(surveyed.states), "timing events")
            if event := examiner.examine(frames):
                found.append(event)
    return Timeline(list(merged(found, gap_samples)), surveyed.overview, tuple(notes))
