"""What the client adds to plain HTTP: arrays, and retries that are safe."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import httpx
import numpy as np
import pytest

from emigauge import ApiError, Client, UnreachableError
from emigauge.files import save
from emigauge.schemas.live_links import LinkEvent, LinkState
from tests.support.link import jammed
from tests.support.processes import KEY, Service


@pytest.fixture
def client(service):
    with Client(service.url, KEY) as made:
        yield made


def lose_answers(client, is_lost):
    """The service does the work, and its answer goes missing on the way back."""
    numbers = count()

    def lose(response):
        if is_lost(next(numbers)):
            response.read()
            raise httpx.ReadError("lost")

    client.http.session.event_hooks["response"] = [lose]


def test_any_complex_array_is_a_capture(client):
    samples = jammed()
    forms = [samples, samples.astype(">c16"), samples[:, None], np.repeat(samples, 2)[::2]]
    stored = [client.captures.create(form, sample_rate_hz=np.float32(20e6)) for form in forms]
    assert len({(capture.sha256, capture.sample_rate_hz) for capture in stored}) == 1
    with pytest.raises(TypeError, match="complex"):
        client.link.assess(samples.real, sample_rate_hz=20e6)
    with pytest.raises(TypeError, match="datatype"):
        client.link.assess(samples, sample_rate_hz=20e6, datatype="ci16_le")


def test_numpy_numbers_go_into_a_body(client):
    client.links.register("numpy", stale_after_s=np.int64(9))
    assert client.links.post("numpy", {"snr_db": np.float32(12)}).accepted == 1


def test_a_repeated_request_takes_effect_once(client):
    lose_answers(client, lambda number: number % 2 == 0)
    started = datetime.now(UTC)
    answer = client.link.assess(jammed(seed=77), sample_rate_hz=20e6)
    assert [found.id for found in client.predictions.list(since=started)] == [answer.id]
    stored = client.captures.create(jammed(seed=78), sample_rate_hz=20e6, filename="sent-twice")
    assert [c.id for c in client.captures.list() if c.filename == "sent-twice"] == [stored.id]
    client.captures.scan(stored.id)
    assert len(list(client.captures.scans(stored.id))) == 1
    client.captures.delete(stored.id)


def test_deleting_what_never_was_is_an_error(client):
    with pytest.raises(ApiError) as refusal:
        client.captures.delete("missing")
    assert (refusal.value.status, refusal.value.code) == (404, "not_found")


def test_a_refusal_names_its_field(client):
    with pytest.raises(ApiError) as refusal:
        client.link.assess(bytes(8 * 4096), datatype="cf32_le")
    assert refusal.value.field == "sample_rate_hz"


def test_dots_in_a_name_stay_in_their_segment(client):
    with pytest.raises(ApiError, match=r"\.\."):
        client.links.samples("..", limit=1)


def test_following_every_link_tells_of_changes_and_of_an_outage(tmp_path):
    with Service(tmp_path, drain_s=0) as own:
        own.client.links.register("all", radio="generic")
        following = own.client.links.follow_all()
        assert next(following) == ("all", own.client.links.state("all"))
        own.client.links.post("all", {"lost": True})
        assert (
            next(state.kind for _, state in following if isinstance(state, LinkEvent)) == "threat"
        )
    assert ("all", LinkState()) in following


def test_a_wait_sits_out_an_outage(client):
    stored = client.captures.create(jammed(), sample_rate_hz=20e6)
    client.http.retries = 0
    lose_answers(client, lambda number: 1 <= number <= 5)
    assert client.captures.scan(stored.id).capture_id == stored.id


def test_a_download_that_breaks_leaves_the_old_file(client, tmp_path):
    stored = client.captures.create(jammed(), sample_rate_hz=20e6)
    (target := tmp_path / "capture").write_bytes(b"old")
    breaks = iter([True, True, True, False])

    def cut_short():
        yield b"half"
        raise httpx.ReadError("cut")

    def spoil(response):
        if next(breaks):
            response.iter_bytes = cut_short

    client.http.retries, client.http.session.event_hooks["response"] = 1, [spoil]
    with pytest.raises(UnreachableError):
        client.captures.download(stored.id, target)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    assert client.captures.download(stored.id, target).read_bytes() == jammed().tobytes()


def test_a_pipe_is_read_and_written_as_it_is(client, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    sent = jammed().tobytes()
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, sent)
        stored = client.captures.create(pipe, datatype="cf32_le", sample_rate_hz=20e6)
        received = pool.submit(pipe.read_bytes)
        client.captures.download(stored.id, pipe)
        assert received.result() == sent
    assert pipe.is_fifo()


def test_a_file_that_still_grows_is_sent_as_far_as_it_had_got(client, tmp_path):
    (path := tmp_path / "growing.cf32").write_bytes(sent := jammed().tobytes())
    client.http.session.event_hooks["request"] = [lambda _: path.write_bytes(sent * 2)]
    assert client.captures.create(path, sample_rate_hz=20e6).size_bytes == len(sent)


def test_a_key_that_the_service_made_after_the_client_is_found(service, tmp_path, monkeypatch):
    monkeypatch.delenv("EMIGAUGE_API_KEY", raising=False)
    with Client(service.url, data_dir=tmp_path) as early:
        with pytest.raises(ApiError, match="no key"):
            early.models.get("starter")
        (tmp_path / "api-key").write_text(KEY)
        assert early.models.get("starter").kind == "link"


@pytest.mark.parametrize("status", [200, 404])
def test_another_server_at_the_url_is_named_as_the_cause(client, monkeypatch, status):
    def answer(request, **_):
        return httpx.Response(status, html="<h1>Welcome</h1>", request=request)

    monkeypatch.setattr(client.http.session, "send", answer)
    with pytest.raises(ApiError, match="not emigauge's"):
        next(client.models.list())


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (target := tmp_path / "route.json").touch(mode=0o600)
    save(target, b"{}")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"{}", 0o600)
