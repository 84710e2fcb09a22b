"""ArduPilot DataFlash logs, binary or text: the `RAD` message.

Only the wanted messages are looked for. pymavlink's reader decodes every message of a log that
has no GPS fix, which takes longer than the whole review may.
"""

import re
import struct
from collections.abc import Iterator
from mmap import mmap

from pymavlink.DFReader import FORMAT_TO_STRUCT

from ml.errors import InputError
from ml.flight.types import RadioStatus
from ml.readers.flights.log import RawLog, check_count, latest_before, position_at

_START = b"\xa3\x95"
_FORMAT = struct.Struct("<3xBB4s16s64s")
_FIELDS = ("RSSI", "RemRSSI", "Noise", "RemNoise", "RxErrors")
_TWIN_S = 0.1

_Records = Iterator[tuple[int, dict[str, float]]]


def is_dataflash(head: bytes) -> bool:
    return bool(re.search(rb"\xa3\x95\x80..[A-Z]\w\w|^\W*FMT, ?\d+, ?\d+,", head, re.M | re.S))


def read_dataflash(data: bytes | mmap) -> RawLog:
    records = _binary if data.find(_START + b"\x80") >= 0 else _text
    offsets: list[int] = []
    times_s: list[float] = []
    statuses: list[RadioStatus] = []
    twinned = False
    for at, record in records(data, b"RAD", ("TimeUS", "TimeMS", *_FIELDS)):
        time_s = record.get("TimeUS", record.get("TimeMS", -1) * 1e3) / 1e6
        if not (0 <= time_s < 2**32 and all(0 <= record.get(f, -1) < 2**16 for f in _FIELDS)):
            continue
        status = RadioStatus._make(int(record[name]) for name in _FIELDS)
        # SiK sends each sample as two messages, and ArduPilot logs both.
        twin = statuses and status == statuses[-1] and 0 <= time_s - times_s[-1] < _TWIN_S
        twinned = bool(twin and not twinned and status.noise and status.remnoise != 255)
        if twinned and (status.remnoise or not status.remrssi):
            continue
        offsets.append(at)
        times_s.append(time_s)
        statuses.append(status)
        check_count(len(statuses))
    if not statuses:
        raise InputError(
            "The DataFlash log has no timed RAD message, so it says nothing of the link. ArduPilot "
            "logs RAD when a telemetry radio reports RADIO_STATUS. Send the tlog instead.",
            code="no_link_samples",
        )
    fixes = {
        at: position
        for at, record in records(data, b"GPS", ("Status", "Lat", "Lng"))
        if record.get("Status", 0) >= 3
        and (position := position_at(record.get("Lat", 0), record.get("Lng", 0)))
    }
    positions = latest_before(offsets, list(fixes), list(fixes.values()))
    return RawLog("dataflash", times_s, statuses, positions=positions)


def _binary(data: bytes | mmap, name: bytes, wanted: tuple[str, ...]) -> _Records:
    found = re.search(_START + rb"\x80.." + name + rb"\0.{80}", data, re.DOTALL)
    if found is None:
        return
    kind, size, _, codes, columns = _FORMAT.unpack(found[0])
    types = [FORMAT_TO_STRUCT.get(code) for code in codes.rstrip(b"\0").decode("latin-1")]
    layout = struct.Struct("<3x" + "".join(t[0] for t in types if t))
    if None in types or layout.size != size:
        raise InputError("The DataFlash log's header is damaged. Download the log again.")
    names = columns.rstrip(b"\0").decode("latin-1").split(",")
    fields = [
        (index, column, how[1] or 1)
        for index, (column, how) in enumerate(zip(names, types, strict=False))
        if column in wanted and how[2] is not str
    ]
    # There is no checksum: a message is believed if the next one starts where it ends.
    message = re.escape(_START + bytes([kind])) + rb".{%d}(?=\xa3\x95|\xa3?\Z)" % (size - 3)
    for match in re.finditer(message, data, re.DOTALL):
        values = layout.unpack_from(data, match.start())
        yield match.start(), {column: values[index] * scale for index, column, scale in fields}


def _text(data: bytes | mmap, name: bytes, wanted: tuple[str, ...]) -> _Records:
    found = re.search(rb"FMT, ?\d+, ?\d+, ?%s, ?\w+, ?([\w, ]+)" % name, data)
    if found is None:
        return
    names = found[1].decode().replace(" ", "").split(",")
    for line in re.finditer(rb"\n%s,([^\r\n]+)" % name, data):
        try:
            cells = zip(names, line[1].split(b","), strict=True)
            yield line.start(), {column: float(cell) for column, cell in cells if column in wanted}
        except ValueError:
            continue  # a damaged or cut line
