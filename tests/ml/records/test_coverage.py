"""A model vouches only for what its campaign tested."""

import json

import numpy as np
import pytest
from pydantic import TypeAdapter

from ml.family import no_progress
from ml.plots.lidar import map_figure
from ml.records.family import LIDAR
from ml.records.lidar.campaign import LidarCampaign
from ml.records.lidar.coverage import Coverage
from ml.records.lidar.effects import HARM, INPUTS
from ml.records.lidar.maps import susceptibility, worst_case_inputs
from ml.records.lidar.tested_range import measure_coverage
from ml.records.types import UNKNOWN
from ml.simulate.lidar import HEADER, simulate_records


def measured(inputs):
    inputs = np.array(inputs, float)
    exposure = np.unique(inputs[:, 2:], axis=0, return_inverse=True)[1]
    return measure_coverage(LidarCampaign(inputs, np.zeros(len(inputs)), exposure))


def outside(coverage, *records):
    found = coverage.outside(np.array(records, float))
    return [" ".join(np.array(INPUTS)[row]) for row in found]


def grid(frequencies, fields, distances=(5, 10, 20), angles=(0,)):
    return np.stack(np.meshgrid(distances, angles, frequencies, fields), -1).reshape(-1, 4)


@pytest.fixture(scope="module", params=["smooth", "stacking"])
def two_bands(request, lab):
    """2.35 to 2.5 and 5.7 to 5.85 GHz. The effect is severe only at 5.7 GHz and 100 V/m."""
    frequencies = np.add.outer([2.35, 5.7], [0, 0.05, 0.1, 0.15]).ravel().round(2)
    inputs = grid(frequencies, np.linspace(25, 200, 8), angles=(0, 90, 180, 270))
    error_m = np.where((inputs[:, 2] == 5.7) & (inputs[:, 3] == 100), 0.2, 0.01)
    records = np.column_stack([np.zeros(len(inputs)), inputs, error_m])
    records[0, 4] = 2500
    return lab.train("lidar", lab.campaign(records), request.param, folds=2, steps=1000)


@pytest.mark.parametrize(
    ("record", "column", "effect"),
    [
        ([40, 40, 2.5, 400], "field_v_per_m", "unknown"),
        ([40, 40, 2.5, 50_000], "field_v_per_m", "unknown"),
        ([40, 40, 1.55, 5000], "field_v_per_m", "severe"),
        ([40, 40, 1.55, 1], "field_v_per_m", "unknown"),
        ([40, 220, 5.8, 200], "frequency_ghz", "unknown"),
        ([40, 220, 0.4, 25], "frequency_ghz", "unknown"),
        ([900, 40, 1.55, 200], "distance_m", "unknown"),
    ],
)
def test_outside_the_tested_range_there_are_no_figures(default_lidar, record, column, effect):
    (answer,) = default_lidar.model.predict(np.array([record], float)).as_json()
    assert answer == {
        "effect": effect,
        "in_tested_range": False,
        "outside_tested_range": [column],
        **dict.fromkeys(["probabilities", "error_m", "error_interval_m"]),
    }


@pytest.mark.parametrize("architecture", ["smooth", "stacking"])
def test_a_stronger_field_never_improves_the_verdict(lab, lidar_dataset, architecture):
    model = lab.train("lidar", lidar_dataset, architecture, folds=2).model
    places = np.random.default_rng(0).uniform([1, 0, 1.1], [160, 360, 2.6], (150, 3))
    fields = np.r_[np.arange(25, 210, 2.5), 400, 50_000]
    inputs = np.column_stack([places.repeat(len(fields), 0), np.tile(fields, len(places))])
    labels = model.predict(inputs).labels
    assert set(labels) == {UNKNOWN, 0, 1, 2, 3}
    assert (np.diff(HARM[labels].reshape(len(places), -1)) >= 0).all()
    assert [model.predict(row[None]).labels[0] for row in inputs[::97]] == labels[::97].tolist()


def test_an_effect_that_fades_at_stronger_fields_stays(two_bands):
    asked = np.array([[10, 90, 5.7, field] for field in (25, 100, 160, 200, 900)])
    assert two_bands.model.predict(asked).names.tolist() == ["negligible", *["severe"] * 4]


def test_a_mistyped_field_is_neither_learned_nor_vouched_for(two_bands):
    asked = np.array([[5, 0, 2.35, field] for field in (200, 2400, 2500)])
    assert two_bands.model.predict(asked).names.tolist() == ["negligible", "unknown", "unknown"]
    assert sum(two_bands.trained.split[part]["row_count"] for part in ("train", "test")) == 767


def test_the_gap_between_two_bands_is_unknown_in_every_chart(two_bands):
    chart = susceptibility(two_bands.model)
    in_gap = (chart.frequencies_ghz > 2.5) & (chart.frequencies_ghz < 5.7)
    assert (in_gap == (chart.effects == UNKNOWN).all(1)).all()
    assert {cell["error_m"] for cell in chart.cells() if cell["effect"] == "unknown"} == {None}
    points = np.array(chart.safe_fields("slight", 0.9))
    assert {(p["field_v_per_m"], p["limited_by"]) for p in points[in_gap]} == {
        (None, "tested_range")
    }
    assert points[0]["field_v_per_m"] == 200

    (mesh,) = map_figure(chart, "").axes[0].collections
    grey_ghz = mesh.get_coordinates()[0, :-1, 0][in_gap], mesh.get_coordinates()[0, 1:, 0][in_gap]
    assert (grey_ghz[0][0], grey_ghz[1][-1]) == pytest.approx((2.5, 5.7), abs=0.01)


def test_only_severe_is_worse_than_unknown(default_lidar):
    model = default_lidar.model
    assert model.headline({"negligible": 9, "moderate": 1, "unknown": 1, "severe": 0}) == "unknown"
    assert model.headline({"unknown": 9, "severe": 1}) == "severe"
    route = np.array([[np.nan, np.nan, ghz, 400] for ghz in (1.2, 1.8)])
    assert model.predict(worst_case_inputs(model, route)).names.tolist() == ["unknown", "severe"]


def test_an_evaluation_gives_no_credit_for_unknown(lab, default_lidar):
    records = simulate_records(300)
    records[:, 3] += 3
    metrics = LIDAR.evaluate(default_lidar.model, lab.campaign(records), no_progress)
    assert (metrics["accuracy"], metrics["outside_tested_range"]) == (0, 300)
    assert metrics["critical_missed"] == metrics["critical_count"] > 0
    assert metrics["confusion"]["classes"][-1] == "unknown"
    json.dumps(metrics, allow_nan=False)


def test_gaps_and_corners_of_a_campaign_are_outside_it():
    inputs = simulate_records(8000)[:, 1:5]
    distance, angle, frequency, field = inputs.T
    inputs = inputs[
        ((distance < 15) | (distance > 90))
        & ((angle > 300) | (angle < 60))
        & ((frequency < 1.5) | (frequency > 2))
        & ((frequency < 2.3) | (field <= 100))
    ]
    coverage, _ = measured(inputs)
    assert not coverage.outside(inputs).any()
    asked = [50, 0, 1.3, 50], [9, 180, 1.3, 50], [9, -20, 1.75, 50], [9, 10, 2.4, 150]
    assert outside(coverage, *asked, [9, 0, 1.33, 100]) == [*INPUTS, ""]


@pytest.mark.parametrize(
    ("frequencies", "untested"),
    [
        ([0.433, 2.4, 2.5, 5.8], [0.9, 3.5]),
        ([0.433, 5.8], [1.575]),
        ([0.433, 0.868, 0.915, 1.2, 1.575, 2.4, 5.8], [0.6, 4]),
        (np.add.outer([2.4, 3.3, 5.7, 24], np.arange(5) / 40).ravel(), [2.9, 4.5, 10]),
    ],
)
def test_nothing_is_known_between_bands(frequencies, untested):
    coverage, strays = measured(grid(frequencies, [10, 50]))
    assert not strays.any()
    assert set(outside(coverage, *grid(frequencies, [10, 30, 50]))) == {""}
    assert set(outside(coverage, *grid(untested, [30]))) == {"frequency_ghz"}


def test_a_frequency_has_only_the_fields_that_it_was_tested_at():
    steps = grid([1, 1.1, 1.3, 1.4], [25, 50, 100, 200]), grid([1.2], [25, 50])
    coverage, _ = measured(
        np.vstack([*steps, grid([1.5], [100, 200]), grid([1, 1.1, 1.3], [5000])])
    )
    asked = [(1.2, 100), (1.11, 100), (1.5, 50), (1, 1000), (1.4, 200), (1.15, 50), (1, 5000)]
    found = outside(coverage, *([10, 0, *setting] for setting in asked))
    assert found == ["field_v_per_m"] * 4 + [""] * 3


def test_a_sweep_at_one_level_does_not_vouch_for_where_it_was_weaker():
    frequencies = np.geomspace(0.08, 6, 500)
    inputs = grid(frequencies, [10])
    inputs[inputs[:, 2] > 2, 3] = 3
    assert outside(measured(inputs)[0], [10, 0, 1, 10], [10, 0, 4, 10]) == ["", "field_v_per_m"]


def test_a_quiet_record_covers_weak_fields_at_every_frequency():
    coverage, _ = measured(np.vstack([grid([1, 1.1, 1.2], [25, 50]), grid([1.05], [0])]))
    assert outside(coverage, [10, 0, 1.2, 5], [10, 0, 1.05, 50]) == ["", ""]


def test_one_bands_setup_does_not_vouch_for_another():
    whole = grid([2.4], [10, 50], distances=(5, 20, 50), angles=range(0, 360, 30))
    coverage, _ = measured(np.vstack([whole, grid([5.8], [10, 50], distances=(5, 6, 7))]))
    asked = [50, 180, 2.4, 10], [5, 0, 5.8, 10], [50, 0, 5.8, 10], [5, 180, 5.8, 10]
    assert outside(coverage, *asked) == ["", "", "distance_m", "angle_deg"]


@pytest.mark.parametrize("between", [False, True])
@pytest.mark.parametrize("count", [300, 3000])
@pytest.mark.parametrize(
    ("column", "typed"),
    [(0, 250), (0, 2500), (1, 250), (1, 100), (2, 12), (2, 2.8), (2, 0.12)]
    + [(3, field) for field in (2500, 250, 2.5, 0)],
)
def test_a_stray_on_any_axis_leaves_the_range_as_it_was(column, typed, count, between):
    inputs = simulate_records(count, between=between)[:, 1:5]
    inputs[:, 1] /= 6
    assert not measured(inputs)[1].any()
    inputs[[100, 200], column] = typed
    coverage, strays = measured(inputs)
    assert np.argwhere(strays[:, column]).ravel().tolist() == [100, 200]
    assert outside(coverage, inputs[100])[0].startswith(INPUTS[column])


@pytest.mark.parametrize(("column", "typed"), [(3, 2500), (3, 2.5), (2, 12), (2, 0.12)])
def test_a_whole_exposure_that_was_mistyped_is_a_stray(column, typed):
    records = simulate_records(5000)
    inputs, is_mistyped = records[:, 1:5], records[:, 0] == 80
    inputs[is_mistyped, column] = typed
    coverage, strays = measured(inputs)
    assert (strays[:, column] == is_mistyped).all()
    assert coverage.outside(inputs[is_mistyped]).any(1).all()


def test_a_level_that_one_frequency_alone_was_raised_to_is_no_stray():
    inputs = np.vstack([grid([1, 1.1, 1.2], [1, 3, 10]), grid([1.2], [30])])
    assert not measured(inputs)[1].any()


def test_a_slip_to_a_setting_in_range_neither_raises_a_ceiling_nor_makes_a_hole():
    inputs = simulate_records(3000)[:, 1:5]
    inputs = inputs[(inputs[:, 2] < 2.3) | (inputs[:, 3] <= 100)]
    inputs[-1, 3], inputs[0, 2] = 200, 1.54
    coverage, strays = measured(inputs)
    assert np.argwhere(strays).tolist() == [[len(inputs) - 1, 3]]
    assert outside(coverage, [9, 0, 2.5, 150], [9, 0, 1.54, 200]) == ["field_v_per_m", ""]


def test_the_findings_show_each_range_and_its_strays(lab):
    records = simulate_records(2000)
    records[:, 1] = records[:, 1].round().clip(2, 100)
    records[3, 4] = 2500
    *ranges, stray = lab.read("lidar", lab.csv(HEADER, records.tolist()))[0].notes
    assert ranges == [
        "Tested distance_m: 2 to 100 m.",
        "Tested angle_deg: 0 to 360 degrees.",
        "Tested frequency_ghz: 1.2 to 2.5 GHz.",
        "Tested field_v_per_m: 25 to 200 V/m.",
    ]
    assert stray.startswith("Stray field_v_per_m in 1 of the rows (5): 2500.")


def test_a_card_that_was_measured_with_its_stray_is_read_without_it():
    card = {
        "distance_m": [1, 150],
        "angle_arcs_deg": [[0, 360]],
        "frequency_bands_ghz": [[1.2, 1.4]],
        "field_v_per_m": [25, 2500],
        "fields_v_per_m": [25, 100, 200, 2500],
        "frequencies_ghz": [1.2, 1.3, 1.4],
        "top_field_v_per_m": [2500, 200, 200],
        "clear_up_to_v_per_m": [25, 100, None],
    }
    coverage = TypeAdapter(Coverage).validate_python(card).without_strays()
    asked = ([9, 0, 1.2, field] for field in (25, 200, 300, 2400, 2500))
    assert outside(coverage, *asked) == ["", "", *["field_v_per_m"] * 3]
