"""The words that pages and reports show in place of the API's names."""

import json
from pathlib import Path

from ml.plots.words import INTERFERENCE

TERMS = json.loads(Path(__file__).with_suffix(".json").read_bytes()) | {
    "interference": INTERFERENCE
}
