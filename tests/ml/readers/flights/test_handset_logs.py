"""The CSV logs of handsets."""

import pytest

from ml.readers.flights import read_flight
from tests.ml.readers.flights.logs import position, reviewed

HEADER = "Date,Time,1RSS(dB),2RSS(dB),RQly(%),RSNR(dB),ANT,RFMD,TRSS(dB),TQly(%),GPS,Rud"


def row(second, rss="-60,-70", quality=100, antenna=0, trss=None, mode=7):
    trss = -60 - second % 3 if trss is None else trss
    clock = f"2025-04-18,08:{second // 60:02}:{second % 60:02}.000"
    return f"{clock},{rss},{quality},12,{antenna},{mode},{trss},{quality},54.35 -1.26,{second}"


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


@pytest.mark.parametrize(("edit", "count"), [(lambda c: [*c, "note"], 40), (reversed, 25)])
def test_shifted_rows_in_an_edited_spreadsheet_are_mended_or_left_out(save, edit, count):
    rows = [[*line.split(","), "7.9"] for line in map(row, range(40))]
    rows[25:] = [[*cells[:3], *cells[4:], ""] for cells in rows[25:]]
    lines = (",".join(edit(cells)) for cells in [[*HEADER.split(","), "TxBat(V)"], *rows])
    log, result = reviewed(save(*lines))
    assert (len(log.samples), result.events) == (count, [])
