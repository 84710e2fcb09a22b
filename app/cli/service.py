"""The commands that are the service, rather than its clients."""

import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from app.core.errors import SetupError
from app.core.process import leave_a_core_free
from emigauge.cli import options
from emigauge.home import LOOPBACK

if TYPE_CHECKING:
    from app.core.context import Context

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000, data_dir: options.DataDir = None) -> None:
    """Run the API and the dashboard.

    Without EMIGAUGE_BROKER_URL it runs the jobs too.
    """
    # A log that others can read must hold no way into a service that others can reach.
    sign_in = host in LOOPBACK or sys.stdout.isatty()
    leave_a_core_free()
    ctx = open_context(data_dir, prepared=True)
    from app.cli.supervisor import announce, run

    run(ctx, host, port, partial(announce, sign_in=sign_in))


def demo(
    port: Port = 8000,
    data_dir: Annotated[Path | None, typer.Option(help="Keep the demo's data here.")] = None,
) -> None:
    """Start a service, and fill it with simulated data."""
    with _private_context(data_dir) as ctx:
        from app.cli.supervisor import run
        from app.cli.tour import tour

        run(ctx, "127.0.0.1", port, tour)


def serve_privately(data_dir: options.DataDir = None) -> None:
    """Serve `Client.local()` until standard input closes."""
    os.environ |= {"EMIGAUGE_API_KEY": "", "EMIGAUGE_API_PROCESSES": "1", "EMIGAUGE_DRAIN_S": "0"}
    with _private_context(data_dir) as ctx:
        from app.cli.supervisor import hand_over, run

        run(ctx, "127.0.0.1", 0, hand_over)


def worker(
    queues: Annotated[str, typer.Option(help="Which to take jobs from.")] = "training,inference",
    data_dir: options.DataDir = None,
) -> None:
    """Run jobs until stopped."""
    leave_a_core_free()
    ctx = open_context(data_dir, prepared=True)
    from app.core.broker import Queue
    from workers.worker import working

    names = queues.split(",")
    if unknown := set(names) - set(get_args(Queue)):
        raise typer.BadParameter(f"There is no queue {unknown.pop()!r}. Use {get_args(Queue)}.")
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with working(ctx, cast(list[Queue], names)):
        stopped.wait()


def open_context(data_dir: Path | None, *, prepared: bool) -> "Context":
    """Call it before importing more of the service, which needs POSIX."""
    if platform.system() == "Windows":
        raise SetupError(
            "The service does not run on Windows, so run it in WSL, in Docker or on another "
            "machine, and reach it from here with EMIGAUGE_URL."
        )
    from app.core.context import Context
    from app.core.logs import configure_logs
    from app.core.settings import ServiceSettings
    from app.operations.startup import prepare

    if data_dir:
        os.environ["EMIGAUGE_DATA_DIR"] = str(data_dir)  # child processes read it too
    ctx = Context(ServiceSettings())
    ctx.scratch.adopt_temporary_files()
    configure_logs(ctx.settings.log_level)
    if prepared:
        prepare(ctx)
    return ctx


@contextmanager
def _private_context(data_dir: Path | None) -> Iterator["Context"]:
    """Whatever the environment says, its data must not end up in a real service's database."""
    for name in ("DATABASE_URL", "BROKER_URL", "FILES_URL"):
        os.environ.pop(f"EMIGAUGE_{name}", None)
    os.environ.setdefault("EMIGAUGE_LOG_LEVEL", "warning")
    leave_a_core_free()
    with TemporaryDirectory(prefix="emigauge-", ignore_cleanup_errors=True) as folder:
        yield open_context(data_dir or Path(folder), prepared=True)
