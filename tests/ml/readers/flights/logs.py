"""Small logs of each format, as lists of their parts, and what is read from them."""

import struct

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from tests.support.flights import diagnosed


def reviewed(path, radio=None):
    diagnosis = diagnosed(path, radio)
    return diagnosis.log, diagnosis.review


def position(log, index):
    return tuple(log.aircraft[name].values[index] for name in ("latitude_deg", "longitude_deg"))


def record(time_us, rssi, *, old=False, v1=False, signed=False, system=51):
    radio = mavlink.MAVLink(None, system, 68)
    if signed:
        radio.signing.secret_key, radio.signing.sign_outgoing = bytes(32), True
    encode = radio.radio_encode if old else radio.radio_status_encode
    return struct.pack(">Q", time_us) + encode(rssi, 150, 100, 40, 41, 0, 0).pack(radio, v1)


def stamped(second, message, system=1, component=1):
    sender = mavlink.MAVLink(None, system, component)
    return struct.pack(">Q", 10**15 + second * 10**6) + message.pack(sender)


def rc_log(autopilot, readings):
    yield stamped(0, mavlink.MAVLink_heartbeat_message(2, autopilot, 0, 0, 4, 3))
    for t, rssi in enumerate(readings):
        yield stamped(t, mavlink.MAVLink_rc_channels_raw_message(0, 0, *[1500] * 8, rssi))


def dataflash():
    def described(kind, size, name, codes, columns):
        return struct.pack("<3sBB4s16s64s", b"\xa3\x95\x80", kind, size, name, codes, columns)

    radio_columns = b"TimeUS,RSSI,RemRSSI,TxBuf,Noise,RemNoise,RxErrors,Fixed"
    parts = [
        described(128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns"),
        described(9, 20, b"RAD", b"QBBBBBHH", radio_columns),
        described(10, 26, b"GPS", b"QBIHLL", b"TimeUS,Status,GMS,GWk,Lat,Lng"),
    ]
    for i in range(8):
        fix = (i * 10**6, 3, 1000 * i, 2300, -353632610, 1491652300)
        parts.append(struct.pack("<3sQBIHii", b"\xa3\x95\x0a", *fix))
        for twin_us in (0, 900):
            values = (i * 10**6 + twin_us, 150 - i, 140, 99, 40, 45, 0x95A3, 9)
            parts.append(struct.pack("<3sQBBBBBHH", b"\xa3\x95\x09", *values))
    return parts


def ulog():
    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    levels = "".join(f"uint8_t {n};" for n in ("rssi", "remote_rssi", "noise", "remote_noise"))
    parts = [
        b"ULog\x01\x12\x35\x01" + bytes(8),
        message("F", f"radio_status:uint64_t timestamp;uint16_t rxerrors;{levels}".encode()),
        message("F", b"vehicle_global_position:uint64_t timestamp;double lat;double lon;"),
        message("A", b"\0\0\0radio_status"),
        message("A", b"\0\1\0vehicle_global_position"),
        message("D", struct.pack("<HQdd", 1, 1_500_000, 47.4, 8.5)),
    ]
    rows = (struct.pack("<HQHBBBB", 0, i * 10**6, 0, 190, 150, 40, 45) for i in range(1, 5))
    return [*parts, *(message("D", body) for body in rows)]
