"""One capture with telemetry over HTTP, authenticated and stored, beside two plain servers.

    python -m benchmarks.assessments

`benchmarks.plain_server` runs the link paper's pipeline with eager torch, and with ONNX Runtime.
Needs wrk.
"""

import argparse
import secrets
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import httpx
import numpy as np

from benchmarks.wrk import wrk
from ml.simulate.link import Plan, simulate_rows, write_campaign
from tests.support.link import TELEMETRY
from tests.support.processes import KEY, Process, Service, eventually, free_port

SIZE_BYTES = 4096 * 4
QUERY = {"datatype": "ci16_le", "sample_rate_hz": 20e6, **TELEMETRY}


class Baseline(Process):
    def __init__(self, factory: str, folder: Path):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/predict"
        options = f"--factory --port {port} --workers 2 --log-level warning".split()
        uvicorn = [sys.executable, "-m", "uvicorn", f"benchmarks.plain_server:{factory}"]
        super().__init__([*uvicorn, *options], folder / f"{factory}.log")

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.url).status_code == 405


def write_captures(path: Path, seed: int, count: int = 4000) -> None:
    """Simulated captures, each turned by its own phase so that no two are the same."""
    rows, rng = (
        [*simulate_rows(Plan(runs=24, continuous=True, seed=seed))],
        np.random.default_rng(seed),
    )
    with path.open("wb") as file:
        for i in range(count):
            turned = rows[i % len(rows)].samples * np.exp(2j * np.pi * rng.random()) * 0.7
            file.write(turned.astype(np.complex64).view(np.float32).round().astype("<i2").tobytes())


def p99_ms(service: Service, captures: Path, seconds: int) -> float:
    """At 50 requests/s, timed from when each was due, so that a stall counts for all it delays."""
    waits, began = [], time.perf_counter()
    with captures.open("rb") as file:
        for i in range(50 * seconds):
            content = file.read(SIZE_BYTES)
            time.sleep(max((due := began + i / 50) - time.perf_counter(), 0))
            query = {"model": "fusion@1", **QUERY}
            service.http.post(
                "/v1/link/assessments", params=query, content=content
            ).raise_for_status()
            waits.append(time.perf_counter() - due)
    return float(np.percentile(waits, 99)) * 1000


def main(seconds: int, folder: Path) -> None:
    seed = secrets.randbelow(2**31)
    write_captures(captures := folder / "captures.ci16", seed)
    write_campaign(campaign := folder / "campaign.zip", Plan(runs=330, seed=seed))
    defaults = dict.fromkeys(("api_processes", "drain_s", "min_free_mb"))
    with (
        Service(folder, **defaults) as service,
        Baseline("with_torch", folder) as eager,
        Baseline("with_onnx", folder) as onnx,
    ):
        baselines = {"plain, eager torch": eager.url, "plain, ONNX Runtime": onnx.url}
        client, urls = service.client, dict(baselines)
        dataset_id = client.datasets.create(campaign).dataset_id
        for name, settings in {"mimt-cnn": {"epochs": 2}, "fusion": {}}.items():
            client.models.train(name, dataset_id, architecture=name, settings=settings)
            query = urlencode({"model": f"{name}@1", **QUERY})
            urls[name] = f"{service.url}/v1/link/assessments?{query}"
        for url in urls.values():
            wrk(url, KEY, captures, SIZE_BYTES, 4, 2)

        # Connections sometimes crowd onto one process, so each side gets its best of three.
        median_ms, per_s = dict.fromkeys(urls, np.inf), dict.fromkeys(urls, 0.0)
        for name, url in [*urls.items()] * 3:
            alone, crowd = (wrk(url, KEY, captures, SIZE_BYTES, n, seconds) for n in (1, 16))
            median_ms[name] = min(median_ms[name], alone["median_ms"])
            per_s[name] = max(per_s[name], crowd["per_s"])
        print(f"Seed {seed}. Ratios are to {' and to '.join(baselines)}.")
        print("| Server | Median, 1 connection | Requests/s, 16 connections |")
        for name in urls:
            quicker = ", ".join(f"{median_ms[peer] / median_ms[name]:.1f}x" for peer in baselines)
            more = ", ".join(f"{per_s[name] / per_s[peer]:.1f}x" for peer in baselines)
            print(
                f"| {name} | {median_ms[name]:.2f} ms ({quicker}) | {per_s[name]:,.0f} ({more}) |"
            )

        idle_ms = p99_ms(service, captures, 4 * seconds)
        wanted = {"dataset_id": dataset_id, "architecture": "mimt-cnn"}
        job_id = service.http.post("/v1/models/busy/versions", json=wanted).json()["id"]
        eventually(lambda: client.jobs.get(job_id).curves)
        busy_ms = p99_ms(service, captures, 4 * seconds)
        client.jobs.cancel(job_id)
        print(
            f"p99 at 50/s: {idle_ms:.1f} ms idle, {busy_ms:.1f} ms while training "
            f"({busy_ms / idle_ms:.1f}x)"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=5, help="of each measurement")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.seconds, Path(scratch))
