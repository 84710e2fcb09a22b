"""The steps of a campaign import, from the upload to the stored labels."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ml.capture import IqCapture
from ml.errors import InputError, LimitError
from ml.family import Progress, ReadOptions, ReadReport, no_progress
from ml.link.campaign import Labels, write_labels, write_samples
from ml.link.susceptibility import POWERS_FILE
from ml.link.types import CLEAN
from ml.progress import part
from ml.readers.campaign.annotations import read_annotations
from ml.readers.campaign.captures import RowCaptures
from ml.readers.campaign.classes import read_classes
from ml.readers.campaign.columns import CAMPAIGN, has_readings, has_telemetry, in_dbm, telemetry_of
from ml.readers.campaign.folder import Folder, open_folder
from ml.readers.campaign.margins import count_levels, has_margins, read_margins
from ml.readers.campaign.runs import Groups, group_ids, join_runs, read_runs
from ml.readers.table import Records, read_table
from ml.readers.table.columns import header_test
from ml.readers.table.records import UNUSED

MAX_CAMPAIGN_ROWS = 500_000

_UNPACKING_SHARE = 0.4


class _StoredCaptures(NamedTuple):
    files: NDArray[np.str_]
    starts: list[int]
    rates_hz: list[float]
    centres_hz: NDArray[np.float64]
    originals: Groups  # the first row with the same samples


def read_campaign(
    upload: Path, options: ReadOptions, into: Path, progress: Progress = no_progress
) -> ReadReport:
    """Write the dataset `into` an empty folder, which stays empty if the upload has any fault."""
    # Inside `into`, which is on the data disk and is cleared away even if this process is killed.
    with TemporaryDirectory(dir=into) as scratch:
        dataset = Path(scratch, "dataset")
        dataset.mkdir()
        folder = open_folder(upload, Path(scratch), part(progress, 0, _UNPACKING_SHARE))
        findings = _read(upload, folder, options, dataset, part(progress, _UNPACKING_SHARE, 1))
        if not findings.bad_rows:
            for path in dataset.iterdir():
                path.rename(into / path.name)
    return findings


def _read(
    upload: Path, folder: Folder | None, options: ReadOptions, into: Path, progress: Progress
) -> ReadReport:
    records = _read_labels(upload, folder, options)
    kinds = read_classes(records)
    jammed = kinds != CLEAN
    from_table = folder is None or folder.table is not None
    if (
        from_table
        and jammed.any()
        and not has_margins(records)
        and "margin_db" not in options.columns
    ):
        raise InputError(
            "The table has no margin, nor an injected power and a lock-loss power to derive it "
            f"from.{_unused(records)} Map margin_db=HEADER, or power_dbm and lock_loss_power_dbm. "
            "To teach the type alone, map margin_db= to nothing.",
            code="missing_column",
        )
    runs = read_runs(records, kinds)
    margin_db, bound = read_margins(records, jammed, runs.sweeps)
    telemetry = telemetry_of(records)

    if folder is not None and "file" in records:
        stored = _store_captures(records, folder, options, into, progress)
        _check_copies(records, stored, group_ids(kinds, margin_db))
        originals, names = stored.originals, join_runs(runs.names, stored.originals)
    else:
        stored = _store_telemetry_only(records, folder, options, into)
        originals = group_ids(*(records[meaning] for meaning in records.values))
        names = runs.names
    if not from_table:
        for index, causes in records.causes.items():
            if (name := records["file"][index]) and name not in causes[0]:
                causes[0] = f"{name}: {causes[0]}"

    jsr_db = records.numbers("jsr_db")
    labels = Labels(
        file=stored.files,
        run=names,
        interference=kinds,
        margin_db=margin_db,
        margin_is_lower_bound=bound,
        telemetry=telemetry,
        offset_hz=_offsets_hz(records, stored),
        bandwidth_hz=records.numbers("bandwidth_hz"),
        jsr_db=np.where(np.isnan(jsr_db), _derived_jsr_db(records, margin_db), jsr_db),
    )
    write_labels(labels, stored.starts, stored.rates_hz, into)
    if in_dbm(records, "power_dbm"):
        np.save(into / POWERS_FILE, records["power_dbm"])
    good = records.good
    return ReadReport(
        row_count=len(records),
        columns=records.columns,
        class_counts=dict(sorted(Counter(kinds[good].tolist()).items())),
        split_basis=runs.basis,
        level_counts=count_levels(margin_db[good & jammed], bound[good & jammed]),
        duplicate_rows=records.rows[originals != np.arange(len(records))].tolist(),
        bad_rows=records.bad_rows,
        notes=records.notes,
    )


def _read_labels(upload: Path, folder: Folder | None, options: ReadOptions) -> Records:
    mapping = dict(options.columns)
    if options.label_column:
        mapping.setdefault("interference", options.label_column)
    records: Records | None
    if folder is None:
        records = read_table(upload, CAMPAIGN, mapping)
    else:
        records = folder.read_table(
            lambda span: read_table(span, CAMPAIGN, mapping),
            header_test(CAMPAIGN, mapping),
        ) or read_annotations(folder, mapping)
        if records is None:
            raise next(iter(folder.refusals), _no_labels())
    if len(records) > MAX_CAMPAIGN_ROWS:
        raise LimitError(f"The campaign has over {MAX_CAMPAIGN_ROWS:,} rows. Send it in parts.")
    return records


def _no_labels() -> InputError:
    return InputError(
        "The upload has no labels. Add a CSV, TSV or XLSX table with the columns file, "
        "interference and margin_db (or map your own headers: file=HEADER, interference=HEADER), "
        "or give the SigMF annotations a core:label.",
        code="missing_column",
    )


def _store_captures(
    records: Records, folder: Folder, options: ReadOptions, into: Path, progress: Progress
) -> _StoredCaptures:
    records.reject((records["file"] == "") & records.good, f"{records.headers['file']} is empty")
    captures = RowCaptures(records, folder, options)
    first_with: dict[bytes, int] = {}
    originals = np.arange(len(records))

    def hashed() -> Iterator[IqCapture | None]:
        for index, capture in enumerate(captures):
            progress(index / len(records), "reading captures")
            if capture is not None:
                digest = hashlib.sha256(np.ascontiguousarray(capture.samples).data).digest()
                originals[index] = first_with.setdefault(digest, index)
            yield capture

    starts, rates_hz = write_samples(hashed(), into)
    records.notes += [f"{n:,} of the captures: {note}" for note, n in captures.notes.most_common(5)]
    if unlisted := captures.unlisted():
        names = ", ".join(unlisted[:5])
        records.notes.append(
            f"Captures with no label were left out: {len(unlisted):,}, such as {names}."
        )
    files = np.array([source[0] if source else "" for source in captures.sources])
    return _StoredCaptures(files, starts, rates_hz, captures.centres_hz, originals)


def _store_telemetry_only(
    records: Records, folder: Folder | None, options: ReadOptions, into: Path
) -> _StoredCaptures:
    if folder is not None and folder.captures() and "file" not in options.columns:
        raise InputError(
            f"The upload holds captures, but no column of the table names them.{_unused(records)} "
            "Map file=HEADER, or map file= to nothing to import the telemetry alone.",
            code="missing_column",
        )
    if not has_telemetry(records):
        raise InputError(
            "The upload has neither captures nor telemetry (agc, snr_db or ber). Send the table "
            "in one zip with its captures.",
            code="missing_column",
        )
    count = len(records)
    records.reject(
        ~has_readings(telemetry_of(records)) & records.good,
        "the row has no capture, and no reading such as AGC, SNR or BER",
    )
    if "file" in records:
        records.columns[records.headers["file"]] = UNUSED
        records.notes.append("To include the captures that the table names, import their folder.")
    records.notes.append("The table came without captures, so the dataset holds telemetry only.")
    starts, rates_hz = write_samples([None] * count, into)
    return _StoredCaptures(
        np.full(count, ""), starts, rates_hz, np.full(count, np.nan), np.arange(count)
    )


def _check_copies(records: Records, stored: _StoredCaptures, same_labels: Groups) -> None:
    copied = stored.originals != np.arange(len(records))
    differing = same_labels != same_labels[stored.originals]
    same_file = stored.files == stored.files[stored.originals]
    for index in np.flatnonzero(differing & same_file & records.good).tolist():
        first = records.rows[stored.originals[index]]
        records.causes[index].append(f"row {first} gives the same capture another type or margin")
    if copied.any():
        records.notes.append(
            f"{records.name_rows(copied)} repeat the samples of an earlier row. They are kept, on "
            "the same side of a split as that row."
        )
    if (suspect := differing & ~same_file).any():
        records.notes.append(
            f"{records.name_rows(suspect)} repeat earlier samples under another type or margin. "
            "Check whether the recorder saved a stale buffer."
        )


def _offsets_hz(records: Records, stored: _StoredCaptures) -> NDArray[np.float64]:
    """As stated, or else the generator's frequency less the link's."""
    frequency_hz = records.numbers("frequency_hz")
    # A frequency that never changes is as likely the link's own.
    if "offset_hz" in records or len(np.unique(frequency_hz[~np.isnan(frequency_hz)])) < 2:
        return records.numbers("offset_hz")
    return frequency_hz - records.values.get("link_frequency_hz", stored.centres_hz)


def _derived_jsr_db(records: Records, margin_db: NDArray[np.float64]) -> NDArray[np.float64]:
    from_powers = records.numbers("power_dbm") - records.numbers("signal_power_dbm")
    if not in_dbm(records, "power_dbm"):
        from_powers[:] = np.nan
    from_margin = records.numbers("lock_loss_jsr_db") - margin_db
    return np.where(np.isfinite(from_margin), from_margin, from_powers)


def _unused(records: Records) -> str:
    unused = [repr(header) for header, use in records.columns.items() if use == UNUSED]
    return f" Headers not understood: {', '.join(unused[:20])}." if unused else ""
