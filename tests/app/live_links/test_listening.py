import uuid

import pytest

from app.live_links.receiver import Receiver
from emigauge import ApiError
from ml.flight.listener import Heard
from ml.flight.types import Finding
from ml.simulate.link import clean_samples, interferer_samples
from tests.support.link import jammed
from tests.support.processes import eventually
from tests.support.receiver import cu8, idle_band

COUNT = 16_384
QUIET, TONE = cu8(clean_samples(COUNT)), cu8(jammed(COUNT, seed=1))


class Stream:
    """Blocks of half a second."""

    def __init__(self, service, name=None, **settings):
        self.links, self.id, self.position = service.client.links, uuid.uuid4().hex, 0
        self.name = name or self.links.register(self.id, **{"stale_after_s": 600, **settings}).name

    def send(self, *blocks, datatype="cu8"):
        for block in blocks:
            reading = {"datatype": datatype, "sample_rate_hz": 2 * COUNT}
            judged = self.links.post_block(self.name, block, self.id, self.position, **reading)
            self.position += COUNT
        return judged.state


def test_only_the_blocks_that_show_a_change_are_kept(any_service, tmp_path):
    stream, client = Stream(any_service), any_service.client
    state = stream.send(QUIET, QUIET, TONE, TONE, TONE)
    assert (state.interference, state.receiver, state.judged_pct) == ("cw", "listening", 100)
    assert client.links.state(stream.name) == state
    stream.send(*[QUIET] * 7)
    events = client.links.events(stream.name)
    assert [event.interference for event in events] == ["none", "cw", "none"]
    assert {event.threat for event in events} == {"unknown"}
    onset = client.predictions.get(events[1].prediction_id)
    assert (onset.interference, onset.inputs["start_sample"]) == ("cw", 2 * COUNT)
    assert client.captures.download(onset.capture_id, tmp_path / "kept").read_bytes() == TONE


def test_an_idle_band_is_clean_until_its_noise_rises(service):
    stream = Stream(service)
    assert stream.send(*(cu8(idle_band(COUNT, seed)) for seed in range(3))).interference == "none"
    assert stream.send(*[cu8(4 * idle_band(COUNT))] * 6).interference == "wgn"


def test_a_jammed_link_warns_without_a_radio(service):
    jammer = cu8(clean_samples(COUNT) + interferer_samples("wgn", COUNT))
    stream = Stream(service, lock_loss_snr_db=9)
    assert stream.send(QUIET).threat == "unknown"
    state = stream.send(jammer)
    assert (state.threat, state.cause) == ("losing_lock", "interference")


def test_a_silent_source_is_stale(service):
    stream = Stream(service, stale_after_s=0.3)
    stream.send(TONE)
    eventually(lambda: stream.links.state(stream.name).threat == "stale")
    state = stream.links.state(stream.name)
    assert (state.receiver, state.interference, state.judged_pct) == ("stale", None, None)
    assert stream.send(QUIET).interference == "none"


def test_a_receiver_does_not_keep_a_silent_radio_current(any_service):
    stream = Stream(any_service, stale_after_s=0.5)
    stream.links.post(stream.name, {"snr_db": 30})
    eventually(lambda: stream.send(QUIET).threat == "stale")
    stream.links.register(stream.name, stale_after_s=600)  # the receiver now stays current
    state = stream.send(TONE)
    assert (state.threat, state.interference) == ("stale", "cw")
    assert stream.links.events(stream.name)[-1].interference == "cw"


def test_the_radio_vouches_and_its_loss_stands(service):
    stream = Stream(service)
    stream.links.post(stream.name, {"snr_db": 30})
    assert stream.send(QUIET, QUIET).threat == "stable"
    assert stream.send(TONE).threat == "unknown"
    assert stream.links.post(stream.name, {"snr_db": 30}).state.interference == "cw"
    stream.links.post(stream.name, {"lost": True})
    assert stream.send(*[QUIET] * 6).threat == "lost"


def test_an_earlier_receiver_cannot_hide_what_a_later_one_hears(service):
    first = Stream(service)
    first.send(QUIET)
    Stream(service, first.name).send(TONE)
    with pytest.raises(ApiError, match="Another receiver"):
        first.send(QUIET)
    assert first.links.state(first.name).interference == "cw"


def test_a_block_that_begins_like_a_file_format_is_still_samples(service):
    stream = Stream(service)
    assert stream.send(QUIET, b"\x1f\x8b\x08\0" + QUIET[4:]).receiver == "listening"


def test_an_interferer_that_comes_and_goes_cannot_fill_the_disk():
    receiver, kept = Receiver(), 0
    for second in range(3600):
        finding = Finding(second, "unknown", "none" if second % 4 else "cw")
        change = receiver.hear("run", Heard(finding, 1, None), second, 5)
        kept += bool(change and change[1])
    assert kept == 2 * (20 + 11)
    assert receiver.hear("run", Heard(Finding(3600, "risky", "cw"), 1, None), 3600, 5)[1]
