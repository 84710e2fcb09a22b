import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import DFReader
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ml.errors import InputError
from ml.flight.radios import built_in_radios
from ml.flight.review import review
from ml.readers.flights import read_flight, read_raw_log
from ml.simulate.flight import simulate_flight, write_tlog

HEADER = "Date,Time,1RSS(dB),2RSS(dB),RQly(%),RSNR(dB),ANT,RFMD,TRSS(dB),TQly(%),GPS,Rud"


def reviewed(path, radio=None):
    log = read_flight(path, radio)
    return log, review(log.samples, built_in_radios()[log.radio])


@pytest.fixture
def save(tmp_path):
    def write(*parts):
        data = b"".join(p if isinstance(p, bytes) else f"{p}\n".encode() for p in parts)
        (tmp_path / "log").write_bytes(data)
        return tmp_path / "log"

    return write


def record(time_us, rssi, *, old=False, v1=False, signed=False, system=51):
    radio = mavlink.MAVLink(None, system, 68)
    if signed:
        radio.signing.secret_key, radio.signing.sign_outgoing = bytes(32), True
    encode = radio.radio_encode if old else radio.radio_status_encode
    return struct.pack(">Q", time_us) + encode(rssi, 150, 100, 40, 41, 0, 0).pack(radio, v1)


def row(second, rss="-60,-70", quality=100, antenna=0, trss=None, mode=7):
    trss = -60 - second % 3 if trss is None else trss
    clock = f"2025-04-18,08:{second // 60:02}:{second % 60:02}.000"
    return f"{clock},{rss},{quality},12,{antenna},{mode},{trss},{quality},54.35 -1.26,{second}"


@pytest.mark.parametrize("seed", range(5))
def test_a_tlog_survives_noise_markers_in_timestamps_and_a_cut_end(save, seed):
    rng = np.random.default_rng(seed)
    start_us, parts = 0x0005FEFD_FEFDFE09, []
    for i in range(50):
        kind = dict(zip(("old", "v1", "signed"), rng.random(3) < 0.5, strict=True))
        kind["signed"] &= not kind["v1"]
        noise = bytes(rng.choice([0xFE, 0xFD, 9, 109, 0], rng.integers(20)).tolist())
        parts += [record(start_us + i * 10**6, 100 + i, **kind), noise]
    raw = read_raw_log(save(*parts, record(start_us + 50 * 10**6, 1)[:-3]))
    assert [status.rssi for status in raw.statuses] == list(range(100, 150))
    assert np.diff(raw.times_s) == pytest.approx(1)


@given(
    statuses=st.lists(
        st.tuples(*[st.integers(0, 255)] * 4, st.integers(0, 65535)), min_size=2, max_size=9
    ),
    place=st.tuples(st.integers(1, 900_000_000), st.integers(-1_800_000_000, 1_800_000_000)),
    v1=st.booleans(),
    raw_gps=st.booleans(),
)
def test_what_pymavlink_packed_is_read_back(tmp_path_factory, statuses, place, v1, raw_gps):
    link = mavlink.MAVLink(None, 51, 68)
    if raw_gps:
        messages = [link.gps_raw_int_encode(0, 3, *place, *[0] * 6)]
    else:
        messages = [link.global_position_int_encode(0, *place, *[0] * 6)]
    messages += [link.radio_status_encode(*s[:2], 0, *s[2:], 0) for s in statuses]
    path = tmp_path_factory.getbasetemp() / "packed"
    stamped = (
        struct.pack(">Q", 10**15 + i * 10**6) + m.pack(link, v1) for i, m in enumerate(messages)
    )
    path.write_bytes(b"".join(stamped))
    raw = read_raw_log(path)
    assert raw.statuses == statuses
    assert raw.positions[-1] == pytest.approx(np.divide(place, 1e7), abs=1e-9)


def test_a_sample_sent_as_both_messages_counts_once(save):
    pairs = [record(10**15 + i * 10**6, 120, old=old) for i in range(6) for old in (True, False)]
    del pairs[4]
    assert len(read_flight(save(*pairs)).samples) == 6


def test_a_damaged_timestamp_and_a_second_radio_make_no_gap(save):
    records = [record(10**15 + i * 10**6, 120) for i in range(9)]
    records[4] = record(2**63, 120)
    log, result = reviewed(save(*records, record(10**15, 5, system=7)))
    assert [s.time_s for s in log.samples] == pytest.approx(range(9))
    assert not result.events


def test_a_stream_without_timestamps_is_refused(save):
    with pytest.raises(InputError, match="without timestamps"):
        read_flight(save(*(record(0, 100 + i)[8:] for i in range(20))))


def test_a_simulated_tlog_reads_back_with_positions(tmp_path):
    flight = simulate_flight("fade", seed=2, onset_s=20)
    write_tlog(tmp_path / "f.tlog", flight, chatter=2)
    log, result = reviewed(tmp_path / "f.tlog")
    assert log.samples == flight.samples
    assert log.positions[10] == pytest.approx((47.3987, 8.5466))
    assert result.losses[0].cause == "fade"
    assert result.losses[0].warning_s > result.losses[0].risky_warning_s > 0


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


def test_dataflash_agrees_with_pymavlink_and_counts_twins_once(save):
    path = save(*dataflash())
    with DFReader.DFReader_binary(str(path)) as theirs:
        expected = [m.RSSI for m in iter(lambda: theirs.recv_match(type="RAD"), None)]
    raw = read_raw_log(path)
    assert [status.rssi for status in raw.statuses] == expected[::2]
    assert raw.positions[0] == (-35.363261, 149.16523)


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


def test_a_ulog(save):
    log = read_flight(save(*ulog()))
    assert (log.radio, len(log.samples), log.positions[:2]) == ("sik", 4, [None, (47.4, 8.5)])


@pytest.mark.parametrize("parts", [dataflash(), ulog(), [record(10**15, 99)] * 9])
def test_a_damaged_log_is_read_or_refused_and_never_crashes(save, parts):
    rng, whole = np.random.default_rng(0), np.frombuffer(b"".join(parts), np.uint8)
    for _ in range(60):
        data = whole[: rng.integers(len(whole) // 2, len(whole))].copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        with suppress(InputError):
            assert reviewed(save(data.tobytes()))[1].timeline


@pytest.mark.parametrize(
    ("rss", "antenna", "dbm"),
    [
        ("-127,-55", 1, -55),
        ("-80,-40", 0, -80),
        ("80,90", 4, -80),
        ("-70,0", 1, -70),
        ("-126,-40", 0, None),
    ],
)
def test_the_active_antenna_is_followed(save, rss, antenna, dbm):
    log = read_flight(save(HEADER, row(0, rss, antenna=antenna)))
    assert log.samples[0].remote_rssi_dbm == dbm
    assert log.positions == [(54.35, -1.26)]


def test_minus_127_at_full_quality_is_no_reading(save):
    rows = [row(t, "-127,-127", trss=-126) if 10 <= t < 14 else row(t) for t in range(30)]
    assert not reviewed(save(HEADER, *rows))[1].events


@pytest.mark.parametrize("last", [{"rss": "0,0", "quality": 0, "trss": 0}, {"trss": -61}])
def test_zeros_and_frozen_values_are_a_loss(save, last):
    rows = [*map(row, range(20)), *(row(t, **last) for t in range(20, 40))]
    (loss,) = reviewed(save(HEADER, *rows))[1].losses
    assert (loss.start_s, loss.cause, loss.recovered) == (20, "unknown", False)


def test_columns_that_change_mid_file(save):
    swapped = "Date,Time,RxBt(V),RQly(%),1RSS(dBm),ANT"
    log = read_flight(
        save(HEADER, row(0), row(1) + ",4.2,7", swapped, "2025-04-18,08:00:02.000,8.1,90,-75,0")
    )
    assert [(s.remote_rssi_dbm, s.remote_quality_pct) for s in log.samples] == [
        (-60, 100),
        (-60, 100),
        (-75, 90),
    ]


def test_a_clock_that_is_set_back_loses_no_row(save):
    log = read_flight(save(HEADER, *map(row, [*range(600, 610), *range(10)])))
    assert [sample.time_s for sample in log.samples] == list(range(20))


@pytest.mark.parametrize(
    "lines",
    [
        ["time_s,rssi_dbm,noise_dbm", "0,-60.5,-100", "0.5,-61,-100"],
        ["Range test", "Time (ms);RSSI [dB];Noise floor", "500;-61;-100", "0;-60,5;-100"],
        ["timestamp,rssi,noise", "1700000000000,-60.5,-100", "1700000000500,-61,-100"],
        ["time,rssi,noise", "2025-04-18T23:59:59.5Z,-60.5,-100", "2025-04-19T00:00:00Z,-61,-100"],
        [
            "Date,Time,rssi,noise",
            "4/1/25,11:59:59.5 PM,-60.5,-100",
            "4/2/25,12:00:00 AM,-61,-100",
        ],
    ],
)
def test_a_plain_table_however_it_was_saved(save, lines):
    samples = read_flight(save(*lines)).samples
    assert [sample[:3] for sample in samples] == [(0, -60.5, -100), (0.5, -61, -100)]


def test_a_table_of_raw_radio_status(save):
    log = read_flight(save("t,rssi,remrssi,noise,remnoise,rxerrors", "0,190,150,40,45,0"))
    assert (log.radio, log.samples[0].rssi_dbm) == ("sik", pytest.approx(-27))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([b""], "empty"),
        ([bytes(range(256))], "no flight log"),
        (["rssi_dbm,noise_dbm", "-60,-100"], "no time column"),
        (["time_s,altitude", "0,4"], "no column of link readings"),
        (["time_s,rssi_dbm", "0,-60"], "sensitivity is known"),
        (["timestamp,snr_db", "0,9", "500000,9"], "Put its unit"),
        (["Date,Time,RSSI(dB)", "2025-04-18,08:00:00.0,85"], "not in dBm"),
        (["time_s,remrssi,remnoise", "0,60,50"], "not in dBm"),
        (["time_s,lqi", "0,255", "1,200", "2,80"], "is above 100 %"),
        (dataflash()[:1], "no timed RAD"),
        (ulog()[:2], "no radio_status"),
        ([ulog()[0], b"\1\0z." * 4000, struct.pack("<HB", 12001, 0)], "no radio_status"),
    ],
)
def test_what_cannot_be_reviewed_says_why(save, lines, cause):
    with pytest.raises(InputError, match=cause):
        reviewed(save(*lines))


def test_a_real_fade_is_warned_of(reference_data):
    log, result = reviewed(reference_data / "flights/sik-fade.tlog")
    first, last = result.losses
    assert (len(log.samples), round(first.start_s), round(last.start_s)) == (1344, 1002, 1075)
    assert (first.cause, first.recovered, last.recovered) == ("fade", True, False)
    assert first.risky_warning_s >= 10
    assert result.events[0].start_s > 800
    assert "interference" not in {event.cause for event in result.events}


def test_a_real_power_off_is_no_interference(reference_data):
    log, result = reviewed(reference_data / "flights/sik-power-off.tlog")
    *before, loss = result.events
    assert (len(log.samples), round(loss.start_s), loss.cause) == (1370, 1055, "unknown")
    assert {(event.threat, event.cause) for event in before} <= {("minor", "fade")}


def test_a_real_crossfire_log_shows_its_dip_and_gaps(reference_data):
    log, result = reviewed(reference_data / "flights/crossfire-dip.csv")
    assert (len(log.samples), log.radio) == (3686, "crossfire")
    assert [event.threat for event in result.events].count("stale") == 3
    assert [e.threat for e in result.events if e.start_s <= 1160 < e.end_s] == ["losing_lock"]


@pytest.mark.parametrize(
    ("name", "count"), [("px4-healthy.ulg", 67), ("elrs-idle-antenna.csv", 126)]
)
def test_real_healthy_logs_have_no_event(reference_data, name, count):
    log, result = reviewed(reference_data / "flights" / name)
    assert (len(log.samples), result.events) == (count, [])
