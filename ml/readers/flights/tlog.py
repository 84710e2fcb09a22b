"""MAVLink telemetry logs: 8 bytes of big-endian microseconds before each frame.

Frames are found by their header and proved by their checksum, instead of by walking from record
to record. So noise, a marker inside a timestamp and a cut record cost nothing but themselves.
pymavlink gives the checksums, but its reader would build an object for every frame of the log.
"""

import re
import struct
from bisect import bisect
from collections import Counter
from datetime import UTC, datetime
from itertools import islice
from mmap import mmap
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ml.errors import InputError
from ml.flight.types import RadioStatus
from ml.readers.flights.log import Position, RawLog, check_count, position_at

_RADIO = (mavlink.MAVLINK_MSG_ID_RADIO_STATUS, mavlink.MAVLINK_MSG_ID_RADIO)
_GPS = mavlink.MAVLINK_MSG_ID_GPS_RAW_INT
_POSITION = mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT
_PAIR_S = 0.5
_POSITION_EVERY_S = 0.75
_SAME_LOG_S = 7 * 86400
_LAST_UNIX_S = 2**32
_MAX_CANDIDATES = 4_000_000

_STATUS = struct.Struct("<H2xBBxBB")  # rxerrors, rssi, remrssi, noise and remnoise
_LATITUDE_LONGITUDE = {_POSITION: struct.Struct("<4xii"), _GPS: struct.Struct("<8xii")}
_CRC_EXTRA = {kind: bytes([message.crc_extra]) for kind, message in mavlink.mavlink_map.items()}


class _Frame(NamedTuple):
    at: int
    sender: tuple[int, int]  # system and component
    kind: int
    payload: bytes

    def unpack(self, layout: struct.Struct) -> tuple[int, ...]:
        return layout.unpack_from(self.payload.ljust(layout.size, b"\0"))  # MAVLink 2 trims zeros


def is_tlog(head: bytes) -> bool:
    """One frame somewhere is no proof, since a 16-bit checksum can match by chance."""
    starts = (marker.start() for marker in re.finditer(rb"[\xfd\xfe]", head))
    frames = list(islice((at for at in starts if _frame(head, at)), 3))
    return len(frames) == 3 or frames[:1] == [8]


def read_tlog(data: bytes | mmap) -> RawLog:
    found = _find(data, (*_RADIO, _GPS, _POSITION))
    offsets = sorted(at for kind in _RADIO for at in found[kind])
    check_count(len(offsets) // 2)
    frames = [frame for at in offsets if (frame := _frame(data, at))]
    if not frames:
        raise InputError(
            "The MAVLink log holds no RADIO_STATUS or RADIO message, so it says nothing of the "
            "link. Record it through the telemetry radio, with the radio in MAVLink mode.",
            code="no_link_samples",
        )
    senders = Counter(frame.sender for frame in frames)
    ((sender, _),) = senders.most_common(1)
    notes = []
    if len(senders) > 1:
        frames = [frame for frame in frames if frame.sender == sender]
        notes.append(
            f"Reports from {len(senders)} radios were found, and only those from system "
            f"{sender[0]}, component {sender[1]} were read."
        )

    times_s = _times(data, [frame.at for frame in frames])
    statuses = [_status(frame) for frame in frames]
    kept = [0]
    for i in range(1, len(frames)):
        # SiK sends each sample as RADIO and again as RADIO_STATUS.
        twin = kept[-1] == i - 1 and frames[i - 1].kind != frames[i].kind
        if not (twin and statuses[i - 1] == statuses[i] and times_s[i] - times_s[i - 1] < _PAIR_S):
            kept.append(i)
    check_count(len(kept))
    moments = [(frames[i].at, times_s[i]) for i in kept]
    return RawLog(
        "tlog",
        [times_s[i] for i in kept],
        [statuses[i] for i in kept],
        positions=_positions(data, moments, found[_POSITION] or found[_GPS]),
        system_id=sender[0],
        started_at=datetime.fromtimestamp(times_s[0], UTC) if times_s[0] > 1e9 else None,
        notes=notes,
    )


def _find(data: bytes | mmap, kinds: tuple[int, ...]) -> dict[int, list[int]]:
    """Where frames of these kinds may start. In MAVLink 1, each has one or two known lengths."""
    ids = re.escape(bytes(kinds))
    found: dict[int, list[int]] = {kind: [] for kind in kinds}
    for header in (
        rb"\xfe(?=[\x09\x1c\x1e\x34]...([%s]))" % ids,
        rb"\xfd(?=[\x01-\x40][\0\1]\0...([%s])\0\0)" % ids,
    ):
        for count, match in enumerate(re.finditer(header, data, re.DOTALL)):
            found[match[1][0]].append(match.start())
            if count > _MAX_CANDIDATES:
                check_count(count)
    return {kind: sorted(offsets) for kind, offsets in found.items()}


def _frame(data: bytes | mmap, at: int) -> _Frame | None:
    """The frame of MAVLink 1 or 2 that starts here, if its checksum is right."""
    header_size, sender_at = (6, 3) if data[at] == 0xFE else (10, 5)
    header = data[at : at + header_size]
    kind = int.from_bytes(header[sender_at + 2 :], "little")
    if len(header) < header_size or kind not in _CRC_EXTRA:
        return None
    end = at + header_size + header[1]
    checksum = mavlink.x25crc(data[at + 1 : end] + _CRC_EXTRA[kind]).crc
    if data[end : end + 2] != checksum.to_bytes(2, "little"):
        return None
    return _Frame(
        at, (header[sender_at], header[sender_at + 1]), kind, data[at + header_size : end]
    )


def _status(frame: _Frame) -> RadioStatus:
    errors, rssi, remrssi, noise, remnoise = frame.unpack(_STATUS)
    return RadioStatus(rssi, remrssi, noise, remnoise, errors)


def _times(data: bytes | mmap, offsets: list[int]) -> list[float]:
    """A frame whose timestamp was damaged takes a time between those of its neighbours."""
    stamps_s = np.array([int.from_bytes(data[max(at - 8, 0) : at]) / 1e6 for at in offsets])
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
        good[1:-1] &= ~((np.abs(after - before) < 5) & (np.abs(own - before) > 10))
    return np.interp(offsets, np.array(offsets)[good], stamps_s[good]).tolist()


def _positions(
    data: bytes | mmap, moments: list[tuple[int, float]], fixes: list[int]
) -> list[Position | None]:
    positions: list[Position | None] = []
    last, seen, decoded_s = None, 0, -np.inf
    for at, time_s in moments:
        index = bisect(fixes, at)
        if index > seen and abs(time_s - decoded_s) >= _POSITION_EVERY_S:
            seen, decoded_s = index, time_s
            if frame := _frame(data, fixes[index - 1]):
                latitude, longitude = frame.unpack(_LATITUDE_LONGITUDE[frame.kind])
                last = position_at(latitude / 1e7, longitude / 1e7) or last
        positions.append(last)
    return positions
