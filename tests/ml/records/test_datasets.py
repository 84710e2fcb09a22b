import tracemalloc

import numpy as np
import pytest

from ml.errors import InputError
from ml.family import no_progress
from ml.records.family import TABLE
from ml.records.lidar.campaign import load_campaign
from ml.simulate.lidar import HEADER, simulate_records


def test_a_labs_spelling_and_units_give_the_same_records(lab):
    records = simulate_records(500)
    header = ["Range (m)", "Azimuth", "Frequency (MHz)", "E [V/m]", "Error/mm", "Effect"]
    rows = [[*row, "x"] for row in (records[:, 1:] * [1, 1, 1000, 1, 1000]).round(6).tolist()]
    findings, dataset = lab.read("lidar", lab.csv(header, rows))
    theirs, ours = load_campaign(dataset), load_campaign(lab.campaign(records))
    assert findings.columns["Effect"] == "not used"
    np.testing.assert_array_equal(theirs.inputs, ours.inputs)
    np.testing.assert_array_equal(theirs.error_m, ours.error_m)
    np.testing.assert_array_equal(theirs.exposure, ours.exposure)


def test_named_exposures_join_rows_whose_measured_field_wavers(lab):
    records = simulate_records(2000)
    records[:, 4] *= np.random.default_rng(0).uniform(0.98, 1.02, len(records))
    assert load_campaign(lab.campaign(records)).exposure.max() + 1 == 216


@pytest.mark.parametrize(
    ("header", "row", "named"),
    [
        (["distance", "angle", "frequency", "field", "error"], [5, 0, 1.2, 25, 0.01], "frequency"),
        (["distance", "angle", "freq_ghz", "field", "error"], [5, 0, 1.2, 25, 35], r"error \(mm\)"),
    ],
)
def test_a_unit_that_cannot_be_assumed_is_asked_for(lab, header, row, named):
    with pytest.raises(InputError, match=named):
        lab.read("lidar", lab.csv(header, [row] * 3))


def test_repeated_records_are_listed_by_row(lab):
    rows = simulate_records(5)[[0, 1, 0, 2, 1]].tolist()
    assert lab.read("lidar", lab.csv(HEADER, rows))[0].duplicate_rows == [4, 6]


def test_bad_records_are_listed_by_row(lab):
    rows = simulate_records(5).tolist()
    rows[1][5], rows[3][4] = "oops", -3
    findings, _ = lab.read("lidar", lab.csv(HEADER, rows))
    assert [bad.row for bad in findings.bad_rows] == [3, 5]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 100)
    return {
        "Power (dBm)": labels * 3 + rng.normal(size=200),
        "noise": rng.normal(size=200),
        "State": np.array(["ok", "upset"], object)[labels],
    }


def read_table(lab, table, **options):
    rows = zip(*(np.asarray(column).tolist() for column in table.values()), strict=True)
    return lab.read("table", lab.csv(list(table), rows), **{"label_column": "state", **options})


def test_ids_are_left_out_unless_asked_for(lab, table):
    table |= {
        "Trace": [f"t{i}.csv" for i in range(200)],
        "counter": np.arange(200) % 100,
        "shuffled": np.random.default_rng(1).permutation(200) + 5000,
        "UnitID": np.array(["7b", *range(199)], object),
        "Time (s)": np.arange(200) / 10,
        "Frequency (MHz)": np.arange(200) + 100,
    }
    findings, _ = read_table(lab, table)
    features = [header for header, use in findings.columns.items() if use == "feature"]
    assert features == ["Power (dBm)", "noise", "Frequency (MHz)"]
    findings, _ = read_table(lab, table, columns={"counter": "feature", "noise": "ignore"})
    assert findings.columns["counter"] == "feature"
    assert findings.columns["noise"].startswith("left out")


@pytest.mark.parametrize("spelling", [(7, 3), ("fine", "bad")])
def test_a_copy_of_the_label_is_refused_by_name(lab, table, spelling):
    table["verdict"] = np.repeat(spelling, 100)
    with pytest.raises(InputError, match="'verdict' is a copy of the label"):
        read_table(lab, table)
    assert read_table(lab, table, columns={"verdict": "ignore"})[0].row_count == 200


def test_a_column_that_gives_the_label_away_is_pointed_out(lab, table):
    table["score"] = np.repeat([0, 1], 100) + table["noise"] / 100
    (note,) = read_table(lab, table)[0].notes
    assert "'score' predicts the label suspiciously well" in note


def test_a_measurement_is_no_label(lab, table):
    with pytest.raises(InputError, match="200 different values"):
        read_table(lab, table, label_column="noise")


def test_classes_with_a_handful_of_rows_train(lab, table):
    table["State"][:8] = ["one", "two", "two", *["five"] * 5]
    table["State"][9] = "OK"
    table["noise"][3:8] += 30
    findings, dataset = read_table(lab, table)
    assert findings.class_counts == {"five": 5, "ok": 92, "one": 1, "two": 2, "upset": 100}
    version = lab.train("table", dataset)
    assert version.model.predict(np.array([[0, 30.0], [4, 0]])).names.tolist() == ["five", "upset"]
    assert TABLE.evaluate(version.model, dataset, no_progress)["accuracy"] > 0.85


def test_two_classes_train_with_a_grid_search(lab, table):
    table["Power (dBm)"][100:] += 3
    trained = lab.train("table", read_table(lab, table)[1], grid_search=True, folds=2).trained
    assert trained.metrics["accuracy"] >= 0.85
    assert trained.beats_constant


def test_a_model_of_noise_does_not_beat_a_constant_guess(lab):
    noise = np.random.default_rng(0).normal(size=600)
    table = {"noise": noise, "State": np.repeat(["ok", "upset"], 300)}
    assert not lab.train("table", read_table(lab, table)[1], folds=2).trained.beats_constant


def test_a_swept_setting_is_not_taken_for_an_id(lab):
    rows = [[7 + 3 * n, 1000 + 10 * n, "upset" if 20 < n < 40 else "fine"] for n in range(60)]
    table = lab.csv(["Shot", "Frequency", "State"], rows)
    columns = lab.read("table", table, label_column="State")[0].columns
    assert (columns["Frequency"], "an id" in columns["Shot"]) == ("feature", True)


def test_one_long_cell_does_not_set_the_size_of_all(lab):
    records = [
        [f"run {int(row[0])}", *row[1:], "ab"[n % 2]]
        for n, row in enumerate(simulate_records(2000).tolist())
    ]
    records[0][0] = "x" * 50_000
    upload = lab.csv([*HEADER, "State"], records)
    lab.read(
        "table", lab.csv(["a", "State"], [[0.5, "a"], [0.7, "b"], [0.1, "a"]]), label_column="State"
    )
    tracemalloc.start()
    lab.read("lidar", upload)
    lab.read("table", upload, label_column="State")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6
    (bad,) = lab.read("table", upload, label_column="exposure")[0].bad_rows
    assert (bad.row, "over 200 characters" in bad.cause) == (2, True)
