"""MAVLink telemetry logs: 8 bytes of big-endian microseconds before each frame.

Frames are found by their header and proved by their checksum, instead of by walking from record
to record. So noise, a marker inside a timestamp and a cut record cost nothing but themselves.
pymavlink gives the layouts, but its reader would build an object for every frame of the log.
"""

import re
from datetime import UTC, datetime
from itertools import islice
from mmap import mmap
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ml.errors import InputError, LimitError
from ml.flight.track import Floats, Series
from ml.flight.types import RawStatus
from ml.readers.flights.log import RawLog, check_count, lone_stamps, steady_clock

_RADIO = ("RADIO_STATUS", "RADIO")
_RECEIVER = ("RC_CHANNELS", "RC_CHANNELS_RAW")
_VEHICLE = ("HEARTBEAT", "SYS_STATUS", "GLOBAL_POSITION_INT", "GPS_RAW_INT", "ATTITUDE", "VFR_HUD")
_WANTED = {
    kind: message
    for kind, message in mavlink.mavlink_map.items()
    if message.msgname in (*_RADIO, *_RECEIVER, *_VEHICLE)
}
_V1, _STAMP_BYTES = 0xFE, 8
_PAIR_S = 0.5
_SAME_LOG_S = 7 * 86400
_FIRST_UNIX_S, _LAST_UNIX_S = 1e9, 2**32
_MAX_FRAMES = 4_000_000
_FULL_RSSI, _FULL_PX4_RSSI, _NO_RSSI = 254, 100, 255
_ENVELOPE = [("at", "i8"), ("time_s", "f8"), ("sender", "u2")]

_Frames = NDArray[Any]  # records of the envelope and of one message's fields


def is_tlog(head: bytes) -> bool:
    """One frame somewhere is no proof, since a 16-bit checksum can match by chance."""
    starts = (marker.start() for marker in re.finditer(rb"[\xfd\xfe]", head))
    frames = list(islice((at for at in starts if _is_frame(head, at)), 3))
    return len(frames) == 3 or frames[:1] == [_STAMP_BYTES]


def read_tlog(data: bytes | mmap) -> RawLog:
    log, messages = RawLog("tlog"), _messages(data)
    offsets = np.sort(np.concatenate([frames["at"] for frames in messages.values()]))
    if not len(offsets):
        return log
    times_s = steady_clock(_times(data, offsets), log.notes)
    for frames in messages.values():
        frames["time_s"] = times_s[np.searchsorted(offsets, frames["at"])]
    log.end_s = float(times_s.max())
    if times_s[0] > _FIRST_UNIX_S:
        log.zero_at = datetime.fromtimestamp(0, UTC)
    _add_statuses(log, *(messages[name] for name in _RADIO))

    beats = messages["HEARTBEAT"]
    messages["HEARTBEAT"] = beats[beats["autopilot"] != mavlink.MAV_AUTOPILOT_INVALID]
    # By component too, since a gimbal sends its own attitude under the vehicle's system id.
    autopilot = _busiest(np.concatenate([messages[name]["sender"] for name in _VEHICLE]))
    messages = {name: frames[frames["sender"] == autopilot] for name, frames in messages.items()}
    _add_vehicle(log, messages)
    _add_receiver(log, messages)
    return log


def _busiest(senders: NDArray[np.uint16]) -> int:
    return int(np.bincount(senders, minlength=1).argmax())


def _add_statuses(log: RawLog, new: _Frames, old: _Frames) -> None:
    # An ESP8266 Wi-Fi bridge fills the message with shares of lost packets, and no noise.
    new = new[new["sender"] & 0xFF != mavlink.MAV_COMP_ID_UDP_BRIDGE]
    frames = np.concatenate([new, old])
    order, sender = np.argsort(frames["at"]), _busiest(frames["sender"])
    order = order[frames["sender"][order] == sender]
    check_count(len(order) // 2)
    log.system_id = sender >> 8
    if len(order) < len(frames):
        log.notes.append(
            f"Reports from {len(np.unique(frames['sender']))} radios were found, and only those "
            f"from system {log.system_id}, component {sender & 0xFF} were read."
        )
    times_s: list[float] = []
    single = None  # whether the last report kept was a RADIO, until its twin has come
    rows = frames[["time_s", *RawStatus._fields]][order].tolist()
    for (time_s, *fields), is_old in zip(rows, (order >= len(new)).tolist(), strict=True):
        status = RawStatus(*fields)
        # SiK sends each sample as RADIO and again as RADIO_STATUS.
        if single == (not is_old) and status == log.statuses[-1] and time_s - times_s[-1] < _PAIR_S:
            single = None
        else:
            single = is_old
            times_s.append(time_s)
            log.statuses.append(status)
    check_count(len(times_s))
    log.times_s = times_s


def _add_vehicle(log: RawLog, messages: dict[str, _Frames]) -> None:
    beats, status, fused, gps, attitude, hud = (messages[name] for name in _VEHICLE)
    log.add("armed", beats["time_s"], beats["base_mode"] >= mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
    log.add("failsafe", beats["time_s"], beats["system_status"] == mavlink.MAV_STATE_CRITICAL)
    power = status[status["current_battery"] >= 0]
    log.add("current_a", power["time_s"], power["current_battery"] / 100)
    # Until its first fix, ArduPilot reports how far it has drifted from 0, 0.
    unfixed = np.logical_and.accumulate(gps["fix_type"] < mavlink.GPS_FIX_TYPE_2D_FIX)
    placed = fused[fused["at"] > gps["at"][unfixed].max(initial=0)]
    gps = gps[gps["fix_type"] >= mavlink.GPS_FIX_TYPE_3D_FIX]
    for fixes in (placed, gps):
        log.add_positions(fixes["time_s"], fixes["lat"] / 1e7, fixes["lon"] / 1e7)
    log.add("height_m", fused["time_s"], fused["relative_alt"] / 1e3)
    log.add_altitudes(hud["time_s"], hud["alt"])
    log.add_altitudes(gps["time_s"], gps["alt"] / 1e3)
    log.add("roll_deg", attitude["time_s"], np.degrees(attitude["roll"], dtype=float))
    log.add("heading_deg", attitude["time_s"], np.degrees(attitude["yaw"], dtype=float))
    log.add("throttle_pct", hud["time_s"], hud["throttle"])


def _add_receiver(log: RawLog, messages: dict[str, _Frames]) -> None:
    beats, status = messages["HEARTBEAT"], messages["SYS_STATUS"]
    is_px4 = (beats["autopilot"] == mavlink.MAV_AUTOPILOT_PX4).any()
    # PX4 also calls a receiver unhealthy that only lacks its calibration.
    ailing = status["onboard_control_sensors_present"] & ~status["onboard_control_sensors_health"]
    failed = (ailing & mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER > 0) & ~is_px4
    for channels in (messages[name] for name in _RECEIVER):
        times_s, rssi = channels["time_s"], channels["rssi"]
        # MAVLink's "unknown" is full strength in older ArduPilot, which then sends less too.
        if not is_px4 and ((rssi > 0) & (rssi < _NO_RSSI)).any():
            rssi = rssi.clip(max=_FULL_RSSI)
        rssi_pct = rssi / (_FULL_PX4_RSSI if is_px4 else _FULL_RSSI) * 100
        has_failed = Series.of(status["time_s"], failed).at(times_s) > 0
        log.add_receiver(times_s, rssi_pct, np.full_like(rssi_pct, np.nan), has_failed)


def _messages(data: bytes | mmap) -> dict[str, _Frames]:
    """The sound frames of each wanted message, in the file's order."""
    ids = re.escape(bytes(_WANTED))
    pattern = rb"\xfe(?=[\1-\x40]...[%s])|\xfd(?=[\1-\x40][\0\1]\0...[%s]\0\0)" % (ids, ids)
    found = islice(re.finditer(pattern, data, re.DOTALL), _MAX_FRAMES + 1)
    starts = np.fromiter((match.start() for match in found), np.int64)
    if len(starts) > _MAX_FRAMES:
        raise LimitError(f"The log has over {_MAX_FRAMES:,} messages to read. Send it in parts.")
    octets = np.frombuffer(data, np.uint8)
    is_v1 = octets[starts] == _V1
    kinds, lengths = octets[starts + np.where(is_v1, 5, 7)], octets[starts + 1]
    sizes = np.where(is_v1, 6, 10) + lengths  # up to the checksum
    messages = {}
    for kind, message in _WANTED.items():
        codes = (f"<{code}" for code in message.unpacker.format[1:])
        layout = np.dtype([*_ENVELOPE, *zip(message.ordered_fieldnames, codes, strict=True)])
        own = (kinds == kind) & (starts + sizes + 2 <= len(octets))
        parts = [np.zeros(0, layout)]
        for size, length in np.unique(np.c_[sizes[own], lengths[own]], axis=0).tolist():
            at = starts[own & (sizes == size) & (lengths == length)]
            frames = sliding_window_view(octets, size + 2)[at]
            sound = _checksums_hold(frames, message.crc_extra)
            parts.append(_unpacked(frames[sound, :size], at[sound], length, layout))
        joined = np.concatenate(parts)
        messages[message.msgname] = joined[np.argsort(joined["at"])]
    return messages


def _checksums_hold(frames: NDArray[np.uint8], crc_extra: int) -> NDArray[np.bool_]:
    """CRC-16/MCRF4XX, of many frames of one length at once."""
    crc: NDArray[Any] = np.full(len(frames), 0xFFFF, np.uint16)
    for octet in (*frames[:, 1:-2].T.copy(), crc_extra):
        mixed = (crc ^ octet) & 0xFF
        mixed = (mixed ^ (mixed << 4)) & 0xFF
        crc = (crc >> 8) ^ (mixed << 8) ^ (mixed << 3) ^ (mixed >> 4)
    return crc == frames[:, -2:].copy().view("<u2")[:, 0]


def _unpacked(
    frames: NDArray[np.uint8], at: NDArray[np.int64], length: int, layout: np.dtype[Any]
) -> _Frames:
    """MAVLink 2 trims a payload's last zeros, and later versions lengthen it."""
    header, start = frames.shape[1] - length, np.dtype(_ENVELOPE).itemsize
    octets = np.zeros((len(frames), layout.itemsize), np.uint8)
    payloads = frames[:, header : header + layout.itemsize - start]
    octets[:, start : start + payloads.shape[1]] = payloads
    records, system_at = octets.view(layout)[:, 0], 3 if header == 6 else 5
    records["at"] = at
    records["sender"] = frames[:, system_at : system_at + 2].copy().view(">u2")[:, 0]
    return records


def _is_frame(data: bytes, at: int) -> bool:
    size, kind_at = (6, 5) if data[at] == _V1 else (10, 7)
    header = data[at : at + size]
    message = mavlink.mavlink_map.get(int.from_bytes(header[kind_at:], "little"))
    if len(header) < size or message is None:
        return False
    end = at + size + header[1]
    checksum = mavlink.x25crc(data[at + 1 : end] + bytes([message.crc_extra])).crc
    return data[end : end + 2] == checksum.to_bytes(2, "little")


def _times(data: bytes | mmap, offsets: NDArray[np.int64]) -> Floats:
    """A frame whose timestamp was damaged takes a time between those of its neighbours."""
    stamps = sliding_window_view(np.frombuffer(data, np.uint8), _STAMP_BYTES)
    stamps_s = stamps[(offsets - _STAMP_BYTES).clip(0)].view(">u8")[:, 0] / 1e6
    middle_s = np.sort(stamps_s)[len(stamps_s) // 2]
    good = (np.abs(stamps_s - middle_s) < _SAME_LOG_S) & (stamps_s < _LAST_UNIX_S)
    if 2 * good.sum() < len(offsets):
        raise InputError(
            "The file is a raw MAVLink stream, without timestamps. Send the .tlog that the ground "
            "station wrote beside it."
        )
    if len(stamps_s) > 2:
        before, own, after = stamps_s[:-2], stamps_s[1:-1], stamps_s[2:]
        # Stamps that tick along are good however far off: a computer's clock is set in flight.
        ticking = (before <= own) & (own <= after) & (before < after) & (after - before < 10)
        good |= np.convolve(ticking & (after < _LAST_UNIX_S), [1, 1, 1]) > 0
        good &= ~lone_stamps(stamps_s) | (good.sum() < 3)
    return np.interp(offsets, offsets[good], stamps_s[good])
