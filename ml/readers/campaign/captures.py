"""The samples that each row of a table stands for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import isnan

import numpy as np

from ml.capture import CaptureOptions, IqCapture, Recording
from ml.errors import InputError, LimitError, RefusalError
from ml.family import ReadOptions
from ml.readers.campaign.folder import Folder
from ml.readers.table import Records

MAX_CAPTURE_SAMPLES = 1 << 24
MAX_TOTAL_SAMPLES = 1 << 31

Source = tuple[str, CaptureOptions]  # a file of the upload, and how to read it


class RowCaptures:
    """Reads one capture at a time. A row whose capture fails becomes a bad row of `records`."""

    def __init__(
        self, records: Records, folder: Folder, options: ReadOptions, *, exact: bool = False
    ) -> None:
        """`exact` says that the rows hold the upload's own paths, which need no looking up."""
        self._records, self._folder = records, folder
        self.notes: Counter[str] = Counter()
        self.centres_hz = np.full(len(records), np.nan)
        names = records.texts("file")
        found = {} if exact else folder.find_all([name for name in names if name])
        datatypes, rates_hz = records.texts("datatype"), records.numbers("sample_rate_hz").tolist()
        self.sources: list[Source | None] = []
        for index, name in enumerate(names):
            member = name if exact else found.get(name)
            if isinstance(member, InputError):
                records.causes[index].append(member.detail)
            stated = _options(options, datatypes[index], rates_hz[index])
            self.sources.append((member, stated) if isinstance(member, str) else None)

    def unlisted(self) -> list[str]:
        """Captures of the upload that no row names."""
        return self._folder.captures(without=[source[0] for source in self.sources if source])

    def __iter__(self) -> Iterator[IqCapture | None]:
        starts = np.nan_to_num(self._records.numbers("sample_start")).tolist()
        counts = self._records.numbers("sample_count").tolist()
        rows_of: dict[Source | None, list[int]] = defaultdict(list)
        for index, source in enumerate(self.sources):
            rows_of[source].append(index)
        # Opening may verify a checksum of the whole file, so one that many rows share stays open.
        opened: dict[Source, Recording | RefusalError] = {}
        total = 0.0
        for index, source in enumerate(self.sources):
            if source is None:
                yield None
                continue
            rows = rows_of[source]
            recording = opened.pop(source) if index > rows[0] else self._open(*source)
            if index < rows[-1]:
                opened[source] = recording
            if isinstance(recording, RefusalError):
                self._reject(index, source[0], recording)
                yield None
                continue
            if index == rows[0]:
                self.notes.update(recording.notes)
                total += sum(_size(recording, starts[row], counts[row]) for row in rows)
                _check_total(total)
            self.centres_hz[index] = recording.centre_frequency_hz or np.nan
            try:
                capture = _read_part(recording, starts[index], counts[index])
            except RefusalError as error:
                self._reject(index, source[0], error)
                capture = None
            yield capture

    def _open(self, member: str, options: CaptureOptions) -> Recording | RefusalError:
        try:
            return self._folder.open_capture(member, options)
        except RefusalError as error:
            return error

    def _reject(self, index: int, member: str, error: RefusalError) -> None:
        self._records.causes[index].append(f"{member}: {error.detail}")


def _options(request: ReadOptions, datatype: str, rate_hz: float) -> CaptureOptions:
    """The request overrides the table, which overrides the file."""
    stated_hz = None if isnan(rate_hz) else rate_hz
    return CaptureOptions(
        datatype=request.datatype or datatype.lower() or None,
        sample_rate_hz=stated_hz if request.sample_rate_hz is None else request.sample_rate_hz,
        swap_iq=request.swap_iq,
        trust_datatype=request.trust_datatype,
    )


def _size(recording: Recording, start: float, count: float) -> float:
    """The samples that a row will take, or 0 where it is going to be refused for its size."""
    rest = recording.sample_count - start
    size = rest if isnan(count) else min(count, rest)
    return size if 0 < size <= MAX_CAPTURE_SAMPLES else 0


def _read_part(recording: Recording, start: float, count: float) -> IqCapture:
    """From `start`, `count` samples or all the rest."""
    rest = recording.sample_count - start
    count = rest if isnan(count) else count
    if not 0 < count <= rest or start % 1 or count % 1:
        raise InputError(
            f"It has {recording.sample_count:,} samples, so no part of it starts at {start:,.15g} "
            f"and is {max(count, 1):,.15g} long. Correct sample_start and sample_count."
        )
    if count > MAX_CAPTURE_SAMPLES:
        raise LimitError(
            f"It has {count:,.0f} samples, and the limit here is {MAX_CAPTURE_SAMPLES:,}. Name a "
            "part of it with sample_start and sample_count, or scan it as a long recording."
        )
    return IqCapture(recording.read(int(start), int(count)), recording.sample_rate_hz)


def _check_total(sample_count: float) -> None:
    if sample_count > MAX_TOTAL_SAMPLES:
        raise LimitError(f"The rows name over {MAX_TOTAL_SAMPLES:,} samples. Send them in parts.")
