"""What a LiDAR record holds, and how its range error becomes an effect class."""

from collections.abc import Sequence

import numpy as np

from ml.records.types import Floats, Ints

EFFECTS = ("negligible", "slight", "moderate", "severe")
MODERATE, SEVERE = EFFECTS.index("moderate"), EFFECTS.index("severe")
VERDICTS = (*EFFECTS, "unknown")  # by label
HARM = np.array([0, 1, 2, 4, 3])  # of each of VERDICTS: what is unknown may be severe
PAPER_EDGES_M = (0.03, 0.06, 0.09)
# The columns of every `inputs` array, in order.
INPUTS = ("distance_m", "angle_deg", "frequency_ghz", "field_v_per_m")
DISTANCE, ANGLE, FREQUENCY, FIELD = range(4)
FEATURES = ("distance_m", "angle_sin", "angle_cos", "frequency_ghz", "field_v_per_m")


def effect_of(error_m: Floats, edges_m: Sequence[float]) -> Ints:
    """Index into EFFECTS of each absolute error. An error on an edge is in the worse class."""
    return np.digitize(np.abs(error_m), edges_m)


def features_of(inputs: Floats) -> Floats:
    """(n, 4) inputs as (n, 5) FEATURES, in which 359 degrees lies beside 0."""
    angle_rad = np.radians(inputs[:, ANGLE] % 360)
    return np.column_stack(
        [inputs[:, DISTANCE], np.sin(angle_rad), np.cos(angle_rad), inputs[:, FREQUENCY:]]
    )
