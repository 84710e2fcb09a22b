"""A failed write is explained, and leaves nothing behind."""

import pytest
from sqlalchemy import JSON, Column, MetaData, String, Table, func, select, text

from app.core.db import driver
from app.core.db.database import Database
from app.core.errors import ConflictError, DiskFullError, UnavailableError
from app.core.faults import explain
from ml.errors import InputError

notes = Table("notes", MetaData(), Column("id", String, primary_key=True), Column("body", JSON))


@pytest.fixture
def database(database_url):
    made = Database(database_url, answer_within_s=25)
    notes.create(made.engine)
    yield made
    made.close()


def fault_of(database, *ids, first=None):
    """Nothing of the failed transaction is kept, and the next one works."""
    with pytest.raises(Exception) as raised, database.write() as connection:
        if first:
            first(connection)
        driver.insert(connection, notes, [{"id": id, "body": "x" * 50_000} for id in ids])
    with database.write() as connection:
        connection.execute(notes.insert(), [{"id": "next", "body": None}])
        assert connection.scalars(select(notes.c.id)).all() == ["next"]
    return type(explain(raised.value))


def test_a_taken_key_is_a_conflict(database):
    assert fault_of(database, "a", "a") is ConflictError


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_full_disk_is_named(database):
    def fill(connection):
        connection.execute(text("PRAGMA max_page_count=5"))

    assert fault_of(database, "a", first=fill) is DiskFullError


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
class TestOnPostgresql:
    def test_a_nul_is_bad_input(self, database):
        assert fault_of(database, "a", "\0") is InputError

    def test_a_lost_connection_is_an_outage(self, database):
        def cut(connection):
            backend = connection.scalar(select(func.pg_backend_pid()))
            with database.read() as other:
                other.execute(select(func.pg_terminate_backend(backend, 5000)))

        assert fault_of(database, "a", first=cut) is UnavailableError

    def test_a_write_that_gets_no_answer_is_an_outage(self, database, database_url, caplog):
        impatient = Database(database_url, answer_within_s=3)
        with database.read() as other:
            other.execute(notes.insert(), [{"id": "a", "body": None}])  # and never commits

            def never_give_up(connection):
                connection.execute(text("SET LOCAL lock_timeout = 0"))

            assert fault_of(impatient, "a", first=never_give_up) is UnavailableError
        impatient.close()
        assert not caplog.records
