"""Listens on the service's port, and keeps API processes running behind it."""

import fcntl
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from uvicorn import Config
from uvicorn.supervisors import Multiprocess

from app.core.broker import Queue
from app.core.context import Context
from app.core.errors import SetupError
from app.core.files.scratch import Scratch
from app.core.keys import service as keys
from app.registry import compiling
from emigauge.home import KEY_FILE, URL_FILE

# The second is macOS's name for the first.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
# Longer than clients and proxies keep a connection, or it could close just as they send on it.
_IDLE_S = 75


class Supervisor(Multiprocess):
    """The processes start loading at once. `run` then blocks until a signal stops the service."""

    def __init__(self, ctx: Context, host: str, port: int) -> None:
        config = Config(
            "app.entry:start",
            factory=True,
            workers=ctx.settings.api_processes,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_IDLE_S,
            timeout_graceful_shutdown=round(ctx.settings.drain_s),
            timeout_worker_healthcheck=60,
        )
        super().__init__(config, sockets=[_listen(host, port)])
        port = self.sockets[0].getsockname()[1]  # 0 asks for any free one
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{reachable}]:{port}" if ":" in host else f"http://{reachable}:{port}"
        keys.admin_key(ctx)
        threading.Thread(target=_advertise, args=(ctx, self.url), daemon=True).start()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(_folder_for_metrics(ctx))
        self.init_processes()

    def init_processes(self) -> None:
        if not self.processes:
            super().init_processes()

    def terminate_all(self) -> None:
        # While the rest drains, a new caller is refused rather than left waiting.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def run(ctx: Context, host: str, port: int, on_ready: Callable[[Context, str], None]) -> None:
    """This process supervises the API processes and, without a shared broker, is the worker."""
    supervisor = Supervisor(ctx, host, port)
    compiling.start(ctx)
    failures: list[Exception] = []

    def greet() -> None:
        try:
            on_ready(ctx, supervisor.url)
        except Exception as error:
            if not supervisor.should_exit.is_set():
                failures.append(error)
                supervisor.should_exit.set()

    with ExitStack() as stack:
        if not ctx.broker.is_shared:
            from workers.worker import working

            stack.enter_context(working(ctx, get_args(Queue)))
        threading.Thread(target=greet, daemon=True).start()
        supervisor.run()
    if failures:
        raise failures[0]


def announce(ctx: Context, url: str, *, sign_in: bool = True) -> None:
    dashboard = f"{url}/"
    if sign_in:
        ticket = keys.issue_ticket(ctx, keys.by_key(ctx, keys.admin_key(ctx)))
        dashboard += f"sign-in#{ticket} (signs you in once, within an hour)"
    lines = [
        f"emigauge is serving at {url}",
        f"  Dashboard:     {dashboard}",
        f"  API reference: {url}/docs",
    ]
    if not ctx.settings.api_key:
        lines.append(f"  Admin key:     in {ctx.settings.data_dir / KEY_FILE}")
    print("\n".join(lines), flush=True)


def hand_over(ctx: Context, url: str) -> None:
    """To the parent process, which keeps the service by holding its standard input open."""
    print(url, keys.admin_key(ctx), flush=True)
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _advertise(ctx: Context, url: str) -> None:
    """Of the services on one data folder, clients find the oldest that still runs."""
    path = ctx.settings.data_dir / URL_FILE
    fcntl.flock(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX)
    path.write_text(url + "\n")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(
            f"Cannot listen: {error.strerror}. Choose another --host or --port."
        ) from error
    # Connections inherit these. A caller whose radio link drops sends no goodbye, and would keep
    # its stream for ever.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return listener


def _folder_for_metrics(ctx: Context) -> Path:
    """The API processes map their counters into files. On a full disk, that would kill them."""
    if not os.access("/dev/shm", os.W_OK):
        return ctx.scratch.path
    in_memory = Scratch(Path(f"/dev/shm/emigauge-{os.getuid()}"))
    in_memory.remove_abandoned()
    return in_memory.path
