import asyncio
from types import SimpleNamespace

from app.core import ttl_cache


def test_an_entry_expires_by_when_its_lookup_began(monkeypatch):
    clock, rows = SimpleNamespace(now=0.0), {"key": "old"}
    monkeypatch.setattr(ttl_cache, "time", SimpleNamespace(monotonic=lambda: clock.now))

    @ttl_cache.TtlCache
    def cached(ctx, key):
        clock.now += 0.2
        return rows[key]

    assert cached.peek(None, "key") is None
    assert cached(None, "key") == "old"
    rows["key"] = "new"
    assert cached(None, "key") == cached.peek(None, "key") == "old"
    clock.now = 0.26
    assert cached.peek(None, "key") is None
    assert cached(None, "key") == "new"


def test_a_crowd_shares_one_lookup_and_each_gets_its_own_refusal(monkeypatch):
    monkeypatch.setattr(ttl_cache, "_TTL_S", 60)
    asked = []

    @ttl_cache.TtlCache
    def cached(ctx, key):
        asked.append(key)
        return {"known": "value"}[key]

    async def crowd(key):
        asking = (cached.in_thread(None, key) for _ in range(20))
        return await asyncio.gather(*asking, return_exceptions=True)

    assert asyncio.run(crowd("known")) == ["value"] * 20 and asked == ["known"]
    assert {type(answer) for answer in asyncio.run(crowd("other"))} == {KeyError}
