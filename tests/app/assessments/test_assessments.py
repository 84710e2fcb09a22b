"""Import, train and assess, as a user would, in both modes."""

import csv
import io
import json
import zipfile

import psutil
import pytest

from emigauge import ApiError
from tests.support.link import QUICK_CNN, RAW, TELEMETRY, jammed


@pytest.fixture(scope="module")
def trained(any_service, campaign_zip):
    http = any_service.http
    upload = http.post("/v1/datasets?kind=link", files={"file": campaign_zip.read_bytes()})
    imported = any_service.finished(upload)["result"]
    wanted = {"dataset_id": imported["dataset_id"], "seed": 3, **QUICK_CNN}
    job = any_service.finished(http.post("/v1/models/flow/versions", json=wanted))
    assert job["state"] == "succeeded", job["error"]
    return imported, job


def assess(service, content, **query):
    query = {"model": "flow@1", **RAW, **TELEMETRY, **query}
    return service.http.post("/v1/link/assessments", params=query, content=content)


def test_a_version_records_how_it_was_made(any_service, trained):
    imported, job = trained
    version = any_service.client.models.version("flow@1")
    assert (version.dataset_id, version.seed) == (imported["dataset_id"], 3)
    assert version.settings["epochs"] == len(job["curves"]["train_loss"]) == 8
    assert version.split and version.preprocessing
    assert version.metrics == job["result"]["metrics"]
    figure = any_service.http.get("/v1/models/flow/versions/1/files/confusion.png")
    assert figure.content.startswith(b"\x89PNG")


def test_an_answer_is_stored_with_its_inputs(any_service, trained):
    answer = assess(any_service, jammed().tobytes()).json()
    stored = any_service.http.get(f"/v1/predictions/{answer['id']}").json()
    assert {name: stored[name] for name in answer} == answer
    assert TELEMETRY.items() <= stored["inputs"].items()
    assert (answer["model"], answer["version"]) == ("flow", 1)


def test_every_way_to_send_a_capture_gives_the_same_answer(any_service, trained, tmp_path):
    samples, query = jammed(), {"model": "flow@1", "sample_rate_hz": 20e6, **TELEMETRY}
    samples.tofile(tmp_path / "a.sigmf-data")
    meta = {"global": {"core:datatype": "cf32_le"}, "captures": [], "annotations": []}
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(meta))
    link, post = any_service.client.link, any_service.http.post
    first = link.assess(samples, **query)
    pair = [("file", (path.name, path.read_bytes())) for path in tmp_path.iterdir()]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in query.items()]
    others = [
        link.assess(samples, in_worker=True, **query).model_dump(),
        link.assess(capture_id=first.capture_id, model="flow@1", **TELEMETRY).model_dump(),
        post(
            "/v1/link/assessments", params=query, files={"file": ("a.cf32", samples.tobytes())}
        ).json(),
        post("/v1/link/assessments", params=query, files=pair).json(),
        json.loads(any_service.cli("assess", tmp_path / "a.sigmf-meta", *flags, "--json").stdout),
    ]
    assert [other["probabilities"] for other in others] == [first.probabilities] * len(others)
    assert len({first.id, *(other["id"] for other in others)}) == 1 + len(others)


def test_a_long_capture_is_assessed_in_windows_and_kept(any_service, trained):
    answer = assess(any_service, jammed(10 * 4096).tobytes()).json()
    again = any_service.client.link.assess(
        capture_id=answer["capture_id"], model="flow@1", **TELEMETRY
    )
    assert answer["window_count"] == again.window_count == 10


def test_a_batch_names_the_item_that_it_cannot_read(any_service, trained, tmp_path):
    table = [["file", *TELEMETRY], *([name, *TELEMETRY.values()] for name in ("=a.cf32", "b.cf32"))]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("=a.cf32", jammed().tobytes())
        archive.writestr("b.cf32", jammed(100).tobytes())
        archive.writestr("table.csv", "\n".join(",".join(map(str, row)) for row in table))
    result = any_service.client.link.assess_batch(
        packed.getvalue(), model="flow@1", sample_rate_hz=20e6, save_to=tmp_path / "out.csv"
    )
    good, bad = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert (result.row_count, result.error_count) == (2, 1)
    assert good["name"] == "'=a.cf32"
    assert bad["threat"] == "unknown" and "samples" in bad["error"]
    stored = any_service.client.predictions.get(good["prediction_id"])
    again = any_service.client.link.assess(
        capture_id=stored.capture_id, model="flow@1", **TELEMETRY
    )
    live = assess(any_service, jammed().tobytes()).json()
    assert stored.probabilities == again.probabilities == live["probabilities"]


def test_a_stored_dataset_is_a_batch(any_service, trained):
    imported, _ = trained
    result = any_service.client.link.assess_batch(dataset_id=imported["dataset_id"], model="flow@1")
    assert sum(result.threat_counts.values()) == imported["row_count"]


@pytest.mark.parametrize(
    ("content", "query", "status", "cause"),
    [
        (jammed(100).tobytes(), {}, 422, "samples"),
        (b"", {}, 422, "empty"),
        (jammed().tobytes(), {"snr": 3}, 422, "`snr` is not known"),
        (jammed().tobytes(), {"ber": 2}, 422, "`ber`"),
        (jammed().tobytes(), {"snr_db": "nan"}, 422, "`snr_db`"),
        (jammed().tobytes(), {"model": "flow@9"}, 404, "no version or alias '9'"),
        (jammed().tobytes(), {"model": "nobody"}, 404, "no model 'nobody'"),
    ],
    ids=["short", "empty", "misspelt", "range", "nan", "version", "model"],
)
def test_bad_input_is_named(any_service, trained, content, query, status, cause):
    response = assess(any_service, content, **query)
    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"
    assert cause in response.json()["detail"]


def test_nothing_is_deleted_from_under_what_depends_on_it(any_service, trained):
    client = any_service.client
    answer = assess(any_service, jammed().tobytes()).json()
    with pytest.raises(ApiError, match="trained on this dataset"):
        client.datasets.delete(trained[0]["dataset_id"])
    with pytest.raises(ApiError, match="Predictions of flow@1"):
        client.models.delete("flow")
    client.predictions.delete(answer["id"])
    with pytest.raises(ApiError, match="no capture"):
        client.link.assess(capture_id=answer["capture_id"], model="flow@1")


def test_no_serving_process_loads_torch(any_service, trained):
    assess(any_service, jammed().tobytes()).raise_for_status()
    serving = [child for child in any_service.children() if child.nice() < 19]
    for process in [psutil.Process(any_service.process.pid), *serving]:
        assert not any("libtorch" in mapped.path for mapped in process.memory_maps())


def test_a_refused_capture_does_not_stay_in_memory(any_service, trained):
    def held_mb_after(refusals):
        for _ in range(refusals):
            refusal = assess(any_service, capture, sample_rate_hz=1e6)
            assert refusal.json()["code"] == "sample_rate_too_low"
        return sum(process.memory_info().rss for process in any_service.children()) / 1e6

    capture = jammed().tobytes() * 512  # 17 MB
    before_mb = held_mb_after(1)
    assert held_mb_after(15) < before_mb + 100
