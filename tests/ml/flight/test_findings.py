from dataclasses import replace

import numpy as np
import pytest

from ml.flight.diagnosis import diagnose
from ml.flight.findings import gnss_findings
from ml.flight.fleet import FleetFlight, FlightOverview, Spot, compare
from ml.flight.link_budget import free_space_loss_db
from ml.flight.log import FlightLog
from ml.flight.radios import built_in_radios
from ml.flight.regression import NoiseRegression
from ml.flight.track import Series, Track
from ml.flight.types import Sample
from ml.simulate.flight import simulate_flight
from tests.support.flights import kinds

SIK = built_in_radios()["sik"]
TIMES_S = np.arange(900.0)


def simulated(seed, **options):
    flight = simulate_flight("quiet", seed=seed, duration_s=2400, **options)
    return FlightLog("tlog", "sik", flight.samples, flight.aircraft)


def flown(signal_dbm=-60, noise_dbm=-110, **aircraft):
    """What the aircraft received, with some scatter."""
    scatter = np.random.default_rng(0).normal(0, 1.5, (2, len(TIMES_S)))
    samples = [
        Sample(t, -60, -110, remote_rssi_dbm=signal, remote_noise_dbm=noise)
        for t, signal, noise in zip(
            TIMES_S, signal_dbm + scatter[0], noise_dbm + scatter[1], strict=True
        )
    ]
    series = {name: Series.of(TIMES_S, values + 0 * TIMES_S) for name, values in aircraft.items()}
    return diagnose(FlightLog("tlog", "sik", samples, series), SIK)


def circling(radius_m=300):
    """From the origin out to a circle round it, flown once a minute."""
    where = radius_m * ((TIMES_S - 10) / 30).clip(0, 1) * np.exp(2j * np.pi * TIMES_S / 60)
    return {"latitude_deg": 1e-6 + where.real / 111_195, "longitude_deg": where.imag / 111_195}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("disturbance", "kind"),
    [
        ("throttle", "noise_with_throttle"),
        ("height", "noise_with_height"),
        ("place", "noise_at_place"),
    ],
)
def test_a_known_disturbance_is_found_with_its_size(seed, disturbance, kind):
    (finding,) = diagnose(simulated(seed, disturbance=disturbance), SIK).findings
    assert (finding.kind, finding.size_db) == (kind, pytest.approx(12, abs=3))


@pytest.mark.parametrize("seed", range(5))
def test_an_untouched_flight_has_no_finding(seed):
    assert not diagnose(simulated(seed), SIK).findings


def test_a_place_is_where_it_was_put():
    log = simulated(0, disturbance="place")
    (finding,) = diagnose(log, SIK).findings
    rise = np.subtract(*([s.remote_noise_dbm for s in x.samples] for x in (log, simulated(0))))
    track = Track.at(log.aircraft, np.array([float(np.argmax(rise))]))
    where = track["latitude_deg"][0], track["longitude_deg"][0]
    assert (finding.latitude_deg, finding.longitude_deg) == pytest.approx(where, abs=4e-4)


def test_a_burst_on_one_pass_is_no_place():
    burst_db = 20 * (np.abs(TIMES_S - 400) < 8)
    assert not flown(noise_dbm=-110 + burst_db, **circling()).findings


@pytest.mark.parametrize("span_s", [(350, 500), (450, 900)])
def test_a_transmitter_that_was_on_for_a_while_is_not_put_down_to_height(span_s):
    height_m = np.interp(TIMES_S, (200, 400, 800, 900), (0, 100, 100, 60))
    is_on = (span_s[0] < TIMES_S) & (span_s[1] > TIMES_S)
    assert not flown(noise_dbm=-110 + 20 * is_on, height_m=height_m).findings


def test_throttle_and_height_that_rise_together_are_not_told_apart():
    aloft = (TIMES_S > 300) & (TIMES_S < 700)
    result = flown(noise_dbm=-110 + 12 * aloft, throttle_pct=50 * aloft, height_m=60 * aloft)
    (finding,) = result.findings
    assert (finding.kind, round(finding.size_db)) == ("noise_in_flight", 12)
    (finding,) = flown(noise_dbm=-110 + 12 * aloft, throttle_pct=50 * aloft).findings
    assert "no change of height" in finding.detail


def test_standard_errors_hold_where_neighbouring_readings_are_alike():
    rng, term = np.random.default_rng(0), np.sin(TIMES_S / 30)
    noises = (np.convolve(rng.normal(size=909), np.ones(10), "valid") for _ in range(100))
    sigmas = [NoiseRegression(TIMES_S, y, drift=0).effects({"x": term})["x"].sigmas for y in noises]
    assert np.std(sigmas) == pytest.approx(1.1, abs=0.25)


@pytest.mark.parametrize(("local_end", "kind"), [("ground", "aircraft"), ("aircraft", "ground")])
def test_an_end_that_is_noisy_from_the_start(local_end, kind):
    log = replace(flown(noise_dbm=-92).log, local_end=local_end)
    (finding,) = diagnose(log, SIK).findings
    assert (finding.kind, finding.size_db) == (f"noisy_{kind}", pytest.approx(18, abs=1))


def test_a_weak_signal_is_measured_against_friis_and_limits_the_range():
    assert free_space_loss_db(np.array([1000]), 1e9) == pytest.approx(92.45, abs=0.01)
    result = flown(signal_dbm=20 - 81.2 - 41, **circling())
    assert kinds(result) == ["weak_signal", "short_range"]
    assert result.findings[0].size_db == pytest.approx(41, abs=0.5)
    assert result.budget.range_m(SIK) == pytest.approx(300 * 10 ** ((7.8 - 3) / 20), rel=0.1)
    quieter = SIK.model_copy(update={"tx_power_dbm": 0})
    assert "weak_signal" not in kinds(diagnose(result.log, quieter))


@pytest.mark.parametrize("kind", ["bank", "heading", "bearing"])
def test_a_null_is_found(kind):
    roll_deg, heading_deg = 45 * np.sin(TIMES_S / 3.7), 360 * TIMES_S / 23
    bearing_deg = 360 * TIMES_S / 60
    share = {
        "bank": (roll_deg / 45) ** 2,
        "heading": np.cos(np.radians(bearing_deg - heading_deg)) > 0.85,
        "bearing": np.cos(np.radians(bearing_deg - 90)) > 0.85,
    }[kind]
    result = flown(-70 - 14 * share, roll_deg=roll_deg, heading_deg=heading_deg, **circling())
    (finding,) = result.findings
    assert (finding.kind, finding.size_db) == (f"null_with_{kind}", pytest.approx(14, abs=3))


def test_an_event_says_which_end_lost_how_much_and_where():
    during = (TIMES_S > 500) & (TIMES_S < 520)
    (event,) = flown(-60 - 15 * during, -110 + 25 * during, height_m=40.0 * (TIMES_S > 9)).events
    assert (event.end, event.direction, event.height_m) == ("aircraft", "uplink", 40)
    assert (event.signal_drop_db, event.noise_rise_db) == pytest.approx((15, 25), abs=2.5)


def test_least_quality_is_the_log_s_own():
    qualities = [100] * 20 + [60, 12, 60, 60] + [100] * 20
    samples = [Sample(t, remote_quality_pct=q) for t, q in enumerate(qualities)]
    (event,) = diagnose(FlightLog("table", "elrs", samples), built_in_radios()["elrs"]).events
    assert event.min_quality_pct == 12


def test_gnss_jamming_is_put_down_to_the_motors_and_a_blip_to_nothing():
    throttle = Series(TIMES_S, 30 + 30 * np.sin(TIMES_S / 20))
    jamming = Series(TIMES_S, 10 + throttle.values)
    (finding,) = gnss_findings({"jamming_indicator": jamming, "throttle_pct": throttle})
    assert "% throttle" in finding.detail
    assert not gnss_findings({"jamming_indicator": Series(TIMES_S, 10.0 + 90 * (TIMES_S == 9))})
    assert gnss_findings({"noise_per_ms": Series(TIMES_S, 90.0 + 90 * (TIMES_S > 800))})
    late = (90.0 + 90 * (TIMES_S > 800)) * (TIMES_S > 100)  # PX4 logs 0 until the first reading
    assert gnss_findings({"noise_per_ms": Series(TIMES_S, late)})


def fleet(*flights):
    return [
        FleetFlight(
            str(n), "sik", site, airframe, 0, FlightOverview(aircraft_in_flight_dbm=noise_dbm)
        )
        for n, (airframe, site, noise_dbm) in enumerate(flights)
    ]


def test_an_airframe_is_not_blamed_for_its_site():
    flights = [("a", "field", -110), ("a", "town", -98), *[("b", "town", -98)] * 3] * 2
    airframes, sites = compare(fleet(*flights))["conclusions"]
    assert airframes.startswith("No airframe")
    assert sites.startswith("The site town is 12 ±")
    conclusions = compare(fleet(("a", "field", -110), ("b", "town", -98)))["conclusions"]
    assert all("cannot be compared" in conclusion for conclusion in conclusions)


def test_only_a_place_that_flights_share_recurs():
    spots = [[Spot(47, 8, 10), Spot(47.1, 8, 9), Spot(47.1, 8, 9)], [Spot(47.0004, 8, 14)], []]
    flights = [
        FleetFlight(str(n), "sik", None, None, 0, FlightOverview(spots=s))
        for n, s in enumerate(spots)
    ]
    (place,) = compare(flights)["places"]
    assert (place["flight_ids"], place["noise_rise_db"]) == (["0", "1"], 12)
