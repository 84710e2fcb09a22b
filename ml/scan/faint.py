"""Rises too faint to show in one frame, which show in the mean of several."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import find_objects, label, uniform_filter1d

from ml.scan.survey import Survey

SHORT_FRAMES, LONG_FRAMES = 4, 16
LEAST_RISE = 0.8  # in steps of one frame, so about five standard deviations
NEAR_STEPS = 1.5
MOST_PARENTS, MOST_STRETCHES = 64, 256


def with_faint_states(survey: Survey) -> Survey:
    """Give a state of its own to each stretch that stands over the commonest state near it.

    Otherwise its frames scatter among the states around it, where clean frames outvote them.
    """
    rises, members = survey.levels.astype(np.float32), survey.members()
    centres = np.array([np.median(rises[frames], axis=0) for frames in members])
    commonest = np.argsort([-len(frames) for frames in members], kind="stable")[:MOST_PARENTS]
    parents = np.empty(len(rises), int)
    for state, frames in enumerate(members):
        near = np.abs(centres[commonest] - centres[state]).max(axis=1) < NEAR_STEPS
        parents[frames] = parent = commonest[near.argmax()] if near.any() else state
        rises[frames] -= centres[parent]
    short, long = (
        uniform_filter1d(rises, count, axis=0, mode="constant").max(axis=1) * count**0.5
        for count in (SHORT_FRAMES, LONG_FRAMES)
    )
    scores = np.maximum(short, long)
    stretches = [stretch for (stretch,) in find_objects(label(scores >= LEAST_RISE)[0])]
    stretches.sort(key=lambda stretch: -scores[stretch].max())
    states = survey.states.copy()
    for state, stretch in enumerate(stretches[:MOST_STRETCHES], states.max() + 1):
        # The long mean spreads a short rise over the frames around it.
        peak = short[stretch].max()
        strong = stretch.start + np.flatnonzero(short[stretch] >= peak - abs(peak) / 2)
        frames = np.arange(strong[0], strong[-1] + 1)
        own = parents[frames]
        states[frames[own == np.bincount(own).argmax()]] = state
    return replace(survey, states=np.unique(states, return_inverse=True)[1].astype(np.int32))
