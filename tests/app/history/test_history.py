import csv
import random
from datetime import timedelta
from itertools import product

import pytest
from sqlalchemy import func, select

from app.assessments.batches import assess_batch
from app.captures.service import NewCapture
from app.captures.tables import captures
from app.core.files import store as files
from app.core.files.store import StoredFile
from app.core.ids import id_at, new_id, now
from app.history import predictions
from app.history import service as history
from app.history.predictions import Draft
from app.jobs import service as jobs
from app.jobs.tables import jobs as job_table
from app.operations import housekeeping
from app.registry import serving
from app.registry.training import train_version
from emigauge.schemas.jobs import JobFilter
from emigauge.schemas.predictions import PredictionFilter
from emigauge.schemas.records import Stored
from ml.capture import CaptureOptions


def draft(served, label="", threat="", margin_db=None, id=None, **fields):
    answer = Stored(id=id or new_id(), model=served.name, version=served.version)
    return Draft(served.version_id, {}, answer, label, threat, margin_db, **fields)


def store(ctx, drafts):
    with ctx.db.write() as connection:
        predictions.store(connection, drafts)


def listed(ctx, **filters):
    ids, cursor = [], None
    while True:
        page = history.find(ctx, PredictionFilter(limit=7, cursor=cursor, **filters))
        ids += [item.id for item in page.items]
        if not (cursor := page.next_cursor):
            return ids


def test_paging_under_any_filter_matches_a_plain_search(ctx):
    rng, served = random.Random(0), serving.resolve(ctx, "starter")
    drafts = [
        draft(
            served,
            *rng.choices(["cw", "wgn", "fsk"], [20, 5, 1]),
            rng.choice(["minor", "risky"]),
        )
        for _ in range(150)
    ]
    store(ctx, drafts)
    for label, threat, model in product(
        [None, "cw", "fsk", "am"], [None, "risky"], [None, "starter@1"]
    ):
        wanted = [
            d.answer.id for d in drafts if label in (None, d.label) and threat in (None, d.threat)
        ]
        assert listed(ctx, label=label, threat=threat, model=model) == sorted(wanted, reverse=True)
    assert listed(ctx, model="another") == listed(ctx, kind="lidar") == []


@pytest.mark.parametrize("filters", [{}, {"label": "cw"}, {"label": "am"}])
def test_an_export_holds_what_the_pages_hold(ctx, monkeypatch, filters):
    monkeypatch.setattr(history, "_EXPORT_PAGE", 3)
    served = serving.resolve(ctx, "starter")
    store(ctx, [draft(served, ("", "cw")[n % 2], "", n / 7 or None) for n in range(16)])
    wanted = PredictionFilter(**filters)
    exported = b"".join(history.export_csv(ctx, wanted)).decode("utf-8-sig").splitlines()
    items = (item.model_dump(mode="json") for item in history.find(ctx, wanted).items)
    assert list(csv.DictReader(exported)) == [
        {name: "" if value is None else str(value) for name, value in item.items()}
        | {"margin_is_lower_bound": "false"}
        for item in items
    ]


@pytest.mark.parametrize(("days", "left"), [(None, 2), (30, 2), (5, 1)])
def test_retention_deletes_only_what_is_old_and_only_when_set(ctx, days, left):
    served = serving.resolve(ctx, "starter")
    for age_days in (1, 10):
        id = id_at(now() - timedelta(days=age_days))
        capture = NewCapture("assessment", StoredFile("", 1), b"x", CaptureOptions(), 1, 1, id=id)
        store(ctx, [draft(served, capture_id=id, new_capture=capture, id=id[:-1] + "1")])
    assert len(listed(ctx, since=now() - timedelta(days=5))) == 1
    ctx.settings.retention_days = days
    housekeeping.apply_retention(ctx)
    with ctx.db.read() as connection:
        assert len(listed(ctx)) == connection.scalar(select(func.count(captures.c.id))) == left


def test_retention_covers_the_predictions_that_jobs_hold(ctx):
    ids = [
        jobs.submit(ctx, kind, kind.params.model_construct()).id
        for kind in (assess_batch, train_version)
    ]
    with ctx.db.write() as connection:
        connection.execute(job_table.update().values(state="succeeded", finished_at=now(-(10**6))))
        files.attach(connection, {ids[0]: {"results.csv": StoredFile("digest", 1)}})
    waiting = jobs.submit(ctx, assess_batch, assess_batch.params.model_construct())
    ctx.settings.retention_days = 5
    housekeeping.apply_retention(ctx)
    assert [job.id for job in jobs.find(ctx, JobFilter()).items] == [waiting.id, ids[1]]
    assert ctx.files.paths(ids[0]) == {}


def test_a_repeated_request_gets_its_first_answer_even_within_one_batch(ctx):
    served = serving.resolve(ctx, "starter")
    first, again, later = (draft(served, request_key="same") for _ in range(3))
    with ctx.db.write() as connection:
        assert predictions.store(connection, [first, again]) == [first.answer] * 2
    assert predictions.record(ctx, later) == first.answer
    assert listed(ctx) == [first.answer.id]


def test_a_time_filter_agrees_with_the_time_that_is_shown(ctx):
    store(ctx, [draft(serving.resolve(ctx, "starter")) for _ in range(3)])
    newest, middle, oldest = history.find(ctx, PredictionFilter()).items
    assert listed(ctx, since=middle.created_at) == [newest.id, middle.id]
    assert listed(ctx, until=middle.created_at) == [oldest.id]
