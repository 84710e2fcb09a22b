import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from ml.errors import InputError
from ml.flight.monitor import Memory, Monitor
from ml.flight.radios import Radio, built_in_radios, identify_radio
from ml.flight.review import replay, review
from ml.flight.trend import Slope
from ml.flight.types import Finding, RawStatus, Sample
from ml.simulate.flight import simulate_flight

RADIOS = built_in_radios()


def sik(signal_dbm, noise_dbm, count):
    signal, noise = np.broadcast_to(signal_dbm, count), np.broadcast_to(noise_dbm, count)
    return [Sample(float(t), signal[t], noise[t]) for t in range(count)]


def run(samples, radio="sik"):
    return replay(samples, Monitor(RADIOS[radio]))


@pytest.mark.parametrize(
    ("radio", "status", "readings"),
    [
        ("sik", (190, 95, 19, 38), {"rssi_dbm": -27, "remote_rssi_dbm": -77, "noise_dbm": -117}),
        ("sik", (255, 95, 19, 38), {"rssi_dbm": None}),
        ("sik", (119, 0, 40, 0), {"lost": True}),
        ("mlrs", (254, 0, 15, 255), {"rssi_dbm": -50, "remote_rssi_dbm": -120, "snr_db": -5}),
        ("mlrs", (255, 255, 0, 255), {"lost": True}),
        ("elrs", (255, 87, 251, 0), {"quality_pct": 100, "rssi_dbm": -87, "snr_db": -5}),
        ("elrs", (0, 87, 0, 0), {"lost": True}),
        ("wfb", (196, 196, 161, 2), {"rssi_dbm": -60, "noise_dbm": -95, "lost": False}),
        ("wfb", (128, 128, 128, 1), {"rssi_dbm": None, "lost": True}),
    ],
)
def test_each_radio_scales_radio_status_its_own_way(radio, status, readings):
    sample = RADIOS[radio].sample(0, RawStatus(*status))._asdict()
    assert {name: sample[name] for name in readings} == pytest.approx(readings)


@pytest.mark.parametrize(
    ("radio", "system_id", "status"),
    [
        ("sik", 51, (150, 150, 40, 45)),
        ("mlrs", 51, (150, 150, 4, 255)),
        ("elrs", 255, (255, 60, 12, 0)),
        ("wfb", 3, (196, 196, 161, 0)),
    ],
)
def test_radios_are_told_apart_with_or_without_their_id(radio, system_id, status):
    assert identify_radio([RawStatus(*status)], system_id) == radio
    assert identify_radio([RawStatus(*status)]) == radio


def test_an_unknown_radio_is_not_guessed():
    with pytest.raises(InputError, match="Give `radio`"):
        identify_radio([RawStatus(200, 0, 0, 0)], system_id=1)


def test_a_profile_with_cuts_out_of_order_is_refused():
    with pytest.raises(ValidationError, match="from minor to losing_lock"):
        Radio(cuts_db=(2, 5, 10))


def test_the_margin_is_given_for_both_ends_and_the_weaker_leads():
    verdict = Monitor(RADIOS["sik"]).update(RADIOS["sik"].sample(0, RawStatus(116, 59, 40, 40)))
    assert verdict[1:6] == ("minor", "fade", *map(pytest.approx, (10, 40, 10)))


def test_a_steady_fade_warns_a_step_early_and_counts_down_until_lock_is_being_lost():
    verdicts = run(sik(-70 - 0.5 * np.arange(80), -110, 80))
    verdict = verdicts[63]
    assert (verdict.threat, verdict.cause, verdict.trend) == ("risky", "fade", "falling")
    assert verdict.trend_db_per_s == pytest.approx(-0.5, abs=0.02)
    assert verdict.time_to_loss_s == pytest.approx((8.5 - 3) / 0.5, abs=3)
    assert {v.threat for v in verdicts if v.time_to_loss_s is not None} == {"minor", "risky"}
    assert verdicts[-1].threat == "losing_lock"


def test_a_dip_gets_no_countdown_and_a_plunge_keeps_a_fade_s_warning():
    dip = run(sik(np.r_[[-70] * 60, np.linspace(-70, -103, 8), [-103] * 5], -110, 73))
    assert (dip[-1].threat, {verdict.time_to_loss_s for verdict in dip}) == ("minor", {None})
    plunge = run(sik(np.r_[np.linspace(-70, -101, 150), [-104] * 30], -110, 180))
    assert {verdict.threat for verdict in plunge[149:]} == {"risky"}


def test_a_change_of_power_neither_fakes_a_fade_nor_hides_one():
    def trends(path_db, powers_dbm):
        samples = [
            Sample(t, remote_rssi_dbm=power - loss, tx_power_dbm=power)
            for t, (loss, power) in enumerate(zip(path_db, powers_dbm, strict=True))
        ]
        return {verdict.trend for verdict in run(samples, "elrs")[10:]}

    assert trends([100] * 60, np.repeat([30, 24, 20, 14], 15)) == {"steady"}
    assert trends(90 + np.arange(60) / 3, 10 + np.arange(60) // 9 * 3) == {"falling"}


def test_a_stray_first_sample_sets_no_baseline():
    noise = np.r_[-112, np.random.default_rng(0).normal(-102, 1.5, 29)]
    assert {verdict.cause for verdict in run(sik(-90, noise, 30))[3:]} == {"fade"}


def test_a_slow_fade_is_warned_of_before_its_cut_and_a_steady_margin_is_not():
    fading = run(sik(-80 - 0.1 * np.arange(140), -110, 140))[-1]
    assert (fading.threat, fading.fade_margin_db > 16) == ("minor", True)
    assert {verdict.threat for verdict in run(sik(-94, -110, 140))} == {"stable"}


def test_the_slope_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    steps, values = rng.uniform(0.2, 2, 40), rng.normal(size=40)
    slope = Slope()
    for step, value in zip(steps, values, strict=True):
        slope.add(step, value)
    t = steps.cumsum()
    assert slope.fit()[0] == pytest.approx(np.polyfit(t, values, 1, w=np.exp(t / 20))[0])


def test_a_jammer_that_takes_two_hours_is_not_learned_as_quiet():
    verdict = run(sik(-75, np.linspace(-110, -85, 7200), 7200))[-1]
    assert (verdict.threat, verdict.cause) == ("minor", "interference")
    assert verdict.noise_rise_db == pytest.approx(25, abs=0.5)


def test_a_link_that_starts_jammed_is_called_so():
    assert run(sik(-60, -64, 10))[-1][1:3] == ("risky", "interference")


def test_a_fade_over_a_high_but_flat_noise_floor_is_a_fade():
    assert run(sik(-40 - 0.5 * np.arange(60), -75, 60))[-1].cause == "fade"


def test_single_dips_raise_nothing():
    signal = np.where(np.arange(100) % 7 == 6, -109, -70)
    assert {verdict.threat for verdict in run(sik(signal, -110, 100))} == {"stable"}


def test_a_margin_that_hovers_at_a_cut_gives_one_event():
    samples = sik(-95 + 1.5 * np.sin(np.arange(300) / 5), -110, 300)
    assert [event.threat for event in review(samples, RADIOS["sik"]).events] == ["minor"]


def test_silence_and_empty_samples_become_stale():
    samples = [*sik(-60, -110, 10), *(Sample(t) for t in range(10, 30)), Sample(30, -60, -110)]
    (event,) = review(samples, RADIOS["sik"]).events
    assert (event.start_s, event.end_s, event.threat) == (14, 30, "stale")


def test_readings_that_show_nothing_are_not_stable():
    assert run([Sample(0, agc=1.3), Sample(1, rssi_dbm=-60)], "generic")[-1].threat == "unknown"


@pytest.mark.parametrize(
    ("qualities", "cause"), [([70, 40, 10, 0], "unknown"), ([40] * 12, "interference")]
)
def test_poor_quality_on_a_strong_signal_is_interference_unless_switched_off(qualities, cause):
    samples = [Sample(i / 2, -50, quality_pct=q) for i, q in enumerate([100] * 20 + qualities)]
    assert {event.cause for event in review(samples, RADIOS["elrs"]).events} == {cause}


def test_a_saturated_or_restarted_error_counter_is_no_burst():
    counts = [65530, 65533, 65535, 65535, 0, 0, 1, 1]
    samples = [Sample(t, -60, -110, rx_errors=count) for t, count in enumerate(counts)]
    assert {verdict.threat for verdict in run(samples)} == {"stable"}
    bursts = [Sample(t, -60, -110, rx_errors=20 * t) for t in range(8)]
    assert run(bursts)[-1][1:3] == ("minor", "interference")


@pytest.mark.parametrize("radio", ["sik", "elrs", "generic"])
@pytest.mark.parametrize("scenario", ["fade", "ramp", "sudden"])
def test_simulated_trouble_gets_its_cause(radio, scenario):
    flights = [simulate_flight(scenario, radio, seed=seed, onset_s=40) for seed in range(4)]
    causes = [review(flight.samples, RADIOS[radio]).events[-1].cause for flight in flights]
    assert causes.count(flights[0].cause) >= 3


def test_a_monitor_restored_from_json_goes_on_as_if_never_stopped():
    samples = simulate_flight("ramp", seed=3, onset_s=20).samples
    adapter, memory, verdicts = TypeAdapter(Memory), Memory(), []
    for sample in samples:
        monitor = Monitor(RADIOS["sik"], memory=adapter.validate_json(adapter.dump_json(memory)))
        verdicts.append(monitor.update(sample))
        memory = monitor.memory
    assert verdicts == run(samples)


def test_a_trained_model_adds_to_the_monitors_own_threat():
    for found, threat in (("stable", "minor"), ("risky", "risky")):
        verdict = Monitor(RADIOS["generic"]).update(Sample(0, snr_db=6), Finding(0, found, "cw", 6))
        assert (verdict.threat, verdict.interference, verdict.margin_db) == (threat, "cw", 6)
    dropping = Sample(0, snr_db=6, quality_pct=20)
    verdict = Monitor(RADIOS["generic"]).update(dropping, Finding(0, "stable", "cw", 6))
    assert verdict.threat == "losing_lock"


def test_a_capture_raises_the_threat_while_it_is_fresh():
    monitor = Monitor(RADIOS["sik"])
    monitor.update(Sample(0, -60, -110))
    assert monitor.add_capture(Finding(0.5, "risky", "cw", 1))[1:3] == ("risky", "interference")
    threats = [monitor.update(Sample(t, -60, -110)).threat for t in range(1, 13)]
    assert (threats[3], threats[-1]) == ("risky", "stable")
