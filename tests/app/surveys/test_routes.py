import io
import json
import zipfile

import numpy as np
import pytest
import sigmf

from emigauge.client import ApiError, JobError
from tests.ml.readers import writers as write
from tests.support.bands import sweep_csv, with_payload

COUNT = 1 << 17
TUNING = {"sample_rate_hz": 10e6, "centre_frequency_hz": 868e6}
BEACON = [(0.2, 20)]


def test_a_payload_is_surveyed_against_its_reference(any_service, tmp_path):
    client, rng = any_service.client, np.random.default_rng(0)
    spurs = [(-0.33 + 0.05 * n, 0.2) for n in range(5)]
    off = client.surveys.create(
        with_payload(rng, COUNT, 0, (), BEACON), channel_width_hz=2e6, **TUNING
    )
    assert [channel.centre_hz for channel in off.channels] == [864e6, 866e6, 868e6, 870e6, 872e6]
    assert [channel.busy_pct for channel in off.channels] == pytest.approx([0, 0, 0, 34, 0], abs=2)
    assert (off.level_unit, off.change, off.best_channel_hz) == ("dBFS", None, 866e6)
    assert off.noise_floor_db == pytest.approx(0, abs=0.3)
    (beacon,) = off.emitters
    assert (beacon.kind, beacon.burst_count, len(beacon.bursts)) == ("fsk", 3, 3)
    assert (beacon.centre_hz, beacon.power_db) == (
        pytest.approx(870e6, abs=5e4),
        pytest.approx(13, abs=0.5),
    )

    (path := tmp_path / "on.cf32").write_bytes(with_payload(rng, COUNT, 6, spurs, BEACON).tobytes())
    tuning = ("--sample-rate-hz", 10e6, "--centre-frequency-hz", 868e6)
    options = ("--reference-id", off.id, "--dbm-offset-db", -90, "--out", tmp_path, "--json")
    on = json.loads(any_service.cli("survey", path, *tuning, *options).stdout)
    assert (on["level_unit"], on["noise_floor_db"]) == ("dBm", pytest.approx(-84, abs=0.3))
    assert on["change"]["noise_rise_db"] == pytest.approx(6, abs=0.3)
    assert on["change"]["new_spurs_hz"] == pytest.approx(864.7e6 + 5e5 * np.arange(5), abs=2e3)
    assert on["change"]["spur_spacing_hz"] == pytest.approx(5e5, abs=1e3)
    assert [c["range_loss_pct"] for c in on["channels"][1:4]] == pytest.approx([50] * 3, abs=3)

    client.captures.download(on["capture_id"], tmp_path / "pair", as_sigmf=True)
    (tmp_path / "pair.sigmf-data").rename(tmp_path / "emitters.sigmf-data")
    exported = sigmf.fromfile(tmp_path / "emitters.sigmf-meta")
    exported.validate()
    packets = [a for a in exported.get_annotations() if a["core:label"] == "fsk"]
    assert [a["core:sample_start"] for a in packets] == pytest.approx([0, 5e4, 1e5], abs=300)
    assert packets[0]["core:freq_lower_edge"] < 870e6 < packets[0]["core:freq_upper_edge"]
    assert "500.0" in client.reports.survey(on["id"], tmp_path / "r.html").read_text().replace(
        "499.9", "500.0"
    )

    client.captures.delete(on["capture_id"])
    client.surveys.delete(off.id)
    kept = client.surveys.get(on["id"])
    assert (kept.capture_id, kept.change.reference_id) == (None, off.id)


def test_sweeps_are_surveyed_by_a_plan(service):
    power = np.random.default_rng(1).exponential(1e-7, (1, 200))
    power[0, 52:72] *= 1000
    found = service.client.surveys.create(sweep_csv(power, 2350e6, 1e6), plan="wifi-2.4")
    ranks = {channel.number: channel.rank for channel in found.channels}
    assert ranks[1] > 10 and found.best_channel_hz > 2430e6
    assert {channel.busy_pct for channel in found.channels} == {None}
    assert "One sweep cannot show a busy share" in found.notes[0]
    refused = service.http.get(f"/v1/surveys/{found.id}/files/emitters.sigmf-meta")
    assert refused.status_code == 404


def test_a_real_signal_is_surveyed_over_its_own_half_of_the_band(service):
    n = np.arange(COUNT)
    audio = np.random.default_rng(2).normal(0, 0.01, COUNT) + 0.1 * np.cos(2 * np.pi * n / 8)
    found = service.client.surveys.create(
        audio.astype("<f4").tobytes(), datatype="rf32_le", sample_rate_hz=48e3
    )
    assert (found.low_hz, found.high_hz, found.is_tuned) == (0, 24e3, False)
    assert [(e.kind, round(e.centre_hz, -1)) for e in found.emitters] == [("cw", 6000)]


def test_a_survey_ends_where_the_receiver_was_retuned(service):
    tunings = [
        {"core:sample_start": at, "core:frequency": hz} for at, hz in ((0, 1e9), (COUNT // 2, 2e9))
    ]
    samples = with_payload(np.random.default_rng(3), COUNT, 0)
    found = service.client.surveys.create(
        write.sigmf_zip(write.raw(samples * 500, "<i2"), "ci16_le", tunings)
    )
    assert found.low_hz < 1e9 < found.high_hz
    assert "retuned" in found.notes[-1]


SAMPLES = with_payload(np.random.default_rng(4), 8192, 0)
SWEEPS = sweep_csv(np.ones((2, 20)), 100e6, 1e6)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (None, {}, "or else give `capture_id`"),
        (SAMPLES, {}, "sample_rate_hz"),
        (SAMPLES, {"sample_rate_hz": 1e6, "plan": "sik-915"}, "Give `centre_frequency_hz`"),
        (SAMPLES, {**TUNING, "plan": "wifi"}, "wifi-2.4, "),
        (SAMPLES, {**TUNING, "plan": "sik-868", "channel_width_hz": 1e5}, "not both"),
        (SAMPLES, {**TUNING, "reference_id": "nothing"}, "There is no survey"),
        (SAMPLES, {**TUNING, "plan": "wifi-5"}, "covers no channel"),
        (SAMPLES, {**TUNING, "channel_width_hz": 2}, "the most is 4,096"),
        (SAMPLES, {**TUNING, "channel_width_hz": 2e7}, "is wider than"),
        (SAMPLES[:1000], TUNING, "too short"),
        (SAMPLES * 0, TUNING, "Every sample is zero"),
        (SWEEPS, {"sample_rate_hz": 1e6}, "Leave out `sample_rate_hz`"),
        (SWEEPS, {"plan": "wifi-5"}, "hold no level in this plan's band"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_survey_that_cannot_be_done_says_why(service, source, options, cause):
    with pytest.raises((ApiError, JobError), match=cause):
        service.client.surveys.create(source, **options)


def test_a_reference_s_plan_needs_a_centre_frequency_too(service):
    reference = service.client.surveys.create(SAMPLES, plan="elrs-eu868", **TUNING)
    with pytest.raises(ApiError, match="Give `centre_frequency_hz`"):
        service.client.surveys.create(SAMPLES, sample_rate_hz=10e6, reference_id=reference.id)


def test_one_of_the_sweep_files_in_a_zip_is_surveyed(service):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        zipped.writestr("a.csv", SWEEPS)
        zipped.writestr("b.csv", sweep_csv(np.ones((3, 20)), 100e6, 1e6))
    assert service.client.surveys.create(file.getvalue(), variable="b").sweep_count == 3


def test_sweeps_are_no_capture(service):
    with pytest.raises(ApiError, match="Survey it"):
        service.client.captures.create(SWEEPS)


def test_options_in_the_wrong_place_are_refused(service):
    capture = service.client.captures.create(SAMPLES, sample_rate_hz=1e6)
    route = f"/v1/captures/{capture.id}/scans"
    assert service.http.post(route, params={"lock_loss_snr": 3}).status_code == 422
    refused = service.http.post(route, json={"lock_loss_snr_db": 3})
    assert refused.status_code == 422 and "query" in refused.json()["detail"]
