"""What holds for every format of flight log."""

import struct
from contextlib import suppress

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ml.errors import InputError
from tests.ml.readers.flights.logs import (
    dataflash,
    rc_log,
    record,
    reviewed,
    stamped,
    ulog,
)


@pytest.mark.parametrize("parts", [dataflash(), ulog(), [record(10**15, 99)] * 9])
def test_a_damaged_log_is_read_or_refused_and_never_crashes(save, parts):
    rng, whole = np.random.default_rng(0), np.frombuffer(b"".join(parts), np.uint8)
    for _ in range(60):
        data = whole[: rng.integers(len(whole) // 2, len(whole))].copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        with suppress(InputError):
            assert reviewed(save(data.tobytes()))[1].timeline


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([b""], "empty"),
        ([bytes(range(256))], "no flight log"),
        (["rssi_dbm,noise_dbm", "-60,-100"], "no time column"),
        (["time_s,altitude", "0,4"], "no column of link readings"),
        (["time_s,rssi_dbm", "0,-60"], "sensitivity is known"),
        (["timestamp,snr_db", "0,9", "500000,9"], "Put its unit"),
        (["time_s,rssi", "0,85"], "frsky, or receiver"),
        (["time,snr_db", "0,9", "50,9"], "Put its unit"),
        (["Date,Time,1RSS(dB),RQly(%),RFMD", "2025-04-18,08:00:00.0,-90,100,1"], "Give `radio`"),
        ([b"H Product:Blackbox flight data recorder\n\0\1"], "blackbox_decode"),
        (["time_s,remrssi,remnoise", "0,60,50"], "not in dBm"),
        (["time_s,lqi", "0,255", "1,200", "2,80"], "is above 100 %"),
        (dataflash()[:1], "nothing to judge"),
        (ulog()[:2], "nothing to judge"),
        ([ulog()[0], b"\1\0z." * 4000, struct.pack("<HB", 12001, 0)], "nothing to judge"),
    ],
)
def test_what_cannot_be_reviewed_says_why(save, lines, cause):
    with pytest.raises(InputError, match=cause):
        reviewed(save(*lines))


def test_an_rc_failsafe_is_a_loss_though_the_last_rssi_stands(save):
    text = [
        "FMT, 9, 15, RSSI, Qf, TimeUS,RXRSSI",
        "FMT, 10, 13, ERR, QBB, TimeUS,Subsys,ECode",
        *(f"RSSI, {t}000000, 0.8" for t in range(30)),
    ]
    text[12:12] = ["ERR, 9500000, 5, 1"]
    receiver = mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
    frames = list(rc_log(3, [200] * 30))
    frames[11:11] = [stamped(10, mavlink.MAVLink_sys_status_message(receiver, receiver, *[0] * 11))]
    for parts in (text, frames):
        assert [loss.start_s for loss in reviewed(save(*parts))[1].losses] == [10]
