"""The commands that are the service, rather than its clients."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from app.core.errors import SetupError
from app.core.process import leave_a_core_free
from emigauge.cli import options
from emigauge.home import KEY_FILE, LOOPBACK

if TYPE_CHECKING:
    from app.core.context import Context

OnReady = Callable[["Context", str], None]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000, data_dir: options.DataDir = None) -> None:
    """Run the API and the dashboard.

    Without EMIGAUGE_BROKER_URL it runs the jobs too.
    """
    # A log that others can read must hold no way into a service that others can reach.
    sign_in = host in LOOPBACK or sys.stdout.isatty()
    run_service(host, port, data_dir, on_ready=partial(announce, sign_in=sign_in))


def serve_privately(data_dir: options.DataDir = None) -> None:
    """Serve `Client.local()` until standard input closes."""

    def hand_over(ctx: "Context", url: str) -> None:
        from app.core.keys.service import admin_key

        print(json.dumps([url, admin_key(ctx)]), flush=True)
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    os.environ |= {"EMIGAUGE_API_KEY": "", "EMIGAUGE_API_PROCESSES": "1", "EMIGAUGE_DRAIN_S": "0"}
    run_private_service(0, data_dir, hand_over)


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
    if sys.platform == "win32":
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


def announce(ctx: "Context", url: str, *, sign_in: bool = True) -> None:
    from app.core.keys import service as keys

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


def run_private_service(port: int, data_dir: Path | None, on_ready: OnReady) -> None:
    """Whatever the environment says, its data must not end up in a real service's database."""
    for name in ("DATABASE_URL", "BROKER_URL", "FILES_URL"):
        os.environ.pop(f"EMIGAUGE_{name}", None)
    os.environ.setdefault("EMIGAUGE_LOG_LEVEL", "warning")
    with TemporaryDirectory(prefix="emigauge-", ignore_cleanup_errors=True) as folder:
        run_service("127.0.0.1", port, data_dir or Path(folder), on_ready)


def run_service(host: str, port: int, data_dir: Path | None, on_ready: OnReady) -> None:
    """This process supervises the API processes and, without a shared broker, is the worker."""
    leave_a_core_free()
    ctx = open_context(data_dir, prepared=True)
    from app.cli.supervisor import Supervisor
    from app.core.broker import Queue
    from app.registry import compiling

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
