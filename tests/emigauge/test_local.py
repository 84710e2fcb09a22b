"""`Client.local()`, as a notebook uses it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from emigauge import Client, UnreachableError
from tests.support.processes import eventually, has_ended


def test_it_is_private_and_keeps_data_only_where_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text("raise SystemExit('a decoy was imported')")
    monkeypatch.setenv("EMIGAUGE_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    before = set(psutil.Process().children(recursive=True))
    with Client.local("kept") as client:
        assert client.link.assess(snr_db=9, lock_loss_snr_db=3).model == "starter"
        started = set(psutil.Process().children(recursive=True)) - before
    assert started
    eventually(lambda: all(map(has_ended, started)))
    assert {path.name for path in tmp_path.iterdir()} == {"app.py", "kept"}


def test_it_outlasts_an_interrupt_and_leaves_nothing_when_its_parent_is_killed(tmp_path):
    script = """
import time
from emigauge import Client
with Client.local() as client:
    while True:
        try:
            print(client.models.get("starter").name, flush=True)
            time.sleep(600)
        except KeyboardInterrupt:
            time.sleep(1)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as notebook:
        try:
            assert notebook.stdout.readline() == b"starter\n"
            os.killpg(notebook.pid, signal.SIGINT)
            assert notebook.stdout.readline() == b"starter\n"
            started = psutil.Process(notebook.pid).children(recursive=True)
            assert any(tmp_path.iterdir())
        finally:
            notebook.kill()
    eventually(lambda: all(map(has_ended, started)))
    assert list(tmp_path.iterdir()) == []


def test_a_failed_start_names_its_cause(monkeypatch):
    monkeypatch.setenv("EMIGAUGE_MAX_REQUESTS", "many")
    with pytest.raises(UnreachableError, match="max_requests"), Client.local():
        pass
