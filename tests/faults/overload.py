"""Live links that keep posting, and the loads that must not hold them up.

Plain sockets, since the load shares the machine with the service.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from subprocess import PIPE, Popen
from urllib.parse import urlencode

import numpy as np
import psutil
from sqlalchemy import select

from app.core.context import Context
from app.core.db.database import Database
from app.core.files.store import owned_by
from app.core.settings import ServiceSettings
from app.live_links.tables import links
from app.registry import models
from emigauge.schemas.records import MAX_RECORDS
from ml.family import Trained
from ml.link import STARTER_FOLDER
from ml.simulate.link import Plan, write_campaign
from tests.faults import live_links
from tests.faults.live_links import RATE_HZ, head, samples, status_of
from tests.support.link import RAW, jammed

CHUNK_BYTES = 2**16
RECORD = b'{"distance_m":40,"angle_deg":90,"frequency_ghz":1.8,"field_v_per_m":120}'
ASSESS = f"/v1/link/assessments?{urlencode(RAW)}"


async def post(service, route, body):
    reader, writer = await asyncio.open_connection("127.0.0.1", service.port)
    writer.write(head(route, len(body)))
    try:
        for start in range(0, len(body), CHUNK_BYTES):  # as real clients do
            writer.write(body[start : start + CHUNK_BYTES])
            await writer.drain()
        return await status_of(reader)
    finally:
        writer.transport.abort()


class Fleet:
    """Live links that post throughout a load. A wait counts from when its sample was due."""

    def __init__(self, service, count, **settings):
        self._service, self._settings, self._count = service, settings, count

    def fly_through(self, load, **size):
        """Returns what the load got, and keeps what the links got from its start to its end."""
        calls, run = self._service.client.links, time.time_ns()
        names = [f"fleet-{run}-{i}" for i in range(self._count)]
        for name in names:
            calls.register(name, radio="sik", **self._settings)
        outcome = asyncio.run(self._fly(names, load(self._service, **size)))
        self.stale = 0
        for name in names:
            self.stale += sum(
                e.threat == "stale" and e.time_s < self._landed_s for e in calls.events(name)
            )
            calls.delete(name)
        return outcome

    async def _fly(self, names, load):
        await anext(load)  # it prepares itself
        command = [sys.executable, "-m", live_links.__name__, str(self._service.port), *names]
        with Popen(command, stdin=PIPE, stdout=PIPE) as links:
            links.stdout.readline()
            from_s, before = time.time(), self._cpu_s()
            outcome = await anext(load)
            self._landed_s = time.time()
            self.cores = (self._cpu_s() - before) / (self._landed_s - from_s)
            answers = json.loads(links.communicate()[0])
        self.waits_s = [wait_s for due_s, wait_s, _ in answers if due_s >= from_s]
        self.statuses = Counter(status for *_, status in answers)
        return outcome

    def _cpu_s(self):
        """Of the service, and of the whole machine."""
        serve = psutil.Process(self._service.process.pid)
        served_s = sum(sum(one.cpu_times()[:4]) for one in (serve, *self._service.children()))
        machine = psutil.cpu_times()
        return np.array([served_s, machine.user + machine.nice + machine.system])


# A load prepares itself and yields, then runs and yields the statuses that it got.


async def idle(service, seconds=4):
    yield
    yield await asyncio.sleep(seconds, Counter())


async def stalled_uploads(service, count=700):
    """Large and small, to live routes too. The service must end each of them."""
    kinds = [
        (ASSESS, 9_000_000),
        ("/v1/links/any/captures", 600_000),
        ("/v1/links/any/samples", 99),
    ]

    async def stall(route, size_bytes):
        reader, writer = await asyncio.open_connection("127.0.0.1", service.port)
        writer.write(head(route, size_bytes) + bytes(min(size_bytes // 2, 20_000)))
        status = await status_of(reader)
        writer.close()
        return status

    yield
    yield Counter(await asyncio.gather(*(stall(*kinds[max(i % 9 - 6, 0)]) for i in range(count))))


async def long_assessments(service, count=110):
    body = np.resize(jammed(), 2**18).tobytes()
    await post(service, ASSESS, body)
    yield
    yield Counter(await asyncio.gather(*(post(service, ASSESS, body) for _ in range(count))))


async def backlogs(service, count=24):
    names = [f"backlog-{time.time_ns()}-{i}" for i in range(count)]
    for name in names:
        service.client.links.register(name, radio="sik")
    body = samples(time.time() - np.arange(1000)[::-1] / RATE_HZ)
    yield
    posts = (post(service, f"/v1/links/{name}/samples", body) for name in names)
    yield Counter(await asyncio.gather(*posts))


async def many_models(service, count=18, rounds=12):
    """Each link has a model of its own, and posts too seldom for its reference to be remembered."""
    url = service.env.get("EMIGAUGE_DATABASE_URL")
    ctx = Context(ServiceSettings(data_dir=service.data_dir, database_url=url))
    trained = Trained(**json.loads((STARTER_FOLDER / "version.json").read_bytes()))
    names = [f"own-{count}-{i}" for i in range(count)]
    starter_id = service.client.models.version("starter").id
    with ctx.db.write() as connection:  # importing each would take a process of its own
        for name in names:
            models.add_version(connection, name, "link", trained, owned_by(connection, starter_id))
    for name in names:
        service.client.links.register(name, model=f"{name}@1")

    async def post_each():
        await asyncio.sleep(0.3)
        return [await post(service, f"/v1/links/{n}/samples", b'{"snr_db":20}') for n in names]

    for _ in range(4):
        await post_each()
    yield
    yield Counter([status for _ in range(rounds) for status in await post_each()])


async def huge_json(service, size_mb=31):
    items = b"[%b]" % b",".join([RECORD] * (size_mb * 2**20 // (len(RECORD) + 1)))
    bodies = {"/v1/links/any/samples": items, "/v1/lidar/predictions": b'{"records":%b}' % items}
    yield
    yield Counter([await post(service, route, body) for route, body in bodies.items()])


async def many_records(service, rounds=3):
    """The most that a request may hold. They are validated before the model is found missing."""
    body = b'{"records":[%b]}' % b",".join([RECORD] * MAX_RECORDS)
    yield
    route = "/v1/lidar/predictions?model=missing"
    yield Counter([await post(service, route, body) for _ in range(rounds)])


async def wide_table(service):
    rows = np.random.default_rng(0).random((50, 1999)).round(3).tolist()
    lines = [[*(f"c{i}" for i in range(1999)), "label"], *([*r, r[0] > 0.5] for r in rows)]
    table = "\n".join(",".join(map(str, line)) for line in lines)
    yield
    job = await _job(service, "/v1/datasets?kind=table&label_column=label", content=table)
    yield Counter([job["error_code"]])


async def training(service, seconds=8):
    campaign = _campaign(service.log.parent).read_bytes()
    imported = await _job(service, "/v1/datasets?kind=link", content=campaign)
    wanted = {"architecture": "mimt-cnn", "settings": {"epochs": 500}}
    wanted["dataset_id"] = imported["result"]["dataset_id"]
    yield
    started = await asyncio.to_thread(service.http.post, "/v1/models/slow/versions", json=wanted)
    await asyncio.sleep(seconds)
    job = await asyncio.to_thread(service.client.jobs.cancel, started.json()["id"])
    yield Counter([job.state])


async def _job(service, route, **request):
    return await asyncio.to_thread(lambda: service.finished(service.http.post(route, **request)))


def _campaign(folder):
    write_campaign(folder / "campaign.zip", Plan(runs=12, seed=1))
    return folder / "campaign.zip"


async def locked_database(service, seconds=3):
    url = service.env.get("EMIGAUGE_DATABASE_URL", f"sqlite:///{service.data_dir}/emigauge.db")

    def hold():
        with (database := Database(url)).write() as connection:
            connection.execute(select(links).with_for_update())
            time.sleep(seconds)
        database.close()

    yield
    await asyncio.to_thread(hold)
    yield await asyncio.sleep(0.5, Counter())


async def frozen_api(service, seconds=3):
    """The samples wait in the sockets, while the worker goes on looking for silent links."""
    yield
    with ExitStack() as frozen:
        for process in service.children():
            with suppress(psutil.NoSuchProcess):  # an earlier job's may just be ending
                process.suspend()
                frozen.callback(process.resume)
        await asyncio.sleep(seconds)
    yield await asyncio.sleep(0.5, Counter())
