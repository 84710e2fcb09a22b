import io
import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from emigauge.client import ApiError
from ml.simulate.link import Plan, write_campaign
from tests.support.link import jammed
from tests.support.processes import EMIGAUGE, eventually

QUICK = {"image_size": 32, "epochs": 6, "inputs": ["vpp"]}


@pytest.fixture(scope="module")
def dataset_id(service, campaign_zip):
    return service.client.datasets.create(campaign_zip).dataset_id


def test_a_search_ends_in_a_version_with_the_best_settings(service, dataset_id):
    options = [f"--set={name}={json.dumps(value)}" for name, value in QUICK.items()]
    done = service.cli("tune", "searched", dataset_id, "--trials=2", "--json", *options)
    made = json.loads(done.stdout)
    best = min((t for t in made["trials"] if t["objective"]), key=lambda t: t["objective"])
    version = service.client.models.version(f"searched@{made['version']}")
    assert len(made["trials"]) == 2 and version.settings == made["settings"]
    assert best["settings"].items() <= version.settings.items()


def test_a_search_checks_its_settings_and_can_be_cancelled(service, dataset_id):
    route, wanted = "/v1/models/abandoned/searches", {"dataset_id": dataset_id, "trials": 500}
    refused = service.http.post(route, json=wanted | {"settings": {"epoch": 1}})
    assert refused.json()["code"] == "invalid_settings"

    accepted = service.http.post(route, json=wanted | {"settings": QUICK})
    eventually(lambda: service.client.jobs.get(accepted.json()["id"]).stage.startswith("trial"))
    service.client.jobs.cancel(accepted.json()["id"])
    assert service.finished(accepted)["state"] == "cancelled"
    assert service.http.get("/v1/models/abandoned").status_code == 404


def test_a_stored_assessment_can_be_drawn(service, tmp_path):
    answer = service.client.link.assess(jammed(20_000), sample_rate_hz=20e6)
    route = f"/v1/predictions/{answer.id}/pictures"
    for view in ("spectrogram", "constellation", "spectrum"):
        assert Image.open(
            service.client.predictions.picture(answer.id, view, tmp_path / view)
        ).width

    def is_marked(**query):
        png = service.http.get(f"{route}/spectrogram.png", params=query).content
        pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
        return (pixels == (0xD5, 0x5E, 0x00)).all(-1).any()

    elsewhere_s = 0 if answer.window_start_s > 3e-4 else 7e-4
    assert answer.interferer and is_marked() and not is_marked(start_s=elsewhere_s)
    assert "ends at 0.001 s" in service.http.get(f"{route}/spectrum.png?start_s=1").text


def test_silence_can_be_drawn_but_telemetry_alone_cannot(service, tmp_path):
    silent = service.client.link.assess(np.zeros(4096, np.complex64), sample_rate_hz=48e3)
    for view in ("spectrogram", "constellation", "spectrum"):
        assert Image.open(
            service.client.predictions.picture(silent.id, view, tmp_path / view)
        ).width
    bare = service.client.link.assess(snr_db=20)
    with pytest.raises(ApiError, match="no capture"):
        service.client.predictions.picture(bare.id, "spectrum", tmp_path / "none")


def test_reproduce_writes_one_report_with_every_comparison(tmp_path):
    write_campaign(tmp_path / "lab&co.zip", Plan(runs=9, seed=2))
    command = ["reproduce", "link", "lab&co.zip", "--set=epochs=1", "--set=image_size=32"]
    done = subprocess.run([*EMIGAUGE, *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "VPP + STFT + NDC" in done.stdout and "95.45%" in done.stdout

    *networks, fusion = json.loads((tmp_path / "link-report/report.json").read_bytes())["models"]
    assert len({(*m["settings"]["inputs"], m["settings"]["backbone"]) for m in networks}) == 11
    assert all(m["inference_ms"] > 0 and m["losses"]["train_loss"] for m in networks)
    assert fusion["architecture"] == "fusion"
    assert fusion["metrics"]["row_count"] == networks[0]["metrics"]["row_count"]
    page = (tmp_path / "link-report/report.html").read_text("utf-8")
    assert page.count("data:image/png") == 3 and "lab&amp;co.zip" in page
