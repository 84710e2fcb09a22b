"""Faults under load. The long run: python -m tests.faults.run --help"""

import argparse
import itertools
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ml.simulate.link import Plan, write_campaign
from tests.faults.deployments import Deployment
from tests.faults.load import Load
from tests.support.processes import eventually, has_ended


def run(folder, mode, *, seed, faults=0, jobs=0, predictions=0, pause_s=0.05, say=print):
    """Every kind of fault occurs at least once, and the load lasts until the last is over."""
    rng, calm = random.Random(seed), threading.Event()
    write_campaign(campaign := folder / "campaign.zip", Plan(runs=12, seed=seed))
    with Deployment(folder, mode, disk_mb=300 + predictions // 20 + jobs) as deployment:
        load = Load(deployment, campaign)

        def keep_going(acts, ledger, wanted, pause_s):
            for act in itertools.cycle(acts):
                if calm.is_set() and len(ledger) >= wanted:
                    return
                act()
                time.sleep(pause_s if len(ledger) < wanted else max(pause_s, 0.1))

        mix = [load.assess_in_worker] * 4 + [load.import_dataset, load.upload]
        with ThreadPoolExecutor(9) as pool:
            predictors = 8 if predictions > 1000 else 2
            clients = [
                pool.submit(keep_going, [load.predict], load.answered, predictions, pause_s)
                for _ in range(predictors)
            ]
            clients.append(pool.submit(keep_going, mix, load.jobs, jobs, 0.2))
            kinds = deployment.faults()
            plan = rng.sample(kinds, len(kinds)) + rng.choices(kinds, k=max(faults - len(kinds), 0))
            try:
                for fault in plan:
                    time.sleep(rng.uniform(0.2, 1))
                    say(
                        f"{fault.__name__}: {len(load.answered)} predictions, {len(load.jobs)} jobs"
                    )
                    deployment.note_processes()
                    fault(deployment, load, rng)
            except BaseException:
                load.give_up()
                raise
            finally:
                calm.set()
            for client in clients:
                client.result()
        states = load.audit()
        deployment.note_processes()
    eventually(lambda: all(map(has_ended, deployment.seen)))
    return {
        "faults": len(plan),
        "predictions": len(load.answered),
        "uploads": len(load.uploads),
        **states,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["embedded", "distributed"])
    for name, default in {"seed": 1, "faults": 50, "jobs": 1000, "predictions": 100_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as folder:
        print(run(Path(folder), pause_s=0, **vars(parser.parse_args())))
