"""The laws of `ml.link.policy`, over every model, alone and on a live link."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.capture import IqCapture
from ml.errors import InputError
from ml.family import ReadOptions, files_in, no_progress
from ml.flight.monitor import Monitor
from ml.flight.radios import built_in_radios
from ml.flight.types import Finding, Sample
from ml.link import STARTER_FOLDER
from ml.link.assess import assess, assess_each
from ml.link.campaign import load_campaign
from ml.link.family import LINK
from ml.link.policy import ALARMS, SEVERITY, WARNINGS
from ml.link.reproduce import read_dataset
from ml.link.types import Telemetry
from ml.simulate.link import Plan, clean_samples, interferer_samples, write_campaign
from ml.simulate.receiver import Link
from ml.simulate.waveforms import noise

RADIOS = built_in_radios()
QUIET = Telemetry(baseline_agc=1.2, baseline_snr_db=21, baseline_ber=0)
HEALTHY = QUIET._replace(agc=1.2, snr_db=21, ber=0)
SNRS_DB = [*np.arange(24, 8, -2.0), *np.arange(8, -2, -0.5), -10, -40]
BERS = [0, *np.geomspace(1e-4, 0.5, 24)]
ALL_CLEAR = ("stable", "minor")
LIVE_SEVERITY = SEVERITY | {"lost": 5}
MODELS = ["starter", "fusion", "mimt-cnn", "mimt-cnn without telemetry"]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    write_campaign(folder / "campaign.zip", Plan(runs=36, seed=5))
    return read_dataset(folder / "campaign.zip", ReadOptions(), folder, no_progress)


@pytest.fixture(scope="module")
def models(dataset, tmp_path_factory):
    def trained(architecture, **chosen):
        folder = tmp_path_factory.mktemp("model")
        LINK.train(dataset, architecture, chosen, 0, folder, no_progress)
        return LINK.load(files_in(folder))

    quick = {"image_size": 32, "epochs": 10}
    return {
        "starter": LINK.load(files_in(STARTER_FOLDER)),
        "fusion": trained("fusion"),
        "mimt-cnn": trained("mimt-cnn", **quick),
        "mimt-cnn without telemetry": trained("mimt-cnn", inputs=["stft"], **quick),
    }


@pytest.fixture(scope="module", params=MODELS)
def model(request, models):
    return models[request.param]


def over_link(kind, jsr_db, **how):
    return IqCapture(clean_samples() + interferer_samples(kind, jsr_db=jsr_db, **how), 20e6)


@pytest.fixture(scope="module")
def captures(dataset):
    campaign = load_campaign(dataset)
    return [
        None,
        IqCapture(clean_samples(), 20e6),
        IqCapture(np.zeros(4096, np.complex64), 20e6),
        IqCapture(interferer_samples("cw"), 20e6),
        over_link("cw", 20, offset_hz=1e6),
        over_link("sweep", -3),
        over_link("pulse", -8),
        *map(campaign.capture, range(0, 144, 7)),
    ]


@st.composite
def telemetry(draw):
    calibration = draw(st.sampled_from([Telemetry(), QUIET, QUIET, QUIET]))
    return calibration._replace(
        lock_loss_snr_db=draw(st.sampled_from([None, 0, 1.5])),
        agc=draw(st.sampled_from([0.7, 1.2, 1.25, 1.4, 1.8, 180])),
        snr_db=draw(st.sampled_from(SNRS_DB)),
        ber=draw(st.sampled_from([0, *BERS[:20]])),
    )


def threats(model, rows):
    """None where the model refuses a row, as it does one with too few inputs."""
    answers = assess_each(model, *zip(*rows, strict=True))
    return [None if isinstance(answer, InputError) else answer.threat for answer in answers]


def lowers_a_warning(before, after):
    return before in WARNINGS and after is not None and SEVERITY[after] < SEVERITY[before]


@settings(max_examples=60)
@given(
    data=st.data(), readings=telemetry(), unsent=st.sets(st.sampled_from(["agc", "snr_db", "ber"]))
)
def test_a_worse_reading_never_improves_the_threat(model, captures, data, readings, unsent):
    capture = captures[data.draw(st.integers(0, len(captures) - 1))]
    readings = readings._replace(**dict.fromkeys(unsent))
    for name, worsening in (("snr_db", SNRS_DB), ("ber", BERS)):
        found = threats(model, [(capture, readings._replace(**{name: x})) for x in worsening])
        assert not any(lowers_a_warning(*pair) for pair in pairwise(found)), (name, found)


@pytest.mark.parametrize(
    ("name", "worsening"), [("snr_db", [21, 17, 13, 11, 9, 7]), ("ber", [0, 1e-3])]
)
def test_a_worse_reading_never_turns_doubt_into_an_all_clear(model, captures, name, worsening):
    weak = [over_link(kind, jsr_db) for kind in ("cw", "wgn", "bpsk") for jsr_db in (-14, -10)]
    readings = HEALTHY._replace(snr_db=11, lock_loss_snr_db=1.5)
    for capture in (*weak, *captures[7:]):
        found = threats(model, [(capture, readings._replace(**{name: x})) for x in worsening])
        assert ("unknown", "stable") not in combinations(found, 2), found


def test_stale_telemetry_does_not_clear_a_tone_near_lock_loss(models, dataset):
    campaign = load_campaign(dataset)
    rows = np.flatnonzero((campaign.labels.interference == "cw") & (campaign.labels.margin_db < 2))
    stale = [(campaign.capture(row), HEALTHY) for row in rows]
    assert "stable" not in threats(models["mimt-cnn"], stale)


@settings(max_examples=100)
@given(data=st.data(), readings=telemetry())
def test_a_further_reading_never_lowers_a_warning(model, captures, data, readings):
    capture = captures[data.draw(st.integers(1, len(captures) - 1))]
    inputs = ("capture", "agc", "snr_db", "ber")
    rows = {
        frozenset(unsent): (
            None if "capture" in unsent else capture,
            readings._replace(**dict.fromkeys(set(unsent) - {"capture"})),
        )
        for count in range(4)
        for unsent in combinations(inputs, count)
    }
    found = dict(zip(rows, threats(model, rows.values()), strict=True))
    for unsent, threat in found.items():
        for name in unsent:
            assert not lowers_a_warning(threat, found[unsent - {name}]), (unsent, name, found)


@pytest.mark.parametrize("lock_loss_snr_db", [None, 0])
def test_inputs_that_contradict_each_other_give_no_all_clear(model, lock_loss_snr_db):
    healthy = HEALTHY._replace(lock_loss_snr_db=lock_loss_snr_db)
    clean = IqCapture(clean_samples(), 20e6)
    rows = [
        (capture, healthy._replace(**readings))
        for capture in (None, clean, over_link("wgn", -10))
        for snr_db in (21, 12, 10)
        for readings in ({"snr_db": snr_db, "ber": 0.04}, {"snr_db": snr_db, "ber": 0.15})
    ]
    rows += [(capture, healthy._replace(snr_db=0)) for capture in (None, clean)]
    rows += [
        (over_link(kind, 20, offset_hz=offset_hz), healthy._replace(snr_db=snr_db))
        for kind in ("cw", "wgn", "bpsk", "sweep")
        # A lone modulated signal at the centre is taken for the link.
        for offset_hz in ((1e6, -2e6) if kind == "bpsk" else (0, 3e5, 1e6, -2e6))
        for snr_db in (21, 18, 12)
    ]
    assert [
        row[1] for row, t in zip(rows, threats(model, rows), strict=True) if t in ALL_CLEAR
    ] == []


@pytest.mark.parametrize(
    ("count", "start", "level"),
    [(4096, 0, 10), (12_288, 4096, 10), (12_288, 4096, 2.5), (100_000, 30_000, 10)],
)
@pytest.mark.parametrize("share", [1 / 3, 1])
def test_wideband_noise_that_buries_the_link_gives_no_all_clear(model, count, start, share, level):
    samples = clean_samples(count)
    buried = samples[start if share < 1 else 0 :][: round(share * count)]
    buried += level * noise(len(buried), np.random.default_rng(0))
    answer = assess(model, IqCapture(samples, 20e6), HEALTHY._replace(lock_loss_snr_db=1.5))
    assert answer.threat not in ALL_CLEAR
    assert share == 1 or answer.interference != "none"


@pytest.mark.parametrize("name", ["starter", "fusion"])
@pytest.mark.parametrize("modulation", ["bpsk", "qpsk", "fsk", "ofdm"])
@pytest.mark.parametrize("jsr_db", [8, 12, 15, 20])
def test_a_signal_that_covers_the_link_for_a_while_is_not_taken_for_it(
    models, name, modulation, jsr_db
):
    samples, jammer = (
        clean_samples(12_288),
        Link(modulation=modulation, snr_db=60, carrier_offset_hz=4e4),
    )
    samples[4096:8192] += 10 ** (jsr_db / 20) * clean_samples(link=jammer, seed=1)
    for readings in (HEALTHY, Telemetry()):
        answer = assess(
            models[name], IqCapture(samples, 20e6), readings._replace(lock_loss_snr_db=0)
        )
        assert answer.threat not in ALL_CLEAR and answer.interference != "none"


def test_a_recorder_on_its_rail_gives_no_all_clear(model):
    railed = IqCapture(np.full(4096, 1 + 1j, np.complex64), 20e6)
    assert assess(model, railed, HEALTHY).threat == "unknown"


def test_a_signal_of_another_symbol_rate_is_not_taken_for_the_link(models):
    impostor = clean_samples(link=Link(symbol_rate_hz=3e6), seed=1)
    answer = assess(models["fusion"], IqCapture(clean_samples() + 10 * impostor, 20e6), HEALTHY)
    assert answer.threat not in ALL_CLEAR


def test_a_healthy_link_is_stable(model):
    assert assess(model, IqCapture(clean_samples(40_000), 20e6), HEALTHY).threat == "stable"


def test_bit_errors_keep_their_warning_and_the_answer_says_why(models):
    answer = assess(models["starter"], None, Telemetry(ber=0.04, snr_db=10, lock_loss_snr_db=0))
    assert (answer.threat, answer.margin_db) == ("risky", 10)
    assert "ber alone" in answer.notes[-1]


@pytest.mark.parametrize("snr_db", [12, 20])
def test_a_ber_past_lock_loss_is_losing_lock_at_any_snr(models, snr_db):
    answer = assess(models["fusion"], None, QUIET._replace(snr_db=snr_db, ber=0.15))
    assert (answer.threat, answer.margin_db) == ("losing_lock", None)


@pytest.mark.parametrize("name", ["starter", "fusion"])
def test_stale_telemetry_lends_no_margin_to_a_drowned_link(models, name):
    stale = HEALTHY._replace(lock_loss_snr_db=1.5)
    answer = assess(models[name], over_link("cw", 20, offset_hz=1e6), stale)
    assert (answer.interference, answer.margin_db) == ("cw", None)


def watch(samples, radio="generic", model=None):
    monitor, found = Monitor(RADIOS[radio]), []
    for sample in samples:
        finding = None
        if model and not sample.is_lost:
            readings = QUIET._replace(agc=sample.agc, snr_db=sample.snr_db, ber=sample.ber)
            (answer,) = assess_each(model, [None], [readings._replace(lock_loss_snr_db=1)])
            if not isinstance(answer, InputError):
                finding = Finding(
                    sample.time_s, answer.threat, answer.interference, answer.margin_db
                )
        verdict = monitor.update(sample, finding)
        found.append(verdict and verdict.threat)
    return found


def is_no_better(worse, better):
    return all(
        LIVE_SEVERITY[one] >= LIVE_SEVERITY[other]
        for one, other in zip(worse, better, strict=True)
        if other in (*WARNINGS, "lost") and one
    )


@st.composite
def flights(draw, radio="generic"):
    """Readings that wander apart from each other, with a loss now and then."""
    rng, step_s = (
        np.random.default_rng(draw(st.integers(0, 10**6))),
        draw(st.sampled_from([0.2, 1])),
    )
    snr_db = 12 + np.cumsum(rng.normal(draw(st.floats(-0.5, 0.3)), 1, 40))
    quality_pct = np.clip(100 + np.cumsum(rng.normal(0, 8, 40)), 1, 100)
    ber = np.minimum(10 ** (-5 + np.cumsum(rng.normal(0, 0.4, 40))), 0.5)
    return [
        Sample(
            time_s=i * step_s,
            rssi_dbm=None if radio == "generic" else -95 + snr_db[i],
            snr_db=snr_db[i],
            quality_pct=quality_pct[i],
            remote_snr_db=snr_db[~i],
            agc=1.2,
            ber=ber[i],
            lost=rng.random() < 0.02,
        )
        for i in range(40)
    ]


@given(samples=flights(), bare=st.booleans())
def test_a_model_never_delays_the_monitors_own_warning(model, samples, bare):
    if bare:
        samples = [sample._replace(quality_pct=None, remote_snr_db=None) for sample in samples]
    assert is_no_better(watch(samples, model=model), watch(samples))


def test_nor_in_a_steady_fade(model):
    samples = [Sample(t, snr_db=21 - 0.8 * t, agc=1.2, ber=0) for t in range(30)]
    assert is_no_better(watch(samples, model=model), watch(samples))


@pytest.mark.parametrize("name", [None, "starter", "fusion"])
@pytest.mark.parametrize("radio", ["generic", "crossfire", "wfb"])
@given(data=st.data(), at=st.integers(0, 39), by_db=st.floats(0, 30))
def test_on_a_live_link_neither_a_worse_nor_a_further_reading_helps(
    models, name, radio, data, at, by_db
):
    samples, model = data.draw(flights(radio))[: at + 1], models.get(name)
    *before, last = samples
    usual = watch(samples, radio, model)
    for worse in (
        {"snr_db": last.snr_db - by_db},
        {"remote_snr_db": last.remote_snr_db - by_db},
        {"quality_pct": max(last.quality_pct - 3 * by_db, 0)},
        {"ber": min(last.ber * 10 ** (by_db / 5), 0.5)},
    ):
        assert is_no_better(watch([*before, last._replace(**worse)], radio, model), usual), worse
    for unsent in ("quality_pct", "remote_snr_db", "ber", "agc"):
        fewer = [sample._replace(**{unsent: None}) for sample in samples]
        assert is_no_better(usual, watch(fewer, radio, model)), unsent


@pytest.mark.parametrize("step_s", [0.1, 1, 3])
def test_a_link_that_keeps_dropping_is_never_stable_in_between(step_s):
    samples = [Sample(i * step_s, snr_db=25, lost=i % 4 < 3) for i in range(40)]
    assert set(watch(samples)) == {"lost", "losing_lock"}


def test_a_link_that_stays_up_after_a_loss_is_stable_again():
    found = watch([Sample(t, snr_db=25, lost=t == 3) for t in range(10)])
    assert found[3:] == ["lost", *["losing_lock"] * 5, "stable"]


@pytest.mark.parametrize(("snr_db", "threat"), [(21, "unknown"), (8, "risky")])
def test_a_capture_that_may_break_the_link_puts_a_live_link_in_doubt(snr_db, threat):
    monitor = Monitor(RADIOS["generic"])
    monitor.update(Sample(0, snr_db=snr_db))
    assert monitor.add_capture(Finding(2, "unknown", "none", may_break_link=True)).threat == threat
    assert monitor.update(Sample(3, snr_db=snr_db)).threat == threat


def test_an_snr_of_0_is_a_reading_like_any_other():
    assert watch([Sample(0, rssi_dbm=-60, snr_db=0)], "wfb")[0] in ALARMS


def test_a_stated_snr_does_not_hide_what_signal_and_noise_show():
    assert watch([Sample(0, rssi_dbm=-70, noise_dbm=-71, snr_db=25)]) == ["losing_lock"]
    assert watch([Sample(0, rssi_dbm=-70, noise_dbm=-70)], "crossfire")[0] in WARNINGS


def test_a_capture_does_not_bring_back_a_lost_link():
    monitor = Monitor(RADIOS["generic"])
    monitor.update(Sample(0, lost=True))
    assert monitor.add_capture(Finding(6, "stable", "cw", 12)).threat == "lost"
