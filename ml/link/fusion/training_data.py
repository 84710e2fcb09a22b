"""Simulated scenes as the encoder's inputs and targets. It runs in processes that lack torch."""

import numpy as np
from numpy.typing import NDArray

from ml.dsp.structure import measure_structure
from ml.link.fusion.layout import KINDS, LINKS, QUANTITIES, encoder_inputs
from ml.link.types import UNKNOWN
from ml.simulate.scenes import draw_scene

TrainingData = dict[str, NDArray[np.generic]]

CHUNK_SCENES = 500
# Beyond these a window tells no more, and an error there should not count.
_LOWEST = (-5.0, -8.0, -25.0, 0.0)
_HIGHEST = (40.0, 20.0, 35.0, 1.0)


def simulate_training_data(seed: tuple[int, int]) -> TrainingData:
    rng = np.random.default_rng(seed)
    scenes = [draw_scene(rng) for _ in range(CHUNK_SCENES)]
    inputs = [encoder_inputs(measure_structure(scene.samples[None])) for scene in scenes]
    quantities = [[getattr(scene, name) for name in QUANTITIES] for scene in scenes]
    return {
        **{name: np.concatenate([i[name] for i in inputs], dtype=np.float16) for name in inputs[0]},
        "kind": np.array([KINDS.index(s.kind if s.kind in KINDS else UNKNOWN) for s in scenes]),
        "link": np.array([LINKS.index(s.link) for s in scenes]),
        "quantities": np.clip(quantities, _LOWEST, _HIGHEST).astype(np.float32),
        "edges": np.array([s.band for s in scenes], np.float32),
    }
