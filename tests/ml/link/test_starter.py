import numpy as np
import pytest

from ml.capture import CaptureOptions, IqCapture
from ml.family import files_in
from ml.link import STARTER_FOLDER
from ml.link.assess import assess, assess_many, assess_windows
from ml.link.family import LINK
from ml.link.types import Telemetry
from ml.readers.iq import open_recording
from ml.simulate.interferers import KINDS
from ml.simulate.link import Plan, clean_samples, interferer_samples, simulate_rows
from ml.simulate.receiver import Link
from ml.simulate.recorder import Recorder
from ml.simulate.waveforms import amplitude, filtered, frequencies, noise, unit_power

SEEDS = range(20)
HEALTHY = Telemetry(1.2, 21, 0, 1.2, 21, 0)


@pytest.fixture(scope="module")
def starter():
    return LINK.load(files_in(STARTER_FOLDER))


def ask(model, windows, telemetry=None, rate_hz=20e6):
    windows = np.array(windows, np.complex64).reshape(-1, 4096)
    return assess_windows(model, windows, rate_hz, telemetry or Telemetry())


def share(answers, kind):
    return np.mean([answer.interference == kind for answer in answers])


def test_it_is_small():
    assert sum(path.stat().st_size for path in STARTER_FOLDER.iterdir()) < 5e6


@pytest.mark.parametrize("with_link", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_it_names_each_kind(starter, kind, with_link):
    def scene(seed):
        rest = (
            clean_samples(seed=seed)
            if with_link
            else 0.1 * noise(4096, np.random.default_rng(seed))
        )
        return rest + interferer_samples(kind, jsr_db=3, offset_hz=2.6e6, seed=seed + 50)

    answers = ask(starter, [scene(seed) for seed in SEEDS])
    assert share(answers, kind) >= 0.8
    assert {(a.margin_db, a.threat) for a in answers} == {(None, "unknown")}


def test_it_measures_the_interferer(starter):
    link = clean_samples()
    tone, wide, pulses = ask(
        starter,
        [
            link + interferer_samples("cw", jsr_db=-4, offset_hz=-1.234e6),
            link + interferer_samples("wgn", jsr_db=6, offset_hz=4e6, bandwidth_hz=3e6),
            link + interferer_samples("cw", jsr_db=6) * (np.arange(4096) % 400 < 100),
        ],
    )
    assert tone.interferer.offset_hz == pytest.approx(-1.234e6, abs=5e3)
    assert tone.interferer.jsr_db == pytest.approx(-4, abs=1)
    assert wide.interferer.offset_hz == pytest.approx(4e6, abs=1.5e5)
    assert wide.interferer.bandwidth_hz == pytest.approx(3e6, rel=0.15)
    assert wide.interferer.jsr_db == pytest.approx(6, abs=1.5)
    assert wide.interferer.duty_cycle > 0.95
    assert pulses.interferer.duty_cycle == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize("modulation", ["bpsk", "qpsk", "fsk", "ofdm"])
def test_a_lone_link_is_clean_through_a_flawed_recorder(starter, modulation):
    recorder, rng = Recorder(dc_db=3, image_db=-18), np.random.default_rng(0)
    link = Link(modulation=modulation, carrier_offset_hz=8e3)
    windows = [recorder.record(clean_samples(link=link, seed=seed), rng) for seed in SEEDS]
    assert {(a.interference, a.threat) for a in ask(starter, windows)} == {("none", "unknown")}
    assert {a.threat for a in ask(starter, windows, HEALTHY)} == {"stable"}


def test_telemetry_tells_a_weak_link_from_a_jammer_on_its_channel(starter):
    degraded = HEALTHY._replace(snr_db=2, ber=0.06)
    weak = [clean_samples(link=Link(snr_db=2), seed=seed) for seed in SEEDS]
    answers = ask(starter, weak, degraded._replace(agc=0.7))
    assert {(a.interference, a.threat, a.margin_db) for a in answers} == {
        ("none", "losing_lock", None)
    }
    (jammed,) = ask(starter, clean_samples(), degraded._replace(agc=1.6))
    assert (jammed.interference, jammed.threat) == ("bpsk", "losing_lock")
    assert max(jammed.probabilities, key=jammed.probabilities.get) == "bpsk"


def test_a_link_at_its_baseline_hides_no_jammer(starter):
    always_poor = Telemetry(snr_db=4, ber=0.02, baseline_snr_db=4.5)
    (answer,) = ask(starter, clean_samples(), always_poor)
    assert (answer.interference, answer.threat) == ("none", "risky")


def test_samples_alone_give_no_all_clear_beside_a_strong_interferer(starter):
    link, stated = clean_samples(), Telemetry(lock_loss_snr_db=1.5)
    weak, strong, beside = ask(
        starter,
        [
            link + interferer_samples("wgn", jsr_db=-8),
            link + interferer_samples("wgn", jsr_db=0),
            link + interferer_samples("wgn", jsr_db=8, offset_hz=4.5e6, bandwidth_hz=2e6),
        ],
        stated,
    )
    assert [a.threat for a in (weak, strong, beside)] == ["stable", "losing_lock", "unknown"]


@pytest.mark.parametrize("bandwidth_hz", [1e6, 3e6, 6e6])
@pytest.mark.parametrize("floor", [0.03, 0.3])
def test_a_band_of_noise_at_the_centre_is_no_drowned_link(starter, bandwidth_hz, floor):
    windows = [
        interferer_samples("wgn", offset_hz=0, bandwidth_hz=bandwidth_hz, seed=seed)
        + floor * noise(4096, np.random.default_rng(seed + 50))
        for seed in SEEDS
    ]
    answers = ask(starter, windows, Telemetry(lock_loss_snr_db=3))
    assert {(a.margin_db, a.threat) for a in answers} == {(None, "unknown")}


@pytest.mark.parametrize("count", [4096, 65_536])
@pytest.mark.parametrize("passband", [0.6, 0.8])
def test_an_idle_receivers_filtered_noise_is_no_interferer(starter, passband, count):
    idle = filtered(noise(count, np.random.default_rng(0)), abs(frequencies(count)) < passband / 2)
    capture = IqCapture(idle + 0.01 * noise(count, np.random.default_rng(1)), 2.4e6)
    answer = assess(starter, capture, HEALTHY)
    assert (answer.interference, answer.interferer, answer.threat) == ("none", None, "unknown")
    assert assess(starter, capture, HEALTHY._replace(snr_db=3)).interference == "wgn"


@pytest.mark.parametrize(
    ("kind", "with_snr"), [("sweep", False), ("pulse", False), ("pulse", True)]
)
def test_a_qpsk_link_that_is_losing_lock_gets_no_all_clear(starter, kind, with_snr):
    link = Link(10e6, "qpsk", 2.5e6, snr_db=22, lock_loss_ber=0.01)
    rows = list(simulate_rows(Plan(16, 0, link, kinds=[kind], levels_db=[0])))
    telemetry = [
        Telemetry(snr_db=row.telemetry.snr_db if with_snr else None, lock_loss_snr_db=7.5)
        for row in rows
    ]
    answers = assess_many(starter, [IqCapture(row.samples, 10e6) for row in rows], telemetry)
    assert not {"stable", "minor"} & {answer.threat for answer in answers}


def test_a_clean_capture_lends_no_margin_to_a_link_with_bit_errors(starter):
    (answer,) = ask(starter, clean_samples(), Telemetry(ber=0.03, lock_loss_snr_db=3))
    assert (answer.margin_db, answer.threat) == (None, "risky")


def test_a_burst_in_silence_hides_no_link(starter):
    burst = interferer_samples("sweep") * (np.arange(4096) > 2500)
    (answer,) = ask(starter, burst, Telemetry(lock_loss_snr_db=3))
    assert (answer.interferer.jsr_db, answer.margin_db, answer.threat) == (None, None, "unknown")


def test_its_margin_allows_for_the_baseline_noise(starter):
    window = clean_samples() + interferer_samples("cw", jsr_db=-8)
    telemetry = Telemetry(snr_db=7, baseline_snr_db=10, lock_loss_snr_db=3)
    (answer,) = ask(starter, window, telemetry)
    low_db, high_db = answer.margin_interval_db
    assert answer.margin_db == pytest.approx(
        10 * np.log10((0.5012 - 0.1) / (0.1995 - 0.1)), abs=0.01
    )
    assert high_db - low_db >= 4
    assert ask(starter, window, telemetry._replace(lock_loss_snr_db=None))[0].margin_db is None
    assert ask(starter, window, telemetry._replace(snr_db=10))[0].margin_is_lower_bound
    assert assess(starter, None, telemetry).margin_db == answer.margin_db


@pytest.mark.parametrize(
    ("name", "datatype", "kind", "first"),
    [("swept-jammer.bin", "ci8", "sweep", 0), ("tone.bin", "ci16_le", "cw", 5)],
)
def test_real_jammers_alone_and_over_a_link(starter, reference_data, name, datatype, kind, first):
    options = CaptureOptions(datatype=datatype, sample_rate_hz=10e6)
    samples = open_recording(reference_data / "iq" / name, options).whole().samples
    windows = samples[first * 4096 : len(samples) // 4096 * 4096]
    mixed = clean_samples(len(windows)) + amplitude(3) * unit_power(windows)
    assert share(ask(starter, windows, rate_hz=10e6), kind) >= 0.95
    assert share(ask(starter, mixed, rate_hz=10e6), kind) >= 0.95


def test_it_is_rebuilt_from_the_simulator(tmp_path, monkeypatch):
    from ml.family import no_progress
    from ml.link.fusion import pretrain

    monkeypatch.setattr(pretrain, "BATCH", 32)
    scores = pretrain.build_starter(tmp_path, scenes=500, steps=2, seed=0, progress=no_progress)
    (answer,) = ask(LINK.load(files_in(tmp_path)), clean_samples())
    assert files_in(tmp_path).keys() == files_in(STARTER_FOLDER).keys()
    assert scores["scenes"] == 500
    assert sum(answer.probabilities.values()) == pytest.approx(1, abs=1e-3)
