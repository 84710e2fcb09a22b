"""Link telemetry out of flight logs. The content decides the format, never the name."""

import mmap
import re
from collections.abc import Mapping
from pathlib import Path

from ml.errors import InputError
from ml.flight.log import FlightLog
from ml.flight.radios import Radio, built_in_radios
from ml.readers.flights import dataflash, tlog
from ml.readers.flights.log import RawLog, finish
from ml.readers.flights.ulog import read_ulog
from ml.readers.text import decode

__all__ = ["FlightLog", "RawLog", "read_flight", "read_raw_log"]

_HEAD_BYTES = 1 << 16


def read_flight(
    path: Path,
    radio: str | None = None,
    radios: Mapping[str, Radio] | None = None,
    columns: Mapping[str, str] | None = None,
) -> FlightLog:
    """`radio` names one of `radios`, and overrides the log. `columns` maps a table's headers."""
    return finish(read_raw_log(path, radio, columns), radio, radios or built_in_radios())


def read_raw_log(
    path: Path, radio: str | None = None, columns: Mapping[str, str] | None = None
) -> RawLog:
    if not path.stat().st_size:
        raise InputError("The log is empty. Copy it from the aircraft or ground station again.")
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    head = data[:_HEAD_BYTES]
    if head.startswith(b"ULog"):
        return read_ulog(path)
    # In this order, since a tlog holds any DataFlash log that was downloaded through it.
    if tlog.is_tlog(head):
        return tlog.read_tlog(data)
    if dataflash.is_dataflash(head):
        return dataflash.read_dataflash(data)
    if re.search(rb'H Product:Blackbox|^"Product","Blackbox', head):
        raise InputError(
            "The file is a Betaflight or INAV blackbox log, or the viewer's export of one. Convert "
            "the log with `blackbox_decode` and send the CSV, whose `rssi` is reviewed. The "
            "handset's own CSV log shows much more."
        )
    if "\0" in decode(head[:512]).text and not head.startswith(b"PK"):
        raise InputError(
            "The file is no flight log that can be read. Send a MAVLink tlog, a PX4 ULog, an "
            "ArduPilot DataFlash log, a handset's CSV or a table of telemetry, or a zip of them."
        )

    from ml.readers.flights.table import read_telemetry_table  # Polars is slow to import

    return read_telemetry_table(path, radio, columns or {})
