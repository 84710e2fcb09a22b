import subprocess
import sys

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text

from app.core.db.database import Database
from app.core.db.schema import migrate
from app.core.errors import SetupError
from app.core.ids import new_id
from app.jobs.service import users_of
from app.jobs.tables import jobs
from app.registry.tables import versions
from app.tables import metadata
from tests.support.processes import environment

START = """
from app.core.context import Context
from app.operations.startup import prepare
from app.core.settings import ServiceSettings
import app.core.db.schema
ctx = Context(ServiceSettings())
print(flush=True), input()
prepare(ctx)
"""


def test_migrations_make_exactly_the_tables(ctx):
    with ctx.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_several_processes_can_start_at_once(database_url, tmp_path):
    env = environment(database_url=database_url, data_dir=tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    starting = [subprocess.Popen([sys.executable, "-c", START], env=env, **pipes) for _ in range(4)]
    for process in starting:
        process.stdout.readline()
    for process in starting:
        process.stdin.write(b"\n")
    assert [process.wait() for process in starting] == [0] * 4
    with Database(database_url).read() as connection:
        assert connection.scalar(select(func.count()).select_from(versions)) == 1


def test_jobs_that_are_active_at_the_upgrade_keep_what_they_use(database_url):
    active = [
        {"dataset_id": "a", "version_ids": ["b", "b"]},
        {"version_id": "c", "query": {"capture_id": "d", "filename": "x"}},
        {"version_id": "e", "wanted": {"dataset_id": None}},
    ]
    database, config = Database(database_url), Config()
    config.set_main_option("script_location", "migrations:.")
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0002")
        for state, params in [("failed", {"capture_id": "x"}), *(("queued", p) for p in active)]:
            row = {"id": new_id(), "kind": "", "queue": "", "state": state, "params": params}
            connection.execute(jobs.insert(), row)
    migrate(database)
    with database.read() as connection:
        assert [id for id in "abcdex" if connection.scalar(users_of(id))] == list("abcde")


def test_a_newer_database_is_refused(ctx):
    with ctx.db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer emigauge"):
        migrate(ctx.db)
