"""Listens on the service's port, and keeps API processes running behind it."""

import os
import socket
from pathlib import Path

from uvicorn import Config
from uvicorn.supervisors import Multiprocess

from app.core.context import Context
from app.core.errors import SetupError
from app.core.files.scratch import Scratch
from app.core.keys import service as keys
from emigauge.home import URL_FILE

# The second is macOS's name for the first.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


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
            timeout_graceful_shutdown=round(ctx.settings.drain_s),
            timeout_worker_healthcheck=60,
        )
        super().__init__(config, sockets=[_listen(host, port)])
        port = self.sockets[0].getsockname()[1]  # 0 asks for any free one
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{reachable}]:{port}" if ":" in host else f"http://{reachable}:{port}"
        keys.admin_key(ctx)
        (ctx.settings.data_dir / URL_FILE).write_text(self.url + "\n")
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


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(
            f"Cannot listen: {error.strerror}. Choose another --host or --port."
        ) from error
    # Connections inherit these. A caller whose radio link drops sends no goodbye, and would keep
    # its place among the requests, and its half-written upload, for ever.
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
