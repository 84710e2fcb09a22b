import asyncio
from types import SimpleNamespace

import httpx
from fastapi import FastAPI, Request

from app.core.http import heavy
from app.core.http.routing import needs, new_router
from app.lidar import routes as lidar
from app.records import routes as records


def test_large_requests_take_turns_and_small_ones_pass_them(monkeypatch):
    monkeypatch.setattr(heavy, "_SMALL_BODY_BYTES", 10)
    router, app, entered = new_router("", "test"), FastAPI(), []
    router.route_class, app.state.ctx = heavy.HeavyIfLargeRoute, SimpleNamespace()
    began, released = asyncio.Event(), asyncio.Event()

    @router.post("/", openapi_extra=needs(None))
    async def work(request: Request):
        entered.append(size := len(await request.body()))
        if size > 10:
            began.set()
            await released.wait()

    async def send():
        app.include_router(router)
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://x"
        ) as http:
            large = asyncio.gather(*(http.post("/", content=bytes(20)) for _ in range(6)))
            await began.wait()
            assert (await http.post("/", content=bytes(5))).is_success
            assert entered == [20, 5]
            released.set()
            assert all(response.is_success for response in await large)

    asyncio.run(send())
    assert {type(route) for route in lidar.router.routes} == {heavy.HeavyRoute}
    assert {type(route) for route in records.router.routes} == {heavy.HeavyIfLargeRoute}
