"""Tables of telemetry, and decoded blackbox logs."""

import numpy as np
import pytest

from ml.readers.flights import read_flight
from tests.ml.readers.flights.logs import reviewed
from tests.support.flights import diagnosed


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


def test_a_decoded_blackbox_log_is_reviewed_by_its_rssi(save):
    rows = (f"{n}, {n * 2000}, {1023 if n < 1000 else 150}" for n in range(2000))
    log, result = reviewed(save("loopIteration, time (us), rssi", *rows))
    assert (log.radio, len(log.samples), result.events[-1].threat) == ("receiver", 40, "risky")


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
