"""PX4 ULog, through pyulog."""

import io
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from ml.errors import InputError
from ml.flight.track import Floats
from ml.flight.types import RawStatus
from ml.readers.flights.log import RawLog, check_count, steady_clock

_STATUS = ("rssi", "remote_rssi", "noise", "remote_noise", "rxerrors")
_FIX = (("lat", 1e7, "latitude_deg"), ("lon", 1e7, "longitude_deg"), ("alt", 1e3, "altitude_msl_m"))
_TOPICS = (
    *("radio_status", "telemetry_status", "input_rc"),
    *("vehicle_global_position", "vehicle_gps_position", "sensor_gps", "vehicle_attitude"),
    *("vehicle_thrust_setpoint", "actuator_controls_0", "battery_status", "vehicle_status"),
)
_ARMED = 2

_Topic = dict[str, Floats]


class _OneWay(io.BufferedReader):
    """pyulog goes round in circles where a damaged message claims to run past the end."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size, self._returns = path.stat().st_size, 0

    def seek(self, offset: int, whence: int = 0, /) -> int:
        if self.tell() >= self._size:
            self._returns += 1
            if self._returns > 20:
                return super().seek(0, io.SEEK_END)
        return super().seek(offset, whence)


def read_ulog(path: Path) -> RawLog:
    try:
        with _OneWay(path) as file:
            parsed = ULog(file, list(_TOPICS))
    except Exception as error:  # pyulog lets whatever a damaged file causes through
        raise InputError(
            f"The ULog is damaged or encrypted ({error}). Download it from the aircraft again."
        ) from None
    log = RawLog("ulog", local_end="aircraft")
    if parsed.file_corruption:
        log.notes.append("Parts of the file are damaged, and were skipped.")
    found = [
        (topic.name, _fields(topic.data, log.notes))
        for topic in sorted(parsed.data_list, key=lambda topic: topic.multi_id)
        if "timestamp" in topic.data
    ]
    log.end_s = max((topic["time_s"].max() for _, topic in found), default=-np.inf)
    _add_statuses(log, found)
    first = defaultdict(lambda: _fields({"timestamp": np.zeros(0)}, []), found[::-1])
    _add_position(log, first)
    _add_state(log, first)
    return log


def _fields(data: dict[str, Any], notes: list[str]) -> _Topic:
    """A field that this release of PX4 lacks reads as NaN."""
    times_s = steady_clock(data["timestamp"] / 1e6, notes)
    with np.errstate(invalid="ignore"):
        fields = {name: values.astype(float) for name, values in data.items()}
    return defaultdict(lambda: np.full(len(times_s), np.nan), fields, time_s=times_s)


def _add_statuses(log: RawLog, topics: list[tuple[str, _Topic]]) -> None:
    radios = [
        topic
        for name, topic in topics
        if all(np.isfinite(topic[field]).all() for field in _STATUS)
        # Before PX4 1.9 these fields were part of `telemetry_status`.
        and (name == "radio_status" or topic["rssi"].any())
    ]
    if len(radios) > 1:
        log.notes.append(f"Of {len(radios)} radios, the one with the most samples was read.")
    if radios:
        radio = max(radios, key=lambda topic: len(topic["time_s"]))
        check_count(len(radio["time_s"]))
        rows = np.column_stack([radio[field] for field in _STATUS]).clip(0, 65535).astype(int)
        log.times_s = radio["time_s"].tolist()
        log.statuses = list(map(RawStatus._make, rows.tolist()))


def _add_position(log: RawLog, topics: dict[str, _Topic]) -> None:
    fused = topics["vehicle_global_position"]
    log.add_positions(fused["time_s"], fused["lat"], fused["lon"])
    log.add_altitudes(fused["time_s"], fused["alt"])
    for gps in (topics["vehicle_gps_position"], topics["sensor_gps"]):
        fixed = gps["fix_type"] >= 3
        times_s = gps["time_s"][fixed]
        # PX4 1.15 renamed these, and changed their units.
        latitudes, longitudes, altitudes = (
            np.fmax(gps[old] / per_unit, gps[new])[fixed] for old, per_unit, new in _FIX
        )
        log.add_positions(times_s, latitudes, longitudes)
        log.add_altitudes(times_s, altitudes)
        log.add("satellites", gps["time_s"], gps["satellites_used"])
        for name in ("jamming_indicator", "jamming_state", "noise_per_ms"):
            if (gps[name] > 0).any():  # receivers of other makes leave them at 0
                log.add(name, gps["time_s"], gps[name])
        zeros_s = (gps["time_utc_usec"] / 1e6 - gps["time_s"])[fixed]
        if len(zeros_s := zeros_s[(zeros_s > 1e9) & (zeros_s < 2**32)]):
            log.zero_at = datetime.fromtimestamp(float(np.median(zeros_s)), UTC)


def _add_state(log: RawLog, topics: dict[str, _Topic]) -> None:
    attitude, thrust = topics["vehicle_attitude"], topics["vehicle_thrust_setpoint"]
    w, x, y, z = (attitude[f"q[{n}]"].clip(-1, 1) for n in range(4))
    roll = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    log.add("roll_deg", attitude["time_s"], np.degrees(roll))
    log.add("heading_deg", attitude["time_s"], np.degrees(yaw))
    log.add("throttle_pct", thrust["time_s"], 100 * np.hypot(thrust["xyz[0]"], thrust["xyz[2]"]))
    controls, battery = topics["actuator_controls_0"], topics["battery_status"]
    log.add("throttle_pct", controls["time_s"], 100 * controls["control[3]"])
    log.add("current_a", battery["time_s"], battery["current_a"])
    status, rc = topics["vehicle_status"], topics["input_rc"]
    log.add("armed", status["time_s"], status["arming_state"] == _ARMED)
    log.add("failsafe", status["time_s"], status["failsafe"])
    lost = np.fmax(rc["rc_lost"], rc["rc_failsafe"]) > 0
    log.add_receiver(rc["time_s"], rc["rssi"], rc["link_quality"], lost)
