"""`emigauge-client`, built through its sdist and run with only its own dependencies."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from ml.simulate.flight import simulate_flight, write_tlog
from tests.support.processes import Process, eventually, free_port

ROOT = Path(__file__).parents[2]
FULL, SMALL = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "client")
)
# The standard library and platformdirs choose their way by platform, so they are loaded first.
WITHOUT_POSIX = """
import asyncio, getpass, os, pathlib, platformdirs, shutil, signal, subprocess, sys, tempfile, uuid
for name in "fcntl grp pty pwd resource syslog termios tty".split():
    sys.modules[name] = None
for name in "fork geteuid getgid getuid killpg mkfifo setsid".split():
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL
"""


def needed(requirements):
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            found = distribution(requirement.name)
            yield from (found, *needed(found.requires))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")

    def run(*command):
        subprocess.run([sys.executable, "-P", "-m", *command], check=True, capture_output=True)

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        run("build", "--no-isolation", "--outdir", folder, ROOT / "client")
        run("venv", "--without-pip", folder)
        run("pip", "--python", folder / "bin/python", "install", "--no-deps", *folder.glob("*.whl"))
        libraries = next(folder.glob("lib/*/site-packages"))
        parts = {
            (file.parts[0], found.locate_file(file.parts[0]))
            for found in needed(SMALL["dependencies"])
            for file in found.files
            if file.parts[0] not in ("..", "__pycache__")
        }
        for name, path in parts:
            (libraries / name).symlink_to(path)
        (libraries / "sitecustomize.py").write_text(WITHOUT_POSIX)
        yield folder


@pytest.fixture
def env(service):
    own = {name: value for name, value in service.env.items() if name != "PYTHONPATH"}
    return own | {"EMIGAUGE_URL": service.url}


@pytest.fixture
def run(venv, env):
    def run(program, *arguments, code=0):
        command = [venv / "bin" / program, *arguments]
        done = subprocess.run(command, env=env, cwd=venv, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return run


def test_it_is_a_small_part_of_the_same_release(venv):
    assert SMALL["version"] == FULL["version"]
    assert set(SMALL["dependencies"]) <= set(FULL["dependencies"])
    installed = next(venv.glob("lib/*/site-packages")).iterdir()
    assert sum(file.stat().st_size for part in installed for file in part.rglob("*")) < 250e6


def test_every_module_loads_and_the_commands_reach_a_service(run):
    walk = "import emigauge as e, pkgutil as p; "
    walk += "[__import__(m.name) for m in p.walk_packages(e.__path__, 'emigauge.')]"
    run("python", "-c", walk)
    assert run("emigauge", "--version") == f"emigauge-client {SMALL['version']}\n"
    assert not re.search(r"^  serve", run("emigauge", "--help"), re.M)
    assert "threat" in run("emigauge", "assess", "--snr-db", "9", "--lock-loss-snr-db", "3")
    assert "There is no job" in run("emigauge", "show", "job", "missing", code=1)


def test_the_bridge_runs(venv, env, service, tmp_path):
    command = [venv / "bin/emigauge", "bridge", f"udp:127.0.0.1:{free_port()}", "--link", "small"]
    with Process(command, tmp_path / "bridge.log", env) as bridge:
        eventually(lambda: "Link stale" in bridge.log.read_text())
    assert service.client.links.get("small").sample_count == 0


def test_what_needs_the_service_asks_for_the_full_package(run, tmp_path):
    write_tlog(log := tmp_path / "fade.tlog", simulate_flight("fade", seed=2, onset_s=20))
    for line in (["serve", "--port", "1"], ["simulate", "flight", "x"], ["bridge", log]):
        (sentence,) = run("emigauge", *line, code=1).splitlines()
        assert "needs the full package" in sentence
    local = "from emigauge import Client; Client.local().__enter__()"
    assert "needs the full package" in run("python", "-c", local, code=1)
