import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.processes import Service, Worker
from tests.support.servers import Postgres, Redis

# Tests run side by side, and so do the servers that they start.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(os.getenv("EMIGAUGE_REFERENCE_DATA") or "/nonexistent")
    if not folder.is_dir():
        pytest.skip("EMIGAUGE_REFERENCE_DATA does not name a folder")
    return folder


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """An embedded service that tests share, so give what you store a name of its own."""
    with Service(tmp_path_factory.mktemp("embedded"), webhook_hosts="127.0.0.1") as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def distributed_service(postgres, tmp_path_factory):
    """Two API processes and a worker process, on PostgreSQL and Redis."""
    folder = tmp_path_factory.mktemp("distributed")
    with Redis(folder) as broker:
        shared = {
            "database_url": postgres.new_database(),
            "broker_url": broker.url,
            "webhook_hosts": "127.0.0.1",
            "drain_s": 2,
        }
        with Worker(folder, **shared), Service(folder, api_processes=2, **shared) as running:
            yield running


@pytest.fixture(scope="session", params=["service", "distributed_service"])
def any_service(request):
    """Runs a test in both modes."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def campaign_zip(tmp_path_factory):
    """A small simulated link campaign."""
    from ml.simulate.link import Plan, write_campaign

    path = tmp_path_factory.mktemp("campaign") / "campaign.zip"
    write_campaign(path, Plan(runs=30, seed=1))
    return path


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of an empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def ctx(database_url, tmp_path):
    """The services' parts in this process, with no server and no worker."""
    from app.core.context import Context
    from app.core.settings import ServiceSettings
    from app.operations.startup import prepare

    made = Context(
        ServiceSettings(data_dir=tmp_path / "data", database_url=database_url, api_key="k")
    )
    prepare(made)
    yield made
    made.db.close()
