from types import SimpleNamespace

from app.core import ttl_cache as recent


def test_a_lookup_in_use_is_renewed_early_but_never_outlives_its_row(monkeypatch):
    clock, rows = SimpleNamespace(now=0.0), {"key": "old"}
    monkeypatch.setattr(recent, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def peek_at(now):
        clock.now = now
        found = remembered.peek(None, "key")
        recent._renewals.submit(lambda: None).result()  # after any renewal that this began
        return found

    remembered = recent.Recent(lambda ctx, key: rows[key])
    assert remembered(None, "key") == "old"
    rows["key"] = "new"
    assert [peek_at(now) for now in (0.1, 0.2, 0.3)] == ["old", "old", "new"]
    del rows["key"]
    assert [peek_at(now) for now in (0.4, 0.46)] == ["new", None]
