"""Noise across the whole band, which in one window looks like a weak link.

A recording tells the two apart: noise lifts the floor and the total power, and takes a greater
share of that total. A fade lifts neither, a step in gain keeps the share, and a fade under AGC
keeps the total.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ml.link.types import CLEAN, Assessment
from ml.scan.spectra import FRAME
from ml.scan.survey import Survey
from ml.scan.verdicts import Ask, Mask, Verdicts

ONSET_DB = np.array([3.0, 0.9, 1.0])  # of the floor, the total and the floor's share
BEST_PERCENT = 2  # of the clean frames, by the floor's share
NOISE = Assessment("wgn", {"wgn": 1.0}, "unknown")


def raised_floor(survey: Survey, clean: Mask) -> Mask:
    """The frames that stand so far over the link at its best, or step so from a clean frame."""
    floors_db = 10 * np.log10(survey.floors)
    totals_db = 10 * np.log10(np.maximum(survey.powers - survey.dc_powers, survey.floors))
    levels_db = np.column_stack([floors_db, totals_db, floors_db - totals_db])
    raised = np.zeros(len(clean), bool)
    if clean.any():  # noise that rises slowly makes no step
        quiet = levels_db[clean]
        best = np.median(quiet[quiet[:, 2] <= np.percentile(quiet[:, 2], BEST_PERCENT)], axis=0)
        raised = (levels_db - best >= ONSET_DB).all(1)
    for step in (1, -1):
        levels, marked, walked = levels_db[::step], raised[::step], 0
        # Two frames apart, since the one between may hold a part of the burst.
        onsets = (levels[2:] - levels[:-2] >= ONSET_DB).all(1) & clean[::step][:-2]
        for before in np.flatnonzero(onsets).tolist():
            walked, least_db = max(walked, before + 2), levels[before] + ONSET_DB / 2
            while walked < len(levels) and (levels[walked] >= least_db).all():
                marked[walked] = True
                walked += 1
    return raised


def with_noise(verdicts: Verdicts, ask: Ask, raised: Mask) -> tuple[Verdicts, Ask]:
    """Both, with noise wherever the floor is raised and the model finds nothing."""

    def corrected(centres: Iterable[int]) -> Iterator[Assessment]:
        centres = list(centres)
        for centre, answer in zip(centres, ask(centres), strict=True):
            yield NOISE if answer.interference == CLEAN and raised[centre // FRAME] else answer

    kinds = np.where(raised & (verdicts.kinds == 0), verdicts.kinds.max() + 1, verdicts.kinds)
    return Verdicts(kinds, verdicts.surely_clean & ~raised, verdicts.overruled_floor), corrected
