"""The rules that make a job run at least once and count at most once."""

import contextvars
from dataclasses import replace

import pytest
from sqlalchemy import func, select

from app.core.db import receipts
from app.core.errors import ConflictError, TooManyError
from app.core.ids import new_id, now
from app.datasets.tables import datasets
from app.jobs import service as jobs
from app.jobs.tables import jobs as job_table
from app.main import JOB_KINDS
from app.operations import health
from app.records.service import predict_records, submit_body
from app.registry import models
from app.registry.serving import Served
from ml.errors import InputError
from ml.family import Trained
from workers import claims, sweeper
from workers.execute import execute
from workers.runner import Runner
from workers.sweeper import Sweeper


def add_a_dataset(work, params):
    def finish(connection):
        row = {"id": new_id(), "kind": "link", "name": "", "row_count": 0, "findings": {}}
        connection.execute(datasets.insert(), row)
        return {"done": True}

    return finish


KIND = replace(JOB_KINDS["dataset.import"], run=add_a_dataset)
PARAMS = KIND.params(kind="link")


def datasets_made(ctx):
    with ctx.db.read() as connection:
        return connection.scalar(select(func.count(datasets.c.id)))


def let_the_lease_expire(ctx):
    for change in ({"due_at": now()}, {"not_before": now()}):
        with ctx.db.write() as connection:
            connection.execute(job_table.update().where(jobs.IS_ACTIVE).values(change))
        Sweeper(grace_s=0).sweep(ctx)


def test_a_worker_that_lost_its_lease_records_nothing(ctx):
    job = jobs.submit(ctx, KIND, PARAMS)
    stale = claims.claim(ctx, job.id)
    assert claims.claim(ctx, job.id) is None
    let_the_lease_expire(ctx)
    fresh = claims.claim(ctx, job.id)
    execute(ctx, KIND, stale)
    assert (jobs.get(ctx, job.id).state, datasets_made(ctx)) == ("running", 0)
    execute(ctx, KIND, fresh)
    assert (jobs.get(ctx, job.id).result, datasets_made(ctx)) == ({"done": True}, 1)


def test_a_refused_job_names_the_option_to_change(ctx):
    def refuse(work, params):
        raise InputError("Give the rate.", field="sample_rate_hz")

    held = claims.claim(ctx, jobs.submit(ctx, KIND, PARAMS).id)
    execute(ctx, replace(KIND, run=refuse), held)
    job = jobs.get(ctx, held.id)
    assert (job.error, job.error_field) == ("Give the rate.", "sample_rate_hz")


def test_a_cancelled_job_records_nothing(ctx):
    held = claims.claim(ctx, jobs.submit(ctx, KIND, PARAMS).id)
    jobs.cancel(ctx, held.id)
    execute(ctx, KIND, held)
    assert (jobs.get(ctx, held.id).state, datasets_made(ctx)) == ("cancelled", 0)


def test_a_job_that_keeps_killing_its_worker_fails_visibly(ctx):
    job = jobs.submit(ctx, KIND, PARAMS)
    while claims.claim(ctx, job.id):
        let_the_lease_expire(ctx)
    job = jobs.get(ctx, job.id)
    assert (job.state, job.attempt, job.error_code) == ("failed", KIND.max_failures, "gave_up")


def test_a_crash_after_some_writes_keeps_none(ctx):
    def crash(work, params):
        return lambda connection: add_a_dataset(work, params)(connection)["missing"]

    held = claims.claim(ctx, jobs.submit(ctx, KIND, PARAMS).id)
    execute(ctx, replace(KIND, run=crash), held)
    assert (jobs.get(ctx, held.id).error_code, datasets_made(ctx)) == ("internal", 0)


def test_what_a_job_uses_cannot_be_deleted_until_it_ends(ctx):
    job = jobs.submit(ctx, KIND, KIND.params(kind="link", name="named"), uses=["used", None])
    with ctx.db.read() as connection:
        jobs.require_unused(connection, "named")
        with pytest.raises(ConflictError, match=job.id):
            jobs.require_unused(connection, "used")
    jobs.cancel(ctx, job.id)
    with ctx.db.read() as connection:
        jobs.require_unused(connection, "used")


def test_a_full_queue_refuses_more(ctx):
    ctx.settings.max_waiting_jobs = 1
    jobs.submit(ctx, KIND, PARAMS)
    with pytest.raises(TooManyError):
        jobs.submit(ctx, KIND, PARAMS)


def test_a_live_worker_may_renew_a_lease_that_expired_in_an_outage(ctx):
    held, patient = claims.claim(ctx, jobs.submit(ctx, KIND, PARAMS).id), Sweeper(grace_s=600)
    with ctx.db.write() as connection:
        claims.update(connection, held, due_at=now(-60))
    patient.sweep(ctx)
    assert jobs.get(ctx, held.id).state == "running"


def test_a_job_of_a_newer_release_neither_stays_nor_stops_the_sweep(ctx):
    job = jobs.submit(ctx, replace(KIND, name="from.the.future"), PARAMS)
    claims.claim(ctx, job.id)
    for _ in range(4):
        let_the_lease_expire(ctx)
        Runner(ctx).run(job.id)
    assert "Upgrade it" in jobs.get(ctx, job.id).error
    assert health.job_counts(ctx) == [("inference", "failed", 1)]


def test_a_job_that_waits_for_long_does_not_fill_the_broker(ctx, monkeypatch):
    monkeypatch.setattr(sweeper, "MAX_BACKLOG", 3)
    jobs.submit(ctx, replace(KIND, queue=(queue := new_id())), PARAMS)
    for _ in range(5):
        let_the_lease_expire(ctx)
    assert ctx.broker.backlog(queue) == 3


def test_an_error_is_recorded_whatever_it_quotes(ctx):
    def refuse(work, params):
        raise InputError("a\0b\udc80")

    held = claims.claim(ctx, jobs.submit(ctx, KIND, PARAMS).id)
    execute(ctx, replace(KIND, run=refuse), held)
    assert jobs.get(ctx, held.id).error == "a?b?"


def test_a_retry_gets_its_job_though_the_alias_has_moved(ctx):
    def submit(name):
        receipts.request_key.set("once")
        with ctx.db.write() as connection:
            trained = Trained("fusion", {}, {}, {}, {}, beats_constant=True)
            made = models.add_version(
                connection, name, "link", trained, {}, dataset_id=None, seed=0
            )
        version_id = models.get_version(ctx, name, str(made["version"])).id
        served = Served(version_id, name, made["version"], "link", model=None)
        return submit_body(ctx, predict_records, served, b"records").id

    run = contextvars.copy_context().run
    assert run(submit, "one") == run(submit, "one")
    with pytest.raises(InputError, match="different request"):
        run(submit, "another")
