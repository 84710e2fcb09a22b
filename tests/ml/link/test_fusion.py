import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from ml.capture import IqCapture
from ml.errors import InputError
from ml.family import ReadOptions, files_in, no_progress
from ml.link.architecture import LinkTrainingSettings
from ml.link.assess import assess, assess_many
from ml.link.campaign import load_campaign
from ml.link.evaluation import evaluate, score
from ml.link.family import LINK
from ml.link.fusion.classes import TelemetryNeighbours
from ml.link.fusion.design import TERM_COUNT, Design
from ml.link.fusion.fit import fit
from ml.link.fusion.posterior import RegressionStack
from ml.link.fusion.regression import Regression
from ml.link.types import Telemetry
from ml.simulate.link import Plan, clean_samples, interferer_samples, write_campaign
from ml.simulate.receiver import Link
from ml.simulate.recorder import Recorder

HEALTHY = Telemetry(1.2, 21, 0, 1.2, 21, 0)
JAMMED = Telemetry(1.3, 4, 0.01, 1.2, 21, 0)
NOISE = IqCapture(clean_samples() + interferer_samples("wgn", jsr_db=-3), 20e6)


@pytest.fixture(scope="module")
def simulate(tmp_path_factory):
    def simulated(**plan):
        upload, into = tmp_path_factory.mktemp("zip") / "c.zip", tmp_path_factory.mktemp("data")
        write_campaign(upload, Plan(**plan))
        LINK.read(upload, ReadOptions(), into, no_progress)
        return load_campaign(files_in(into))

    return simulated


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    def trained(campaign, **settings):
        into, rows = tmp_path_factory.mktemp("model"), np.arange(len(campaign))
        about = fit(
            campaign, rows, rows[:0], LinkTrainingSettings(**settings), 0, into, no_progress
        )
        json.dumps(about, allow_nan=False)
        return LINK.load(files_in(into))

    return trained


@pytest.fixture(scope="module")
def campaign(simulate):
    return simulate(runs=45, seed=1)


@pytest.fixture(scope="module")
def between(simulate):
    return simulate(runs=30, continuous=True, seed=2)


@pytest.fixture(scope="module")
def model(train, campaign):
    return train(campaign)


def relabelled(campaign, **labels):
    return replace(campaign, labels=replace(campaign.labels, **labels))


def without_captures(campaign):
    return replace(campaign, starts=np.zeros_like(campaign.starts))


def report(model, campaign, with_capture=True, readings=6):
    rows = np.arange(len(campaign))
    captures = [campaign.capture(row) if with_capture else None for row in rows]
    telemetry = [Telemetry(*campaign.telemetry(row)[:readings]) for row in rows]
    answers = assess_many(model, captures, telemetry)
    json.dumps([asdict(answer) for answer in answers], allow_nan=False)
    return score(answers, campaign.labels, rows)


def test_a_small_campaign_is_right_between_its_levels(model, between):
    scores = report(model, between)
    assert scores["accuracy"] >= 0.98
    assert scores["rmse_db"] < 0.5
    assert scores["margin_answered_share"] > 0.95
    assert scores["interval_coverage"] > 0.8
    assert scores["clean_threat_share"] == scores["critical_missed"] == 0


def test_intervals_widen_as_inputs_go_missing(model, between):
    full, no_baseline = report(model, between), report(model, between, readings=3)
    for poorer in (no_baseline, report(model, between, False), report(model, between, readings=0)):
        assert poorer["interval_width_db"] > full["interval_width_db"]
        assert poorer["rmse_db"] < 1


def test_the_margin_follows_the_snr_smoothly_up_to_a_lower_bound(model):
    snrs_db = np.arange(1, 12, 0.25)
    answers = [assess(model, None, Telemetry(snr_db=s, baseline_snr_db=21)) for s in snrs_db]
    steps_db = np.diff([a.margin_db for a in answers if not a.margin_is_lower_bound])
    assert len(steps_db) > 15
    assert 0.12 < steps_db.min() <= steps_db.max() < 0.35
    top = answers[-1]
    assert (top.margin_db, top.margin_is_lower_bound, top.threat) == (6, True, "stable")


@pytest.mark.parametrize(
    ("capture", "telemetry"),
    [
        (None, Telemetry(ber=0.0)),
        (None, Telemetry(agc=1.3, baseline_agc=1.2)),
        (IqCapture(clean_samples(), 20e6), HEALTHY._replace(snr_db=300)),
        (IqCapture(interferer_samples("cw"), 20e6), Telemetry()),
    ],
)
def test_no_margin_without_a_basis(model, capture, telemetry):
    answer = assess(model, capture, telemetry)
    assert (answer.margin_db, answer.margin_interval_db, answer.threat) == (None, None, "unknown")
    assert answer.notes


@pytest.mark.parametrize("stray", [{"agc": 180}, {"snr_db": 300}])
def test_a_reading_out_of_range_takes_the_margin_and_leaves_the_warning(model, stray):
    answer = assess(model, NOISE, JAMMED._replace(**stray))
    assert (answer.margin_db, answer.threat) == (None, "minor")
    assert "far outside" in answer.notes[0]


def test_the_compiled_posterior_is_the_gaussian_process():
    rng = np.random.default_rng(0)
    places, weights = rng.integers(0, 3, (50, 2)) * 0.4, rng.normal(size=(50, 2))
    stretch, steady, errors = np.array([0.5, 2]), np.array([1.0, -1]), rng.random(50)
    regression = Regression(stretch, places, weights, steady, errors, np.array(1.0))
    design = Design(3.0, rng.normal(size=TERM_COUNT).tolist(), [0.3, 9, 0.2], [0.0] * TERM_COUNT)
    (found,) = RegressionStack([regression], [([0, 7], [0, 2])], [0], 3).evaluate([design])

    distance = 3**0.5 * np.linalg.norm(places - stretch * [0.3, 0.2], axis=1)
    kernel = (1 + distance) * np.exp(-distance)
    mean_db = 3 + (kernel @ weights + steady) @ np.take(design.terms, [0, 7])
    expected = mean_db, 3, kernel.max(), kernel**8 @ errors, (kernel**8).sum()
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_ber_past_lock_loss_is_never_called_stable(model):
    for capture in (NOISE, None):
        answer = assess(model, capture, JAMMED._replace(snr_db=12, ber=0.3))
        assert answer.threat == "losing_lock" and not answer.margin_db


def test_bit_errors_tell_faint_noise_from_faint_bpsk():
    places = np.array([[3, 3.0, 1]] * 20 + [[3, 7.0, 1]] * 20)
    neighbours = TelemetryNeighbours(places, np.repeat([1, 2], 20))
    clean, near, far = neighbours.evidence([3, 3.2, np.nan], 3)
    assert near > clean == 1 > far > 0
    assert neighbours.evidence([np.nan] * 3, 3).tolist() == [1, 1, 1]


def test_a_link_that_cannot_be_cancelled_is_taught_other_kinds_over_itself(simulate, train):
    link = Link(4e6, "fsk", 1e6)
    model = train(simulate(runs=24, link=link, levels_db=(6, 3, 0)))
    unseen = simulate(runs=12, clean_runs=0, link=link, kinds=("sweep", "pulse", "fsk"), seed=3)
    assert evaluate(model, unseen)["unknown_share"] > 0.8


def test_a_request_with_nothing_in_it_is_refused(model):
    with pytest.raises(InputError, match="nothing to assess"):
        assess(model, None, Telemetry(baseline_snr_db=21))


def test_kinds_that_the_campaign_lacks_are_unknown(model, simulate):
    unseen = simulate(runs=20, clean_runs=0, kinds=("sweep", "pulse", "fsk", "ofdm", "hop"), seed=3)
    rows = range(len(unseen))
    answers = assess_many(model, map(unseen.capture, rows), map(unseen.telemetry, rows))
    assert np.mean([answer.interference == "unknown" for answer in answers]) >= 0.9
    at_zero = [a.threat for a, m in zip(answers, unseen.labels.margin_db, strict=True) if m == 0]
    assert not {"stable", "minor"} & set(at_zero)


def test_weak_links_and_flawed_receivers_are_clean(model):
    rng, recorder = np.random.default_rng(0), Recorder(dc_db=3, image_db=-18)
    faded = Telemetry(0.6, 2, 0.03, 1.2, 21, 0)
    for seed in range(10):
        flawed = assess(
            model, IqCapture(recorder.record(clean_samples(seed=seed), rng), 20e6), HEALTHY
        )
        weak = assess(model, IqCapture(clean_samples(link=Link(snr_db=2), seed=seed), 20e6), faded)
        assert (flawed.interference, flawed.threat) == ("none", "stable")
        assert (weak.interference, weak.threat, weak.margin_db) == ("none", "risky", None)
    assert assess(model, None, faded).interference == "none"


def test_a_table_of_telemetry_alone_trains(train, campaign, between):
    model = train(without_captures(campaign), threat_cuts_db=(5.5, 5, 0.5))
    scores = report(model, between, with_capture=False)
    assert scores["rmse_db"] < 0.7
    assert scores["accuracy"] > 0.6
    answer = assess(model, NOISE, JAMMED)
    assert answer.threat == "risky"
    assert "capture was not used" in answer.notes[0]


def test_threats_are_scored_by_the_models_own_cuts(train, campaign):
    model = train(without_captures(campaign), threat_cuts_db=(30, 20, 10))
    assert evaluate(model, without_captures(campaign))["threat_accuracy"] > 0.9


def test_an_snr_that_the_campaign_lacks_lends_no_margin_to_a_ber_of_0(train, campaign):
    telemetry = campaign.labels.telemetry.copy()
    telemetry[:, [1, 4]] = np.nan
    model = train(without_captures(relabelled(campaign, telemetry=telemetry)))
    assert assess(model, None, HEALTHY).margin_db is None
    assert assess(model, None, JAMMED).margin_db is not None


def test_a_lab_may_name_and_divide_its_classes_as_it_likes(train, campaign, between):
    def rename(of):
        names = of.labels.interference.astype("U20")
        names[names == "bpsk"] = "Störer"
        tones = names == "cw"
        names[tones] = np.where(of.labels.offset_hz[tones] > 0, "tone above", "tone below")
        return relabelled(of, interference=names)

    assert evaluate(train(rename(campaign)), rename(between))["accuracy"] > 0.94


def test_captures_alone_with_no_clean_run_train(train, campaign, between):
    bare = relabelled(campaign, telemetry=np.full_like(campaign.labels.telemetry, np.nan))
    jammed = replace(bare, sample_rates_hz=bare.sample_rates_hz[:180])
    scores = report(train(jammed), between)
    assert scores["accuracy"] >= 0.97
    assert scores["rmse_db"] < 1


def test_sweeps_that_never_lost_lock_teach_no_margin(train, campaign):
    bounds = relabelled(campaign, margin_is_lower_bound=np.ones(len(campaign), bool))
    answer = assess(train(bounds), NOISE, JAMMED)
    assert (answer.interference, answer.margin_db) == ("wgn", None)


def test_short_captures_of_a_qpsk_link_beside_the_centre(simulate, train):
    def tuned_aside(**plan):
        link = Link(8e6, "qpsk", 1.6e6, snr_db=25, lock_loss_ber=0.05, agc_volts_per_db=-20)
        made = simulate(link=link, capture_samples=2048, **plan)
        turn = np.exp(2j * np.pi * 0.1 * np.arange(len(made.samples))).astype(np.complex64)
        return replace(made, samples=made.samples * turn)

    model, fresh = train(tuned_aside(runs=30)), tuned_aside(runs=15, continuous=True, seed=4)
    scores = evaluate(model, fresh)
    assert scores["accuracy"] >= 0.93
    assert scores["rmse_db"] < 0.7
    tone = assess(model, fresh.capture(0), fresh.telemetry(0)).interferer
    assert tone.offset_hz == pytest.approx(0.8e6 + fresh.labels.offset_hz[0], abs=5e3)
