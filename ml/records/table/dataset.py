"""A labelled table as it is stored."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ml.family import Files
from ml.records.examples import LabelledRows

_ROWS_FILE = "rows.npz"
_NAMES_FILE = "names.json"


@dataclass(frozen=True)
class TableDataset:
    columns: list[str]
    examples: LabelledRows

    def save(self, into: Path) -> None:
        np.savez(into / _ROWS_FILE, features=self.examples.features, labels=self.examples.labels)
        names = {"columns": self.columns, "classes": self.examples.classes}
        (into / _NAMES_FILE).write_text(json.dumps(names))


def load_dataset(dataset: Files) -> TableDataset:
    names = json.loads(dataset[_NAMES_FILE].read_bytes())
    with np.load(dataset[_ROWS_FILE]) as stored:
        examples = LabelledRows(stored["features"], stored["labels"], tuple(names["classes"]))
    return TableDataset(names["columns"], examples)


def class_key(name: str) -> str:
    """`CW` and `cw` are one class, and so are `1` and `1.0`."""
    return name.casefold().removesuffix(".0")
