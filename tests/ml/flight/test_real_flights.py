"""The reference logs, against the results that their README states."""

from functools import cache

import pytest

from tests.support.flights import diagnosed, kinds


@pytest.fixture(scope="module")
def real(reference_data):
    return cache(lambda name: diagnosed(next(reference_data.glob(f"f*/{name}"))))


@pytest.mark.parametrize(
    ("name", "kind", "size_db"),
    [
        ("climb-a.tlog", "noise_with_height", 17),
        ("climb-b.tlog", "noise_with_height", 19),
        ("noisy-airframe.bin", "noisy_aircraft", 21),
        ("gnss-jammed.ulg", "gnss_interference", None),
        ("elrs-downlink-lq.csv", "downlink_only", None),
        ("sik-never-linked.bin", "never_linked", None),
    ],
)
def test_a_log_gives_its_one_finding(real, name, kind, size_db):
    (finding,) = (found for found in real(name).findings if found.kind != "short_range")
    assert (finding.kind, finding.size_db) == (kind, pytest.approx(size_db, abs=3))


@pytest.mark.parametrize(
    ("name", "radio", "count"),
    [
        ("px4-healthy.ulg", "sik", 67),
        ("elrs-idle-antenna.csv", "elrs", 126),
        ("gnss-only.bin", "none", 121),
        ("frsky-d8-multimodule.csv", "frsky", 120),
        ("ethos-frsky.csv", "frsky", 300),
        ("sensor-deleted.csv", "elrs", 200),
        ("mavlogdump.csv", "sik", 60),
    ],
)
def test_a_healthy_log_has_no_event_and_no_finding(real, name, radio, count):
    result = real(name)
    assert (result.log.radio, len(result.log.samples)) == (radio, count)
    assert (result.events, result.findings) == ([], [])


@pytest.mark.parametrize(
    ("name", "radio", "losses"),
    [
        ("sik-fade.tlog", "sik", [(1002, "fade"), (1075, "unknown")]),
        ("sik-power-off.tlog", "sik", [(1055, "unknown")]),
        ("sik-start-and-recovery.tlog", "sik", [(75, "fade")]),
        ("mlrs-50hz-edgetx.csv", "mlrs", [(200, "fade")]),
        ("ethos-elrs.csv", "elrs", [(200, "fade")]),
        ("edgetx-no-clock.csv", "elrs", [(180, "fade")]),
        ("date-serial.csv", "generic", [(58, "fade")]),
        ("crossfire-ordinary.csv", "crossfire", []),
        ("sik-first-sample-baseline.tlog", "sik", []),
        ("ghost.csv", "ghost", []),
    ],
)
def test_a_log_gives_its_losses_and_no_interference(real, name, radio, losses):
    result = real(name)
    assert [(round(loss.start_s), loss.cause) for loss in result.review.losses] == losses
    assert (result.log.radio, {e.cause for e in result.events} & {"interference"}) == (radio, set())


@pytest.mark.parametrize(
    ("name", "margin_db"),
    [("mlrs-second-antenna.csv", 2), ("elrs-rate-19.csv", 2), ("signed-dbm.ulg", 45)],
)
def test_a_log_gives_its_first_margin(real, name, margin_db):
    assert real(name).review.timeline[2].fade_margin_db == pytest.approx(margin_db, abs=1)


def test_a_fade_is_warned_of_placed_and_put_down_to_a_weak_signal(real):
    result = real("sik-fade-track.tlog")
    first, last = (event for event in result.events if event.threat == "lost")
    assert (first.distance_m, first.signal_drop_db) == pytest.approx((410, 41), rel=0.1)
    assert (last.distance_m < 100, last.bank_deg > 40) == (True, True)
    assert (result.events[0].start_s > 800, result.review.losses[0].risky_warning_s > 10) == (1, 1)
    assert kinds(result) == ["weak_signal", "short_range"]


def test_a_healthy_hover_stays_minor_with_no_countdown(real):
    result = real("hover.tlog")
    *before, loss = result.events
    assert ({event.threat for event in before}, loss.armed, result.findings) == ({"minor"}, 0, [])
    assert {verdict.time_to_loss_s for verdict in result.review.timeline} == {None}


def test_gaps_dips_and_recoveries(real):
    events = real("crossfire-dip.csv").events
    assert [event.threat for event in events].count("stale") == 3
    (dip,) = (event for event in events if event.start_s <= 1160 < event.end_s)
    assert (dip.threat, dip.min_quality_pct, dip.end) == ("losing_lock", 8, "aircraft")
    (stop,) = real("reports-stop.tlog").events
    assert (stop.threat, stop.start_s, stop.end_s) == ("stale", 64, 299)
    assert "losing_lock" not in {e.threat for e in real("sik-start-and-recovery.tlog").events}
