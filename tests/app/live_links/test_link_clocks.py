"""Senders' clocks against a link's row, with the service's own clock in the test's hand."""

import time
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.core.context import Context
from app.core.db.schema import migrate
from app.core.ids import new_id
from app.core.settings import ServiceSettings
from app.live_links import intake, tables
from app.live_links import service as links
from emigauge.schemas.live_links import EventFilter, LinkSample, LinkSettings, SampleFilter

GOOD, JAMMED = 40, 4


class Sender:
    def __init__(self, ctx, clock):
        self.ctx, self.clock, self.name = ctx, clock, new_id()
        wanted = LinkSettings(radio="generic", lock_loss_snr_db=3)
        links.register(ctx, self.name, wanted, replace=False)

    def post(self, *pairs):
        samples = [LinkSample(time_s=time_s, snr_db=snr_db) for time_s, snr_db in pairs]
        return intake.offer(self.ctx, self.name, samples).result()

    def batch(self, start_s, count, snr_db):
        self.clock.now_s += 0.01
        return self.post(*((start_s + second, snr_db) for second in range(count)))

    def fly(self, seconds, snr_db, ahead_s=0):
        """A sample a second. They are untimed where `ahead_s` is None."""
        answers = []
        for _ in range(seconds):
            self.clock.now_s += 1
            answers.append(
                self.post((None if ahead_s is None else self.clock.now_s + ahead_s, snr_db))
            )
        return answers

    def samples(self, **wanted):
        return links.samples(self.ctx, self.name, SampleFilter(**wanted))

    def events(self):
        return [event.threat for event in links.events(self.ctx, self.name, EventFilter())]

    def threat(self):
        return links.get(self.ctx, self.name).state.threat


@pytest.fixture(scope="module")
def ctx(tmp_path_factory):
    context = Context(ServiceSettings(data_dir=tmp_path_factory.mktemp("clocks")))
    migrate(context.db)
    return context


@pytest.fixture
def clock(monkeypatch):
    own = SimpleNamespace(now_s=float(int(time.time())), time=lambda: own.now_s)
    for module in (intake, links):
        monkeypatch.setattr(module, "time", own)
    return own


@pytest.fixture
def link(ctx, clock):
    return Sender(ctx, clock)


def threats(answers):
    return [answer.state.threat for answer in answers]


def jam_and_recovery(link, ahead_s):
    return threats(link.fly(6, JAMMED, ahead_s) + link.fly(20, GOOD, ahead_s))


@pytest.mark.parametrize("ahead_s", [None, 0, -30, 30])
@pytest.mark.parametrize("stray_s", [120, 86400])
def test_a_sample_from_the_future_distorts_no_later_one(ctx, clock, link, ahead_s, stray_s):
    plain = Sender(ctx, clock)
    plain.fly(10, GOOD, ahead_s)
    expected = jam_and_recovery(plain, ahead_s)
    assert ("losing_lock" in expected[:2], expected[-1]) == (True, "stable")

    link.fly(10, GOOD, ahead_s)
    link.post((clock.now_s + stray_s, 55))
    assert jam_and_recovery(link, ahead_s) == expected
    assert link.samples(limit=1, current_clock=True)[0].time_s == clock.now_s + (ahead_s or 0)


@pytest.mark.parametrize("ahead_s", [0, -1e9])
def test_a_sample_from_the_future_clears_no_warning(link, clock, ahead_s):
    now_s = clock.now_s + ahead_s
    jam = [(now_s - second, JAMMED) for second in range(9)]
    assert link.post(*jam, (now_s + 900, GOOD)).state.threat == "losing_lock"


@pytest.mark.parametrize("back_s", [4, 30, 3600, 1e9])
def test_a_clock_that_steps_back_is_judged_as_before(link, back_s):
    link.fly(40, GOOD)
    after = link.fly(8, GOOD + 1, -back_s)
    assert set(threats(after)) == {"stable"}
    assert all(answer.accepted or answer.notes for answer in after)
    assert all(answer.accepted for answer in after[3:])
    assert link.events() == ["stable"]


@pytest.mark.parametrize("back_s", [4, 30, 3600, 1e9])
def test_a_step_back_delays_no_warning(link, back_s):
    link.fly(40, GOOD)
    seen = jam_and_recovery(link, -back_s)
    assert ("losing_lock" in seen[:2], seen[-1]) == (True, "stable")


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize("back_s", [0.25, 1.1, 2])
@pytest.mark.parametrize("fall_db", [36, 0.5], ids=["jam", "fade"])
def test_a_small_step_back_delays_no_warning_and_doubles_nothing(
    ctx, clock, fall_db, back_s, batch
):
    """At 4 samples a second. The clock steps back just before a link without a step would warn."""
    levels_db = [max(GOOD - fall_db * max(n - 23, 0), JAMMED) - n / 1000 for n in range(104)]

    def first_warning(step_at):
        link, start_s, seen = Sender(ctx, clock), clock.now_s, []
        sent = [(start_s + n / 4 - back_s * (n >= step_at), db) for n, db in enumerate(levels_db)]
        for first in range(0, len(sent), batch):
            clock.now_s += batch / 4
            seen += threats([link.post(*sent[first : first + batch])])
            assert link.post(*sent[first : first + batch]).repeated == batch
        assert len(link.samples()) == len(sent)
        return batch * next(n for n, threat in enumerate(seen) if threat != "stable")

    usual = first_warning(len(levels_db))
    assert first_warning(max(usual - 3, 24) // batch * batch) == usual


def test_an_overtaken_sample_ends_no_loss(link, clock):
    link.fly(5, GOOD)
    intake.offer(link.ctx, link.name, [LinkSample(time_s=clock.now_s + 1, lost=True)]).result()
    assert link.post((clock.now_s + 0.5, GOOD)).state.threat == "lost"


def test_a_restarted_counter_loses_nothing_and_its_retries_count_once(link):
    link.batch(0, 30, GOOD)
    assert link.batch(0, 10, JAMMED).state.threat == "losing_lock"
    retried = link.batch(0, 10, JAMMED)
    assert (retried.repeated, len(retried.notes)) == (10, 1)
    recovered = link.batch(10, 20, GOOD)  # just as the first time
    assert (recovered.accepted, recovered.state.threat) == (20, "stable")
    assert link.batch(10, 20, GOOD).repeated == 20
    assert len(link.samples()) == 60


@pytest.mark.parametrize("start_s", [0, 1e6, -59, -80, 0.5], ids=str)
def test_batches_are_judged_from_any_likely_start(link, clock, start_s):
    start_s += 0 if start_s in (0, 1e6) else clock.now_s
    first = link.batch(start_s, 60, GOOD)
    assert (first.state.threat, first.state.time_s, first.notes) == ("stable", start_s + 59, [])
    assert link.batch(start_s + 60, 10, JAMMED).state.threat == "losing_lock"
    assert link.batch(start_s + 70, 30, GOOD).state.threat == "stable"


def test_old_samples_warn_but_never_read_stable(link):
    healthy = link.fly(45, GOOD, -7200)
    assert set(threats(healthy)) == {"stale"}
    assert all("old" in answer.notes[0] for answer in healthy)
    assert link.fly(3, JAMMED, -7200)[-1].state.threat == "losing_lock"
    assert link.fly(20, GOOD, -7200)[-1].state.threat == "stale"
    assert "stable" not in link.events()
    assert link.samples()[0].threat == "stable"  # as it was then


@pytest.mark.parametrize("ahead_s", [0, -40, 300])
def test_a_backlog_is_stable_only_once_it_has_caught_up(link, clock, ahead_s):
    link.fly(35, GOOD, ahead_s)
    start_s = clock.now_s + ahead_s + 1
    clock.now_s += 60
    parts = [link.batch(start_s + second, 20, GOOD) for second in (0, 20, 40)]
    assert threats(parts) == ["stale", "stale", "stable"]
    assert link.events() == ["stable", "stale", "stable"]


def test_a_backlog_sent_beside_live_samples_clears_no_warning(link, clock):
    start_s = clock.now_s - 600
    for part in range(6):
        link.fly(1, JAMMED)
        late = link.batch(start_s + 50 * part, 50, GOOD)
        assert (late.late, late.state.threat, bool(late.notes)) == (50, "losing_lock", True)


def test_a_clock_that_is_minutes_slow_is_believed_once_it_has_kept_pace(link):
    seen = threats(link.fly(35, GOOD, -300))
    assert (seen[0], seen[-1]) == ("stale", "stable")


def test_the_services_own_clock_may_step_back(link, clock):
    link.fly(5, GOOD, None)
    clock.now_s -= 3600
    assert link.threat() == "stale"
    assert link.fly(3, JAMMED, None)[-1].state.threat == "losing_lock"


@pytest.mark.parametrize("ahead_s", [0, 120, -1e9])
def test_a_row_without_a_clock_carries_on(ctx, link, ahead_s):
    link.fly(5, GOOD, ahead_s)
    state = links.get(ctx, link.name).state.model_dump()
    with ctx.db.write() as connection:
        connection.execute(tables.links.update().filter_by(name=link.name).values(state=state))
    assert threats(link.fly(1, GOOD, min(ahead_s, 0))) == ["stable"]
    assert link.fly(2, JAMMED, min(ahead_s, 0))[-1].state.threat == "losing_lock"


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([None, 0, -1, -20, -7200, -1e9, 3, 120, 1e6]), max_size=5))
def test_whatever_the_clock_did_a_jam_warns_and_no_sample_is_lost(ctx, clock, offsets_s):
    link = Sender(ctx, clock)
    for n, ahead_s in enumerate(offsets_s):
        assert all(one.accepted or one.notes for one in link.fly(2, GOOD + n, ahead_s))
    for ahead_s in offsets_s[:1]:
        assert link.fly(5, JAMMED, ahead_s)[-1].state.threat == "losing_lock"
        assert len(link.samples()) == 2 * len(offsets_s) + 5


def test_a_retry_that_overtook_a_late_sample_counts_once(link):
    for time_s in (0, 9, 5):
        link.batch(time_s, 1, GOOD)
    assert link.batch(9, 1, GOOD).repeated == 1


def test_a_stamp_that_stands_still_hides_no_jam(link):
    assert link.post((0, GOOD)).state.threat == "stable"
    for snr_db in (JAMMED, JAMMED - 1):
        link.clock.now_s += 1
        answer = link.post((0, snr_db))
    assert answer.state.threat == "losing_lock"
