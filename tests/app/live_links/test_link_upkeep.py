import asyncio
import threading

import pytest

from app.core.context import Context
from app.core.db.schema import migrate
from app.core.settings import ServiceSettings
from app.live_links import intake
from app.live_links import service as links
from app.live_links.demo import fly_forever
from app.operations.startup import prepare
from emigauge.schemas.common import Paging
from emigauge.schemas.live_links import EventFilter, LinkSample, LinkSettings, SampleFilter
from tests.support.processes import eventually


@pytest.fixture
def ctx(tmp_path):
    context = Context(ServiceSettings(data_dir=tmp_path))
    migrate(context.db)
    return context


@pytest.mark.parametrize(("retention_days", "kept"), [(None, 1), (1, 1), (1e-9, 0)])
def test_retention_goes_by_when_a_sample_arrived(ctx, retention_days, kept):
    ctx.settings.retention_days = retention_days
    links.register(ctx, "old", LinkSettings(), replace=False)
    intake.offer(ctx, "old", [LinkSample(time_s=5, snr_db=20)]).result()
    links.apply_link_retention(ctx)
    assert len(links.samples(ctx, "old", SampleFilter())) == kept
    assert len(links.events(ctx, "old", EventFilter())) == kept


@pytest.mark.parametrize(("hangs", "why"), [(False, "ZeroDivision"), (True, "no answer")])
def test_a_model_that_breaks_leaves_the_link_to_the_monitor(ctx, monkeypatch, hangs, why):
    answered = threading.Event()

    async def post():
        try:
            return await intake.add_samples(ctx, "m", [LinkSample(snr_db=4)])
        finally:
            answered.set()

    prepare(ctx)
    links.register(ctx, "m", LinkSettings(model="starter", lock_loss_snr_db=3), replace=False)
    monkeypatch.setattr(intake.serving, "resolve", lambda *_: answered.wait() if hangs else 1 / 0)
    monkeypatch.setattr(intake, "_MODEL_TIMEOUT_S", 0.1 if hangs else 600)
    answer = asyncio.run(post())
    assert answer.state.threat == "losing_lock"
    assert why in answer.notes[0]
    assert links.register(ctx, "m", LinkSettings(model="starter", radio="sik"), replace=True).radio


def test_the_simulated_link_flies_until_it_is_deleted(ctx):
    flying = threading.Thread(target=fly_forever, args=(ctx, "demo"), daemon=True)
    flying.start()
    eventually(lambda: any(link.sample_count for link in links.find(ctx, Paging()).items))
    links.delete(ctx, "demo")
    eventually(lambda: not flying.is_alive())
