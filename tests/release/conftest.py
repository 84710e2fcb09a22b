import json
import tarfile
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="session", params=RELEASES, ids=lambda path: path.name.split(".tar")[0])
def frozen(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def record(frozen):
    return json.loads((frozen / "record.json").read_bytes())
