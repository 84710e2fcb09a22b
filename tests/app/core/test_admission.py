import asyncio
import json
import time
from itertools import count
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI
from hypothesis import given
from hypothesis import strategies as st

from app.core import priority
from app.core.http import guard, large_json
from app.core.http.routing import needs, new_router
from app.core.settings import ServiceSettings
from app.registry import serving
from tests.faults.overload import RECORD


def test_turns_go_to_the_cheapest_and_lapse(monkeypatch):
    monkeypatch.setattr(priority, "_LONGEST_TURN_S", 0.05)
    turns, order = priority.Turns(), []

    async def work(cost_s):
        end = await turns.take(cost_s)
        order.append(cost_s)
        end()

    async def crowd():
        never_ended = turns.take(0)
        await asyncio.gather(never_ended, *map(work, (3, 1, 2)))

    asyncio.run(crowd())
    assert order == [1, 2, 3]


def test_a_route_that_proves_heavy_takes_turns_and_others_pass_it(monkeypatch):
    monkeypatch.setattr(guard, "admit", lambda *_: asyncio.sleep(0))
    monkeypatch.setattr(priority, "_LONGEST_TURN_S", 60)
    router, app = new_router("", "test"), FastAPI()
    app.state.ctx = SimpleNamespace(settings=ServiceSettings())

    @router.get("/light", openapi_extra=needs("read"))
    def light():
        pass

    @router.get("/v1/links/heavy", openapi_extra=needs("read"))
    @router.get("/heavy", openapi_extra=needs("read"))
    def heavy():
        until_s = time.thread_time() + 0.03
        while time.thread_time() < until_s:
            pass

    async def ask():
        app.include_router(router)
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://x")
        paths = ("/heavy", "/light", "/v1/links/heavy")
        await asyncio.gather(*map(http.get, paths))
        end_turn = await priority.turns[False].take(0)
        waiting, *passing = (asyncio.create_task(http.get(path)) for path in paths)
        assert all(answer.is_success for answer in await asyncio.gather(*passing))
        assert not (await asyncio.wait([waiting], timeout=0.2))[0]
        end_turn()
        assert (await waiting).is_success

    asyncio.run(ask())


def test_a_long_loop_pauses_only_while_a_live_sample_is_overdue(monkeypatch):
    pauses_s, give_way = [], priority.slices()
    ticks = SimpleNamespace(monotonic=count(1).__next__, sleep=pauses_s.append)
    monkeypatch.setattr(priority, "time", ticks)
    give_way()
    with priority.live_sample_waits():
        give_way()
    give_way()
    assert pauses_s == [0, priority._LONGEST_PAUSE_S, 0]


@pytest.mark.parametrize("last", [{"distance_m": -1}, 7])
def test_a_mistake_in_a_large_body_is_named_as_in_a_small_one(service, last):
    def problem(count):
        body = {"records": [json.loads(RECORD)] * count + [last]}
        answer = service.http.post("/v1/lidar/predictions?model=missing", json=body)
        assert answer.status_code == 422
        return [answer.json()[part].replace(f".{count}", ".N") for part in ("detail", "field")]

    assert problem(999) == problem(2)


TEXT = st.text('a"\\,:{[', max_size=6)


@given(st.lists(st.dictionaries(TEXT, TEXT, min_size=1) | TEXT, min_size=1), st.integers(1, 9))
def test_list_items_are_counted_wherever_chunks_end_and_whatever_text_holds(items, size):
    body, counted = json.dumps({"records": items}).encode(), large_json.ItemCount()
    for start in range(0, len(body), size):
        counted.add(body[start : start + size])
    assert counted.count == len(items) - 1


def test_any_number_of_models_in_use_stay_loaded(monkeypatch):
    loads, ctx = [], object()

    def load(_, version_id):
        loads.append(version_id)
        return serving.Served(version_id, "m", 1, "link", None)

    monkeypatch.setattr(serving, "_load", load)
    by_reference = serving.TtlCache(serving.load)
    monkeypatch.setattr("app.core.ttl_cache._TTL_S", 0)
    for version_id in [*map(str, range(40))] * 3:
        by_reference(ctx, version_id)
    assert len(loads) == 40
