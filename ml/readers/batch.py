"""Many captures, or many rows of telemetry, to assess in one job."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from math import isnan
from pathlib import Path

import numpy as np

from ml.capture import IqCapture
from ml.errors import InputError, LimitError
from ml.family import Progress, ReadOptions, no_progress
from ml.link.types import Telemetry
from ml.readers.campaign.captures import RowCaptures
from ml.readers.campaign.columns import CAPTURES, TELEMETRY, has_telemetry, telemetry_of
from ml.readers.campaign.folder import Folder, open_folder
from ml.readers.span import Span
from ml.readers.table import Records, read_table
from ml.readers.table.columns import header_test

MAX_BATCH_ITEMS = 500_000

_COLUMNS = CAPTURES + TELEMETRY


@dataclass(frozen=True)
class BatchItem:
    name: str  # the capture's path in the upload, or `row N`
    capture: IqCapture | None
    telemetry: Telemetry
    error: str | None = None  # why this one item cannot be assessed


class Batch:
    """The table's rows in order, and then the captures that it does not name.

    Iterate once. Captures are read one at a time, from the scratch folder.
    """

    def __init__(self, table: Records | None, folder: Folder | None, options: ReadOptions) -> None:
        self.columns = table.columns if table else {}
        self.notes = table.notes if table else []
        self._parts: list[tuple[Records, RowCaptures | None]] = []
        unlisted = folder.captures() if folder and not table else []
        if table:
            captures = RowCaptures(table, folder, options) if folder and "file" in table else None
            if captures:
                unlisted = captures.unlisted()
            elif folder and folder.captures():
                raise InputError(
                    "The upload holds captures, but no column of the table names them. "
                    "Add a file column, or map one: file=HEADER.",
                    code="missing_column",
                )
            self._parts.append((table, captures))
        if folder and unlisted:
            names = np.array(unlisted, object)
            rest = Records(np.arange(len(names)), {"file": names})
            self._parts.append((rest, RowCaptures(rest, folder, options, exact=True)))
            if table:
                self.notes.append(
                    f"Captures that have no row, and so no telemetry: {len(names):,}."
                )

    def __len__(self) -> int:
        return sum(len(records) for records, _ in self._parts)

    def __iter__(self) -> Iterator[BatchItem]:
        for records, captures in self._parts:
            names, readings = records.texts("file"), telemetry_of(records)
            for index, capture in enumerate(captures or repeat(None, len(records))):
                telemetry = Telemetry(*(None if isnan(v) else v for v in readings[index].tolist()))
                error = "; ".join(records.causes.get(index, ())) or None
                if not error and capture is None and telemetry[:3] == (None, None, None):
                    error = "the row has no capture, and no AGC, SNR or BER"
                name = names[index] or f"row {records.rows[index]}"
                yield BatchItem(name, None if error else capture, telemetry, error)


def read_batch(
    upload: Path, options: ReadOptions, scratch: Path, progress: Progress = no_progress
) -> Batch:
    """Open an archive of captures, with or without a table of their telemetry, or a table alone.

    `progress` covers the unpacking. `scratch` must outlive the iteration, and the caller clears it.
    """
    folder = open_folder(upload, scratch, progress)

    def read(source: Path | Span) -> Records:
        records = read_table(source, _COLUMNS, options.columns)
        if not has_telemetry(records) and (folder is None or "file" not in records):
            raise InputError(
                "The table has no column for agc, snr_db or ber. Its headers are "
                f"{', '.join(map(repr, list(records.columns)[:30]))}. Map one: snr_db=HEADER.",
                code="missing_column",
            )
        telemetry_of(records)  # refuses mixed units now, and not halfway through the job
        return records

    if folder is None:
        table: Records | None = read(upload)
    else:
        table = folder.read_table(read, header_test(_COLUMNS, options.columns))
        if table is None and folder.refusals:
            raise folder.refusals[0]
    batch = Batch(table, folder, options)
    if not len(batch):
        raise InputError("The upload holds no capture and no table. Pack it again with its files.")
    if len(batch) > MAX_BATCH_ITEMS:
        raise LimitError(f"The batch has over {MAX_BATCH_ITEMS:,} items. Send it in parts.")
    return batch
