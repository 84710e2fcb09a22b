"""A packet link, from clean captures to assessments, a batch and a live link."""

import csv
import io

import pytest

from tests.support.packets import packet_campaign, packet_zip


@pytest.fixture(scope="module")
def version(service, tmp_path_factory):
    upload = packet_zip(tmp_path_factory.mktemp("quiet"), "wifi").read_bytes()
    imported = service.finished(service.http.post("/v1/datasets?kind=link", files={"file": upload}))
    wanted = {"dataset_id": imported["result"]["dataset_id"]}
    job = service.finished(service.http.post("/v1/models/packets/versions", json=wanted))
    assert job["state"] == "succeeded", job["error"]
    return service.client.models.version("packets")


@pytest.fixture(scope="module")
def jammed(tmp_path_factory):
    """A folder with a campaign of one run under noise, and its capture at lock loss."""
    folder = tmp_path_factory.mktemp("jammed")
    campaign = packet_campaign(folder, "wifi", runs=1, clean_runs=0, kinds=["wgn"], levels_db=[0])
    return folder, campaign.capture(0)


def test_a_version_shows_the_link_that_it_learned(service, version):
    assert (version.architecture, version.preprocessing["link"]["waveform"]) == ("packet", "ofdm")
    assert "link.png" in version.files
    assert (
        "The link that it learned" in service.http.get("/v1/models/packets/versions/1/report").text
    )


def test_an_answer_is_in_the_links_terms(service, version, jammed):
    capture, readings = jammed[1], {"quality_pct": 48, "rssi_dbm": -70, "noise_dbm": -75}
    answer = service.client.link.assess(
        capture.samples, model="packets", sample_rate_hz=capture.sample_rate_hz, **readings
    )
    assert (answer.interference, answer.threat, answer.packet_loss_pct) == (
        "wgn",
        "losing_lock",
        52,
    )
    assert abs(answer.margin_db) < 2 and len(answer.channels) == 1
    assert (
        readings.items()
        <= service.http.get(f"/v1/predictions/{answer.id}").json()["inputs"].items()
    )
    assert "packet loss 52%" in service.cli("assess", "--model=packets", "--quality-pct=48").stdout


def test_a_batch_takes_the_readings_and_gives_the_loss(service, version, jammed, tmp_path):
    service.cli("batch", jammed[0] / "packets.zip", "--model=packets", "--out", tmp_path / "a.csv")
    (row,) = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig")))
    assert float(row["packet_loss_pct"]) == pytest.approx(100 - float(row["quality_pct"]))
    assert row["interference"] == "wgn" and row["rssi_dbm"]


def test_a_live_link_gives_the_model_its_readings(service, version, jammed):
    http, capture = service.http, jammed[1]
    service.client.links.register("packets", model="packets", stale_after_s=3600)
    posted = http.post("/v1/links/packets/samples", json={"snr_db": 21, "quality_pct": 62}).json()
    assert posted["state"]["threat"] == "risky"
    query = {"datatype": "cf32_le", "sample_rate_hz": capture.sample_rate_hz}
    answer = http.post(
        "/v1/links/packets/captures", params=query, content=capture.samples.tobytes()
    )
    assert (answer.json()["interference"], answer.json()["packet_loss_pct"]) == ("wgn", 38)
