"""Real emigauge processes on private ports, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from filelock import FileLock

from emigauge import Client

KEY = "a-key-for-tests-only"
EMIGAUGE = [str(Path(sys.executable).with_name("emigauge"))]

_PORTS = range(20000, 32000)  # under those that the system gives to any socket that asks
_NEXT_PORT = Path(tempfile.gettempdir(), f"emigauge-test-port-{os.getuid()}")


def free_port():
    """It stays free until its server starts: all test processes draw from one sequence."""
    with FileLock(f"{_NEXT_PORT}.lock"):
        drawn = int(_NEXT_PORT.read_text() or 0) if _NEXT_PORT.exists() else 0
        for number in range(drawn, drawn + len(_PORTS)):
            port = _PORTS[number % len(_PORTS)]
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                _NEXT_PORT.write_text(str(number + 1))
                return port
    raise OSError("no port is free")


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, timeout_s=90):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.05)
    return value


def environment(**settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("EMIGAUGE_")}
    given = {"api_key": KEY, "min_free_mb": 20, **settings}
    return clean | {
        name if name.isupper() else f"EMIGAUGE_{name.upper()}": str(value)
        for name, value in given.items()
        if value is not None
    }


class Process:
    """A program that can be stopped and started again. Its output goes to `log`."""

    def __init__(self, command, log, env=None, **popen):
        self.command, self.log, self.env, self._popen = command, Path(log), env, popen
        self.process = None

    def start(self):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                **self._popen,
            )
        eventually(self._has_started)
        return self

    def _has_started(self):
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        return self.is_ready()

    def is_ready(self):
        return True

    def children(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Worker(Process):
    def __init__(self, folder, *arguments, **settings):
        env = environment(**{"data_dir": folder / "data", **settings})
        super().__init__([*EMIGAUGE, "worker", *arguments], folder / "worker.log", env)


class Service(Process):
    """`emigauge serve`. Keyword arguments are its settings.

    `client` is the project's client, `http` a plain one, and `cli(...)` runs a command against it.
    """

    def __init__(self, folder, program=EMIGAUGE, cwd=None, **settings):
        settings = {"data_dir": folder / "data", "api_processes": 1, "drain_s": 2, **settings}
        self.port, self.data_dir = free_port(), settings["data_dir"]
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*program, "serve", "--port", str(self.port)]
        super().__init__(command, folder / "serve.log", environment(**settings), cwd=cwd)
        self.client = Client(self.url, KEY)
        headers = {"Authorization": f"Bearer {KEY}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, verify=False)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz", timeout=2).is_success

    def cli(self, *arguments, code=0):
        done = subprocess.run(
            [*EMIGAUGE, *map(str, arguments)], env=self.env, capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        return done

    def finished(self, response):
        """The job that a 202 response stands for, once it has ended."""
        assert response.status_code == 202, response.text

        def ended():
            job = self.http.get(response.headers["location"]).json()
            return job["state"] not in ("queued", "running") and job

        return eventually(ended, 240)
