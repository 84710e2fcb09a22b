"""Velodyne packets, from a pcap or pcapng capture of the LiDAR's UDP stream."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import dpkt
import numpy as np
import velodyne_decoder as vd

from ml.errors import InputError
from ml.readers.lidar.frames import (
    BACKLASH_DEG,
    NO_RETURNS,
    SILENCE_S,
    Frame,
    Playback,
    one_frame,
    spherical,
)
from ml.readers.span import Span

Packet = tuple[float, bytes]

_BLOCK_FLAG = b"\xff\xee"
_SENDER = slice(-vd.PACKET_SIZE - 16, -vd.PACKET_SIZE - 12)  # the IPv4 source address
_SLOWEST_TURN_S = 0.3
_PACKET_DEG = 10  # the most that one covers
_HDL_32E, _VLP_16 = b"\x21", b"\x22"
_VLP_16_PACKET_US = (1327, 1328, 663, 664)  # with one return and with two; an HDL-32E takes 553


def new_decoder(**settings: Any) -> Any:
    return vd.ScanDecoder(vd.Config(min_range=0.01, max_range=1000, **settings))


def _azimuth_deg(data: bytes) -> float:
    """Clockwise, of the packet's first block."""
    return int.from_bytes(data[2:4], "little") / 100


def decode(decoder: Any, packets: Sequence[Packet]) -> Frame:
    """A packet's last byte names the model, and early VLP-16 firmware names the HDL-32E."""
    ticks_us = [int.from_bytes(data[-6:-2], "little") for _, data in packets[:2]]
    is_misnamed = packets[0][1][-1:] == _HDL_32E and (
        decoder.model_id == vd.Model.VLP16 or ticks_us[-1] - ticks_us[0] in _VLP_16_PACKET_US
    )
    vector = vd.PacketVector()
    for time_s, data in packets:
        vector.append(vd.VelodynePacket(time_s, data[:-1] + _VLP_16 if is_misnamed else data))
    frame = one_frame(*spherical(*decoder.decode(vector)[1].T[:3]), packets[0][0])
    # The last packet runs past the first, and would count those directions twice.
    is_again = (-frame.azimuth - _azimuth_deg(packets[0][1])) % 360 < _PACKET_DEG
    is_again[: len(frame) // 2] = False
    return frame[~is_again]


def _records(span: Span) -> Iterator[Packet]:
    with suppress(dpkt.NeedData):  # a capture that was stopped may end within a record
        yield from dpkt.pcap.UniversalReader(span.file())


def _is_data(record: bytes) -> bool:
    return len(record) > vd.PACKET_SIZE and record[-vd.PACKET_SIZE :].startswith(_BLOCK_FLAG)


def _decoder_for(span: Span) -> Any:
    """An HDL-64E has no model byte, and spells out its own calibration there instead."""
    endings = {record[-2:] for _, record in islice(_records(span), 32) if _is_data(record)}
    model, calibration = vd.hdl64e.detect_hdl64e(span.file()) if len(endings) > 8 else (None, None)
    return new_decoder(model=model, calibration=calibration)


def read_pcap(span: Span, playback: Playback) -> Iterator[Frame]:
    """Turns are cut by the packets' azimuths, so a turn with no returns still counts."""
    decoder, sender, others = _decoder_for(span), None, 0
    turn: list[Packet] = []
    turned_deg = last_deg = end_s = time_s = 0.0

    def finish() -> Frame:
        return replace(decode(decoder, turn), is_whole=turned_deg > 360 - _PACKET_DEG)

    for stamp_s, record in _records(span):
        time_s = float(stamp_s) - playback.start(float(stamp_s))
        if not _is_data(record):
            others += len(record) > vd.TELEMETRY_PACKET_SIZE + 100
            continue
        if record[_SENDER] != (sender := sender or record[_SENDER]):
            raise InputError("The pcap holds several LiDARs. Filter it by the address of one.")
        data = record[-vd.PACKET_SIZE :]
        azimuth_deg = _azimuth_deg(data)
        step_deg = (azimuth_deg - last_deg + BACKLASH_DEG) % 360 - BACKLASH_DEG
        if turn and (turned_deg + step_deg >= 360 or time_s >= end_s):
            turned_deg += step_deg * (time_s < end_s)
            yield finish()
            turn = []
        if not turn:
            next_cut = playback.cuts_s[playback.cuts_s > time_s].min(initial=np.inf)
            turned_deg, step_deg, end_s = 0, 0, min(time_s + _SLOWEST_TURN_S, next_cut)
        turn.append((time_s, data))
        turned_deg, last_deg = turned_deg + step_deg, azimuth_deg
    if turn:
        yield finish()
        if time_s > turn[-1][0] + SILENCE_S:
            yield replace(NO_RETURNS, time_s=time_s)
    elif others:
        raise InputError(
            "The pcap holds no Velodyne data packets. For another make of LiDAR, send a ROS bag, "
            "PCD, LAS or CSV."
        )
