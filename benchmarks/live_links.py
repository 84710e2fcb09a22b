"""100 live links at 10 samples/s each, with a subscriber on every link; then a one-hour review.

It starts its own `emigauge serve` on loopback. Each link posts as the bridge does: each sample at
once, or with the next ones if the last answer is still out. A change of threat is timed from when
its sample was due, so a service that falls behind cannot hide it. The first 3 s warm up.
Run it from the repository's root: python -m benchmarks.live_links
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from ml.simulate.flight import simulate_flight, write_tlog
from tests.faults.live_links import HEALTHY, RATE_HZ, head, status_of
from tests.support.processes import Service

WARM_UP_S = 3
LOST = HEALTHY | {"remrssi": 0, "remnoise": 0}


async def post(port, name, start_s, count, most, phase):
    """Plain sockets, since the load shares the machine. The threat changes every 2 s."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    sent = requests = 0
    while sent < count:
        await asyncio.sleep(start_s + sent / RATE_HZ - time.time())
        due = max(int((time.time() - start_s) * RATE_HZ) + 1, sent + 1)
        samples = [
            {
                "time_s": start_s + i / RATE_HZ,
                "radio_status": LOST if (i + phase) // 20 % 2 else HEALTHY,
            }
            for i in range(sent, min(due, sent + most, count))
        ]
        body = json.dumps(samples).encode()
        writer.write(head(f"/v1/links/{name}/samples", len(body)) + body)
        assert await status_of(reader) == 200
        sent, requests = sent + len(samples), requests + 1
    writer.close()
    return requests


async def follow(port, name, from_s, delays_s):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(head(f"/v1/links/{name}/stream", 0, "GET"))
    try:
        async for line in reader:
            if b'"kind":"threat"' in line and b"stale" not in line:
                due_s = json.loads(line[6:])["time_s"]
                delays_s += [time.time() - due_s] * (due_s >= from_s)
    finally:
        writer.close()


async def load(service, names, seconds, most):
    delays_s = []
    start_s = time.time() + 2
    followers = [
        asyncio.create_task(follow(service.port, name, start_s + WARM_UP_S, delays_s))
        for name in names
    ]
    requests = await asyncio.gather(
        *(
            post(service.port, name, start_s + i / len(names) / RATE_HZ, seconds * RATE_HZ, most, i)
            for i, name in enumerate(names)
        )
    )
    took_s = time.time() - start_s
    await asyncio.sleep(0.5)
    for follower in followers:
        follower.cancel()
    return 1000 * np.array(delays_s), took_s, sum(requests)


def cpu_s(service):
    return sum(sum(process.cpu_times()[:2]) for process in service.children())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--most", type=int, default=1000, help="samples in one request")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--database-url")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(
            Path(folder), api_processes=args.processes, database_url=args.database_url
        ) as service,
    ):
        links = service.client.links
        names = [links.register(f"link-{i}", radio="sik").name for i in range(args.links)]
        before_s = cpu_s(service)
        delays_ms, took_s, requests = asyncio.run(load(service, names, args.seconds, args.most))
        used_s, stored = cpu_s(service) - before_s, sum(link.sample_count for link in links.list())
        print(
            f"{stored} of {args.links * args.seconds * RATE_HZ} samples stored in {took_s:.1f} s, "
            f"by {requests} requests, at {1000 * used_s / stored:.2f} ms of API CPU each\n"
            f"{len(delays_ms)} changes of threat: "
            f"p50 {np.median(delays_ms):.0f} ms, p99 {np.percentile(delays_ms, 99):.0f} ms"
        )

        for rate_hz in (1, 10):
            log = Path(folder, "hour.tlog")
            write_tlog(log, simulate_flight("quiet", rate_hz=rate_hz), chatter=200 // rate_hz)
            began_s = time.perf_counter()
            flight = service.client.flights.review(log)
            print(
                f"One hour, {flight.sample_count} samples in {log.stat().st_size / 1e6:.0f} MB: "
                f"uploaded and reviewed in {time.perf_counter() - began_s:.2f} s"
            )


if __name__ == "__main__":
    main()
