import json

import numpy as np
import pytest
from sklearn import metrics

from ml.errors import InputError
from ml.link.campaign import Labels
from ml.link.evaluation import beats_constant, score
from ml.link.policy import threat_at
from ml.link.split import split_campaign
from ml.link.types import LinkAssessment
from ml.metrics import classification_report, wilson_interval
from ml.plots.style import to_png
from ml.plots.training import confusion_figure


def labels_of(kinds, runs=None, margins_db=None, bounds=None):
    count = len(kinds)
    blank = np.full(count, np.nan)
    return Labels(
        np.full(count, ""),
        np.array(range(count) if runs is None else runs, str),
        np.array(kinds),
        blank if margins_db is None else np.array(margins_db, float),
        np.array(bounds or [False] * count),
        np.full((count, 7), np.nan),
        *[blank] * 3,
    )


def sweeps(run_count):
    runs = np.repeat(np.arange(run_count), 4)
    return labels_of(np.array(["cw", "wgn", "bpsk", "none"])[runs % 4], runs)


def said(kind, margin_db):
    return LinkAssessment(kind, {}, threat_at(margin_db), margin_db, (margin_db - 1, margin_db + 1))


@pytest.mark.parametrize("run_count", [10, 13, 100, 360])
def test_runs_stay_whole_and_every_kind_is_spread_evenly(run_count):
    labels = sweeps(run_count)
    split = split_campaign(labels, seed=run_count)
    assert sorted(np.concatenate(split)) == list(range(4 * run_count))
    assert sum(len(set(labels.run[rows])) for rows in split) == run_count
    assert len(set(labels.interference[split.train])) == 4
    for rows, part in zip(split, (0.6, 0.2, 0.2), strict=True):
        assert abs(len(rows) / 4 - part * run_count) <= 1
        assert abs((labels.interference[rows] == "cw").sum() / 4 - part * run_count / 4) <= 1.5


def test_the_seed_fixes_the_split_and_a_random_one_divides_runs():
    labels = sweeps(40)
    tests = [split_campaign(labels, seed).test.tolist() for seed in (1, 1, 2)]
    assert tests[0] == tests[1] != tests[2]
    random = split_campaign(labels, 1, "random")
    assert set(labels.run[random.train]) & set(labels.run[random.test])


def test_too_few_runs_are_refused():
    with pytest.raises(InputError, match="has 4 runs"):
        split_campaign(sweeps(4), 0)


def test_margins_are_scored_where_they_were_measured():
    labels = labels_of(
        ["cw", "cw", "cw", "cw", "cw", "cw", "none", "none"],
        margins_db=[6, 3, 0, 0, 4, 4, None, None],
        bounds=[False] * 4 + [True, True, False, False],
    )
    answers = [
        *(said("cw", 6), said("wgn", 2.4), said("cw", 3), LinkAssessment("none", {}, "stable")),
        *(said("cw", 9), said("cw", 1)),
        *(LinkAssessment("none", {}, "unknown"), said("cw", 3)),
    ]
    report = score(answers, labels, np.arange(8))
    expected = {
        "accuracy": 5 / 8,
        "rmse_db": np.sqrt((0.6**2 + 3**2) / 3),
        "mae_db": 1.2,
        "mape_percent": 10,
        "interval_coverage": 2 / 3,
        "margin_answered_share": 3 / 4,
        "bound_count": 2,
        "bound_contradicted": 1,
        "clean_threat_share": 1 / 2,
        "critical_count": 2,
        "critical_missed": 2,
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert [level["bias_db"] for level in report["error_per_level"]] == pytest.approx([3, -0.6, 0])


def test_only_a_model_that_knows_something_beats_a_constant():
    kinds, margins_db = ["cw", "wgn"] * 20, [0, 1, 3, 6] * 10
    labels, rows = labels_of(kinds, margins_db=margins_db), np.arange(40)
    assert beats_constant(score(list(map(said, kinds, margins_db)), labels, rows))
    assert not beats_constant(score([said("cw", 2.5)] * 40, labels, rows))
    silent = score([LinkAssessment("unknown", {}, "unknown")] * 40, labels, rows)
    assert not beats_constant(silent)
    assert json.loads(json.dumps(silent, allow_nan=False))["rmse_db"] is None


def test_classification_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice(list("abc"), 300)
    predicted = np.where(rng.random(300) < 0.7, truth, rng.choice(list("abc"), 300))
    report = classification_report(truth, predicted, classes=list("cab"))
    assert report["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, predicted))
    assert report["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    expected = metrics.confusion_matrix(truth, predicted, labels=list("cab"))
    assert report["confusion"]["counts"] == expected.tolist()


def test_rows_that_fail_together_count_as_one():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    predicted, runs = ["a"] * 80 + ["b"] * 20, np.arange(100) // 4
    report = classification_report(["a"] * 100, predicted, groups=runs)
    assert report["accuracy_interval"] == pytest.approx(wilson_interval(0.8, 25))


def test_a_class_name_is_never_parsed_as_a_formula():
    names = [r"$\nosuch{$", "$a^$"]
    confusion = classification_report(names, names)["confusion"]
    assert to_png(confusion_figure(confusion)).startswith(b"\x89PNG")
