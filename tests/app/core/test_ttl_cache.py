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
