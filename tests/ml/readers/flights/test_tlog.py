"""MAVLink telemetry logs."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ml.errors import InputError
from ml.readers.flights import read_flight, read_raw_log
from ml.simulate.flight import simulate_flight, write_tlog
from tests.ml.readers.flights.logs import (
    position,
    rc_log,
    record,
    reviewed,
    stamped,
)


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
