"""ArduPilot DataFlash logs, binary or text.

Only the wanted messages are looked for. pymavlink's reader decodes every message of a log that
has no GPS fix, which takes longer than the whole review may.
"""

import re
import struct
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from mmap import mmap

import numpy as np
from pymavlink.DFReader import FORMAT_TO_STRUCT

from ml.errors import InputError
from ml.flight.track import Floats, Series
from ml.flight.types import RawStatus
from ml.readers.flights.log import RawLog, check_count, lone_stamps, steady_clock

_START = b"\xa3\x95"
_FORMAT = struct.Struct("<3xBB4s16s64s")
_STATUS = ("RSSI", "RemRSSI", "Noise", "RemNoise", "RxErrors")
# The fields that are read, under each name that a release has given them.
_WANTED = {
    "RAD": _STATUS,
    "RSSI": ("RXRSSI", "RXLQ"),
    "GPS": ("Status", "Lat", "Lng", "Alt", "RelAlt", "NSats", "GWk", "GMS", "Week", "T"),
    "UBX1": ("jamInd", "noisePerMS"),
    "POS": ("RelHomeAlt",),
    "CTUN": ("Alt", "ThO", "ThrOut"),
    "ATT": ("Roll", "Yaw"),
    "BAT": ("Curr",),
    "CURR": ("Curr",),
    "EV": ("Id",),
    "ARM": ("ArmState",),
    "ERR": ("Subsys", "ECode"),
}
_INSTANCE = ("I", "Inst", "Instance")
_TWIN_S = 0.1
_ARMED, _DISARMED = 10, 11  # ids of `EV`
_RC_FAILSAFE, _GCS_FAILSAFE = 5, 8  # subsystems of `ERR`
_GPS_EPOCH = datetime(1980, 1, 6, tzinfo=UTC) - timedelta(seconds=18)  # less the leap seconds

_Message = dict[str, Floats]  # by field, with each record's offset as `at`


def is_dataflash(head: bytes) -> bool:
    return bool(re.search(rb"\xa3\x95\x80..[A-Z]\w\w|^\W*FMT, ?\d+, ?\d+,", head, re.M | re.S))


def read_dataflash(data: bytes | mmap) -> RawLog:
    read = _binary if data.find(_START + b"\x80") >= 0 else _text
    log = RawLog("dataflash", local_end="aircraft")
    messages = {
        name: _first_instance(read(data, name.encode(), {*fields, *_INSTANCE, "TimeUS", "TimeMS"}))
        for name, fields in _WANTED.items()
    }
    if _set_times(log, messages):
        _add_statuses(log, messages["RAD"])
        _add_position(log, messages)
        _add_state(log, messages)
    return log


def _first_instance(message: _Message) -> _Message:
    """Of several receivers or batteries. A field that the message lacks reads as NaN."""
    own = np.ones(len(message["at"]), bool)
    for name in message.keys() & _INSTANCE:
        own &= message[name] == message[name].min(initial=np.inf)
    fields = {name: values[own] for name, values in message.items()}
    return defaultdict(lambda: np.full(own.sum(), np.nan), fields)


def _set_times(log: RawLog, messages: dict[str, _Message]) -> bool:
    """A record with no time, as old releases wrote some, takes that of its neighbours."""
    stamps_s = np.concatenate(
        [
            # In an old `GPS`, `TimeMS` is the time of the week.
            np.fmin(m["TimeUS"] / 1e6, m["T" if name == "GPS" else "TimeMS"] / 1e3)
            for name, m in messages.items()
        ]
    )
    offsets = np.concatenate([message["at"] for message in messages.values()])
    order = np.argsort(offsets)
    order = order[(stamps_s[order] >= 0) & (stamps_s[order] < 2**32)]
    order = order[~lone_stamps(stamps_s[order])]
    if not len(order):
        return False
    times_s = steady_clock(stamps_s[order], log.notes)
    for message in messages.values():
        message["time_s"] = np.interp(message["at"], offsets[order], times_s)
    log.end_s = float(times_s.max())
    return True


def _add_statuses(log: RawLog, radio: _Message) -> None:
    check_count(len(radio["at"]) // 2)
    rows = np.column_stack([radio[name] for name in _STATUS])
    sound = ((rows >= 0) & (rows < 2**16)).all(axis=1)
    times_s: list[float] = []
    statuses, twinned = log.statuses, False
    for time_s, row in zip(radio["time_s"][sound], rows[sound].astype(int).tolist(), strict=True):
        status = RawStatus(*row)
        # SiK sends each sample as two messages, and ArduPilot logs both.
        twin = statuses and status == statuses[-1] and 0 <= time_s - times_s[-1] < _TWIN_S
        twinned = bool(twin and not twinned and status.noise and status.remnoise != 255)
        if not (twinned and (status.remnoise or not status.remrssi)):
            times_s.append(float(time_s))
            statuses.append(status)
    check_count(len(statuses))
    log.times_s = times_s


def _add_position(log: RawLog, messages: dict[str, _Message]) -> None:
    gps, ublox = messages["GPS"], messages["UBX1"]
    fixed = gps["Status"] >= 3
    times_s = gps["time_s"][fixed]
    log.add_positions(times_s, gps["Lat"][fixed], gps["Lng"][fixed])
    for name, field in (("POS", "RelHomeAlt"), ("CTUN", "Alt"), ("GPS", "RelAlt")):
        log.add("height_m", messages[name]["time_s"], messages[name][field])
    log.add_altitudes(times_s, gps["Alt"][fixed])
    log.add("satellites", gps["time_s"], gps["NSats"])
    log.add("jamming_indicator", ublox["time_s"], ublox["jamInd"])
    log.add("noise_per_ms", ublox["time_s"], ublox["noisePerMS"])
    weeks, week_ms = np.fmax(gps["GWk"], gps["Week"]), np.fmax(gps["GMS"], gps["TimeMS"])
    zeros_s = (7 * 86400 * weeks + week_ms / 1e3 - gps["time_s"])[fixed & (weeks > 0)]
    if len(zeros_s := zeros_s[np.abs(zeros_s) < 2**32]):
        log.zero_at = _GPS_EPOCH + timedelta(seconds=float(np.median(zeros_s)))


def _add_state(log: RawLog, messages: dict[str, _Message]) -> None:
    tuning, attitude, events, errors = (messages[name] for name in ("CTUN", "ATT", "EV", "ERR"))
    throttle = np.fmax(tuning["ThO"], tuning["ThrOut"])
    log.add("throttle_pct", tuning["time_s"], _in_percent(throttle))
    log.add("roll_deg", attitude["time_s"], attitude["Roll"])
    log.add("heading_deg", attitude["time_s"], attitude["Yaw"])
    for battery in (messages["BAT"], messages["CURR"]):
        per_ampere = 1 if (battery["Curr"] % 1 > 0).any() else 100  # old releases log whole cA
        log.add("current_a", battery["time_s"], battery["Curr"] / per_ampere)
    log.add("armed", messages["ARM"]["time_s"], messages["ARM"]["ArmState"])
    arming = np.isin(events["Id"], (_ARMED, _DISARMED))
    log.add("armed", events["time_s"][arming], events["Id"][arming] == _ARMED)
    failsafes = np.isin(errors["Subsys"], (_RC_FAILSAFE, _GCS_FAILSAFE))
    log.add("failsafe", errors["time_s"][failsafes], errors["ECode"][failsafes] > 0)
    rc, of_rc = messages["RSSI"], errors["Subsys"] == _RC_FAILSAFE
    failed = Series.of(errors["time_s"][of_rc], errors["ECode"][of_rc]).at(rc["time_s"]) > 0
    log.add_receiver(rc["time_s"], 100 * rc["RXRSSI"], _in_percent(rc["RXLQ"]), failed)


def _in_percent(values: Floats) -> Floats:
    """Full scale is 1, 100 or 1,000, by the vehicle and the release."""
    top = np.nan_to_num(values).max(initial=0)
    return values * (100 if top < 1.5 else 1 if top < 150 else 0.1)


def _binary(data: bytes | mmap, name: bytes, wanted: set[str]) -> _Message:
    found = re.search(_START + rb"\x80.." + name.ljust(4, b"\0") + rb".{80}", data, re.DOTALL)
    if found is None:
        return {"at": np.zeros(0)}
    kind, size, _, codes, columns = _FORMAT.unpack(found[0])
    types = [FORMAT_TO_STRUCT.get(code) for code in codes.rstrip(b"\0").decode("latin-1")]
    ends = np.cumsum([3, *(struct.calcsize(f"<{t[0]}") for t in types if t)])
    if None in types or ends[-1] != size:
        if name != b"RAD":  # the review can do without any of the others
            return {"at": np.zeros(0)}
        raise InputError("The DataFlash log's header is damaged. Download the log again.")
    # There is no checksum: a message is believed if the next one starts where it ends.
    pattern = re.escape(_START + bytes([kind])) + rb".{%d}(?=\xa3\x95|\xa3?\Z)" % (size - 3)
    offsets = np.fromiter((match.start() for match in re.finditer(pattern, data, re.S)), np.int64)
    octets, message = np.frombuffer(data, np.uint8), {"at": offsets.astype(float)}
    names = columns.rstrip(b"\0").decode("latin-1").split(",")
    for column, (code, scale, _), start, end in zip(names, types, ends, ends[1:], strict=False):
        if column in wanted and len(code) == 1:
            values = octets[offsets[:, None] + np.arange(start, end)].view(f"<{code}")[:, 0]
            with np.errstate(invalid="ignore"):
                message[column] = np.nan_to_num(values, nan=np.nan).astype(float) * (scale or 1)
    return message


def _text(data: bytes | mmap, name: bytes, wanted: set[str]) -> _Message:
    found = re.search(rb"FMT, ?\d+, ?\d+, ?%s, ?\w+, ?([\w, ]+)" % name, data)
    names = found[1].decode().replace(" ", "").split(",") if found else []
    kept = {column: index for index, column in enumerate(names) if column in wanted}
    rows = []
    for line in re.finditer(rb"\n%s,([^\r\n]+)" % name, data):
        if len(cells := line[1].split(b",")) == len(names):
            with suppress(ValueError):  # of a damaged line
                rows.append([line.start(), *(float(cells[index]) for index in kept.values())])
    columns = np.array(rows, float).reshape(-1, len(kept) + 1).T
    return dict(zip(["at", *kept], columns, strict=True))
