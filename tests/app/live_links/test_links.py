import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise

import httpx
import pytest

from emigauge import ApiError, Client
from emigauge.schemas.live_links import LinkEvent
from ml.flight.monitor import Monitor
from ml.flight.radios import built_in_radios
from ml.flight.review import replay
from ml.simulate.flight import simulate_flight
from tests.support.link import RAW, jammed
from tests.support.processes import Service, eventually

FLIGHT = simulate_flight("ramp", seed=3, onset_s=20)
POSTED = [
    {"time_s": sample.time_s, "radio_status": status._asdict()}
    for sample, status in zip(FLIGHT.samples, FLIGHT.statuses, strict=True)
]
VERDICTS = replay(FLIGHT.samples, Monitor(built_in_radios()["sik"]))
CHANGES = [(b.time_s, b.threat) for a, b in pairwise(VERDICTS) if a.threat != b.threat]


def register(service, **settings):
    settings = {"stale_after_s": 3600, **settings}
    return service.client.links.register(uuid.uuid4().hex, **settings).name


def changes(events):
    return [(event.time_s, event.threat) for event in events if event.kind == "threat"]


def snr(time_s, snr_db):
    return {"time_s": time_s, "snr_db": snr_db}


def test_live_gives_what_replay_gives(any_service):
    name, links = register(any_service), any_service.client.links
    assert links.get(name).state.threat == "stale"
    for sample in POSTED[:15]:
        links.post(name, sample)
    for start in range(15, len(POSTED), 50):
        links.post(name, POSTED[start : start + 50][::-1])
    link = links.get(name)
    assert (link.radio, link.sample_count) == ("sik", len(POSTED))
    assert (link.state.threat, link.state.cause) == ("lost", "interference")
    assert changes(links.events(name)) == [(0, "stable"), *CHANGES]
    assert [s.threat for s in links.samples(name, limit=5000)] == [v.threat for v in VERDICTS]


def test_late_and_repeated_samples_leave_the_state_alone(any_service):
    name, links = register(any_service), any_service.client.links
    state = links.post(name, [snr(10, 30), snr(12, 30)]).state
    posted = links.post(name, [snr(11, 0), snr(11, 0), snr(12, 30)])
    assert (posted.accepted, posted.late, posted.repeated, posted.state) == (0, 1, 2, state)
    stored = links.samples(name, after_s=10)
    assert [(s.sample.snr_db, s.threat) for s in stored] == [(0, None), (30, "stable")]


def test_concurrent_posts_store_each_sample_once(any_service):
    name = register(any_service)
    with ThreadPoolExecutor(8) as pool:
        sent = [snr(i // 2, 30) for i in range(80)]
        answers = list(pool.map(lambda sample: any_service.client.links.post(name, sample), sent))
    assert sum(answer.repeated for answer in answers) == 40
    assert any_service.client.links.get(name).sample_count == 40


def test_silence_becomes_stale_and_keeps_no_reading(any_service):
    name, links = register(any_service, stale_after_s=0.3), any_service.client.links
    assert links.post(name, {"snr_db": 30}).state.threat == "stable"
    eventually(lambda: [event.threat for event in links.events(name)] == ["stable", "stale"])
    state = links.get(name).state
    assert (state.threat, state.fade_margin_db) == ("stale", None)


def test_a_restarted_clock_is_followed(any_service):
    name, links = register(any_service), any_service.client.links
    links.post(name, [snr(t, 30) for t in range(20)])
    jam = [snr(t, 0) for t in range(5)]
    assert links.post(name, jam).state.threat == "losing_lock"
    assert links.post(name, jam).repeated == 5
    assert [s.sample.snr_db for s in links.samples(name, current_clock=True)] == [0] * 5


def test_a_stream_carries_on_after_a_restore(tmp_path):
    with Service(tmp_path) as service:
        name, links = register(service), service.client.links
        service.cli("backup", tmp_path / "backup.tar")
        following = links.follow(name)
        links.post(name, POSTED)
        assert next(following).threat == "lost"
        service.cli("restore", tmp_path / "backup.tar", "--replace")
        assert next(following).threat == "stale"
        links.post(name, snr(0, 0))
        assert (next(following).number, links.get(name).event_count) == (1, 1)
        following.close()


def test_one_stream_follows_every_link(any_service):
    with any_service.http.stream("GET", "/v1/links/-/stream") as stream:
        lines = stream.iter_lines()
        assert "event: links" in lines
        name = register(any_service)
        any_service.client.links.post(name, POSTED)
        own = (json.loads(line[6:]) for line in lines if name in line)
        events = (LinkEvent(**one) for one in own if isinstance(one, dict))
        count = any_service.client.links.get(name).event_count
        assert changes(islice(events, count)) == [(0, "stable"), *CHANGES]
        assert next(one for one in next(own) if one["name"] == name)["state"]["threat"] == "lost"


def test_a_stream_resumes_where_it_broke_off(any_service):
    name = register(any_service)

    def read(count, **headers):
        with any_service.http.stream("GET", f"/v1/links/{name}/stream", headers=headers) as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            ids = (int(line[4:]) for line in stream.iter_lines() if line.startswith("id: "))
            return list(islice(ids, count))

    assert read(1) == [0]
    any_service.client.links.post(name, POSTED)
    last = any_service.client.links.get(name).event_count
    assert read(last - 1, **{"Last-Event-ID": "1"}) == list(range(2, last + 1))


def test_a_stream_ends_when_its_key_is_revoked(service):
    key = service.client.keys.create("follower", ["read"])
    url, headers = f"{service.url}/v1/links/{register(service)}/stream", {}
    headers["Authorization"] = f"Bearer {key.key}"
    with httpx.stream("GET", url, headers=headers, timeout=60) as stream:
        service.client.keys.revoke(key.id)
        assert b"event: state" in stream.read()


def test_state_and_followers_survive_a_restart(tmp_path):
    with Service(tmp_path, drain_s=600) as service:
        name, links = register(service), service.client.links
        following = links.follow(name)
        next(following)
        links.post(name, POSTED[: len(POSTED) // 2])
        before = links.get(name)
        service.stop()  # in time, although the stream is open
        service.start()
        assert links.get(name) == before
        links.post(name, POSTED[len(POSTED) // 2 :])
        events = (event for event in following if isinstance(event, LinkEvent))
        assert changes(islice(events, links.get(name).event_count)) == [(0, "stable"), *CHANGES]
        following.close()


def test_a_radio_of_your_own(any_service):
    client = any_service.client
    client.radios.put("deaf", client.radios.get("sik") | {"sensitivity_dbm": -80})
    name = register(any_service, radio="deaf")
    state = client.links.post(name, {"rssi_dbm": -76, "noise_dbm": -110}).state
    assert (state.threat, state.fade_margin_db) == ("risky", 4)
    for refused in (lambda: client.radios.delete("deaf"), lambda: client.radios.put("sik", {})):
        with pytest.raises(ApiError) as error:
            refused()
        assert error.value.status == 409
    client.links.delete(name)
    client.radios.delete("deaf")
    assert "deaf" not in client.radios.list()


def test_a_links_model_judges_its_samples_and_captures(service, campaign_zip):
    client = service.client
    dataset_id = client.datasets.create(campaign_zip).dataset_id
    wanted = {"dataset_id": dataset_id, "architecture": "fusion"}
    job = service.finished(service.http.post("/v1/models/live/versions", json=wanted))
    assert job["state"] == "succeeded", job["error"]
    quiet = {"baseline_agc": 1.2, "baseline_snr_db": 21, "baseline_ber": 0}
    readings = {"agc": 1.35, "snr_db": 3, "ber": 0.02}
    name = register(service, model="live@1", **quiet)

    # First, since a link does not wait for a model that is still loading.
    alone = client.link.assess(model="live@1", **quiet, **readings)
    state = client.links.post(name, readings).state
    assert (state.threat, state.cause) == (alone.threat, "interference")
    assert state.margin_db == pytest.approx(alone.margin_db, abs=1e-3)

    answer = client.links.post_capture(name, jammed().tobytes(), **RAW)
    assert (answer.model, client.predictions.get(answer.id).inputs["snr_db"]) == ("live", 3)
    event = client.links.events(name)[-1]
    assert (event.prediction_id, event.interference) == (answer.id, answer.interference)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "either radio_status or readings"),
        ({"snr_db": 3, "radio_status": {"rssi": 9}}, "either radio_status or readings"),
        ({"rssi": -60}, "not known here"),
        ({"rssi_dbm": 150}, "rssi_dbm"),
        ({"time_s": 1.7e12, "snr_db": 3}, "time_s"),
        ([{"snr_db": 3}, {"snr_db": 4}], "needs `time_s`"),
        ([snr(t, 3) for t in range(1001)], "at most 1000"),
        ({"radio_status": {"rssi": 200, "remnoise": 0, "system_id": 1}}, "Give `radio`"),
    ],
)
def test_a_bad_sample_is_refused_with_its_cause(service, body, cause):
    name = register(service)
    refusal = service.http.post(f"/v1/links/{name}/samples", json=body)
    assert refusal.status_code == 422
    assert cause in refusal.json()["detail"]
    assert service.client.links.get(name).sample_count == 0


def test_registering_twice_never_overwrites(service):
    statuses = [
        service.http.post("/v1/links", json={"name": "twice", "radio": radio}).status_code
        for radio in ("sik", "sik", "wfb", "nonesuch")
    ]
    assert statuses == [201, 201, 409, 422]
    reader = Client(service.url, service.client.keys.create("reader", ["read"]).key)
    assert "twice" in [link.name for link in reader.links.list()]
    with pytest.raises(ApiError, match="lacks the scope"):
        reader.links.post("twice", {"snr_db": 3})


def test_a_request_sent_again_with_its_key_counts_once(service):
    name = register(service)
    for kind, body in (
        ("samples", {"json": {"snr_db": 30}}),
        ("captures", {"content": jammed().tobytes(), "params": RAW}),
    ):
        for _ in range(2):
            headers = {"Idempotency-Key": name + kind}
            service.http.post(
                f"/v1/links/{name}/{kind}", headers=headers, **body
            ).raise_for_status()
    link = service.client.links.get(name)
    assert (link.sample_count, link.event_count) == (1, 2)
