"""A private service in a child process."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

from emigauge import full_package
from emigauge.client.errors import UnreachableError
from emigauge.files import Target


@contextmanager
def private_service(data_dir: Target | None) -> Iterator[list[str]]:
    """Its URL and key. It ends with its standard input, and so even if this process is killed."""
    if not full_package.is_installed():
        raise full_package.ClientOnlyError("`Client.local()`")
    # -P keeps a user's own app.py out, and the new session keeps a notebook's interrupt out.
    command = [
        sys.executable,
        "-P",
        "-c",
        "from emigauge.cli import main; main()",
        "private-service",
    ]
    command += [f"--data-dir={data_dir}"] if data_dir else []
    pipe = subprocess.PIPE
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
        ) as process,
    ):
        if not (process.stdout and (line := process.stdout.readline())):
            process.wait()
            log.seek(0)
            raise UnreachableError(f"The private service did not start. {log.read().strip()}")
        try:
            yield line.decode().split()
        finally:
            process.terminate()  # a forked child of ours may hold the pipe open
