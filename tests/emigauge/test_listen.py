import struct
import threading
import uuid
from itertools import count

import numpy as np
import pytest
import zmq

from emigauge import Client
from emigauge.client.errors import UnreachableError
from emigauge.listen import sources
from emigauge.listen.backlog import Backlog
from emigauge.listen.feed import Feed
from ml.simulate.link import clean_samples
from tests.support.link import jammed
from tests.support.processes import KEY, eventually
from tests.support.receiver import cu8, listening, paced

RATE_HZ = 250_000
QUIET, TONE = clean_samples(RATE_HZ // 2), jammed(RATE_HZ // 2, seed=1)
# The backlog holds all of it, so nothing is dropped however slow the service is.
SHORT = np.r_[QUIET[: RATE_HZ // 5], TONE[: RATE_HZ // 5]]


def names(service, link):
    return [event.interference for event in service.client.links.events(link)]


def header(first, tags=b""):
    return struct.pack("<HBQQ", 0x5FF0, 1, first, bool(tags)) + tags


def new_link(service):
    return service.client.links.register(uuid.uuid4().hex, stale_after_s=600).name


def pieces(data, size):
    return (data[at : at + size] for at in range(0, len(data), size))


def test_a_recording_through_a_pipe(service, tmp_path):
    link, log = new_link(service), tmp_path / "log"
    with listening(service, log, "-", link, "cu8", RATE_HZ) as client:
        for chunk in pieces(cu8(SHORT), 4001):
            client.stdin.write(chunk)
        client.stdin.close()
        assert client.wait(60) == 0
    assert names(service, link) == ["none", "cw"]
    assert "hearing cw" in log.read_text()
    assert "Judged 100% of 100,000 samples." in log.read_text()


@pytest.mark.parametrize("kind", ["pub", "push"])
def test_a_recording_through_zeromq(service, tmp_path, kind):
    link = new_link(service)
    # An XPUB socket is a PUB that shows what its subscribers send.
    with zmq.Context() as context, context.socket(zmq.XPUB if kind == "pub" else zmq.PUSH) as sink:
        sink.linger, sink.rcvtimeo, sink.sndtimeo = 0, 60_000, 60_000
        address = f"tcp://127.0.0.1:{sink.bind_to_random_port('tcp://127.0.0.1')}"
        push = ["--push"] * (kind == "push")
        with listening(service, tmp_path / "log", address, link, "cf32_le", RATE_HZ, *push):
            assert push or sink.recv() == b"\x01"
            for first, chunk in zip(count(0, 4096), pieces(SHORT.tobytes(), 8 * 4096)):
                sink.send_multipart([chunk] if push else [b"key", header(first) + chunk])
            eventually(lambda: names(service, link) == ["none", "cw"])
            assert push or not sink.poll(0)


def test_tags_are_taken_off_and_lost_messages_are_counted():
    a, b, c, d = (bytes([n]) * 32 for n in range(4))
    messages = [header(0, b"rx_time") + a, header(4) + b, header(20, b"x") + c, header(24) + d]
    assert list(sources.without_tags(iter(messages), 8)) == [a, b, 12 * 8, c, d]


def test_a_wrong_datatype_is_refused(service, tmp_path):
    (tmp_path / "iq").write_bytes(cu8(QUIET))
    options = "--link", uuid.uuid4().hex, "--datatype", "ci8", "--sample-rate-hz", RATE_HZ
    done = service.cli("listen", tmp_path / "iq", "--url", service.url, *options, code=1)
    assert "described as ci8 but look like cu8" in done.stderr


def test_the_oldest_samples_of_a_live_source_are_dropped():
    backlog, data = Backlog(2, 1e5), bytes(range(250)) * 800
    backlog.may_drop.set()
    for chunk in paced(data, 2e5, 5001):
        backlog.put(chunk)
    backlog.end()
    blocks = list(iter(backlog.take, None))
    first = blocks[0][0]
    assert first % 2 == 0
    assert first == pytest.approx(len(data) / 2, abs=5001)
    assert b"".join(block for _, block in blocks) == data[first:]


def feed_for(service):
    link, client = new_link(service), Client(service.url, KEY, retries=0)
    return Feed(lambda _: client, link, datatype="cu8", sample_rate_hz=RATE_HZ), client, link


def test_a_source_that_runs_ahead_of_real_time_loses_nothing(service, monkeypatch):
    monkeypatch.setattr("emigauge.listen.backlog._LEAD_S", 600)  # for however slow a service
    feed, *_ = feed_for(service)
    feed.run(iter([cu8(QUIET)] * 6))
    assert feed.summary == "Judged 100% of 750,000 samples."


def test_it_outlasts_an_outage_and_the_deletion_of_its_link(service, monkeypatch):
    feed, client, link = feed_for(service)
    refused = threading.Event()

    def unreachable(*_, **__):
        refused.set()
        raise UnreachableError("down")

    def chunks():
        yield cu8(QUIET)
        eventually(lambda: names(service, link))
        with monkeypatch.context() as patch:
            patch.setattr(client.links, "post_block", unreachable)
            yield cu8(QUIET)
            refused.wait(60)
            service.client.links.delete(link)
        yield from [cu8(TONE)] * 2

    feed.run(chunks())
    state = service.client.links.state(link)
    assert state.interference == "cw"
    assert state.judged_pct < 100
