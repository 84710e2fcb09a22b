"""ArduPilot's DataFlash logs and PX4's ULog."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import DFReader

from ml.readers.flights import read_flight, read_raw_log
from tests.ml.readers.flights.logs import (
    dataflash,
    position,
    ulog,
)
from tests.support.flights import diagnosed, kinds


def test_dataflash_agrees_with_pymavlink_and_counts_twins_once(save):
    path = save(*dataflash())
    with DFReader.DFReader_binary(str(path)) as theirs:
        expected = [m.RSSI for m in iter(lambda: theirs.recv_match(type="RAD"), None)]
    raw = read_raw_log(path)
    assert [status.rssi for status in raw.statuses] == expected[::2]
    assert position(raw, 0) == pytest.approx((-35.363261, 149.16523))
    assert f"{read_flight(path).started_at:%F %T}" == "2024-02-03 23:59:42"


@given(
    statuses=st.lists(st.tuples(*[st.integers(0, 255)] * 4, st.integers(0, 65535)), min_size=1),
)
def test_what_was_logged_to_dataflash_is_read_back(tmp_path_factory, statuses):
    messages = [
        struct.pack("<3sQBBBBBHH", b"\xa3\x95\x09", i * 10**6, *s[:2], 0, *s[2:], 0)
        for i, s in enumerate(statuses)
    ]
    path = tmp_path_factory.getbasetemp() / "logged"
    path.write_bytes(b"".join(dataflash()[:3] + messages))
    assert read_raw_log(path).statuses == statuses


def test_a_text_dataflash_log(save):
    log = read_flight(
        save(
            "FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns",
            "FMT, 9, 16, RAD, IBBBBBHH, TimeMS,RSSI,RemRSSI,TxBuf,Noise,RemNoise,RxErrors,Fixed\r",
            *(f"RAD, {1000 * i}, 190, 150, 99, 40, 45, 0, 0\r" for i in range(4)),
            "RAD, 4000, 1",
        )
    )
    assert [sample[:2] for sample in log.samples] == [(t, pytest.approx(-27)) for t in range(4)]


def test_a_ulog(save):
    log = read_flight(save(*ulog()))
    assert (log.radio, len(log.samples), position(log, 0)) == ("sik", 4, (47.4, 8.5))


def test_a_log_with_no_radio_is_reviewed_by_its_receiver_or_its_gnss(save):
    formats = [
        "FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns",
        "FMT, 9, 15, RSSI, Qf, TimeUS,RXRSSI",
        "FMT, 10, 18, UBX1, QBHB, TimeUS,Instance,noisePerMS,jamInd",
    ]
    gnss = [f"UBX1, {t}000000, 0, 90, {80 if 10 <= t < 20 else 10}" for t in range(30)]
    alone = diagnosed(save(*formats, *gnss))
    assert (alone.log.radio, alone.events, kinds(alone)) == ("none", [], ["gnss_interference"])
    rssi = [f"RSSI, {t}000000, {max(1 - t / 25, 0)}" for t in range(30)]
    both = diagnosed(
        save(*formats, *(line for pair in zip(gnss, rssi, strict=True) for line in pair))
    )
    assert [event.threat for event in both.events] == ["minor", "risky", "losing_lock", "lost"]
    assert {(e.cause, e.end, e.min_fade_margin_db) for e in both.events} == {
        ("fade", "aircraft", None)
    }
    assert kinds(both) == ["gnss_interference"]
