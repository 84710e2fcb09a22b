"""The `packet` model, and `starter` on simulated packet radios."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.capture import IqCapture
from ml.errors import InputError
from ml.family import files_in
from ml.link import STARTER_FOLDER
from ml.link.assess import assess, assess_many
from ml.link.evaluation import evaluate
from ml.link.family import LINK
from ml.link.packet.learn import learn_profile
from ml.link.policy import ALARMS, SEVERITY, WARNINGS
from ml.link.types import Telemetry
from ml.scan import scan
from ml.simulate.link import Plan, clean_samples, interferer_samples, simulate_rows
from ml.simulate.packet_modems import Chirp
from ml.simulate.packet_radios import RADIOS
from ml.spectrum import as_recording
from tests.support.packets import own_dataset, packet_campaign, packet_dataset, trained
from tests.support.signals import noise, shifted, waveform

WAVEFORMS = {"sik": "fsk", "expresslrs": "chirp", "wifi": "ofdm"}


@pytest.fixture(scope="module")
def starter():
    return LINK.load(files_in(STARTER_FOLDER))


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    """For each radio: the version and the model that four clean captures give, and a fresh test."""
    found = {}
    for radio in WAVEFORMS:
        folder = tmp_path_factory.mktemp(radio)
        version, model = trained(packet_dataset(folder / "quiet", radio), folder / "model")
        found[radio] = version, model, packet_campaign(folder / "test", radio, runs=5, seed=1)
    return found


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    dataset = packet_dataset(folder / "train", "wifi", runs=20, clean_runs=3, seed=2)
    return trained(dataset, folder / "model")


def rows_of(campaign, *, clean):
    rows = np.flatnonzero((campaign.labels.interference == "none") == clean)
    return [(campaign.capture(row), campaign.telemetry(row)) for row in rows]


@pytest.mark.parametrize("name", WAVEFORMS)
def test_clean_captures_teach_the_waveform_channels_and_timing(quiet, name):
    (version, _, _), radio = quiet[name], RADIOS[name]
    link = version.preprocessing["link"]
    assert (version.architecture, version.beats_constant) == ("packet", True)
    assert link["waveform"] == WAVEFORMS[name]
    assert link["bandwidth_hz"] == pytest.approx(radio.modem.bandwidth_hz, rel=0.1)
    assert link["channels_hz"] == pytest.approx(radio.centres_hz, abs=link["bandwidth_hz"] / 30)
    assert link["packet_s"] == pytest.approx(radio.packet_s, rel=0.1)


@pytest.mark.parametrize("name", WAVEFORMS)
def test_physics_alone_names_the_interferer_and_gives_a_margin(quiet, name):
    _, model, test = quiet[name]
    report = evaluate(model, test)
    assert report["accuracy"] > 0.85 and report["critical_missed"] == 0
    assert report["margin_answered_share"] >= 0.4 and report["rmse_db"] < 3
    for capture, telemetry in rows_of(test, clean=True):
        answer = assess(model, capture, telemetry)
        assert (answer.interference, answer.threat, answer.margin_db) == ("none", "stable", None)


def test_a_campaign_narrows_the_margin(quiet, taught):
    _, untaught, test = quiet["wifi"]
    before, after = evaluate(untaught, test), evaluate(taught[1], test)
    assert after["rmse_db"] < min(before["rmse_db"], 1)
    assert after["interval_width_db"] < before["interval_width_db"]
    assert after["interval_coverage"] >= 0.8


def test_a_hopper_names_each_interferer_and_the_channels_hit(quiet):
    _, model, test = quiet["sik"]
    (clean, _), rng = rows_of(test, clean=True)[0], np.random.default_rng(0)
    count, rate_hz, level = len(clean.samples), clean.sample_rate_hz, clean.samples.std()
    centres_hz = RADIOS["sik"].centres_hz
    jammed = clean.samples + level * shifted(np.ones(count), centres_hz[8] / rate_hz)
    jammed += 2 * level * shifted(waveform(rng, "wgn", 0.1, count), centres_hz[1] / rate_hz)
    answer = assess(model, IqCapture(jammed.astype("c8"), rate_hz), Telemetry())
    assert [answer.interference, *(other.kind for other in answer.other_interferers)] == [
        "wgn",
        "cw",
    ]
    hit = [i for i, channel in enumerate(answer.channels) if channel.packet_loss_pct > 50]
    assert {0, 1, 2, 8} <= set(hit) and not {4, 5, 6} & set(hit)
    assert answer.packet_loss_pct >= 40 and answer.threat in ALARMS


def test_a_tone_harms_ofdm_on_its_outer_subcarriers_too_and_most_where_it_repeats(quiet):
    model, radio = quiet["wifi"][1], RADIOS["wifi"]
    clean = on_air(radio, 0).samples

    def margin_db(subcarrier):
        place = (radio.carrier_offset_hz + subcarrier * 312.5e3) / radio.sample_rate_hz
        jammed = clean + shifted(np.full(len(clean), 0.15), place)
        return assess(
            model, IqCapture(jammed.astype("c8"), radio.sample_rate_hz), Telemetry()
        ).margin_db

    assert margin_db(28) == pytest.approx(margin_db(4), abs=1)
    assert margin_db(6) > margin_db(4) + 2  # it changes sign between the training symbols


def test_starter_takes_both_sides_of_a_deep_fade_for_the_link(starter):
    capture = on_air(replace(RADIOS["wifi"], snr_db=60), 0)
    offsets = np.fft.fftfreq(len(capture.samples))
    gains = np.select([offsets < -0.22, offsets < -0.17], [0.4, 0], 1)
    faded = np.fft.ifft(np.fft.fft(capture.samples) * gains)
    faded += 0.07 * noise(np.random.default_rng(0), len(faded))
    capture = IqCapture(faded.astype("c8"), capture.sample_rate_hz)
    assert assess(starter, capture, Telemetry(quality_pct=100)).threat == "stable"


def test_a_weaker_link_is_told_from_noise_by_its_rssi(quiet):
    _, model, test = quiet["wifi"]
    clean, _ = rows_of(test, clean=True)[0]
    added = 0.4 * clean.samples.std() * noise(np.random.default_rng(0), len(clean.samples))
    noisy = IqCapture((clean.samples + added).astype("c8"), clean.sample_rate_hz)
    steady, faded = (
        assess(model, noisy, Telemetry(rssi_dbm=rssi_dbm, baseline_rssi_dbm=-70))
        for rssi_dbm in (-70, -82)
    )
    assert (steady.interference, faded.interference) == ("wgn", "none")
    assert steady.margin_db is not None and faded.margin_db is None


def test_the_radios_noise_floor_tells_a_fade_and_moves_the_margin(quiet):
    _, model, test = quiet["wifi"]
    clean, _ = rows_of(test, clean=True)[0]
    added = 0.4 * clean.samples.std() * noise(np.random.default_rng(0), len(clean.samples))
    noisy = IqCapture((clean.samples + added).astype("c8"), clean.sample_rate_hz)
    faded, louder, loudest = (
        assess(model, noisy, Telemetry(noise_dbm=noise_dbm, baseline_noise_dbm=-95))
        for noise_dbm in (-95, -85, -80)
    )
    assert (faded.interference, louder.interference) == ("none", "wgn")
    assert loudest.margin_db < louder.margin_db - 0.5
    assert (
        assess(
            model, None, Telemetry(quality_pct=100, noise_dbm=-80, baseline_noise_dbm=-95)
        ).interference
        == "unknown"
    )


def on_air(radio, seed, jsr_db=-np.inf):
    rng, count = np.random.default_rng(seed), radio.capture_samples
    jammer = 10 ** (jsr_db / 20) * waveform(rng, "wgn", 0.8, count)
    return IqCapture((radio.samples(count, rng) + jammer).astype("c8"), radio.sample_rate_hz)


@pytest.mark.parametrize(("name", "jsr_db"), [("sik", -3), ("expresslrs", 6), ("wifi", -9)])
def test_a_far_stronger_near_end_does_not_raise_the_margin(quiet, tmp_path, name, jsr_db):
    even = replace(RADIOS[name], reply_every=2, reply_db=0)
    uneven, taught_even = replace(even, reply_db=30), quiet[name][1]
    captures = [on_air(uneven, seed).samples for seed in (0, 1)]
    lock_db = taught_even.calibration.lock_loss_snr_db
    dataset = own_dataset(
        tmp_path / "data", captures, even.sample_rate_hz, lock_loss_snr_db=lock_db
    )
    true_db = assess(taught_even, on_air(even, 2, jsr_db), Telemetry()).margin_db
    for model in taught_even, trained(dataset, tmp_path / "model")[1]:
        clean, jammed, drowned = (
            assess(model, on_air(uneven, 2, db), Telemetry())
            for db in (-np.inf, jsr_db, jsr_db + 22)
        )
        assert (clean.interference, jammed.interference) == ("none", "wgn")
        assert jammed.margin_db == pytest.approx(true_db, abs=0.5)
        assert drowned.threat not in ("stable", "minor") and (drowned.margin_db or 0) < 0.5


def rare_far_end(name, every):
    radio = RADIOS[name]
    return replace(radio, reply_every=every, reply_db=-25, snr_db=radio.snr_db + 25)


@pytest.mark.parametrize(("name", "jsr_db"), [("sik", -3), ("expresslrs", 6), ("wifi", -9)])
def test_a_far_end_that_seldom_sends_sets_the_margin(quiet, tmp_path, name, jsr_db):
    radio, taught_even = rare_far_end(name, 12), quiet[name][1]
    captures = [on_air(radio, seed).samples for seed in range(6)]
    lock_db = taught_even.calibration.lock_loss_snr_db
    dataset = own_dataset(
        tmp_path / "data", captures, radio.sample_rate_hz, lock_loss_snr_db=lock_db
    )
    model = trained(dataset, tmp_path / "model")[1]
    true_db = assess(taught_even, on_air(RADIOS[name], 2, jsr_db), Telemetry()).margin_db
    margins_db = []
    for seed in range(20, 26):
        assert assess(model, on_air(radio, seed), Telemetry(quality_pct=100)).threat == "stable"
        jammed, *broken = (
            assess(model, on_air(radio, seed, jsr_db - 25 + db), Telemetry()) for db in (0, 10, 20)
        )
        margins_db += [] if jammed.margin_db is None else [jammed.margin_db]
        assert not {answer.threat for answer in broken} & {"stable", "minor"}
    assert len(margins_db) >= 3 and np.median(margins_db) == pytest.approx(true_db, abs=1)


@pytest.mark.parametrize(("name", "jsr_db"), [("sik", -8), ("expresslrs", 1)])
def test_the_turn_of_a_drowned_far_end_is_missed(quiet, name, jsr_db):
    for seed in range(20, 24):
        answer = assess(quiet[name][1], on_air(rare_far_end(name, 12), seed, jsr_db), Telemetry())
        assert answer.threat not in ("stable", "minor") and (answer.margin_db or 0) < 0.5


@pytest.mark.parametrize(
    ("name", "jsr_db"), [("sik", 25), ("expresslrs", 15), ("wifi", 0), ("wifi", 15)]
)
def test_a_jammer_that_copies_the_link_seldom_passes_for_it(quiet, name, jsr_db):
    radio, threats = RADIOS[name], []
    copy = replace(radio, snr_db=99, period_s=1.07 * radio.period_s)
    for seed in range(20, 28):
        mixed = on_air(radio, seed).samples + 10 ** (jsr_db / 20) * on_air(copy, 50 + seed).samples
        capture = IqCapture(mixed, radio.sample_rate_hz)
        threats.append(assess(quiet[name][1], capture, Telemetry(quality_pct=100)).threat)
    assert threats.count("stable") <= 3  # where the two happen to take turns


@pytest.mark.parametrize("name", WAVEFORMS)
def test_a_nearer_or_busier_link_and_longer_packets_stay_stable(quiet, name):
    radio = RADIOS[name]
    for changed in (
        replace(radio, snr_db=radio.snr_db + 20),
        replace(radio, period_s=1.1 * radio.packet_s, jitter=0.5),
        replace(radio, payload_bytes=2 * radio.payload_bytes, period_s=2 * radio.period_s),
    ):
        for seed in 20, 22:
            answer = assess(quiet[name][1], on_air(changed, seed), Telemetry(quality_pct=100))
            assert answer.threat == "stable"


@pytest.mark.parametrize("blocking_db", [28, 40, 45])
def test_an_untaught_front_end_neither_clears_nor_condemns_a_strong_tone(quiet, blocking_db):
    radio = replace(RADIOS["sik"], blocking_db=blocking_db)
    for row in simulate_rows(Plan(2, 0, radio, ("cw",), (3,), seed=blocking_db)):
        capture = IqCapture(row.samples, radio.sample_rate_hz)
        told, alone = (assess(quiet["sik"][1], capture, t) for t in (row.telemetry, Telemetry()))
        assert told.threat == alone.threat == "risky" and alone.margin_db is None
        assert told.margin_db is None or told.margin_db == pytest.approx(3, abs=3)
        for answer in told, alone:
            loss_pct = np.mean([channel.packet_loss_pct for channel in answer.channels])
            assert loss_pct == pytest.approx(100 - row.telemetry.quality_pct, abs=20)


def test_the_shortest_chirps_teach_their_own_sweep():
    radio = replace(
        RADIOS["expresslrs"], modem=Chirp(812.5e3, 5), sample_rate_hz=4e6, spacing_hz=1.1e6,
        period_s=2e-3, snr_db=28, capture_samples=2**17,
    )  # fmt: skip
    link = learn_profile([on_air(radio, seed) for seed in (0, 1)])
    assert link.bandwidth_hz == pytest.approx(812.5e3, rel=0.05)


def test_slow_chirps_near_the_noise_teach_whole_packets():
    radio = replace(
        RADIOS["expresslrs"], modem=Chirp(500e3, 9), period_s=30e-3, snr_db=4, reply_every=None,
        packets_per_hop=1, capture_samples=2**19,
    )  # fmt: skip
    link = learn_profile([on_air(radio, seed) for seed in (0, 1)])
    assert (link.waveform, len(link.channels_hz)) == ("chirp", 3)
    assert link.symbol_s == pytest.approx(2**9 / 500e3, rel=0.02)
    assert link.packet_s == pytest.approx(radio.packet_s, rel=0.05)


@pytest.mark.parametrize("name", ["expresslrs", "wifi"])
def test_a_scan_times_an_interferer_and_a_batch_answers_as_single_requests_do(quiet, name):
    _, model, test = quiet[name]
    radio, rng = RADIOS[name], np.random.default_rng(3)
    count = radio.capture_samples
    samples = radio.samples(4 * count, rng)
    samples[count : 3 * count] += shifted(waveform(rng, "bpsk", 0.3, 2 * count), 0.1) * 0.5
    recording = as_recording(IqCapture(samples, radio.sample_rate_hz))
    (event,) = scan(recording, model, Telemetry()).events
    assert event.interference == "bpsk" and event.worst_margin_db is not None
    assert (event.start_sample, event.end_sample) == pytest.approx(
        (count, 3 * count), abs=count / 20
    )
    rows = rows_of(test, clean=False)[:4]
    assert assess_many(model, *zip(*rows, strict=True)) == [assess(model, *row) for row in rows]


@pytest.mark.parametrize("name", WAVEFORMS)
@pytest.mark.parametrize("kind", ["wgn", "cw", "sweep", "bpsk"])
def test_with_no_link_in_sight_there_is_no_margin_or_all_clear(quiet, name, kind):
    _, model, test = quiet[name]
    (clean, healthy), rng = rows_of(test, clean=True)[0], np.random.default_rng(1)
    count = len(clean.samples)
    samples = noise(rng, count) + 5 * shifted(waveform(rng, kind, 0.5, count), 0.1)
    answer = assess(model, IqCapture(samples.astype("c8"), clean.sample_rate_hz), healthy)
    assert (answer.margin_db, answer.threat) == (None, "unknown")


def test_captures_of_any_length_and_a_higher_rate_are_judged_or_refused(quiet):
    _, model, test = quiet["wifi"]
    clean, healthy = rows_of(test, clean=True)[0]
    samples, rate_hz = clean.samples, clean.sample_rate_hz
    longer = assess(model, IqCapture(np.tile(samples, 3)[:-5], rate_hz), healthy)
    assert (longer.threat, longer.window_count) == ("stable", 2)
    spectrum = np.fft.fftshift(np.fft.fft(samples))
    faster = np.fft.ifft(np.fft.ifftshift(np.pad(spectrum, len(samples) // 2))).astype("c8")
    assert assess(model, IqCapture(faster, 2 * rate_hz), healthy).threat == "stable"
    with pytest.raises(InputError, match="too short"):
        assess(model, IqCapture(samples[:4096], rate_hz), healthy)


def test_the_snr_of_the_packets_that_arrived_gives_no_all_clear(quiet):
    model = quiet["sik"][1]
    readings = Telemetry(snr_db=22, baseline_snr_db=22)
    answers = [assess(model, None, readings._replace(quality_pct=q)) for q in (None, 100, 51)]
    assert [answer.threat for answer in answers] == ["unknown", "stable", "losing_lock"]
    assert answers[2].packet_loss_pct == 49


@pytest.mark.parametrize("name", WAVEFORMS)
def test_starter_is_safe_on_packet_links(quiet, starter, name):
    test = quiet[name][2]
    clean = assess_many(starter, *zip(*rows_of(test, clean=True), strict=True))
    assert {answer.threat for answer in clean} == {"stable"}
    report = evaluate(starter, test)
    assert (report["critical_missed"], report["margin_answered_share"]) == (0, 0)


WORSENING = {
    "quality_pct": [100, 95, 88, 75, 62, 56, 50, 30, 0],
    "snr_db": [25, 20, 16, 13, 10, 8, 5, 0, -10],
    "rssi_dbm": [-70, -75, -82, -90, -100],
    "noise_dbm": [-100, -95, -88, -80, -70],
}


@settings(max_examples=8, deadline=None)
@given(data=st.data())
def test_the_policy_laws_hold(quiet, taught, starter, data):
    name = data.draw(st.sampled_from(list(WAVEFORMS)))
    _, untaught, test = quiet[name]
    model = data.draw(
        st.sampled_from([untaught, taught[1], starter] if name == "wifi" else [untaught])
    )
    row = data.draw(st.integers(0, len(test) - 1))
    drawn = {field: data.draw(st.sampled_from(values[:-2])) for field, values in WORSENING.items()}
    capture, readings = test.capture(row), test.telemetry(row)._replace(**drawn)

    def severity(**changes):
        threat = assess(model, capture, readings._replace(**changes)).threat
        return SEVERITY[threat] if threat in WARNINGS else 0

    for field, values in WORSENING.items():
        assert all(a <= b for a, b in pairwise(severity(**{field: x}) for x in values)), field
    choices = [unsent for count in range(5) for unsent in combinations(WORSENING, count)]
    found = {frozenset(unsent): severity(**dict.fromkeys(unsent)) for unsent in choices}
    assert all(found[unsent] <= found[unsent - {field}] for unsent in found for field in unsent)


def test_clean_captures_need_the_snr_at_lock_loss(quiet, tmp_path):
    clean, _ = rows_of(quiet["wifi"][2], clean=True)[0]
    dataset = own_dataset(tmp_path / "data", [clean.samples], clean.sample_rate_hz)
    with pytest.raises(InputError, match="lock_loss_snr_db"):
        trained(dataset, tmp_path / "model")


def test_a_continuous_link_gets_no_packet_model(tmp_path):
    dataset = own_dataset(tmp_path / "data", [clean_samples(20_000)], 20e6, lock_loss_snr_db=1.5)
    with pytest.raises(InputError, match="no packet link"):
        trained(dataset, tmp_path / "refused", "packet")
    version, model = trained(dataset, tmp_path / "model")
    jammed = IqCapture(clean_samples() + interferer_samples("wgn", jsr_db=-8), 20e6)
    assert version.architecture == "fusion"
    assert assess(model, jammed, Telemetry(snr_db=8)).margin_db == 6.5
