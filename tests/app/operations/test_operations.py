"""Retries, limits, overload, metrics, cancelling and stopping."""

import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.core.context import Context
from app.core.settings import ServiceSettings
from app.operations import health
from app.operations.startup import prepare
from emigauge import Client
from tests.support.link import RAW, jammed
from tests.support.processes import KEY, Service, eventually
from tests.support.servers import Redis

SLOW_CNN = {"architecture": "mimt-cnn", "settings": {"epochs": 500}}


def begin_upload(service, size_bytes):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=120)
    head = (
        "POST /v1/link/assessments?datatype=cf32_le&sample_rate_hz=2e7 HTTP/1.1\r\nHost: x\r\n"
        f"Authorization: Bearer {KEY}\r\nContent-Length: {size_bytes}\r\n"
        "Expect: 100-continue\r\n\r\n"
    )
    connection.sendall(head.encode())
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return connection


def start_slow_training(service, campaign_zip):
    older = service.children()
    wanted = {"dataset_id": service.client.datasets.create(campaign_zip).dataset_id, **SLOW_CNN}
    job_id = service.http.post("/v1/models/slow/versions", json=wanted).json()["id"]
    trainers = eventually(
        lambda: [c for c in service.children() if c not in older and c.nice() == 19]
    )
    return job_id, trainers[0]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = {"max_upload_mb": 1, "max_json_mb": 1, "max_requests": 2}
    with Service(tmp_path_factory.mktemp("small"), **limits) as service:
        yield service


@pytest.mark.parametrize("prefer", ["", "respond-async"])
def test_a_request_sent_again_takes_effect_once(any_service, prefer):
    headers = {"Idempotency-Key": f"once-{prefer}", "Prefer": prefer}

    def post(seed):
        content = jammed(seed=seed).tobytes()
        return any_service.http.post(
            "/v1/link/assessments", params=RAW, content=content, headers=headers
        )

    with ThreadPoolExecutor(6) as pool:
        answers = [response.json() for response in pool.map(post, [0] * 6)]
    assert len({answer["id"] for answer in answers}) == 1
    assert prefer or answers == [answers[0]] * 6
    assert post(1).json()["code"] == "idempotency_key_reused"


@pytest.mark.parametrize("route", ["/v1/datasets?kind=link", "/v1/models/x/versions"])
def test_a_body_over_the_limit_is_refused_with_or_without_a_length(small, route):
    for content in (bytes(1_100_000), iter([bytes(550_000)] * 2)):
        problem = small.http.post(route, content=content).json()
        assert problem["status"] == 413 and "1 MB" in problem["detail"]
    assert not [path for path in small.data_dir.glob("scratch/*/*") if path.suffix != ".db"]


def test_overload_is_refused_with_a_time_to_retry_and_spares_small_requests(small):
    def post():
        return small.http.post("/v1/link/assessments", params=RAW, content=jammed().tobytes() * 20)

    with begin_upload(small, 500_000), begin_upload(small, 500_000), begin_upload(small, 100):
        refused = post()
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert small.http.get("/v1/jobs").is_success
    eventually(lambda: post().is_success)


def test_a_failed_import_says_why_and_leaves_nothing(small):
    before = set((small.data_dir / "files").iterdir())
    table = b"interference,margin_db,snr_db\ncw,3,4\ncw,three,4\n"
    job = small.finished(small.http.post("/v1/datasets?kind=link", content=table))
    assert job["state"] == "failed" and "Row 3" in job["error"]
    eventually(lambda: set((small.data_dir / "files").iterdir()) == before)
    assert list(small.client.datasets.list()) == []


def test_a_table_of_another_kind_is_told_so(service):
    table = b"distance_m,angle_deg,frequency_ghz,field_v_per_m,error_m\n40,90,1.8,120,0.01\n"
    job = service.finished(service.http.post("/v1/datasets?kind=link", content=table))
    assert job["error_code"] == "missing_column" and "another `kind`" in job["error"]


def test_metrics_count_requests_and_jobs(any_service):
    any_service.client.link.assess(jammed(), in_worker=True, sample_rate_hz=20e6)
    metrics = any_service.http.get("/metrics").text
    assert 'emigauge_request_seconds_count{operation="assess_link",status="202"}' in metrics
    assert 'emigauge_jobs{queue="inference",state="succeeded"}' in metrics
    assert any_service.http.get("/readyz").json()["ready"]
    eventually(lambda: "down" not in any_service.client.service.readiness().parts.values())


def test_a_queue_without_workers_is_named_and_leaves_the_api_ready(tmp_path):
    with Redis(tmp_path) as broker:
        prepare(ctx := Context(ServiceSettings(data_dir=tmp_path, broker_url=broker.url)))
        ctx.broker.report_workers(["inference"])
        found = health.readiness(ctx)
    assert found.ready
    assert [part for part, state in found.parts.items() if state == "down"] == ["training_workers"]


def test_cancelling_ends_the_training_process(service, campaign_zip):
    job_id, trainer = start_slow_training(service, campaign_zip)
    assert service.client.jobs.cancel(job_id).state == "cancelled"
    eventually(lambda: not trainer.is_running())
    assert service.http.get("/v1/models/slow").status_code == 404


def test_sigterm_finishes_requests(tmp_path):
    content = jammed().tobytes()
    with Service(tmp_path, drain_s=600, stall_s=600) as service:
        with begin_upload(service, len(content)) as connection:
            service.process.send_signal(signal.SIGTERM)
            eventually(lambda: not service.is_ready())
            connection.sendall(content)
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert service.process.wait(60) == 0


def test_sigterm_hands_jobs_back(tmp_path, campaign_zip):
    with Service(tmp_path, drain_s=0) as service:
        job_id, trainer = start_slow_training(service, campaign_zip)
        assert service.stop() == 0
        assert not trainer.is_running()
        service.start()
        eventually(lambda: service.client.jobs.get(job_id).attempt == 2)
        service.client.jobs.cancel(job_id)


def test_the_first_start_makes_a_private_key_that_the_cli_finds(tmp_path, monkeypatch):
    monkeypatch.delenv("EMIGAUGE_API_KEY", raising=False)
    with Service(tmp_path, api_key=None) as service:
        key_file = service.data_dir / "api-key"
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        assert "starter" in service.cli("list", "models").stdout
        assert key_file.read_text().strip() not in service.log.read_text()
        assert service.http.get("/v1/jobs").status_code == 401
        elsewhere = Client("http://elsewhere.invalid", data_dir=service.data_dir)
        assert "authorization" not in elsewhere.http.session.headers
