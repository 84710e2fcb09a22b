"""A server that is frozen accepts connections and never answers, which is worse than being down."""

import socket
from contextlib import contextmanager

import psutil
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from app.core.broker import Broker
from app.core.context import Context
from app.core.db.database import Database
from app.core.settings import ServiceSettings
from app.jobs import service as jobs
from app.main import JOB_KINDS
from app.operations import health
from app.operations.startup import prepare


@contextmanager
def frozen_connection(database):
    """Only this connection's server process, as other tests share the rest."""
    with database.read() as connection:
        backend = psutil.Process(connection.scalar(text("SELECT pg_backend_pid()")))
    backend.suspend()
    try:
        yield
    finally:
        backend.resume()


def test_a_request_gives_up_on_a_frozen_database(postgres):
    database = Database(postgres.url(), answer_within_s=3)
    with database.read() as connection, pytest.raises(OperationalError):
        connection.execute(text("SELECT pg_sleep(60)"))
    with frozen_connection(database), database.read() as connection:
        assert connection.scalar(text("SELECT 7")) == 7
    database.close()


def test_frozen_parts_are_named_and_a_job_is_still_accepted(postgres, tmp_path):
    prepare(
        ctx := Context(ServiceSettings(data_dir=tmp_path, database_url=postgres.new_database()))
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ctx.broker = Broker(f"redis://127.0.0.1:{silent.getsockname()[1]}/0")
        kind = JOB_KINDS["flight.review"]
        accepted = [jobs.submit(ctx, kind, kind.params()) for _ in range(20)]
        assert {job.state for job in accepted} == {"queued"}
        with frozen_connection(ctx.db):
            parts = health.readiness(ctx).parts
    down = ("database", "broker", "training_workers", "inference_workers")
    assert parts == dict.fromkeys(down, "down") | {"files": "up", "disk": "up"}
    ctx.db.close()
