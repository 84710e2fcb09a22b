"""A running deployment in either mode, and the faults that can befall it."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

from app.core.db.database import Database
from tests.support.link import RAW, jammed
from tests.support.processes import KEY, Service, Worker, eventually, has_ended
from tests.support.servers import Postgres, Redis

LEASE_S = 3


@contextmanager
def small_disk(folder, size_mb):
    """Yields whether the folder is now a disk that can be filled. Mounting one takes root."""
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", folder]
    mounted = (
        bool(shutil.which("mount")) and not subprocess.run(mount, capture_output=True).returncode
    )
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Deployment(ExitStack):
    def __init__(self, folder, mode, disk_mb):
        super().__init__()
        self.folder, self.mode, self._disk_mb = folder, mode, disk_mb
        self.seen = set()  # every process that it has had

    def __enter__(self):
        with ExitStack() as stack:
            self.data_dir = self.folder / "disk" / "data"
            self.can_fill = stack.enter_context(small_disk(self.data_dir.parent, self._disk_mb))
            settings = {"data_dir": self.data_dir, "job_lease_s": LEASE_S, "drain_s": 2}
            url, self.workers = f"sqlite:///{self.data_dir}/emigauge.db", []
            if self.mode == "distributed":
                self.postgres = stack.enter_context(Postgres())
                self.redis = stack.enter_context(Redis(self.folder))
                url = self.postgres.new_database()
                settings |= {"database_url": url, "broker_url": self.redis.url}
                self.workers = [
                    stack.enter_context(Worker(self.folder / name, **settings)) for name in "ab"
                ]
            self.service = stack.enter_context(Service(self.folder, api_processes=2, **settings))
            self.database = Database(url)
            stack.callback(self.database.engine.dispose)
            self.push(stack.pop_all())
        return self

    def note_processes(self):
        for program in (self.service, *self.workers):
            self.seen.update(program.children())

    def faults(self):
        faults = [
            kill_an_api_process,
            kill_the_service,
            kill_a_training_process,
            freeze_a_worker,
            cut_an_upload,
            corrupt_a_model_file,
        ]
        if self.can_fill:
            faults.append(fill_the_disk)
        if self.mode == "distributed":
            faults += [kill_a_worker, restart_redis_empty, restart_postgres]
        return faults


def _spawned(programs, nice):
    for program in programs:
        for child in program.children():
            with suppress(psutil.NoSuchProcess):
                if "spawn_main" in " ".join(child.cmdline()) and (child.nice() == 19) == nice:
                    yield child


def _restart(program):
    program.process.send_signal(signal.SIGSTOP)  # so that it starts no more children
    orphans = program.children()
    program.process.kill()
    program.process.wait()
    # The port is free again once they have ended themselves.
    eventually(lambda: all(map(has_ended, orphans)))
    program.start()


def kill_an_api_process(deployment, load, rng):
    with suppress(psutil.NoSuchProcess):
        rng.choice(eventually(lambda: [*_spawned([deployment.service], nice=False)])).kill()


def kill_the_service(deployment, load, rng):
    _restart(deployment.service)


def kill_a_worker(deployment, load, rng):
    _restart(rng.choice(deployment.workers))


def kill_a_training_process(deployment, load, rng):
    load.train()
    programs = deployment.workers or [deployment.service]
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: [*_spawned(programs, nice=True)])[0].kill()


def freeze_a_worker(deployment, load, rng):
    frozen = rng.choice(deployment.workers or [deployment.service]).process
    frozen.send_signal(signal.SIGSTOP)
    time.sleep(LEASE_S + 1)
    frozen.send_signal(signal.SIGCONT)


def restart_redis_empty(deployment, load, rng):
    deployment.redis.stop(signal.SIGKILL)
    assert deployment.service.http.get("/readyz").json()["parts"]["broker"] == "down"
    load.predict()
    load.assess_in_worker()
    deployment.redis.start()


def restart_postgres(deployment, load, rng):
    deployment.postgres.stop(signal.SIGQUIT)  # without a checkpoint, as in a crash
    assert deployment.service.http.get("/readyz").json()["parts"]["database"] == "down"
    deployment.postgres.start()


def cut_an_upload(deployment, load, rng):
    head = f"POST /v1/datasets?kind=link HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
    with socket.create_connection(("127.0.0.1", deployment.service.port)) as connection:
        connection.sendall(f"{head}Content-Length: 9000000\r\n\r\n".encode() + bytes(3_000_000))


def fill_the_disk(deployment, load, rng):
    ballast, http = deployment.data_dir.parent / "ballast", deployment.service.http
    with ballast.open("wb", buffering=0) as file:
        while (free := shutil.disk_usage(ballast).free) > 0:
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, max(free // 2, 4096))
    try:
        refused = http.post("/v1/link/assessments", params=RAW, content=jammed().tobytes())
        assert refused.status_code == 507, refused.text
        assert http.get("/v1/predictions").status_code == 200
        assert http.post("/v1/jobs/unknown/cancel").status_code == 404
        time.sleep(1)
    finally:
        ballast.unlink()


def corrupt_a_model_file(deployment, load, rng):
    """A version that no process has loaded is refused, and importing it again mends it."""
    client, export = deployment.service.client, deployment.folder / "starter.emigauge"
    client.models.export("starter", export)
    copy = load.import_model(export)
    path = load.stored_file(copy, "version.json")
    path.write_bytes(path.read_bytes()[:-20])
    query = {"model": copy, **RAW}
    refused = deployment.service.http.post(
        "/v1/link/assessments", params=query, content=jammed().tobytes()
    )
    assert refused.json().get("code") == "damaged_file", refused.text
    load.import_model(export)
    load.predict(model=copy)
