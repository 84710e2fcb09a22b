"""Whole flights for each radio, in its own units, from formulas that the simulator does not use."""

import struct

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from tests.support.flights import diagnosed

SIK_LOST = (40, 0, 40, 0)
HEADER = "Date,Time,1RSS(dB),RQly(%),RFMD,TRSS(dB),TQly(%),Rud"


def sik(signal, noise):
    return [round(1.9 * (level + 127)) for level in (signal, signal, noise, noise)]


def mlrs(signal, noise):
    level = round(np.interp(signal, (-120, -50), (0, 254)))
    return level, level, (10 - min(round(signal - noise), 13)) % 256, 255


def elrs(signal, noise):
    snr = min(round(signal - noise), 12)
    return round(np.interp(snr, (-6, 0), (20, 255))), round(-signal), snr % 256, snr % 256


def wfb(signal, noise):
    return round(signal) % 256, round(signal - 1) % 256, round(noise) % 256, 0


# The scaling, system id, noise floor, lock-loss SNR, and what it sends on a loss.
RADIOS = {
    "sik": (sik, 51, -105, 2, SIK_LOST),
    "mlrs": (mlrs, 51, -100, -5, (255, 255, 0, 255)),
    "elrs": (elrs, 255, -100, -6, (0, 0, 0, 0)),
    "wfb": (wfb, 3, -93, 4, (128, 128, 128, 1)),
}


@pytest.fixture
def reviewed(tmp_path):
    def run(content, radio=None):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        diagnosis = diagnosed(tmp_path / "log", radio)
        return diagnosis.log, diagnosis.review

    return run


def tlog(statuses, system=51, times_s=None):
    radio = mavlink.MAVLink(None, system, 68)
    return b"".join(
        struct.pack(">Q", round(1e6 * time_s))
        + radio.radio_status_encode(rssi, remrssi, 99, noise, remnoise, 0, 0).pack(radio)
        for time_s, (rssi, remrssi, noise, remnoise) in zip(
            times_s or 1.7e9 + np.arange(len(statuses)), statuses, strict=True
        )
    )


def handset(rows):
    lines = (
        f"2025-04-18,08:{t // 60:02}:{t % 60:02}.000,{rssi},{uplink},7,{rssi},{downlink},{t}"
        for t, (rssi, uplink, downlink) in enumerate(rows)
    )
    return "\n".join([HEADER, *lines, ""])


def threats(result):
    return [event.threat for event in result.events]


@pytest.mark.parametrize("radio", RADIOS)
@pytest.mark.parametrize("cause", ["fade", "interference", "unknown"])
def test_each_radio_is_recognised_and_its_loss_explained(reviewed, radio, cause):
    scaled, system, floor, threshold, lost = RADIOS[radio]
    ramp = np.r_[np.zeros(20), np.linspace(0, -60 - floor - threshold, 120)]
    signals = np.random.default_rng(0).normal(-60, 0.7, len(ramp)) - ramp * (cause == "fade")
    statuses = list(map(scaled, signals, floor + ramp * (cause == "interference")))
    log, result = reviewed(tlog([*statuses, *[lost] * 5], system))
    (loss,) = result.losses
    assert (log.radio, loss.start_s, {e.cause for e in result.events}) == (radio, 140, {cause})
    assert (loss.warning_s >= 10) == (cause != "unknown")


def test_noise_that_jumps_as_the_link_drops_is_interference(reviewed):
    statuses = [(170, 170, 40, 40)] * 20 + [(170, 0, 120, 0)] * 5
    assert reviewed(tlog(statuses))[1].losses[0].cause == "interference"


def test_a_wifi_card_that_measures_no_snr_is_judged_by_its_signal(reviewed):
    assert not reviewed(tlog([wfb(-50, -50)] * 20, system=3))[1].events


def test_a_tlog_whose_clock_is_set_in_flight_keeps_its_first_part(reviewed):
    statuses = [sik(-60, -105)] * 3 + [SIK_LOST] * 3 + [sik(-60, -105)] * 14
    log, result = reviewed(tlog(statuses, times_s=[t + 1.7e9 * (t > 7) for t in range(20)]))
    assert [sample.time_s for sample in log.samples] == list(range(20))
    assert [(loss.start_s, loss.end_s) for loss in result.losses] == [(3, 6)]


def test_a_link_that_is_still_coming_up_is_neither_lost_nor_jammed(reviewed):
    rows = [(0, 0, 0)] * 4 + [(-40 - t % 3, 100, min(10 * t, 100)) for t in range(1, 30)]
    assert threats(reviewed(handset(rows))[1]) == ["stale"]


@pytest.mark.parametrize(
    ("quality", "still_s", "is_lost"), [(100, 7, False), (100, 20, True), (80, 7, True)]
)
def test_a_parked_aircraft_may_hold_still_for_a_while(reviewed, quality, still_s, is_lost):
    moving = [(-40 - t % 3, 100, 100) for t in range(20)]
    rows = [*moving, *[(-45, quality, 100)] * still_s, *moving]
    assert threats(reviewed(handset(rows))[1]) == ["lost"] * is_lost


@pytest.mark.parametrize(("fall_db", "cause"), [(0, "interference"), (40, "fade")])
def test_a_table_of_rssi_and_quality_alone_has_a_cause(reviewed, fall_db, cause):
    rows = (
        f"{t},{-60 - fall_db * t / 100},{np.interp(t, (80, 100), (100, 10))}" for t in range(100)
    )
    result = reviewed("\n".join(["time_s,rssi_dbm,lq", *rows]))[1]
    assert {event.cause for event in result.events} == {cause}


def test_zeros_in_a_table_are_no_strong_signal(reviewed):
    rows = (f"{t},{0 if 10 <= t < 30 else -60},{0 if 10 <= t < 30 else -100}" for t in range(40))
    assert threats(reviewed("\n".join(["time_s,rssi_dbm,noise_dbm", *rows]))[1]) == ["stale"]


def test_a_freeze_soon_after_the_start_is_not_stable(reviewed):
    rows = [*((-40 - t % 3, 100, 100) for t in range(7)), *[(-45, 100, 100)] * 30]
    assert threats(reviewed(handset(rows))[1]) == ["lost"]


CRSF = "1RSS(dB),2RSS(dB),RQly(%),RSNR(dB),ANT,RFMD,TSNR(dB)"


def one_row(header, cells):
    return f"Date,Time,{header},Rud\n2025-04-18,08:00:00.000,{cells},0\n"


@pytest.mark.parametrize(
    ("header", "cells", "radio", "margin_db", "threat"),
    [
        (CRSF, "-103,0,100,0,0,1,11", "mlrs", 2, "risky"),
        (CRSF, "-103,70,100,0,1,19,11", "mlrs", 9, "stable"),
        (CRSF, "-99,0,100,0,0,19,0", "elrs", 2, "risky"),
        (CRSF, "-70,0,100,9,0,1,9", "elrs", 50, "stable"),
        (CRSF, "-60,-90,100,9,2,9,9", "elrs", 15, "stable"),
        (CRSF, "70,70,100,30,0,1,30", "crossfire", 36, "stable"),
        ("RSSI(dB),RQly(%),FRat,RFMD", '-100,100,55,"Norm"', "ghost", 6, "minor"),
        ("RSSI(dB),TRSS(dB),RQly,TQly", "98,104,12,12", "frsky", None, "stable"),
        ("RSSI 2.4G(dB),RSSI 900M(dB),VFR(%)", "30,43,100", "frsky", None, "minor"),
        ("RSNR(dB),RNse(dB),RSSI(dB),RQly,TRSS", "38,35,73,100,210", "flysky", None, "stable"),
    ],
)
def test_a_handset_s_radio_is_read_its_own_way(reviewed, header, cells, radio, margin_db, threat):
    log, result = reviewed(one_row(header, cells))
    (verdict,) = result.timeline
    assert (log.radio, verdict.fade_margin_db, verdict.threat) == (radio, margin_db, threat)


def test_a_named_radio_that_the_log_contradicts_is_said_to(reviewed):
    for content in (one_row(CRSF, "-103,0,100,0,0,1,11"), tlog([mlrs(-60, -100)] * 3)):
        assert "look like those of mlrs" in reviewed(content, "elrs")[0].notes[-1]
        assert not reviewed(content, "mlrs")[0].notes


def test_signed_dbm_are_not_taken_for_sik_counts(reviewed):
    log, result = reviewed(tlog([(206, 206, 160, 160)] * 3, system=7))
    assert (log.radio, result.timeline[-1].fade_margin_db) == ("dbm", 45)


def test_wfb_ng_has_no_remote_margin(reviewed):
    assert reviewed(tlog([wfb(-50, -90)], system=3))[1].timeline[0].remote_fade_margin_db is None


def test_a_loss_with_a_pause_in_it_is_one_loss(reviewed):
    statuses = [sik(-60, -105)] * 20 + [SIK_LOST] * 10 + [sik(-60, -105)] * 20
    result = reviewed(tlog(statuses, times_s=[t + 30 * (t > 24) for t in range(50)]))[1]
    assert [(e.threat, e.start_s, e.end_s) for e in result.events] == [("lost", 20, 60)]


def test_a_buffered_report_and_a_far_end_that_is_settling_raise_no_alarm(reviewed):
    statuses = [sik(-60, -105), *[SIK_LOST] * 4, *[(127, 15, 40, 40)] * 3, *[sik(-60, -105)] * 20]
    assert threats(reviewed(tlog(statuses, times_s=[0.9, *range(1, 28)]))[1]) == ["stale"]


def test_a_slow_log_is_stale_only_where_it_skips_rows(reviewed):
    times_s = [t for t in range(0, 300, 10) if not 100 < t < 200]
    (event,) = reviewed(tlog([sik(-60, -105)] * len(times_s), times_s=times_s))[1].events
    assert (event.threat, event.start_s, event.end_s) == ("stale", 125, 200)


def handset_log(header, rows):
    lines = (f"2025-04-18,08:{t // 60:02}:{t % 60:02}.000,{row}" for t, row in enumerate(rows))
    return "\n".join([f"Date,Time,{header}", *lines, ""])


def test_a_freeze_is_seen_whatever_the_sticks_are_called(reviewed):
    rows = (f"{t},{-60 - min(t, 20) % 3},100,7,{1000 + t},{8 - t / 100}" for t in range(60))
    log = handset_log("Gaz,1RSS(dB),RQly(%),RFMD,CH1(us),TxBat(V)", rows)
    assert threats(reviewed(log)[1]) == ["lost"]


@pytest.mark.parametrize(
    ("rssi", "is_flying", "is_lost"), [(80, True, True), (46, False, True), (80, False, False)]
)
def test_a_frsky_that_freezes_is_lost_unless_it_may_be_parked(reviewed, rssi, is_flying, is_lost):
    moments = (min(t, 20) for t in range(60))
    rows = (f"{rssi + t % 3},{t * is_flying},{t % 5 * is_flying},0" for t in moments)
    result = reviewed(handset_log("RSSI(dB),Alt(m),VSpd(m/s),Rud", rows))[1]
    assert threats(result) == ["lost"] * is_lost


def test_a_frame_rate_that_timed_out_is_no_loss(reviewed):
    rows = (f"{80 + t % 3},{100 * (t < 20)},0" for t in range(40))
    assert not reviewed(handset_log("RSSI(dB),VFR(%),Rud", rows))[1].events


def test_a_flight_mode_gives_arming_and_the_datum_of_height(tmp_path):
    modes = ["AIR!"] * 5 + ["AIR*"] * 5 + ["AIR"] * 40 + ["AIR*"] * 10
    altitudes_m = [0] * 5 + [195] * 5 + [0] * 10 + [30] * 25 + [0] * 5 + [195] * 10
    rows = [
        f'{-50 - t % 3},100,7,{-50 - t % 2},{60 if 30 <= t < 35 else 100},"{mode}",{altitude_m}'
        for t, (mode, altitude_m) in enumerate(zip(modes, altitudes_m, strict=True))
    ]
    header = "1RSS(dB),RQly(%),RFMD,TRSS(dB),TQly(%),FM,Alt(m)"
    (tmp_path / "log").write_text(handset_log(header, [*rows, *['0,0,0,0,0,"",0'] * 5]))
    result = diagnosed(tmp_path / "log")
    assert [(e.threat, e.armed) for e in result.events] == [("minor", True), ("lost", False)]
    assert (result.events[0].height_m, result.findings[0].kind) == (30, "downlink_only")


def test_an_altitude_of_0_before_the_first_fix_is_not_the_ground(reviewed):
    rows = (f"{-50 - t % 3},100,7," + ("47.1 8.1,500" if t > 9 else ",0") for t in range(20))
    log = reviewed(handset_log("1RSS(dB),RQly(%),RFMD,GPS,Alt(m)", rows))[0]
    assert set(log.aircraft["height_m"].values) == {0}


def test_a_sik_that_measures_no_noise_at_one_end_has_no_margin_there(reviewed):
    verdict = reviewed(tlog([(120, 120, 50, 0)] * 3))[1].timeline[-1]
    assert (round(verdict.fade_margin_db), verdict.remote_fade_margin_db) == (37, None)


@pytest.mark.parametrize(
    ("header", "cells", "radio"),
    [
        ("RSSI(dB),RSSI(dB)", "0,80", "frsky"),
        ("RSSI(dB),1RSS(dB),RQly(%),RFMD", "80,0,0,0", "frsky"),
        ("RSSI(dB),1RSS(dB),RQly(%),1RSS(dB),RQly(%),RFMD", "0,0,0,-80,100,7", "elrs"),
    ],
)
def test_an_earlier_receiver_s_dead_sensors_are_no_loss(reviewed, header, cells, radio):
    log, result = reviewed(one_row(header, cells))
    assert (log.radio, result.timeline[0].threat) == (radio, "stable")
