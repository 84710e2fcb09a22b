"""A page of stored predictions among a million, against the same page among a thousand.

    python -m benchmarks.history [--rows N] [--alike] [sqlite] [postgresql]

Both services' stores are filled and then asked in turn, through the function behind the route.
HTTP would add the same time to both. A rare thing is 60 rows in either, so their pages are equal.
"""

import argparse
import random
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

from app.core.context import Context
from app.core.errors import ConflictError
from app.core.ids import id_at, now
from app.core.settings import ServiceSettings
from app.history import service as history
from app.jobs import service as jobs
from app.operations import health
from app.operations.startup import prepare
from app.registry import models
from emigauge.schemas.jobs import JobFilter
from emigauge.schemas.predictions import PredictionFilter
from ml.family import Trained
from tests.support.servers import Postgres

SMALL, RARE = 1000, 60
SPAN = timedelta(days=30)
START = now() - SPAN - timedelta(days=1)
LABELS = {"none": 50, "cw": 20, "wgn": 10, "bpsk": 5, "sweep": 5, "pulse": 5, "unknown": 5}
THREATS = {"stable": 60, "minor": 20, "risky": 15, "unknown": 5}

PAGES = {
    "no filter": {},
    "common label": {"label": "cw"},
    "common threat": {"threat": "stable"},
    "common model": {"model": "busy"},
    "common version": {"model": "busy@2"},
    "common kind": {"kind": "link"},
    "three common filters": {"model": "busy", "label": "none", "threat": "stable"},
    "rare label": {"label": "ofdm"},
    "rare threat": {"threat": "losing_lock"},
    "rare model": {"model": "old"},
    "rare and common": {"model": "busy", "threat": "losing_lock"},
    "absent label": {"label": "fsk"},
    "absent kind": {"kind": "lidar"},
    "absent combination": {"label": "none", "threat": "risky"},
    "a week": {"since": START + SPAN / 4, "until": START + SPAN / 2},
    "a week, common": {"threat": "stable", "since": START + SPAN / 4, "until": START + SPAN / 2},
    "deep page": {"cursor": id_at(START + SPAN / 4)},
    "deep page, common": {"model": "busy", "cursor": id_at(START + SPAN / 4)},
}
JOB_PAGES = {
    "jobs": {},
    "jobs, rare state": {"state": "failed"},
    "jobs, absent state": {"state": "queued"},
    "jobs, early kind": {"kind": "dataset.import"},
    "jobs, absent combination": {"kind": "dataset.import", "state": "cancelled"},
}


def prediction_rows(count, version_ids, alike):
    """One model is retired early, another is replaced halfway, and rare rows lie far apart."""
    rng = random.Random(0)
    labels = rng.choices([*LABELS], [*LABELS.values()], k=count)
    threats = rng.choices([*THREATS], [*THREATS.values()], k=count)
    for i, (label, threat) in enumerate(zip(labels, threats, strict=True)):
        if i % (count // RARE) == 1:
            label, threat = "ofdm", "losing_lock"
        elif alike or label == "none":
            label, threat = "none", "stable"
        version_id = version_ids[0 if i < RARE else 1 if i < count // 2 and not alike else 2]
        yield version_id, label, threat, "{}", "{}"


def job_rows(count):
    for i in range(count):
        kind = "dataset.import" if i < count // 3 else "link.assess"
        state = "cancelled" if kind == "link.assess" and i % 2 else "succeeded"
        yield (
            kind,
            "failed" if i % (count // RARE) == 1 else state,
            "inference",
            "{}",
            "{}",
            "",
            1,
            1,
            0,
        )


def fill(ctx, count, alike):
    trained = Trained("fusion", {}, {}, {}, {}, beats_constant=False)
    with ctx.db.write() as connection:
        version_ids = []
        for name in ("old", "busy", "busy"):
            made = models.add_version(
                connection, name, "link", trained, {}, dataset_id=None, seed=0
            )
            version_ids.append(models.locate(connection, name, str(made["version"]))["id"])
        columns = "id, created_at, version_id, label, threat, inputs, output"
        load(
            connection,
            f"predictions ({columns})",
            prediction_rows(count, version_ids, alike),
            count,
        )
        columns = "kind, state, queue, params, curves, stage, progress, attempt, failures"
        load(connection, f"jobs (id, created_at, {columns})", job_rows(count), count)
        connection.exec_driver_sql(
            "INSERT INTO prediction_groups (version_id, label, threat) "
            "SELECT DISTINCT version_id, label, threat FROM predictions"
        )
        if not ctx.db.is_sqlite:
            # Statistics, as a server has them by then, and no vacuum in the middle of the timing.
            for table in ("predictions", "jobs"):
                connection.exec_driver_sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
            connection.exec_driver_sql("ANALYZE; CHECKPOINT")


def load(connection, target, rows, count):
    """Through the driver, which fills a store in a tenth of the time."""
    first_us, step_us = int(id_at(START)[:14], 16), SPAN // timedelta(microseconds=count)
    made_at = f"{START:%F %T.%f}"
    rows = ((f"{first_us + i * step_us:014x}{0:018}", made_at, *row) for i, row in enumerate(rows))
    cursor = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"INSERT INTO {target} VALUES (?{', ?' * target.count(',')})", rows)
    else:
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def refuse_to_delete(ctx):
    with suppress(ConflictError):
        models.delete_version(ctx, "busy", "2")


def questions():
    for name, wanted in PAGES.items():
        yield name, lambda ctx, wanted=wanted: history.find(ctx, PredictionFilter(**wanted))
    for name, wanted in JOB_PAGES.items():
        yield name, lambda ctx, wanted=wanted: jobs.find(ctx, JobFilter(**wanted))
    yield "job metrics", health.job_counts
    yield "deleting a version in use", refuse_to_delete


def compare(small, large):
    """The best of 41 times, taken in turns, which other load on the machine disturbs least."""
    worst = 0.0
    for name, ask in questions():
        taken_ms, sizes = {small: [], large: []}, {}
        for ctx in [small, large] * 41:
            started = time.perf_counter()
            sizes[ctx] = len(getattr(ask(ctx), "items", ()))
            taken_ms[ctx].append(1000 * (time.perf_counter() - started))
        few_ms, many_ms = map(min, taken_ms.values())
        worst = max(worst, many_ms / few_ms)
        print(
            f"{name:26} {few_ms:6.2f} ms {many_ms:8.2f} ms {many_ms / few_ms:6.2f}x"
            f"   {sizes[small]} and {sizes[large]} rows"
        )
    print(f"Worst: {worst:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", default=["sqlite", "postgresql"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--alike", action="store_true", help="Give all but the rare rows one answer."
    )
    options = parser.parse_args()
    for database in options.databases:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(Postgres()) if database == "postgresql" else None
            stores = []
            for count in (SMALL, options.rows):
                url = server and server.new_database()
                ctx = Context(ServiceSettings(data_dir=folder / str(count), database_url=url))
                stack.callback(ctx.db.engine.dispose)
                prepare(ctx)
                fill(ctx, count, options.alike)
                stores.append(ctx)
            print(f"\n{database}: {SMALL:,} against {options.rows:,} predictions, and as many jobs")
            compare(*stores)


if __name__ == "__main__":
    main()
