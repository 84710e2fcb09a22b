"""The time of each row of a table, from numbers, times of day or full dates."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ml.errors import InputError
from ml.flight.track import Floats, usual_step
from ml.readers.flights.log import steady_clock
from ml.readers.table import Column, Records
from ml.readers.table.columns import letter, match_headers
from ml.readers.table.layout import Table
from ml.readers.table.records import read_records

TIME = Column(
    "time_s",
    ("t", "timestamp", "datetime", "elapsed", "elapsed time", "seconds", "unix time", "utc"),
    unit="s",
    blank_ok=True,
)
DATE = Column("date", text=True, required=False, blank_ok=True)

_TIME_OF_DAY = (
    r"(?i)^(?<day>.*?)(?:(?<h>\d{1,2}):)?(?<m>\d{1,2}):(?<s>\d\d(?:[.,]\d+)?)\s*(?<half>[ap]m)?"
    r"\s*(?:z|utc|(?<sign>[+-])(?<zone_h>\d\d):?(?<zone_m>\d\d)?)?$"
)
_UNIX_S = (1e9, 4e9)
_PLAUSIBLE_STEP_S = (1e-3, 20)
_LEAST_TICKS = 10  # handsets log at most ten rows a second
_SERIAL_DAYS = (30_000, 80_000)
_SERIAL_ZERO = datetime(1899, 12, 30)


def row_times(
    table: Table, mapping: Mapping[str, str], *, ticks: bool = False
) -> tuple[Floats, datetime | None]:
    """Seconds, NaN where a row has none, and when they were 0 if the table says.

    With `ticks`, bare whole numbers are the 10 ms that a handset without a clock counts in.
    """
    first = {
        column.meaning: f"column {letter(position)}"
        for position, header in reversed(table.headers.items())
        for column in (TIME, DATE)
        if column.unit_in(header) is not None
    }
    mapped = {m: h for m, h in mapping.items() if TIME.unit_in(m) is not None or m == DATE.meaning}
    matches = match_headers(table.headers, [replace(TIME, required=False), DATE], first | mapped)
    if not matches:
        raise InputError(
            "The table has no time column. Add one headed time_s, time_ms or timestamp, or map "
            "it: time_s=HEADER. A flight log must be a tlog, a ULog, a DataFlash log, a handset's "
            "CSV or such a table.",
            code="missing_column",
        )
    time, *date = sorted(matches, key=lambda match: match.column is DATE)
    cells, header = table.cells[time.position], table.headers[time.position]
    if 2 * cells.str.contains(":", literal=True).sum() > cells.count():
        return _written(cells, table.cells[date[0].position] if date else None)

    stated = f"column {letter(time.position)}" + (f" ({time.unit})" if time.unit else "")
    records = read_records(table, [TIME], {"time_s": stated})
    times = records["time_s"]
    known = np.unique(times[np.isfinite(times)])
    if not len(known):
        raise InputError(f"No cell of {header!r} is a time. Use seconds, or 2025-04-18 08:42:57.2.")
    step = usual_step(known)
    for per_s in (1, 1e3, 1e6, 1e9):
        if _UNIX_S[0] < known[0] / per_s < _UNIX_S[1] and step / per_s < 3600:
            return times / per_s, datetime.fromtimestamp(0, UTC)
    if "time_s" not in records.assumed or not step:
        return times, None
    if ticks and step >= _LEAST_TICKS and not (known % 1).any():
        table.notes.append(f"{header!r} was read as a handset's ticks of 10 ms.")
        return times / 100, None
    if step < _PLAUSIBLE_STEP_S[0] and _SERIAL_DAYS[0] < known[0] < _SERIAL_DAYS[1]:
        table.notes.append(f"{header!r} was read as a spreadsheet's dates, which count days.")
        return (86400 * times).round(3), _SERIAL_ZERO
    least_s = _LEAST_TICKS / 100 if ticks else _PLAUSIBLE_STEP_S[0]
    if not least_s <= round(step, 6) < _PLAUSIBLE_STEP_S[1]:
        raise InputError(
            f"{header!r} moves by {step:g} a row, which can hardly be seconds. Put its unit in "
            f"the header, as in '{header} (ms)', or map it with its unit: time_s={header} (ms).",
            code="unknown_unit",
        )
    return times, None


def usable_rows(records: Records, times_s: Floats) -> tuple[NDArray[np.bool_], Floats]:
    """Which rows are sound, and each row's time without the clock's jumps.

    A log is still of use with some rows cut or garbled. A note says which.
    """
    records.reject(~np.isfinite(times_s), "the row has no time")
    if bad := records.bad_rows:
        first = (
            f"{len(bad)} of {len(records)} rows cannot be read. Row {bad[0].row}: {bad[0].cause}."
        )
        if 2 * len(bad) > len(records):
            raise InputError(f"{first} Correct them, or send the log as it was written.")
        records.notes.append(f"{first} They were left out.")
    good, steady_s = records.good, times_s.copy()
    steady_s[good] = steady_clock(times_s[good], records.notes)
    return good, steady_s


def _written(times: pl.Series, dates: pl.Series | None) -> tuple[Floats, datetime | None]:
    parts = times.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    if dates is not None:
        parts = parts.with_columns(day=dates)
    if not parts["h"].count() and not parts["s"].str.contains("[.,]").any():
        raise InputError(
            f"Times such as {times.drop_nulls()[0][:40]!r} show no hours, minutes and seconds, as "
            "when a spreadsheet has shortened them. Send the log as the radio wrote it."
        )

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False)

    half = pl.col("half").str.to_lowercase()
    hours = (
        pl.when(half.is_null()).then(number("h")).otherwise(number("h") % 12 + 12 * (half == "pm"))
    )
    zone_min = (60 * number("zone_h") + number("zone_m").fill_null(0)).fill_null(0)
    zone_min *= pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    day = pl.col("day").str.strip_chars(" Tt").fill_null("")
    iso = day.str.head(10).str.replace_all("[/.]", "-").str.to_date("%Y-%m-%d", strict=False)
    columns = parts.with_columns(
        seconds=3600 * hours.fill_null(0) + 60 * (number("m") - zone_min) + number("s"),
        iso=pl.when(day.str.contains(r"^\d{4}")).then(iso.cast(pl.Int64)),
        # Whether 01/02 is January or February does not matter: only that the day has changed.
        changes=pl.when(day != "").then(day).forward_fill().backward_fill().rle_id(),
    )
    dated = columns["iso"].count() > len(columns) / 2
    days = columns["iso" if dated else "changes"].cast(pl.Float64).to_numpy()
    times_s = 86400 * days + columns["seconds"].to_numpy()
    if not np.isfinite(times_s).any():
        raise InputError(
            "No row has both a date and a time. Use 2025-04-18 08:42:57.2, or seconds."
        )
    if not (dated and parts["h"].count()):
        return times_s, None
    zone = UTC if times.str.contains(r"(?i)(z|utc|:\d\d(\.\d+)?[+-]\d\d:?\d*)$").any() else None
    return times_s, datetime(1970, 1, 1, tzinfo=zone)
