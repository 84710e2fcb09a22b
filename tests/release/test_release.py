"""What a release stored opens whole, and its models give the numbers that they gave then.

Only HTTP and the command line are used, so these tests outlive any rearrangement of the code.
"""

import hashlib
import shutil
import time

import httpx
import psycopg
import pytest
from sqlalchemy import NullPool, create_engine
from standardwebhooks import Webhook

from tests.release.receiver import receiving
from tests.support.processes import Service, eventually

# Processors round differently, and a margin is given to 0.01 dB.
TOLERANCES = {
    "probabilities": 0.002,
    "margin_db": 0.03,
    "margin_interval_db": 0.03,
    "error_m": 1e-4,
    "error_interval_m": 1e-4,
}


@pytest.fixture(scope="module")
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "backup"])
def upgraded(request, frozen, receiver, tmp_path_factory):
    """Today's service on the release's data. It may not call the port that the release called."""
    folder, url = tmp_path_factory.mktemp(request.param), None
    if request.param == "sqlite":
        shutil.copytree(frozen / "data", folder / "data")
    else:
        url = request.getfixturevalue("postgres").new_database()
    service = Service(folder, database_url=url, webhook_hosts=receiver[0])
    if request.param == "postgresql":
        shutil.copytree(frozen / "data/files", folder / "data/files")
        with psycopg.connect(url) as connection:
            connection.execute((frozen / "postgresql.sql").read_bytes())
    if request.param == "backup":
        service.cli("restore", frozen / "backup.tar")
    service.database_url = url or f"sqlite:///{folder}/data/emigauge.db"
    with service:
        yield service


def get(service, path, **params):
    response = service.http.get(path, params=params)
    assert response.status_code == 200, f"{path}: {response.text}"
    return response


def post(service, frozen, path, upload=None, **request):
    content = upload and (frozen / "inputs" / upload).read_bytes()
    response = service.http.post(path, content=content, **request)
    assert response.is_success, f"{path}: {response.text}"
    return response.json()


def assert_holds(now, then, where, tolerances=None, tolerance=0):
    """Everything that the release said is still said. There may be more fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        assert then.keys() <= now.keys(), f"{where} lacks {then.keys() - now.keys()}"
        for key, value in then.items():
            own = (tolerances or {}).get(key, tolerance)
            assert_holds(now[key], value, f"{where} > {key}", tolerances, own)
    elif isinstance(then, list) and isinstance(now, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where} > {index}", tolerances, tolerance)
    elif tolerance and isinstance(then, float):
        assert now == pytest.approx(then, abs=tolerance), where
    else:
        assert now == then, where


def lasting(item):
    """Less what moves on by itself once a service runs."""
    if item.get("state") in ("queued", "pending"):
        return {key: item[key] for key in ("id", "kind", "type", "params") if key in item}
    moving = {"state", "event_count"} if "event_count" in item else set()
    if "starter" in (item.get("name"), item.get("model")):  # a release may bring its own
        moving = {"aliases", "versions"}
    return {key: value for key, value in item.items() if key not in moving}


def assert_succeeds(service, job_id):
    def ended():
        job = get(service, f"/v1/jobs/{job_id}").json()
        return job["state"] not in ("queued", "running") and job

    job = eventually(ended)
    assert job["state"] == "succeeded", job


def assert_same_numbers(service, frozen, cases, model):
    for number, case in enumerate(cases):
        request = case["request"] | {"params": case["request"]["params"] | {"model": model}}
        answer = post(service, frozen, **request)
        assert_holds(answer, case["numbers"], f"{model}, case {number}", TOLERANCES)


# First, since a service forgets old receipts a minute after it starts.
def test_a_repeated_request_still_takes_effect_once(upgraded, frozen, record):
    for receipt in record["receipts"]:
        assert post(upgraded, frozen, **receipt["request"])["id"] == receipt["id"]


def test_keys_keep_their_scopes_and_stay_revoked(upgraded, record):
    def status(name, path):
        headers = {"Authorization": f"Bearer {record['keys'][name]}"}
        return httpx.get(upgraded.url + path, headers=headers, verify=False).status_code

    assert status("reader", "/v1/models") == 200
    assert status("reader", "/v1/keys") == 403
    assert status("revoked", "/v1/models") == 401


def test_every_record_reads_back(upgraded, record):
    for path, then in record["documents"].items():
        assert_holds(get(upgraded, path).json(), lasting(then), path)


def test_every_list_holds_what_it_held_in_the_same_order(upgraded, record):
    for path, then in record["lists"].items():
        page = get(upgraded, path, limit=1000).json()
        now = page["items"] if isinstance(page, dict) else page
        key = then and next(key for key in ("id", "number", "time_s", "name") if key in then[0])
        known = {item[key] for item in then}
        now = [item for item in now if not then or item[key] in known]
        assert_holds(now, list(map(lasting, then)), path)


def test_every_file_has_the_same_bytes(upgraded, record):
    for path, digest in record["files"].items():
        assert hashlib.sha256(get(upgraded, path).content).hexdigest() == digest, path


def test_reports_and_pictures_are_drawn_from_the_records(upgraded, record):
    for path in record["pages"]:
        assert get(upgraded, path).content.lower().startswith((b"<!doctype html", b"\x89png"))


def test_queued_jobs_run(upgraded, record):
    for job_id in record["queued"]:
        assert_succeeds(upgraded, job_id)


def test_models_give_the_same_probabilities_margins_and_errors(upgraded, frozen, record):
    for model, cases in record["answers"].items():
        assert_same_numbers(upgraded, frozen, cases, model)


def test_a_link_remembers_its_quiet_noise(upgraded, frozen, record):
    """Stamped just after the last one, since a long silence starts a new flight."""
    path = "/v1/links/own/samples"
    sample = record["samples"]["own"] | {"time_s": record["lists"][path][-1]["time_s"] + 1}
    state = post(upgraded, frozen, path, json=sample)["state"]
    assert state["noise_rise_db"] == pytest.approx(18, abs=2)


def test_links_know_their_samples_and_take_new_ones(upgraded, frozen, record):
    states = {}
    for name, sample in record["samples"].items():
        path = f"/v1/links/{name}/samples"
        stored = record["lists"][path][-1]
        again = post(upgraded, frozen, path, json=stored["sample"] | {"time_s": stored["time_s"]})
        assert again["repeated"] == 1
        posted = post(upgraded, frozen, path, json=sample | {"time_s": time.time()})
        assert (posted["accepted"], posted.get("notes", [])) == (1, [])
        states[name] = posted["state"]
    assert "stale" not in {state["threat"] for state in states.values()}
    assert states["modelled"]["margin_db"] is not None


def test_pending_deliveries_arrive_signed_with_the_same_secret(upgraded, record, receiver):
    host, calls = receiver
    calls.clear()
    # Its receiver is gone, and no route moves a webhook or cuts a delivery's backoff short.
    url = upgraded.database_url.replace("postgresql:", "postgresql+psycopg:")
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql(f"UPDATE webhooks SET url = 'http://{host}/hook'")
        connection.exec_driver_sql(
            "UPDATE webhook_deliveries SET due_at = created_at WHERE state = 'pending'"
        )
    (deliveries,) = (items for path, items in record["lists"].items() if "deliveries" in path)
    pending = {delivery["id"] for delivery in deliveries if delivery["state"] == "pending"}
    sent = eventually(lambda: [call for call in calls if call[1]["webhook-id"] in pending])
    assert Webhook(record["webhook_secret"]).verify(*sent[0])["data"]


@pytest.mark.parametrize("upgraded", ["sqlite"], indirect=True)
@pytest.mark.parametrize("name", ["fusion", "motors"])
def test_an_export_is_imported_and_gives_the_same_numbers(upgraded, frozen, record, name):
    job = post(upgraded, frozen, f"/v1/models/{name}-again/imports", f"{name}.emigauge")
    assert_succeeds(upgraded, job["id"])
    assert_same_numbers(upgraded, frozen, record["answers"][f"{name}@1"], f"{name}-again@1")
