"""A LiDAR dataset as it is stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.errors import InputError
from ml.family import Files, Json
from ml.records.examples import LabelledRows
from ml.records.lidar.effects import EFFECTS, INPUTS, effect_of, features_of
from ml.records.types import Floats, Ints, Mask

RECORDS_FILE = "records.npz"


@dataclass(frozen=True)
class LidarCampaign:
    inputs: Floats  # (n, 4) INPUTS
    error_m: Floats
    exposure: Ints  # from 0

    def __getitem__(self, rows: Mask) -> "LidarCampaign":
        return LidarCampaign(self.inputs[rows], self.error_m[rows], self.exposure[rows])

    def examples(self, edges_m: tuple[float, ...]) -> LabelledRows:
        labels = effect_of(self.error_m, edges_m)
        error_m = np.abs(self.error_m)
        return LabelledRows(
            features_of(self.inputs), labels, EFFECTS, error_m, self.exposure, edges_m
        )

    def save(self, into: Path) -> None:
        columns: Json = dict(zip(INPUTS, self.inputs.T, strict=True))
        np.savez(into / RECORDS_FILE, error_m=self.error_m, exposure=self.exposure, **columns)


def load_campaign(dataset: Files) -> LidarCampaign:
    with np.load(dataset[RECORDS_FILE]) as stored:
        inputs = np.column_stack([stored[name] for name in INPUTS])
        if not len(inputs):
            raise InputError(
                "No step of this campaign could be scored, so it holds no records. Its "
                "susceptibility says why. Test again with the LiDAR and the scene unmoved.",
                code="too_few_rows",
            )
        return LidarCampaign(inputs, stored["error_m"], stored["exposure"])
