"""A labelled link campaign, and the files that it is stored as."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ml.capture import IqCapture, Samples
from ml.errors import InputError
from ml.family import Files
from ml.link.types import Telemetry
from ml.link.windows import cut_windows

LABELS_FILE = "labels.npz"
SAMPLES_FILE = "samples.cf32"
NO_LIMIT = (
    "The dataset has no margins to learn from, so it needs a column lock_loss_snr_db: the SNR in "
    "white noise, in the link's bandwidth, at which it loses lock or half its packets."
)


@dataclass(frozen=True)
class Labels:
    """One entry per row. A missing number is NaN.

    `offset_hz`, `bandwidth_hz` and `jsr_db` are generator settings: targets at most, never inputs.
    Nor are `file` and `run` inputs.
    """

    file: NDArray[np.str_]  # empty for a row without a capture
    run: NDArray[np.str_]
    interference: NDArray[np.str_]
    margin_db: NDArray[np.float64]
    margin_is_lower_bound: NDArray[np.bool_]  # the sweep never lost lock
    telemetry: NDArray[np.float64]  # (rows, fields of Telemetry)
    offset_hz: NDArray[np.float64]
    bandwidth_hz: NDArray[np.float64]
    jsr_db: NDArray[np.float64]


@dataclass(frozen=True)
class Campaign:
    labels: Labels
    samples: Samples  # every capture, end to end
    starts: NDArray[np.int64]  # (rows + 1,)
    sample_rates_hz: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.sample_rates_hz)

    @property
    def lock_loss_snr_db(self) -> float | None:
        """As the table states it."""
        stated_db = self.labels.telemetry[:, Telemetry._fields.index("lock_loss_snr_db")]
        return None if np.isnan(stated_db).all() else float(np.nanmedian(stated_db))

    def capture(self, row: int) -> IqCapture | None:
        samples = self.samples[self.starts[row] : self.starts[row + 1]]
        return IqCapture(samples, float(self.sample_rates_hz[row])) if len(samples) else None

    def windows(self, row: int, length: int, rate_hz: float, most: int) -> list[Samples]:
        """The first windows of a row. It has none where a served model would refuse its capture."""
        if (capture := self.capture(row)) is None:
            return []
        try:
            return [window for _, window in islice(cut_windows(capture, length, rate_hz), most)]
        except InputError:
            return []

    def telemetry(self, row: int) -> Telemetry:
        return Telemetry(*(None if np.isnan(v) else float(v) for v in self.labels.telemetry[row]))


def write_samples(
    captures: Iterable[IqCapture | None], into: Path
) -> tuple[list[int], list[float]]:
    """Stream captures to disk, one at a time. Returns what `write_labels` needs to find them."""
    starts, rates_hz = [0], []
    with (into / SAMPLES_FILE).open("wb") as file:
        for capture in captures:
            if capture is not None:
                file.write(capture.samples.astype("<c8", copy=False).tobytes())
            starts.append(file.tell() // 8)
            rates_hz.append(np.nan if capture is None else capture.sample_rate_hz)
    return starts, rates_hz


def write_labels(labels: Labels, starts: list[int], rates_hz: list[float], into: Path) -> None:
    columns = {f"labels/{name}": column for name, column in vars(labels).items()}
    np.savez(into / LABELS_FILE, starts=starts, sample_rates_hz=rates_hz, **columns)


def load_campaign(files: Files) -> Campaign:
    with np.load(files[LABELS_FILE]) as stored:
        arrays = {name.removeprefix("labels/"): array for name, array in stored.items()}
    starts, rates_hz = arrays.pop("starts"), arrays.pop("sample_rates_hz")
    # A campaign stored by an earlier release lacks the last fields.
    missing = len(Telemetry._fields) - arrays["telemetry"].shape[1]
    arrays["telemetry"] = np.pad(
        arrays["telemetry"], ((0, 0), (0, missing)), constant_values=np.nan
    )
    # An empty file cannot be mapped, and a table of telemetry alone has no samples.
    samples = np.memmap(files[SAMPLES_FILE], "<c8", "r") if starts[-1] else np.empty(0, "<c8")
    return Campaign(Labels(**arrays), np.asarray(samples), starts, rates_hz)
