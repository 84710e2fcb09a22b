import numpy as np
import pytest

from ml.records.cleaning import elbow, find_outliers, oversample
from ml.records.examples import LabelledRows, assign_folds, hold_out, hold_out_exposures
from ml.records.lidar.campaign import LidarCampaign
from ml.records.lidar.effects import PAPER_EDGES_M, effect_of, features_of
from ml.records.lidar.settings import LidarSettings
from ml.records.stack import training as stack_training
from ml.records.stack.learners import Metric
from ml.records.stack.neighbours import QuantisedKnn
from ml.simulate.lidar import Device, simulate_records


def examples_of(records):
    campaign = LidarCampaign(records[:, 1:5], records[:, 5], records[:, 0].astype(int))
    return campaign.examples(PAPER_EDGES_M)


def test_classes_are_half_open_bins_of_the_absolute_error():
    errors_m = np.array([0, 0.0299, 0.03, -0.03, 0.06, 0.0899, 0.09, -5])
    assert effect_of(errors_m, PAPER_EDGES_M).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_angles_wrap():
    a, b, c = features_of(np.array([[1, -10, 2, 50], [1, 350, 2, 50], [1, 710, 2, 50.0]]))
    np.testing.assert_allclose([a, a], [b, c])


def test_the_elbow_is_where_the_curve_flattens():
    assert elbow(np.array([100, 55, 12, 10, 9, 8, 7.0])) == 3


def test_glitches_go_and_a_rare_severe_region_stays():
    records = simulate_records(30_000, device=Device(saturation_m=0.02))
    glitch = np.abs(records[:, 5]) > 0.2
    region = (records[:, 0] == 100) & (records[:, 2] < 40)
    records[region, 5] = np.random.default_rng(0).uniform(1, 3, region.sum())
    outliers, report = find_outliers(examples_of(records), seed=0)
    assert 5 < region.sum() < 30
    assert not outliers[region].any()
    assert outliers[glitch & ~region].mean() > 0.8
    assert not outliers[~glitch].any()
    assert report["removed"]["severe"] == outliers.sum()
    assert report["far_but_kept"]["severe"] >= region.sum()


def test_the_only_record_of_an_exposure_is_never_an_outlier():
    records = simulate_records(216, device=Device(saturation_m=0.02))
    records[100, 5] = 2.0
    assert not find_outliers(examples_of(records), seed=0)[0].any()


def test_smote_balances_the_classes_and_keeps_errors_inside_them():
    examples = examples_of(simulate_records(2000))
    balanced = oversample(examples, seed=0)
    assert set(balanced.counts()) == {examples.counts().max()}
    made = balanced[np.arange(len(examples), len(balanced))]
    assert (effect_of(made.error_m, PAPER_EDGES_M) == made.labels).mean() > 0.995


def test_no_fold_is_prepared_with_the_rows_that_it_is_scored_on(monkeypatch):
    examples, seen = examples_of(simulate_records(600)), []
    prepare = stack_training.prepare

    def watched(rows, *rest):
        seen.append({tuple(row) for row in rows.features})
        return prepare(rows, *rest)

    monkeypatch.setattr(stack_training, "prepare", watched)
    metric = Metric(np.ones(5), np.arange(5))
    settings = LidarSettings(grid_search=True)
    best, votes = stack_training.cross_validate(
        ["knn"], examples, metric, settings, 0, lambda *_: None
    )
    assert [len(rows) for rows in seen] == [400] * 3
    assert not set.intersection(*seen)
    # A row among its own neighbours would always be right.
    assert 0.5 < (votes["knn"].argmax(1) == examples.labels).mean() < 0.9
    assert best["knn"]["k"] in (3, 5, 9, 15, 25)


def test_splits_keep_rare_classes_in_training_and_exposures_whole():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [100, 5, 1])
    assert np.bincount(labels[hold_out(labels, rng)], minlength=3).tolist() == [20, 1, 0]

    examples = examples_of(simulate_records(2000))
    held = hold_out_exposures(examples.exposure, rng)
    assert len(set(examples.exposure[held])) == 43
    assert not set(examples.exposure[held]) & set(examples.exposure[~held])
    folds = assign_folds(examples, 3, True, rng)
    assert len(set(zip(examples.exposure, folds, strict=True))) == 216


def test_folds_of_rows_in_recorded_order_each_span_the_whole_range():
    examples = LabelledRows(np.arange(300.0)[:, None], np.zeros(300, int), ("a",))
    folds = assign_folds(examples, 3, False, np.random.default_rng(0))
    assert all(np.ptp(np.flatnonzero(folds == fold)) > 270 for fold in range(3))


def test_the_meta_learner_counts_exactly_k_rows():
    cells, counts = np.array([[0], [4], [16]]), np.array([[0, 2], [1, 0], [900, 0]])
    votes = QuantisedKnn(cells, counts, k=5).predict_proba(np.array([[0.0], [1.0]]))
    assert votes == pytest.approx(np.array([[0.6, 0.4], [1, 0]]))
