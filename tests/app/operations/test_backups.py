import tarfile

import pytest
from sqlalchemy import JSON, Boolean, Float, Integer, LargeBinary, select

from app.core.context import Context
from app.core.db.columns import Moment
from app.core.errors import DamagedFileError, DiskFullError
from app.core.ids import now
from app.core.keys import service as keys
from app.core.settings import ServiceSettings
from app.operations import backups
from app.operations.startup import prepare
from app.tables import metadata
from ml.errors import InputError
from tests.app.core.test_files import own, put

TABLES = [t for t in metadata.sorted_tables if t.name not in ("pins", "sessions")]
VALUES = {
    JSON: {"é": [1.5, None]},
    Boolean: True,
    Float: 0.25,
    Integer: 7,
    LargeBinary: b"\0\xff",
    Moment: now(),
    object: "x",  # every key is the same text, so every foreign key holds
}


def value_for(column):
    return next(value for kind, value in VALUES.items() if isinstance(column.type, kind))


def everything(ctx):
    with ctx.db.read() as connection:
        return {
            t.name: connection.execute(select(t).order_by(*t.primary_key)).all() for t in TABLES
        }


@pytest.fixture
def embedded(tmp_path):
    prepare(made := Context(ServiceSettings(data_dir=tmp_path / "embedded")))
    return made


def test_metadata_comes_back_on_either_database(embedded, ctx, tmp_path):
    own(embedded, "x", put(embedded, b"content"))
    with embedded.db.write() as connection:
        for table in TABLES:
            if table.name != "files":
                connection.execute(table.insert(), {c.name: value_for(c) for c in table.c})
    before = everything(embedded)
    backups.back_up(embedded, tmp_path / "there.tar")
    backups.restore(ctx, tmp_path / "there.tar", replace=False)
    assert ctx.files.path("x", "name").read_bytes() == b"content"
    backups.back_up(ctx, tmp_path / "back.tar")
    backups.restore(embedded, tmp_path / "back.tar", replace=True)
    assert everything(embedded) == before


def test_a_backup_holds_no_trace_of_the_admin_key(ctx, tmp_path):
    admin = keys.by_key(ctx, "k")
    keys.issue_ticket(ctx, admin)
    backups.back_up(ctx, tmp_path / "backup.tar")
    assert admin.key_digest.encode() not in (tmp_path / "backup.tar").read_bytes()


def test_one_damaged_file_does_not_prevent_a_backup(embedded, tmp_path):
    for name in ("sound", "rotten"):
        own(embedded, name, put(embedded, name.encode()))
    embedded.files.path("rotten", "name").write_bytes(b"rot")
    with pytest.raises(DamagedFileError, match="without 1 stored file"):
        backups.back_up(embedded, tmp_path / "backup.tar")
    embedded.files.path("sound", "name").unlink()
    backups.restore(embedded, tmp_path / "backup.tar", replace=True)
    assert embedded.files.path("sound", "name").read_bytes() == b"sound"


@pytest.mark.parametrize("content", [b"", b"no database" * 100])
def test_a_backup_with_a_damaged_database_discards_nothing(embedded, tmp_path, content):
    before = everything(embedded)
    (tmp_path / "emigauge.db").write_bytes(content)
    with tarfile.open(tmp_path / "backup.tar", "w") as tar:
        tar.add(tmp_path / "emigauge.db", "emigauge.db")
    with pytest.raises(InputError, match="database is damaged"):
        backups.restore(embedded, tmp_path / "backup.tar", replace=True)
    assert everything(embedded) == before


def test_a_backup_leaves_the_service_its_reserve(embedded, tmp_path):
    embedded.settings.min_free_mb = 2**40
    with pytest.raises(DiskFullError):
        backups.back_up(embedded, tmp_path / "backup.tar")
    assert [path.name for path in tmp_path.iterdir()] == ["embedded"]
