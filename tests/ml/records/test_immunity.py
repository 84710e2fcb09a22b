"""A campaign of scans: its log, its verdict, and the models that learn from it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from ml.errors import InputError
from ml.records.lidar.immunity import LIMITS, ImmunityTest, Limits, Step, judge, load_test
from ml.records.lidar.maps import susceptibility
from ml.simulate.lidar import simulate_records
from ml.simulate.lidar_scans import disturb, room_turn
from tests.support.lidar import HEADER, WRITERS, import_campaign, pcap, pcd, vlp16_packets

rng = np.random.default_rng(0)
TURNS = [room_turn(rng) for _ in range(6)]
FILES = {
    "quiet.pcd": pcd(TURNS[:3]),
    "fine.pcd": pcd(TURNS[3:4]),
    "blind.pcd": pcd([disturb(TURNS[4], rng, lost=0.9)]),
    "ghosts.pcd": pcd([disturb(TURNS[5], rng, ghosts=0.05)]),
    "turned.pcd": pcd([replace(TURNS[5], azimuth=TURNS[5].azimuth + 90)]),
}
QUIET = "quiet.pcd", "", 0
OUTCOMES = {".": {}, "x": {"lost_pct": 7}, "?": {"unscored": True}}


def steps_of(dataset, key="effect"):
    return [step[key] for step in judge(load_test(dataset), LIMITS, None)["steps"]]


@pytest.mark.parametrize(
    ("sweeps", "verdict"),
    [
        (["..", "..x"], "pass"),
        ([" .?"], "pass"),
        (["  ."], "pass"),
        (["..", ".x."], "fail"),
        (["x..", "?"], "fail"),
        (["..", "."], "incomplete"),
        (["?.."], "incomplete"),
        ([". x"], "incomplete"),
    ],
)
@pytest.mark.parametrize("apart", ["frequency_ghz", "polarisation", "modulation"])
def test_the_verdict_at_10_v_per_m(sweeps, verdict, apart):
    """Each sweep has a mark for 3, 10 and 30 V/m."""
    steps = [
        Step(
            **{"frequency_ghz": 1, apart: str(n + 1), "field_v_per_m": field, **OUTCOMES[mark]},
        )
        for n, sweep in enumerate(sweeps)
        for field, mark in zip((3, 10, 30), sweep, strict=False)
        if mark != " "
    ]
    assert judge(ImmunityTest(steps=steps), LIMITS, 10)["verdict"] == verdict


def test_the_threshold_is_the_first_failure_and_follows_the_limits():
    losses = {3: 0, 10: 7, 20: 0, 30: 15}
    steps = [Step(frequency_ghz=1, field_v_per_m=e, lost_pct=lost) for e, lost in losses.items()]
    for limits, fields in ((LIMITS, (3, 10)), (Limits(max_lost_pct=8), (20, 30))):
        (found,) = judge(ImmunityTest(steps=steps), limits, None)["thresholds"]
        assert (found["immune_v_per_m"], found["threshold_v_per_m"]) == fields


def test_a_log_as_a_lab_keeps_it(tmp_path):
    header = "Scan file", "Frequency (MHz)", "E [dBµV/m]", "Pol.", "Operator"
    files = {f"day 1/{name}": content for name, content in FILES.items()}
    files |= {f"day 1/frames/{n}.pcd": pcd([turn]) for n, turn in enumerate(TURNS[3:])}
    rows = [("C:\\lab\\day 1\\BLIND.pcd", 900, 140, "H", "A"), ("frames", 900, 140, "v", "")]
    with pytest.raises(InputError, match="field of 0"):
        import_campaign(tmp_path, rows, files, header)
    rows.append(("quiet", "", "0 V/m", "", "A"))
    report, dataset = import_campaign(tmp_path, rows, files, header)
    found = judge(load_test(dataset), LIMITS, 10)
    verdicts = [(t["frequency_ghz"], t["polarisation"], t["verdict"]) for t in found["thresholds"]]
    assert verdicts == [(0.9, "horizontal", "fail"), (0.9, "vertical", "pass")]
    assert (found["conditions"]["Operator"], found["steps"][1]["frame_count"]) == ("A", 3)
    assert (report.row_count, report.class_counts["severe"]) == (3, 1)


def test_a_mistyped_field_is_pointed_out(tmp_path):
    rows = [QUIET, *(("fine.pcd", 1, field) for field in (2500, 50, 100, 200))]
    assert "2500 V/m at 1 GHz" in import_campaign(tmp_path, rows, FILES)[0].notes[0]


def test_every_bad_row_is_listed_and_nothing_is_stored(tmp_path):
    rows = [QUIET, ("gone.pcd", 1, 3), ("cut.pcd", 1, 3), ("fine.pcd", "", 3), ("fine.pcd", 1, 3)]
    report, dataset = import_campaign(tmp_path, rows, FILES | {"cut.pcd": FILES["fine.pcd"][:999]})
    causes = {bad.row: bad.cause for bad in report.bad_rows}
    assert list(causes) == [3, 4, 5] and not dataset
    assert "not in the upload" in causes[3] and "cut short" in causes[4]
    assert "frequency" in causes[5]


def test_each_step_is_compared_with_the_quiet_scene_that_it_shares(lab, tmp_path):
    steps = [("fine.pcd", 1, 3), ("turned.pcd", 2, 3)]
    unscored = import_campaign(tmp_path, [QUIET, steps[1]], FILES)[1]
    assert steps_of(unscored) == ["unknown"]
    with pytest.raises(InputError, match="No step of this campaign could be scored"):
        lab.train("lidar", unscored)
    quiet = [QUIET, ("turned.pcd", "", 0), ("blind.pcd", "", 0)]
    report, dataset = import_campaign(tmp_path, quiet + steps, FILES)
    assert steps_of(dataset) == ["negligible"] * 2
    assert any("may not have recovered" in note for note in report.notes)


@pytest.mark.parametrize("name", ["mcap", "las", "timed.csv", "pcap"])
def test_times_within_one_recording(tmp_path, name):
    """Ten turns each: quiet, fine, half lost, silent, fine. Then the recording ends."""
    if name == "pcap":
        packets = vlp16_packets(10, rng)
        half = [data if n % 2 else None for n, data in enumerate(packets)]
        content = pcap([*packets, *packets, *half, *[None] * 750, *packets])
    else:
        turns = (disturb(TURNS[n % 6][::3], rng, lost=0.5 * (n // 10 == 2)) for n in range(50))
        content = WRITERS[name](
            [replace(turn, time_s=n / 10) for n, turn in enumerate(turns) if n // 10 != 3]
        )
    rows = [("run", n, 10 * (n > 0), n, n + 1) for n in (5, 0, 1, 2, 3, 4)]
    _, dataset = import_campaign(tmp_path, rows, {"run": content}, (*HEADER, "start_s", "end_s"))
    assert steps_of(dataset, "lost_pct") == pytest.approx([100, 0, 50, 100, 0], abs=2)


def test_a_lidar_that_has_not_recovered_is_no_reference(tmp_path):
    files = FILES | {"after.pcd": pcd([disturb(turn, rng, lost=0.12) for turn in TURNS * 2])}
    rows = [QUIET, ("after.pcd", 1, 10), ("after.pcd", "", 0)]
    assert steps_of(import_campaign(tmp_path, rows, files)[1]) == ["moderate"]


@pytest.mark.parametrize(
    ("dwell_s", "effect"), [("", "unknown"), (2, "unknown"), (0.3, "negligible")]
)
def test_a_file_that_ends_long_before_the_others_cannot_pass(tmp_path, dwell_s, effect):
    turns = [turn[::3] for turn in TURNS * 4]
    files = {f"{count}.bag": WRITERS["bag"](turns[:count]) for count in (3, 20)}
    rows = [("3.bag", "", 0, ""), ("20.bag", 1, 3, 2), ("3.bag", 1, 10, dwell_s)]
    dataset = import_campaign(tmp_path, rows, files, (*HEADER, "dwell_s"))[1]
    assert steps_of(dataset) == ["negligible", effect]


def test_the_chambers_own_clock_blames_no_lidar(tmp_path):
    files = dict.fromkeys("ab", WRITERS["bag"](TURNS))
    rows = [("a", "", 0, 0), ("b", 1, 3, 120)]
    assert steps_of(import_campaign(tmp_path, rows, files, (*HEADER, "Time (s)"))[1]) == [
        "negligible"
    ]
    report = import_campaign(tmp_path, rows, files, (*HEADER, "start_s"))[0]
    assert "ends before the first step" in report.bad_rows[0].cause


def test_a_step_too_short_for_a_frame_is_not_scored(tmp_path):
    rows = [("run", "", 0, 0, 0.3), ("run", 1, 10, 0.32, 0.36)]
    files, header = {"run": WRITERS["bag"](TURNS)}, (*HEADER, "start_s", "end_s")
    assert steps_of(import_campaign(tmp_path, rows, files, header)[1]) == ["unknown"]


def test_a_log_of_dates_and_a_lidar_that_stops_within_a_step(tmp_path):
    files = {"run.bag": WRITERS["bag"]([TURNS[n % 6] for n in range(16)])}
    rows = [("run.bag", 1, 10 * n, f"2023-11-14 23:13:2{n}+01:00", 1000) for n in range(2)]
    header = *HEADER, "Start time", "Dwell (ms)"
    assert steps_of(import_campaign(tmp_path, rows, files, header)[1], "lost_pct") == [
        pytest.approx(40, abs=1)
    ]
    untimed = import_campaign(tmp_path, rows, {"run.bag": FILES["quiet.pcd"]}, header)[0]
    assert "holds no times" in untimed.bad_rows[0].cause


@pytest.mark.parametrize("architecture", ["smooth", "stacking"])
def test_lost_returns_and_ghosts_reach_the_model(lab, tmp_path, architecture):
    failures = {1.2: "blind.pcd", 1.4: "ghosts.pcd"}
    rows = [
        (failures.get(frequency, "fine.pcd") if field >= 10 else "fine.pcd", frequency, field, "H")
        for frequency, field in product((1.0, 1.2, 1.4), (3, 10, 30))
    ]
    rows += [("fine.pcd", 1.2, 10, "V"), (*QUIET, "")]
    dataset = import_campaign(tmp_path, rows, FILES, (*HEADER, "polarisation"))[1]
    model = lab.train("lidar", dataset, architecture).model
    asked = np.array([[4, 90, frequency, 10] for frequency in (1.0, 1.2, 1.4)])
    assert model.predict(asked).names.tolist() == ["negligible", "severe", "severe"]
    points = susceptibility(model).safe_fields("slight", 0.95)
    safe = {point["frequency_ghz"]: point["field_v_per_m"] for point in points}
    assert safe[1.0] == 30 and 3 <= safe[1.2] < 10 and 3 <= safe[1.4] < 10


@pytest.mark.parametrize("architecture", [None, "stacking"])
def test_an_immune_lidar_gets_a_usable_model(lab, tmp_path, architecture):
    rows = [QUIET, *(("fine.pcd", *setting) for setting in product((1.0, 1.2), (3, 10)))]
    version = lab.train("lidar", import_campaign(tmp_path, rows, FILES)[1], architecture)
    assert version.trained.beats_constant and "susceptibility-map.png" in version.files
    points = susceptibility(version.model).safe_fields("slight", 0.95)
    assert {(p["field_v_per_m"], p["limited_by"]) for p in points} == {(10, "tested_range")}


def test_a_failure_that_the_learner_smooths_away_still_bounds_the_safe_field(lab):
    records = simulate_records(4000)
    records[:, 5] = 0.005
    failed = np.flatnonzero((records[:, 3] == 1.8) & (records[:, 4] == 100))
    records[failed[:3], 5] = 0.04
    chart = susceptibility(lab.train("lidar", lab.campaign(records), "smooth").model)
    safe = {p["frequency_ghz"]: p["field_v_per_m"] for p in chart.safe_fields("slight", 0.5)}
    assert (safe[1.8], safe[2.0]) == (95, 200)


def test_a_glitch_in_a_small_exposure_does_not_reach_the_stack(lab):
    records = simulate_records(2000)
    assert abs(records[records[:, 0] == 0, 5]).max() > 2
    chart = susceptibility(lab.train("lidar", lab.campaign(records), "stacking").model)
    assert chart.effects[0, :3].tolist() == [0, 0, 0]
