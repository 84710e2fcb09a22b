import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import DFReader
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ml.errors import InputError
from ml.readers.flights import read_flight, read_raw_log
from ml.simulate.flight import simulate_flight, write_tlog
from tests.support.flights import diagnosed, kinds

HEADER = "Date,Time,1RSS(dB),2RSS(dB),RQly(%),RSNR(dB),ANT,RFMD,TRSS(dB),TQly(%),GPS,Rud"


def reviewed(path, radio=None):
    diagnosis = diagnosed(path, radio)
    return diagnosis.log, diagnosis.review


def position(log, index):
    return tuple(log.aircraft[name].values[index] for name in ("latitude_deg", "longitude_deg"))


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
    assert position(raw, -1) == pytest.approx(np.divide(place, 1e7), abs=1e-9)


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
    for name in ("latitude_deg", "height_m", "roll_deg", "throttle_pct"):
        times_s, values = log.aircraft[name]
        tolerance = 0.5 if name == "throttle_pct" else 1e-3
        assert values == pytest.approx(flight.aircraft[name].at(times_s), abs=tolerance)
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
    assert (log.radio, len(log.samples), position(log, 0)) == ("sik", 4, (47.4, 8.5))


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
    assert position(log, 0) == (54.35, -1.26)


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


def test_a_table_s_columns_can_be_mapped(save):
    path = save("Clock,Pegel,Rauschen,Hoehe", "0,-60,-100,10", "500,-61,-100,12")
    mapping = {"rssi_dbm": "Pegel", "noise_dbm": "Rauschen", "height_m": "Hoehe (ft)"}
    log = diagnosed(path, time_s="Clock (ms)", **mapping).log
    assert [sample[:3] for sample in log.samples] == [(0, -60, -100), (0.5, -61, -100)]
    assert log.aircraft["height_m"].values == pytest.approx([3.048, 3.6576])


@pytest.mark.parametrize(
    "lines",
    [
        ["Time,1RSS(dB),RQly(%)", "1234,-60,100", "1334,-61,100"],
        ["timestamp,snr_db", "45811.4166666667,20", "45811.4166782407,20"],
    ],
)
def test_ticks_and_spreadsheet_days_become_seconds(save, lines):
    assert [sample.time_s for sample in read_flight(save(*lines)).samples] == [0, 1]


@pytest.mark.parametrize("place", range(3, 11))
@pytest.mark.parametrize("change", ["deleted", "deleted, and padded", "found"])
def test_a_sensor_that_is_deleted_or_found_shifts_no_reading(save, place, change):
    rows = [row(t).replace(",12,0,7,", ",12,1,7,").split(",") for t in range(600, 640)]
    whole = read_flight(save(HEADER, *map(",".join, rows))).samples
    for cells in rows[20:]:
        cells[place : place + (change != "found")] = ["16.4"] * (change == "found")
        cells += [""] * change.endswith("padded")
    samples = read_flight(save(HEADER, *map(",".join, rows))).samples
    assert len(samples) == len(whole)
    for name in ("remote_quality_pct", "remote_snr_db", "rf_mode", "rssi_dbm", "quality_pct"):
        assert getattr(samples[-1], name) in (getattr(whole[-1], name), None)


def test_a_decoded_blackbox_log_is_reviewed_by_its_rssi(save):
    rows = (f"{n}, {n * 2000}, {1023 if n < 1000 else 150}" for n in range(2000))
    log, result = reviewed(save("loopIteration, time (us), rssi", *rows))
    assert (log.radio, len(log.samples), result.events[-1].threat) == ("receiver", 40, "risky")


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


def stamped(second, message, system=1, component=1):
    sender = mavlink.MAVLink(None, system, component)
    return struct.pack(">Q", 10**15 + second * 10**6) + message.pack(sender)


def rc_log(autopilot, readings):
    yield stamped(0, mavlink.MAVLink_heartbeat_message(2, autopilot, 0, 0, 4, 3))
    for t, rssi in enumerate(readings):
        yield stamped(t, mavlink.MAVLink_rc_channels_raw_message(0, 0, *[1500] * 8, rssi))


@pytest.mark.parametrize(
    ("autopilot", "full"), [(mavlink.MAV_AUTOPILOT_PX4, 100), (3, 254), (3, 255)]
)
def test_each_autopilot_has_its_own_full_rssi(save, autopilot, full):
    log, result = reviewed(save(*rc_log(autopilot, [full] * 20 + [full // 2] * 20)))
    assert [log.samples[i].receiver_rssi for i in (0, -1)] == pytest.approx([100, 50])
    assert not result.events


def test_an_rssi_input_that_floats_is_no_reading(save):
    with pytest.raises(InputError, match="nothing to judge"):
        reviewed(save(*rc_log(3, [0, 3, 1, 5] * 9)))


def test_a_wifi_bridge_is_no_radio_and_a_gimbal_no_aircraft(save):
    bridge = stamped(0, mavlink.MAVLink_radio_status_message(0, 0, 99, 4, 9, 0, 0), component=240)
    level, tilted = (mavlink.MAVLink_attitude_message(0, roll, 0, 0, 0, 0, 0) for roll in (0, 1))
    attitudes = stamped(0, level), stamped(0, tilted, component=154)
    log = read_flight(save(bridge, *attitudes, *rc_log(3, [200] * 9)))
    assert (log.radio, log.aircraft["roll_deg"].values.tolist()) == ("receiver", [0])


def test_a_lost_rc_link_is_noted_beside_a_healthy_radio(save):
    radio = (record(10**15 + t * 10**6, 150) for t in range(3))
    assert "radio=receiver" in read_flight(save(*radio, *rc_log(3, [200, 0, 0]))).notes[0]


def test_a_drift_from_0_0_before_the_first_fix_is_no_position(save):
    parts = []
    for t in range(60):
        place = (473_000_000, 85_000_000) if t >= 50 else (t, -t)
        parts += [
            stamped(t, mavlink.MAVLink_gps_raw_int_message(0, 3 * (t >= 50), *[0] * 8)),
            stamped(t, mavlink.MAVLink_global_position_int_message(0, *place, *[0] * 6)),
            record(10**15 + t * 10**6, 150),
        ]
    assert position(read_flight(save(*parts)), 0) == (47.3, 8.5)


@pytest.mark.parametrize("glitch", [range(2), range(70, 73), range(40, 60)])
def test_a_position_that_jumps_is_left_out(save, glitch):
    rows = (f"{t},-60,-100,{47 + t / 1e4 + (t in glitch)},8" for t in range(120))
    result = diagnosed(save("time_s,rssi_dbm,noise_dbm,lat,lon", *rows))
    assert np.nanmax(result.history.track.distance_m) < 1330
    assert f"left out: {len(glitch)}." in result.log.notes[0]


def test_a_day_s_log_has_a_ground_station_at_each_site(save):
    rows = (f"{t + 3600 * s},-60,-100,{47 + s / 4 + t / 1e4},8" for s in (0, 1) for t in range(20))
    track = diagnosed(save("time_s,rssi_dbm,noise_dbm,lat,lon", *rows)).history.track
    assert track.distance_m[[19, 39]] == pytest.approx(189, abs=1)


@pytest.mark.parametrize("cells", ["0, 1", "1023, 0"])
def test_a_blackbox_log_shows_its_loss(save, cells):
    rows = (f"{n}, {n * 10**5}, {'1023, 1' if n < 20 else cells}" for n in range(40))
    assert reviewed(save("loopIteration, time (us), rssi, rxSignalReceived", *rows))[1].losses


@pytest.mark.parametrize(("edit", "count"), [(lambda c: [*c, "note"], 40), (reversed, 25)])
def test_shifted_rows_in_an_edited_spreadsheet_are_mended_or_left_out(save, edit, count):
    rows = [[*line.split(","), "7.9"] for line in map(row, range(40))]
    rows[25:] = [[*cells[:3], *cells[4:], ""] for cells in rows[25:]]
    lines = (",".join(edit(cells)) for cells in [[*HEADER.split(","), "TxBat(V)"], *rows])
    log, result = reviewed(save(*lines))
    assert (len(log.samples), result.events) == (count, [])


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
