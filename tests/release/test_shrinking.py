"""A database that a release made cannot shrink until it is rewritten."""

import shutil
import sqlite3
from contextlib import closing

from app.core.context import Context
from app.core.db import space
from app.core.settings import ServiceSettings


def test_an_sqlite_folder_is_converted_whole_once_there_is_room(frozen, tmp_path, monkeypatch):
    path = shutil.copytree(frozen / "data", tmp_path / "data") / "emigauge.db"

    def run(script=""):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return sorted(database.iterdump())

    grow = "CREATE TABLE gone AS SELECT zeroblob(20000000); DROP TABLE gone"
    stored, ctx = run(grow), Context(ServiceSettings(data_dir=path.parent))
    grown_bytes = path.stat().st_size
    with monkeypatch.context() as patch:
        patch.setattr(ctx, "free_bytes", lambda: 0)
        space.give_space_back(ctx)
        assert path.stat().st_size == grown_bytes
    for _ in ("rewritten", "shrinks from then on"):
        space.give_space_back(ctx)
        assert path.stat().st_size < grown_bytes - 12_000_000
        assert run(grow) == stored
