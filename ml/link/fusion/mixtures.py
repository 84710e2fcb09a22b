"""Simulated interferers over a lab's own clean captures.

Most shipped exemplars lie over fast links that can be cancelled. Over any other link the encoder
sees each kind differently, so a campaign's classes need exemplars of their own.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ml.capture import Samples
from ml.link.fusion.encoder import WindowEstimate
from ml.link.fusion.front_end import FrontEnd
from ml.link.fusion.layout import KINDS
from ml.link.types import UNKNOWN
from ml.simulate.interferers import OTHER_KINDS, draw_emitter
from ml.simulate.waveforms import amplitude, unit_power

SLOW_LINK_RATE = 0.15  # symbols per sample
_TURNS = (*KINDS[1:], "wgn")  # noise twice, since it is what most other kinds are taken for
_MIXTURES_PER_CAPTURE = 3
_MOST_MIXTURES = 3600
_WEIGHT = 0.6  # of all the mixtures, against all the shipped exemplars
_NARROWEST = 0.015  # cycles per sample


def with_mixtures(
    exemplars: Mapping[str, Any],
    front_end: FrontEnd,
    clean: Sequence[Samples],
    estimates: Sequence[WindowEstimate],
    seed: int,
) -> dict[str, Any]:
    """Each interferer takes its place, width and level from those in the campaign's `estimates`."""
    rng = np.random.default_rng(seed)
    widths = [estimate.bandwidth for estimate in estimates if estimate.bandwidth > _NARROWEST] or [
        0.2
    ]
    kinds = np.resize(_TURNS, min(_MIXTURES_PER_CAPTURE * len(estimates), _MOST_MIXTURES))
    embeddings = []
    for turn, kind in enumerate(kinds):
        link, estimate = clean[turn % len(clean)], estimates[int(rng.integers(len(estimates)))]
        width = max(min(rng.choice(widths), 0.95 - 2 * abs(estimate.offset)), _NARROWEST)
        drawn = rng.choice(OTHER_KINDS) if kind == UNKNOWN else kind
        emitter = draw_emitter(drawn, estimate.offset + front_end.tuning.centre, width, rng)
        jammer = emitter.samples(len(link) + 512, rng)[: len(link)] * amplitude(estimate.jsr_db)
        embeddings.append(
            front_end.encode((unit_power(link - link.mean()) + jammer)[None]).embedding
        )
    rows = np.arange(max(round(_WEIGHT * len(exemplars["kind"])), len(kinds))) % len(kinds)
    return {
        **exemplars,
        "embedding": np.vstack([exemplars["embedding"], 127 * np.vstack(embeddings)[rows]]),
        "kind": np.r_[exemplars["kind"], np.array([KINDS.index(kind) for kind in kinds])[rows]],
    }
