"""100 live links at 10 samples/s under each load of tests/faults/overload.py, against idle.

It starts its own `emigauge serve` on loopback. Run it from the repository's root:
python -m benchmarks.overload [--postgresql] [LOAD ...]
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.faults import overload
from tests.support.processes import Service
from tests.support.servers import Postgres

LOADS = (
    "stalled_uploads",
    "long_assessments",
    "backlogs",
    "many_models",
    "huge_json",
    "many_records",
    "wide_table",
    "training",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=LOADS)
    parser.add_argument("--links", type=int, default=100)
    parser.add_argument("--postgresql", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(Postgres()).new_database() if args.postgresql else None
        service = stack.enter_context(Service(folder, api_processes=2, database_url=url, stall_s=3))
        fleet, p99s_ms = overload.Fleet(service, args.links), []
        fleet.fly_through(overload.long_assessments, count=12)  # warms both processes up
        for name in ("idle", *args.loads, "idle"):
            outcome = fleet.fly_through(getattr(overload, name))
            p50_ms, p99_ms = 1000 * np.percentile(fleet.waits_s, [50, 99])
            p99s_ms.append(p99_ms)
            print(
                f"{name:17} p50 {p50_ms:4.0f} ms, p99 {p99_ms:4.0f} ms, "
                f"{fleet.statuses.total() - fleet.statuses[200]} refused, {fleet.stale} stale, "
                f"over {len(fleet.waits_s)} samples. Cores of service and machine: "
                f"{fleet.cores.round(1)}. The load got {dict(outcome)}",
                flush=True,
            )
    # The better of the two, since a disturbed idle run would flatter every ratio.
    idle_ms = min(p99s_ms.pop(0), p99s_ms.pop())
    for name, p99_ms in zip(args.loads, p99s_ms, strict=True):
        print(f"{name:17} p99 is {p99_ms / idle_ms:.1f}x that of idle")


if __name__ == "__main__":
    main()
