"""Every feature through every interface, at a usual size and at ten times that.

    python -m benchmarks.width [FEATURE ...]

Each feature gets a new `emigauge serve` with default settings. The worker column is the client on a
second one, whose jobs go through Redis to `emigauge worker`. A time is the best of up to three
runs, and lasts until the answer is received or, on a page, drawn. Needs redis-server and chromium.
"""

import argparse
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.usage import Usage, watched
from benchmarks.width.features import FEATURES, Feature
from benchmarks.width.inputs import Inputs
from benchmarks.width.stage import DEFAULTS, Stage
from tests.support.browser import launch
from tests.support.link import RAW
from tests.support.processes import EMIGAUGE, Service, eventually

INTERFACES = ("HTTP", "client", "CLI", "worker", "page")
REPEAT_WITHIN_S = 1.0
WARM_UP_WITHIN_S = 3.0  # longer work is training, which starts cold every time

Costs = dict[str, list[Usage]]  # by interface, then by size


def work_of(feature: Feature, stage: Stage, size: int, interface: str):
    ways = feature.prepare(stage, size)
    if interface == "page" and "form" in ways:
        return ways["form"]()
    if interface == "page" and "page" in ways:
        stage.visit("assess")  # signs in
    return ways.get(interface) or (interface == "worker" and ways["client"])


def best_run(feature: Feature, stage: Stage, size: int, interface: str) -> Usage | None:
    runs: list[Usage] = []
    for _ in range(3):
        if not (work := work_of(feature, stage, size, interface)):
            return None
        with watched() as usage:
            work()
        runs.append(usage)
        may_be_cold = len(runs) == 1 and size == feature.usual_size
        if sum(run.wall_s for run in runs) > (WARM_UP_WITHIN_S if may_be_cold else REPEAT_WITHIN_S):
            break
    return min(runs, key=lambda run: run.wall_s)


def measure(name: str, inputs: Inputs, browser) -> Costs:
    feature, costs = FEATURES[name], {}
    for interfaces in [("HTTP", "client", "CLI", "page"), *[("worker",)] * feature.is_job]:
        with (
            TemporaryDirectory(dir=inputs.folder) as folder,
            Stage(Path(folder), inputs, browser, apart="worker" in interfaces) as stage,
        ):
            for size in (feature.usual_size, 10 * feature.usual_size):
                for interface in interfaces:
                    if usage := best_run(feature, stage, size, interface):
                        costs.setdefault(interface, []).append(usage)
                        print(f"{name}, {size:,}, {interface}: {usage}", file=sys.stderr)
    return costs


def row(name: str, costs: Costs) -> list[str]:
    def both(values, form):
        return " → ".join(format(value, form) for value in values)

    feature, first = FEATURES[name], next(iter(costs.values()))
    paired = [runs for runs in costs.values() if len(runs) == 2]
    return [
        name,
        f"{feature.usual_size:,} {feature.unit}",
        *(both([1000 * run.wall_s for run in costs.get(i, [])], ",.0f") for i in INTERFACES),
        f"{max(large.wall_s / usual.wall_s for usual, large in paired):.1f}x",
        both([run.cpu_s for run in first], ".2f"),
        both([max(run.peak_mb for run in runs) for runs in zip(*paired, strict=True)], ",.0f"),
    ]


def start_up(inputs: Inputs) -> str:
    def help_s() -> float:
        with watched() as usage:
            subprocess.run([*EMIGAUGE, "--help"], check=True, capture_output=True)
        return usage.wall_s

    def is_ready():
        with suppress(httpx.TransportError):
            return service.http.get("/readyz").is_success

    def idle_mb() -> float:
        time.sleep(3)
        return max(process.memory_info().rss for process in service.children()) / 1e6

    service, began_s = Service(inputs.folder, **DEFAULTS), time.perf_counter()
    with service:
        eventually(is_ready)
        ready_s, fresh_mb = time.perf_counter() - began_s, idle_mb()
        with watched() as first:
            service.client.link.assess(inputs.capture(4096), **RAW)
        loaded_mb = idle_mb()
    return (
        f"`emigauge --help` takes {min(help_s() for _ in range(3)):.2f} s. On a new data folder, "
        f"`serve` is ready in {ready_s:.1f} s, and an idle API process holds {fresh_mb:.0f} MB. "
        f"Its first assessment takes {first.wall_s:.1f} s, after which it holds {loaded_mb:.0f} MB."
    )


def main(names: list[str], inputs: Inputs) -> None:
    print(
        f"Seed {inputs.seed}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} "
        "GiB. Times are in ms, at the usual size → at ten times that. Growth is the worst "
        "interface's, CPU the first's, and memory the largest process's.\n"
    )
    header = ["Feature", "Usual size", *INTERFACES, "Growth", "CPU (s)", "Peak (MB)"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    costs: dict[str, Costs] = {}
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for name in filter(FEATURES.__contains__, names):
            costs[name] = measure(name, inputs, browser)
            print("|", " | ".join(row(name, costs[name])), "|", flush=True)
    if {"batch", "one-by-one"} <= costs.keys():
        batch_s, posts_s = costs["batch"]["worker"][1].wall_s, costs["one-by-one"]["HTTP"][1].wall_s
        print(f"\n1,000 captures take {batch_s:.1f} s through Celery, {posts_s:.1f} s one by one.")
    if "start-up" in names:
        print(f"\n{start_up(inputs)}")


if __name__ == "__main__":
    every = [*FEATURES, "start-up"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(every))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(2**31))
    arguments = parser.parse_args()
    if unknown := set(arguments.features) - set(every):
        parser.error(f"there is no feature {unknown.pop()}. Choose from {', '.join(every)}.")
    with TemporaryDirectory() as scratch:
        main(arguments.features or every, Inputs(Path(scratch), arguments.seed))
