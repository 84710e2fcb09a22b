import os
import stat
import sys
import zipfile

import pytest
import structlog
from pydantic import ValidationError

from app.core import logs
from app.core.context import Context
from app.core.errors import SetupError
from app.core.faults import explain
from app.core.settings import ServiceSettings
from app.operations.startup import prepare
from ml.readers.archive import unpack


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("api_key", "  "),
        ("api_key", "hunter2-é"),
        ("database_url", "hunter2"),
        ("database_url", "sqlite://"),
        ("database_url", "mysql://me:hunter2@127.0.0.1/db"),
        ("database_url", "postgresql://me:a@hunter2@127.0.0.1/db"),
        ("broker_url", "redis://:hunter2/a@127.0.0.1/0"),
        ("broker_url", "memory://"),
        ("files_url", "s3://"),
        ("retention_days", "inf"),
        ("job_lease_s", "0.1"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(name, value):
    with pytest.raises(ValidationError, match=name) as refused:
        ServiceSettings(**{name: value})
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    "url", ["postgres://me:a%40b@127.0.0.1/db", "postgresql+psycopg://me@/db?host=/run/postgresql"]
)
def test_usual_spellings_are_accepted(url):
    assert (
        ServiceSettings(database_url=url, log_level="INFO").database_url.get_secret_value() == url
    )


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "emigauge.db").write_bytes(b"no database" * 100)
    with pytest.raises(SetupError, match="not a database"):
        prepare(Context(ServiceSettings(data_dir=tmp_path)))


def test_what_is_stored_is_private_in_a_folder_that_is_not(tmp_path):
    prepare(Context(ServiceSettings(data_dir=tmp_path)))
    assert not any(path.stat().st_mode & stat.S_IROTH for path in tmp_path.iterdir())


def test_naming_a_bucket_deletes_nothing_from_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("app.core.files.bucket.Bucket", lambda url: object())
    prepare(Context(ServiceSettings(data_dir=tmp_path)))
    kept = set((tmp_path / "files").iterdir())
    for path in kept:
        os.utime(path, (0, 0))
    Context(ServiceSettings(data_dir=tmp_path, files_url="s3://bucket")).tidy_folder()
    assert set((tmp_path / "files").iterdir()) == kept != set()


def test_a_log_that_cannot_be_written_stops_nothing(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    monkeypatch.setattr("logging.captureWarnings", lambda _: None)
    with (
        pytest.raises(BrokenPipeError),
        os.fdopen(writing, "w") as broken,
        monkeypatch.context() as only,
    ):
        only.setattr(sys, "stderr", broken)
        logs.configure_logs("info")
        try:
            structlog.get_logger().warning("unheard")
            survived = True
        finally:
            structlog.reset_defaults()
    assert survived


def test_an_archive_is_not_unpacked_into_the_reserve(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("zeros", bytes(2 << 20))
    monkeypatch.setattr("tempfile.tempdir", None)  # both are put back afterwards
    monkeypatch.setattr("ml.disk._reserve", None)
    Context(ServiceSettings(data_dir=tmp_path, min_free_mb=2**40)).scratch.adopt_temporary_files()
    with pytest.raises(OSError) as refused:
        unpack(tmp_path / "bomb.zip", tmp_path / "out")
    assert explain(refused.value).code == "disk_full"
    assert not (tmp_path / "out" / "zeros").exists()
