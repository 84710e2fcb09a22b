import csv
import hashlib
import json

import numpy as np
import pytest
import sigmf
from hypothesis import given, settings
from hypothesis import strategies as st

from emigauge import ApiError, JobError
from ml.simulate.interferers import KINDS
from ml.simulate.link import clean_samples, interferer_samples
from tests.ml.readers import writers as write
from tests.ml.readers.writers import FORMATS, RATE_HZ, noise_counts


def test_a_capture_is_stored_listed_downloaded_and_deleted(any_service, tmp_path):
    captures = any_service.client.captures
    counts = noise_counts(100_000, rms=60) + 20
    data = write.wav(write.pairs(counts))
    response = any_service.http.post("/v1/captures", files={"file": ("Prüfung 1.wav", data)})
    stored = response.json()

    assert (response.status_code, stored["sample_count"]) == (201, 100_000)
    assert (stored["sample_rate_hz"], stored["sample_rate_source"]) == (RATE_HZ, "file")
    assert stored["sha256"] == hashlib.sha256(data).hexdigest()
    power = np.mean(np.abs(counts) ** 2)
    assert stored["level_dbfs"] == pytest.approx(10 * np.log10(power / 2**30), abs=0.01)
    assert stored["dc_dbc"] == pytest.approx(10 * np.log10(400 / power), abs=0.3)
    assert stored["clipped_fraction"] > 0.01
    assert any_service.http.get(response.headers["location"]).json() == stored

    small = captures.create(counts[:100], sample_rate_hz=1e6)
    assert [c.id for c in captures.list(limit=1)][:2] == [small.id, stored["id"]]
    assert captures.download(stored["id"], tmp_path / "a").read_bytes() == data
    assert captures.download(small.id, tmp_path / "b").stat().st_size == 800
    converted = sigmf.fromfile(captures.download(stored["id"], tmp_path / "c", as_sigmf=True))
    np.testing.assert_array_equal(converted.read_samples() * 32768, counts)

    captures.delete(stored["id"])
    assert any_service.http.get(response.headers["location"]).status_code == 404


def test_a_fault_late_in_a_file_is_refused_and_nothing_is_stored(service):
    before = len(list(service.client.captures.list()))
    with pytest.raises(ApiError, match="first at sample 300,000"):
        service.client.captures.create(np.r_[np.ones(300_000, "c8"), np.nan], sample_rate_hz=1e6)
    assert len(list(service.client.captures.list())) == before


def test_a_repeated_request_stores_once(service):
    request = {
        "content": write.wav(write.pairs(noise_counts())),
        "headers": {"Idempotency-Key": "c"},
    }
    assert len({service.http.post("/v1/captures", **request).json()["id"] for _ in "ab"}) == 1


@settings(max_examples=4)
@given(kind=st.sampled_from(KINDS), jsr_db=st.integers(-3, 10), seed=st.integers(0, 999))
def test_the_same_samples_give_the_same_assessment_in_every_format(service, kind, jsr_db, seed):
    samples = clean_samples(seed=seed) + interferer_samples(kind, jsr_db=jsr_db, seed=seed)
    counts = np.round(samples * (120 / np.abs(samples).max())).astype(complex)
    telemetry = {"snr_db": 8, "baseline_snr_db": 21, "lock_loss_snr_db": 3}
    answers = {
        name: service.client.link.assess(writer(counts), **options, **telemetry)
        for name, (writer, options) in FORMATS.items()
    }
    stored = service.client.captures.create(FORMATS["mat 7"][0](counts))
    answers["by id"] = service.client.link.assess(capture_id=stored.id, **telemetry)

    first = answers["ci16_le"]
    for name, answer in answers.items():
        assert (answer.interference, answer.threat) == (first.interference, first.threat), name
        assert answer.margin_db == pytest.approx(first.margin_db, abs=0.02), name
        assert answer.probabilities == pytest.approx(first.probabilities, abs=0.01), name


def test_the_capture_of_an_assessment_is_measured_and_kept_for_it(service):
    answer = service.client.link.assess(clean_samples(), sample_rate_hz=RATE_HZ)
    assert service.client.captures.get(answer.capture_id).level_dbfs == pytest.approx(0, abs=0.3)
    with pytest.raises(ApiError, match="Delete that prediction first"):
        service.client.captures.delete(answer.capture_id)


def test_a_capture_of_a_batch_downloads_alone(service, tmp_path):
    files = {f"{n}.cf32": clean_samples(seed=n).tobytes() for n in range(2)}
    out = tmp_path / "results.csv"
    service.client.link.assess_batch(write.zipped(files), sample_rate_hz=RATE_HZ, save_to=out)
    for row in csv.DictReader(out.read_text("utf-8-sig").splitlines()):
        route = f"/v1/predictions/{row['prediction_id']}"
        capture_id = service.http.get(route).json()["capture_id"]
        saved = service.client.captures.download(capture_id, tmp_path / "one")
        assert saved.read_bytes() == files[row["name"]]


def test_a_recording_is_scanned_from_the_command_line(any_service, tmp_path):
    samples = clean_samples(2**21)
    for start, kind in ((400_000, "cw"), (1_500_000, "sweep")):
        samples[start : start + 20_000] += interferer_samples(kind, 20_000, 3)
    tuning = [{"core:sample_start": 0, "core:frequency": 2.44e9}]
    (tmp_path / "a.sigmf-meta").write_bytes(write.sigmf_meta(captures=tuning))
    (tmp_path / "a.sigmf-data").write_bytes(data := write.raw(samples * 1000, "<i2"))
    out = tmp_path / "out"
    options = ("--lock-loss-snr-db", 3, "--out", out, "--with-samples", "--json")
    scan = json.loads(any_service.cli("scan", tmp_path / "a.sigmf-meta", *options).stdout)

    assert [event["interference"] for event in scan["events"]] == ["cw", "sweep"]
    tone = scan["events"][0]
    assert (tone["start_s"], tone["end_s"]) == pytest.approx((0.020, 0.021), abs=3e-5)
    assert tone["low_frequency_hz"] < 2.4414e9 < tone["high_frequency_hz"]
    assert tone["worst_margin_db"] < 4.5
    table = list(csv.DictReader((out / "events.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["start_s"]) for row in table] == [e["start_s"] for e in scan["events"]]
    exported = sigmf.fromfile(out / "events.sigmf-meta")
    exported.validate()
    assert [a["core:label"] for a in exported.get_annotations()] == ["cw", "sweep"]
    assert (out / "events.sigmf-data").read_bytes() == data
    assert (out / "overview.png").read_bytes().startswith(b"\x89PNG")
    jobs = any_service.client.captures.scans(scan["capture_id"])
    assert [job.id for job in jobs] == [scan["job_id"]]


def test_a_scan_that_cannot_be_done_says_why(service):
    short = service.client.captures.create(noise_counts(100), sample_rate_hz=RATE_HZ)
    with pytest.raises(JobError, match="too short"):
        service.client.captures.scan(short.id)
    assert service.http.post("/v1/captures/nothing/scans").status_code == 404


def test_a_wrong_datatype_is_refused_until_it_is_trusted(service):
    client, data = service.client, write.raw(noise_counts(8192), "<i2")
    wrong = {"datatype": "ci8", "sample_rate_hz": RATE_HZ}
    for send in (client.link.assess, client.captures.create):
        with pytest.raises(ApiError, match="look like ci16_le") as refusal:
            send(data, **wrong)
        assert refusal.value.code == "wrong_datatype"

    stored = client.captures.create(data, **wrong, trust_datatype=True)
    for answer in (
        client.link.assess(data, **wrong, trust_datatype=True),
        client.link.assess(capture_id=stored.id),
        client.captures.scan(stored.id),
    ):
        assert "look like ci16_le" in answer.notes[0]


def test_a_wrong_datatype_in_a_batch_or_an_import(service):
    labels = b"file,interference,snr_db\na.cs8,none,9\n"
    upload = write.zipped({"a.cs8": write.raw(noise_counts(8192), "<i2"), "labels.csv": labels})
    for trust, errors in ((False, 1), (True, 0)):
        options = {"sample_rate_hz": RATE_HZ, "trust_datatype": trust}
        assert service.client.link.assess_batch(upload, **options).error_count == errors
        found = service.client.datasets.create(upload, "link", dry_run=True, **options).findings
        assert ["look like ci16_le" in bad.cause for bad in found.bad_rows] == [True] * errors


def test_the_command_line_can_trust_a_datatype(service, tmp_path):
    (path := tmp_path / "a.cs8").write_bytes(write.raw(noise_counts(8192), "<i2"))
    service.http.post("/v1/links", json={"name": "mistyped", "model": "starter"}).raise_for_status()
    for command in (["assess"], ["scan"], ["post", "mistyped"]):
        arguments = (*command, str(path), "--sample-rate-hz", "20e6")
        assert "look like ci16_le" in service.cli(*arguments, code=1).stderr
        assert "look like ci16_le" in service.cli(*arguments, "--trust-datatype").stdout
