"""Labels kept in SigMF metadata, as a table with one row for each labelled annotation."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from ml.errors import InputError, RefusalError
from ml.readers.campaign.columns import CAMPAIGN
from ml.readers.campaign.folder import Folder
from ml.readers.iq.sigmf import META, read_metadata
from ml.readers.table import Records
from ml.readers.table.grid import check_size
from ml.readers.table.layout import Table
from ml.readers.table.records import read_records

_MEANINGS = {column.meaning for column in CAMPAIGN} - {"file", "datatype"}


def read_annotations(folder: Folder, mapping: Mapping[str, str]) -> Records | None:
    """Rows are numbered from 1, in the order of file names and then of annotations."""
    rows: list[dict[str, str]] = []
    headers: dict[str, None] = {}
    failures: dict[int, str] = {}
    unlabelled = 0
    label = mapping.get("interference", "interference")
    names = [name for name in folder.files if name.lower().endswith(META)]
    for name in sorted(names, key=lambda name: name.split("/")):
        try:
            found = list(_rows(read_metadata(folder.files[name])))
        except RefusalError as error:
            failures[len(rows)] = f"{name}: {error.detail}"
            rows.append({})
            continue
        labelled = [row | {"file": name} for row in found if label in row]
        unlabelled += len(found) - len(labelled) if labelled else 0
        rows += labelled
        headers |= {header: None for row in labelled for header in row}
        check_size(len(rows), len(headers))
    if not headers:
        return None

    notes = ["Labels were read from SigMF annotations, and each is counted as a row."]
    if unlabelled:
        notes.append(f"Annotations with no core:label were skipped: {unlabelled:,}.")
    widths = np.full(len(rows), len(headers))
    cells = (pl.Series([row.get(header) for row in rows], dtype=pl.String) for header in headers)
    table = Table(
        headers=dict(enumerate(headers)),
        cells=dict(enumerate(cells)),
        rows=np.arange(1, len(rows) + 1),
        widths=widths,
        ends=widths,
        overfull=np.zeros(len(rows), bool),
        notes=notes,
    )
    records = read_records(table, CAMPAIGN, mapping)
    records.causes.update({index: [cause] for index, cause in failures.items()})
    return records


def _rows(metadata: dict[str, Any]) -> Iterator[dict[str, str]]:
    """What `global` says holds for every annotation, and for the whole file if there is none."""
    annotations = metadata.get("annotations") or [{}]
    if not isinstance(annotations, list) or not all(isinstance(a, dict) for a in annotations):
        raise InputError("In SigMF metadata, `annotations` must be a list of objects. Correct it.")
    shared = _extensions(metadata["global"])
    check_size(len(annotations), len(shared))
    offset = _number(metadata["global"], "core:offset") or 0
    centres_hz = {_number(capture, "core:frequency") for capture in metadata["captures"]}
    for annotation in annotations:
        start = annotation.get("core:sample_start")
        if isinstance(start, int) and start >= offset:
            start -= offset
        row = {"sample_start": start, "sample_count": annotation.get("core:sample_count")}
        row["interference"] = annotation.get("core:label")
        low, high = (_number(annotation, f"core:freq_{side}_edge") for side in ("lower", "upper"))
        if low is not None and high is not None:
            row["bandwidth_hz"] = high - low
            if len(centres_hz) == 1:
                # Edges are radio frequencies where the recording has one, and offsets otherwise.
                centre_hz, middle_hz = next(iter(centres_hz)) or 0, (low + high) / 2
                row["offset_hz"] = min(middle_hz - centre_hz, middle_hz, key=abs)
        stated = {key: value for key, value in row.items() if value is not None}
        cells = shared | stated | _extensions(annotation)
        yield {key: text for key, value in cells.items() if (text := str(value).strip())}


def _extensions(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Fields outside `core`. Those that name one of our columns lose their namespace."""
    found = {}
    for key, value in fields.items():
        namespace, _, name = key.rpartition(":")
        if namespace != "core" and isinstance(value, str | int | float):
            ours = name in _MEANINGS or (namespace == "emigauge" and name != "file")
            found[name if ours else key] = value
    return found


def _number(fields: Mapping[str, Any], key: str) -> float | None:
    value = fields.get(key)
    return value if isinstance(value, int | float) and abs(value) < 1e18 else None
