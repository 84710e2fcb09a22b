import csv
import json
import subprocess
import sys
import zipfile
from dataclasses import asdict

import numpy as np
import pytest

from ml.errors import InputError
from ml.family import files_in, no_progress
from ml.records import bulk
from ml.records.family import LIDAR
from ml.records.lidar.campaign import load_campaign
from ml.records.lidar.effects import EFFECTS, INPUTS, PAPER_EDGES_M, effect_of
from ml.records.lidar.maps import susceptibility, worst_case_inputs
from ml.records.lidar.settings import LidarSettings
from ml.records.smooth.training import _is_inlier
from ml.records.stack.runtime import Stack
from ml.records.stack.training import fit_stack
from ml.simulate.lidar import Device, simulate_records


def test_the_default_is_chosen_on_unseen_exposures_and_holds_between_settings(lab, default_lidar):
    trained = default_lidar.trained
    validation = trained.metrics["validation_accuracy"]
    assert trained.architecture == "smooth"
    assert validation["smooth"]["unseen_exposures"] > validation["stacking"]["unseen_exposures"]
    assert trained.beats_constant
    json.dumps(asdict(trained), allow_nan=False)

    records = simulate_records(4000, seed=1, between=True)
    metrics = LIDAR.evaluate(default_lidar.model, lab.campaign(records), no_progress)
    noiseless = effect_of(Device().error_m(records[:, 1:5]), PAPER_EDGES_M)
    best_possible = (noiseless == effect_of(records[:, 5], PAPER_EDGES_M)).mean()
    assert metrics["accuracy"] > best_possible - 0.015
    assert 0.85 < metrics["interval_coverage"] < 0.95


@pytest.mark.parametrize(
    "settings", [{}, {"boosters_learn": "class", "meta_learner": "decision_tree"}]
)
def test_the_served_stack_agrees_with_the_trained_one(lab, settings):
    examples = load_campaign(lab.campaign(simulate_records(800))).examples(PAPER_EDGES_M)
    trained = fit_stack(examples, LidarSettings(folds=2, **settings), 0, no_progress)
    trained.save(folder := lab.folder())
    served = Stack(files_in(folder))
    fresh = load_campaign(lab.campaign(simulate_records(2000, 1, between=True)))
    features = np.vstack([examples.features, fresh.examples(PAPER_EDGES_M).features])
    gaps = np.abs(served.predict_proba(features) - trained.predict_proba(features)).max(1)
    assert (gaps < 1e-4).mean() > 0.998  # a last digit can tip a vote into the next cell


def test_models_are_plain_files_that_serve_without_a_trainer(lab, default_lidar):
    stack = lab.train("lidar", lab.campaign(simulate_records(500)), "stacking", folds=2)
    assert {"class-balance.png", "predicted-against-true.png", "elbow.png"} <= set(stack.files)
    assert susceptibility(stack.model, 40).effects.shape == (27, 8)  # tested settings only
    for path in [*stack.files.values(), *default_lidar.files.values()]:
        assert path.suffix in (".json", ".npz", ".onnx", ".png")
        if zipfile.is_zipfile(path):
            assert not any(array.dtype.hasobject for array in np.load(path).values())
    script = """
import sys, pathlib, numpy
from ml.family import family
for folder in sys.argv[1:]:
    model = family("lidar").load({p.name: p for p in pathlib.Path(folder).iterdir()})
    print(model.predict(numpy.array([[40, 40, 1.55, 200.0]])).names[0])
print(*{"torch", "sklearn", "xgboost", "polars", "matplotlib"} & set(sys.modules))
"""
    folders = [version.files["model.json"].parent for version in (stack, default_lidar)]
    output = subprocess.check_output([sys.executable, "-c", script, *folders], text=True)
    assert output.split() == ["severe", "severe"]


def test_the_map_and_the_safe_fields_follow_the_simulated_physics(default_lidar):
    chart = susceptibility(default_lidar.model)
    frequency, field = np.meshgrid(chart.frequencies_ghz, chart.fields_v_per_m, indexing="ij")
    worst = np.stack(np.broadcast_arrays(150, Device.weakest_side_deg, frequency, field), -1)
    error_m = Device().error_m(worst.reshape(-1, 4)).reshape(field.shape)
    assert (chart.effects == effect_of(error_m, PAPER_EDGES_M)).mean() > 0.93

    found = np.array([point["field_v_per_m"] for point in chart.safe_fields("moderate", 0.95)])
    true = np.where(error_m < 0.06, field, 0).max(1)
    assert (found <= true + 5).all()
    assert (found >= true - 20).all()
    top = chart.safe_fields("severe", 0.95)[0]
    assert (top["field_v_per_m"], top["limited_by"]) == (200, "tested_range")


def test_glitches_in_a_sparse_campaign_do_not_bend_the_map(lab):
    # With a few rows in an exposure, cleaning cannot always tell a glitch from a real effect.
    model = lab.train(
        "lidar", lab.campaign(simulate_records(1000, 5)), "smooth", networks=3, steps=None
    ).model
    assert susceptibility(model, 40).effects[:, 0].max() < EFFECTS.index("moderate")


def test_a_narrow_resonance_is_not_taken_for_glitches(lab):
    records = simulate_records(4000, device=Device(saturation_m=0.02))
    region = (records[:, 3] == 1.9) & (records[:, 4] >= 150)
    records[region, 5] = np.random.default_rng(0).normal(0.25, 0.02, region.sum())
    model = lab.train("lidar", lab.campaign(records), "smooth").model
    assert (model.predict(records[region, 1:5]).names == "severe").mean() > 0.9


def test_a_glitch_at_a_repeated_setting_is_not_its_own_neighbour():
    settings, glitches = np.arange(600) // 6, np.arange(600) % 7 == 0
    inliers = _is_inlier(np.c_[settings].astype(np.float32), glitches * (1.0 + settings))
    assert (inliers == ~glitches).all()


def test_an_unknown_angle_becomes_the_worst_one(default_lidar):
    partial = np.array([[np.nan, np.nan, 1.7, 100], [20, np.nan, 1.7, 100], [20, 200, 1.7, 100]])
    inputs = worst_case_inputs(default_lidar.model, partial)
    assert inputs[:2, 1] == pytest.approx(Device.weakest_side_deg, abs=20)
    assert inputs[:, 0] == pytest.approx([150, 20, 20], abs=1)
    assert inputs[2, 1] == 200


def test_edges_may_be_given_or_found_by_kmeans(lab):
    records = simulate_records(600)
    records[:, 5] = np.array([0.1, 0.3, 0.5, 0.7])[(records[:, 4] - 1).astype(int) // 50]
    dataset = lab.campaign(records)
    found = lab.train("lidar", dataset, "smooth", edges_m="kmeans", steps=500)
    assert found.model.edges_m == pytest.approx([0.2, 0.4, 0.6])
    assert found.trained.metrics["accuracy"] > 0.95


def test_an_immune_device_with_glitches_gets_a_usable_model(lab):
    records = simulate_records(2000)
    records[abs(records[:, 5]) < 0.2, 5] = 0.002
    assert lab.train("lidar", lab.campaign(records), steps=200).trained.beats_constant


@pytest.mark.parametrize(
    ("architecture", "settings", "message"),
    [
        ("fusion", {}, "smooth or stacking"),
        (None, {"edges_m": [0.09, 0.06, 0.03]}, "must rise"),
        (None, {"smoet": True}, "smoet: Extra inputs"),
    ],
)
def test_wrong_settings_are_named(architecture, settings, message):
    with pytest.raises(InputError, match=message):
        LIDAR.check(architecture, settings)


def test_the_comparison_says_which_learner_got_a_subsample(lab, monkeypatch):
    monkeypatch.setattr("ml.records.comparison._SVC_ROWS", 300)
    settings = {"folds": 2, "networks": 1, "steps": 500}
    dataset, into = lab.campaign(simulate_records(800)), lab.folder()
    report = LIDAR.compare(dataset, "exposure", settings, 0, into, no_progress)
    rows = {row["learner"]: row for row in report["learners"]}
    assert len(rows) == 9
    assert [name for name, row in rows.items() if "subsample" in row["note"]] == ["svc"]
    assert all(row["accuracy"] > 0.5 and len(row["recall"]) == 4 for row in rows.values())
    assert len((into / "comparison.csv").read_text().splitlines()) == 10
    assert len(list(into.glob("*.png"))) == 3


def test_a_bulk_table_keeps_its_rows_in_place_across_chunks(lab, default_lidar, monkeypatch):
    monkeypatch.setattr(bulk, "_CHUNK_ROWS", 2)
    fields = ["x", "y", "z", 30, 190, "=A1"]
    table = lab.csv(INPUTS, [[40, 40, 1.55, field] for field in fields])
    records = LIDAR.read_inputs(default_lidar.model, table, {})
    bulk.predict_table(default_lidar.model, records, out := lab.folder() / "out.csv", no_progress)
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    assert [row["row"] for row in rows] == list("234567")
    assert [row["field_v_per_m"] for row in rows] == ["", "", "", "30.0", "190.0", ""]
    assert [bool(row["error"]) for row in rows] == [not row["effect"] for row in rows]


def test_the_smallest_campaign_trains_with_finite_answers(lab):
    records = simulate_records(30)
    records[:, 1:4] = 10, 0, 1.8  # only the field varies
    model = lab.train("lidar", lab.campaign(records), "smooth", networks=2, steps=100).model
    answers = model.predict(records[:, 1:5])
    assert np.isfinite(answers.error_m).all()
    assert answers.probabilities.sum(1) == pytest.approx(1)
