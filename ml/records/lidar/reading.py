"""Reads a lab's LiDAR campaign."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ml.errors import InputError
from ml.family import Progress, ReadOptions, ReadReport
from ml.progress import part
from ml.readers.campaign.folder import open_folder
from ml.readers.table import Column, Records, read_table
from ml.records.distinct import numbered, repeated_rows
from ml.records.lidar import chamber_log
from ml.records.lidar.campaign import LidarCampaign
from ml.records.lidar.coverage import FIELD_TOLERANCE, Coverage, in_words
from ml.records.lidar.effects import EFFECTS, FIELD, FREQUENCY, INPUTS, PAPER_EDGES_M, effect_of
from ml.records.lidar.tested_range import measure_coverage
from ml.records.types import Floats, Ints, Mask

_STRAYS_SHOWN = 5
_UNPACKING_SHARE = 0.2
_DISTANCE_NAMES = ("range", "dist", "target distance", "true distance", "reference distance")
_INPUT_COLUMNS = (
    Column("distance_m", _DISTANCE_NAMES, "m", low=0, high=1e5),
    Column("angle_deg", ("azimuth", "bearing", "theta", "scan angle"), "deg", low=-720, high=720),
    chamber_log.FREQUENCY,
    chamber_log.FIELD,
)
_ERROR = Column(
    "error_m", ("err", "range error", "distance error", "deviation"), "m", low=-1e5, high=1e5
)
_EXPOSURE = Column(
    "exposure",
    ("exposure id", "run", "run id", "test id"),
    text=True,
    required=False,
    blank_ok=True,
)


def read_inputs(upload: Path, mapping: Mapping[str, str]) -> Records:
    return read_table(upload, _INPUT_COLUMNS, mapping)


def _exposures(inputs: Floats, records: Records) -> Ints:
    """Rows of one frequency and field are one exposure, also where a lab repeated it.

    A lab's own exposure names join rows whose measured settings waver a little.
    """
    settings = inputs[:, [FREQUENCY, FIELD]]
    if "exposure" in records:
        names = records["exposure"]
        index = numbered(names)
        opening = settings[np.unique(index, return_index=True)[1]][index]
        close = np.isclose(settings, opening, rtol=[0.002, FIELD_TOLERANCE]).all(1) & (names != "")
        steady = np.bincount(index, ~close) == 0  # and not the name of a whole sweep
        settings = np.where(steady[index, None], opening, settings)
    return np.unique(settings[:, 0] + 1j * settings[:, 1], return_inverse=True)[1]


def _range_notes(records: Records, coverage: Coverage, strays: Mask) -> list[str]:
    ranges = (
        in_words(coverage.distances_m, "m"),
        in_words(coverage.angle_arcs_deg, "degrees"),
        in_words(coverage.frequency_bands_ghz, "GHz"),
        in_words(coverage.field_spans_v_per_m, "V/m"),
    )
    notes = []
    for name, tested, is_stray in zip(INPUTS, ranges, strays.T, strict=True):
        notes.append(f"Tested {name}: {tested}.")
        if is_stray.any():
            values = ", ".join(f"{value:g}" for value in records[name][is_stray][:_STRAYS_SHOWN])
            notes.append(
                f"Stray {name} in {records.name_rows(is_stray)}: {values}. Too little was "
                "tested there, so training leaves them out. Correct any that are mistyped."
            )
    return notes


def read_campaign(upload: Path, options: ReadOptions, into: Path, progress: Progress) -> ReadReport:
    """A table of records, or else an archive of scans with their log."""
    try:
        records = read_table(upload, [*_INPUT_COLUMNS, _ERROR, _EXPOSURE], options.columns)
    except InputError as refusal:
        with TemporaryDirectory(dir=into) as scratch:
            folder = open_folder(upload, Path(scratch), part(progress, 0, _UNPACKING_SHARE))
            if folder is None or len(folder.files) < 2:
                raise
            if not (log := chamber_log.read_log(folder, options.columns)):
                causes = " ".join(error.detail for error in [*folder.refusals, refusal][:1])
                raise InputError(
                    f"{causes} A campaign of scans needs one table with the columns file, "
                    "frequency_ghz and field_v_per_m.",
                    code=refusal.code,
                ) from None
            from ml.records.lidar.scan_campaign import read_scan_campaign

            return read_scan_campaign(log, folder, into, part(progress, _UNPACKING_SHARE, 1))
    return _read_records(records, into)


def _read_records(records: Records, into: Path) -> ReadReport:
    inputs = np.column_stack([records[name] for name in INPUTS])
    error_m, header = records["error_m"], records.headers["error_m"]
    if records.causes:
        return ReadReport(len(records), records.columns, {}, "", bad_rows=records.bad_rows)
    if not records.units["error_m"] and (typical := np.median(np.abs(error_m))) >= 1:
        raise InputError(
            f"The column {header!r} states no unit, and its typical value of {typical:g} is too "
            f"large for a range error in metres. State the unit, as in '{header} (mm)'.",
            code="unknown_unit",
        )
    exposure = _exposures(inputs, records)
    campaign = LidarCampaign(inputs, error_m, exposure)
    campaign.save(into)
    counts = np.bincount(effect_of(error_m, PAPER_EDGES_M), minlength=len(EFFECTS))
    repeated = repeated_rows(records[name] for name in (*INPUTS, "error_m"))
    return ReadReport(
        row_count=len(records),
        columns=records.columns,
        class_counts=dict(zip(EFFECTS, counts.tolist(), strict=True)),
        split_basis=f"random rows, and whole exposures out of {exposure.max() + 1:,}",
        duplicate_rows=records.rows[repeated].tolist(),
        notes=[*records.notes, *_range_notes(records, *measure_coverage(campaign))],
    )
