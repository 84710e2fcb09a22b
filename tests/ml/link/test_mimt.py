import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from ml.capture import IqCapture
from ml.errors import InputError
from ml.family import ReadOptions, files_in, no_progress
from ml.link.assess import assess
from ml.link.campaign import load_campaign
from ml.link.family import LINK
from ml.link.mimt.bars import Bar
from ml.link.mimt.examples import fit_painter, gather
from ml.link.mimt.network import MimtCnn, balanced_loss
from ml.link.mimt.search import search
from ml.link.mimt.settings import MimtSettings
from ml.link.mimt.training import fit
from ml.link.reproduce import read_dataset
from ml.link.types import Telemetry
from ml.onnx import open_session
from ml.onnx_export import export_onnx
from ml.simulate.link import Plan, write_campaign
from ml.simulate.receiver import Link


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mimt")
    write_campaign(folder / "campaign.zip", Plan(runs=45, seed=2))
    return read_dataset(folder / "campaign.zip", ReadOptions(), folder, no_progress)


@pytest.fixture(scope="module")
def campaign(dataset):
    return load_campaign(dataset)


@pytest.fixture(scope="module")
def training(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    settings = {"image_size": 36, "epochs": 25}
    return LINK.train(dataset, "mimt-cnn", settings, 0, folder, no_progress), folder


@pytest.fixture(scope="module")
def model(training):
    return LINK.load(files_in(training[1]))


def test_it_learns_types_and_margins_and_reports_them(training):
    trained, folder = training
    assert trained.beats_constant
    assert trained.metrics["accuracy"] > 0.7 and trained.metrics["rmse_db"] < 1.2
    assert trained.metrics["row_count"] == trained.split["test"]["row_count"]
    assert {"confusion.png", "margin-error.png", "loss.png"} < set(files_in(folder))
    assert json.loads(json.dumps(vars(trained), allow_nan=False)) == vars(trained)


def test_serving_imports_no_torch_or_matplotlib(training):
    script = (
        "import sys, pathlib; from ml.family import files_in; from ml.link.family import LINK;"
        "LINK.check('mimt-cnn', {}); LINK.load(files_in(pathlib.Path(sys.argv[1])));"
        "sys.exit(bool({'torch', 'matplotlib'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script, training[1]], check=True)


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "inputs": ["scatter", "vpp"]}])
def test_onnx_runtime_agrees_with_torch(campaign, settings, tmp_path):
    settings, rows = MimtSettings(**settings), np.arange(0, 180, 26)
    examples = gather(campaign, rows, fit_painter(campaign, rows, settings))
    images = examples.images(np.arange(len(rows)), None, augment=False)
    tensors = [torch.from_numpy(image) for image in images]
    network = MimtCnn(settings, 4, 2.5, 2.3)
    network(*tensors)  # gives batch norm statistics of its own
    example = {name: tensor[:2] for name, tensor in zip(settings.inputs, tensors, strict=True)}
    export_onnx(network, example, ["logits", "margin_db"], tmp_path / "network")
    feed = dict(zip(settings.inputs, images, strict=True))
    served = open_session(tmp_path / "network").run(None, feed)
    for ours, theirs in zip(served, network(*tensors), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)


def test_the_paper_preset_builds_the_papers_network():
    settings = MimtSettings(preset="paper", epochs=3)
    assert (settings.batch_size, settings.learning_rate, settings.epochs) == (5, 6.1884e-6, 3)
    branch = MimtCnn(settings, 4, 0, 1).branches[0]
    assert branch[:10](torch.zeros(1, 3, 100, 100)).shape == (1, 3, 22, 22)
    assert branch[-1].weight.shape == (29, (4 + 19 + 18) * 22 * 22)


def test_the_loss_is_the_papers_and_respects_bounds_and_clean_rows():
    logits = torch.tensor([[0.8, 0.2]] * 4).log()
    low_db, high_db = torch.tensor([[3, 4, 4, -np.inf], [3, np.inf, np.inf, np.inf]])
    margin_db = torch.tensor([5.0, 9.0, 3.0, 50.0])
    loss = balanced_loss(logits, margin_db, torch.zeros(4, dtype=int), low_db, high_db, 0.1)
    assert float(loss) == pytest.approx(-0.25 * 0.2**2 * np.log(0.8) + 0.1 * (4 + 0 + 1) / 6)


@pytest.mark.parametrize(("worst", "quiet"), [(2.0, 1.0), (1.0, 2.0)])
def test_a_bar_runs_from_baseline_to_extreme_and_never_folds_back(worst, quiet):
    rows = [Telemetry(agc=agc, baseline_agc=quiet) for agc in (worst, worst, quiet, quiet)]
    bar = Bar.fit("agc", rows, np.array([0, 0, 6, np.inf]), own_baseline=True)
    readings = quiet + (worst - quiet) * np.array([-1, 0, 0.25, 1, 3])
    heights = [bar.height(Telemetry(agc=agc, baseline_agc=quiet)) for agc in readings]
    assert heights == pytest.approx([0, 0, 0.25, 1, 1])
    assert bar.height(Telemetry(agc=worst, baseline_agc=worst)) == 0


def test_gain_phase_dc_and_a_higher_rate_do_not_change_the_answer(model, campaign):
    capture, telemetry = campaign.capture(1), campaign.telemetry(1)
    plain = assess(model, capture, telemetry)
    doubled = np.fft.ifft(
        np.fft.ifftshift(np.pad(np.fft.fftshift(np.fft.fft(capture.samples)), 2048))
    )
    for changed in (
        replace(capture, samples=capture.samples * np.complex64(1e-4j)),
        replace(capture, samples=capture.samples + np.abs(capture.samples).max()),
        IqCapture(doubled, 2 * capture.sample_rate_hz),
    ):
        answer = assess(model, changed, telemetry)
        assert answer.interference == plain.interference
        assert answer.margin_db == pytest.approx(plain.margin_db, abs=0.3)


def test_missing_and_strange_inputs_get_no_margin(model, campaign):
    capture, telemetry = campaign.capture(1), campaign.telemetry(1)
    with pytest.raises(InputError, match="needs a capture"):
        assess(model, None, telemetry)
    with pytest.raises(InputError, match="needs ber, baseline_ber"):
        assess(model, capture, telemetry._replace(ber=None, baseline_ber=None))
    answer = assess(model, capture, telemetry._replace(agc=1400))
    assert (answer.interference, answer.threat, answer.margin_db) == ("unknown", "minor", None)
    assert "agc" in answer.notes[0]


def test_a_jammer_recorded_without_the_link_gets_no_margin(model, campaign):
    noise = np.random.default_rng(0).normal(size=8192).astype(np.float32).view(np.complex64)
    tone = 30 * np.exp(2j * np.arange(4096, dtype=np.float32))
    answer = assess(model, IqCapture(tone + noise, 20e6), campaign.telemetry(0))
    assert answer.margin_db is None and answer.threat != "stable"
    assert "does not show" in answer.notes[0]


def test_a_full_band_sweep_recorded_alone_gets_no_margin(model, campaign):
    sweep = np.exp(2j * np.pi * np.cumsum(0.8 * (np.arange(4096) / 89.7 % 1 - 0.5)), dtype="c8")
    assert assess(model, IqCapture(sweep, 20e6), campaign.telemetry(0)).margin_db is None


def test_healthy_telemetry_does_not_make_a_jammed_capture_clean(model, campaign):
    healthy = campaign.telemetry(len(campaign) - 1)
    named = [assess(model, campaign.capture(row), healthy) for row in range(len(campaign))]
    clean = campaign.labels.interference == "none"
    assert [answer.interference == "none" for answer in named] == clean.tolist()


def test_nor_on_a_slow_and_noisy_link_whose_spectrum_hides_the_interferer(tmp_path):
    write_campaign(tmp_path / "slow.zip", Plan(24, 8, Link(2e6, "bpsk", 100e3, snr_db=15), seed=2))
    dataset = read_dataset(tmp_path / "slow.zip", ReadOptions(), tmp_path, no_progress)
    campaign, settings = load_campaign(dataset), MimtSettings(image_size=32, epochs=12)
    rows, clean = np.arange(len(campaign)), campaign.labels.interference == "none"
    fit(campaign, rows, rows, settings, 0, tmp_path, no_progress)
    model, healthy = LINK.load(files_in(tmp_path)), campaign.telemetry(rows[-1])
    named = [assess(model, campaign.capture(row), healthy) for row in rows]
    assert [answer.interference == "none" for answer in named] == clean.tolist()


def test_a_campaign_without_a_reading_or_with_gaps_still_trains(campaign):
    telemetry = campaign.labels.telemetry.copy()
    telemetry[:, [0, 3, 5]] = telemetry[:5, 1] = np.nan
    gappy = replace(campaign, labels=replace(campaign.labels, telemetry=telemetry))
    painter = fit_painter(gappy, np.arange(60), MimtSettings())
    assert painter.needed_telemetry == ["snr_db", "baseline_snr_db", "ber"]
    examples = gather(gappy, np.arange(60), painter)
    assert examples.rows.tolist() == list(range(5, 60))
    assert np.isfinite(examples.images(np.arange(8), None, augment=False)).all()


@pytest.mark.parametrize(
    ("architecture", "settings", "cause"),
    [
        ("mimt", {}, "no architecture"),
        ("mimt-cnn", {"epoch": 3}, "epoch: Extra"),
        ("mimt-cnn", {"inputs": []}, "inputs"),
        ("mimt-cnn", {"epochs": 10**9}, "epochs"),
        ("mimt-cnn", {"threat_cuts_db": [1, 2, 3]}, "must fall"),
    ],
)
def test_bad_settings_are_named(architecture, settings, cause):
    with pytest.raises(InputError, match=cause):
        LINK.check(architecture, settings)


def test_the_search_tries_the_start_first_and_returns_the_best(campaign, tmp_path):
    start = MimtSettings(image_size=32, epochs=3, inputs=["vpp"])
    found = search(campaign, start, 0, 6, None, tmp_path, no_progress)
    assert len(found.trials) == 6
    assert start.model_copy(update=found.trials[0]["settings"]) == start
    best = min((t for t in found.trials if t["objective"]), key=lambda t: t["objective"])
    assert best["objective"] == best["rmse_db"] / best["accuracy"]
    assert MimtSettings(**found.settings) == start.model_copy(update=best["settings"])

    hurried = search(campaign, start, 0, 6, 1e-6, tmp_path, no_progress)
    assert hurried.trials == found.trials[:1]  # and so one seed gives one result
